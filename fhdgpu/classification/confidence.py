"""This module turns class scores into calibrated probabilities by temperature scaling.

The *sharpness* is the inverse of the temperature: the factor by which scores are multiplied before the softmax.
"""

import math
from collections.abc import Sequence

import numpy as np

from .cells import Validation

#: This is used when every class has one image, so that nothing can be validated. With it, confidence was nearest to
#: accuracy over eight collections.
_UNCALIBRATED_SHARPNESS = 14.0
#: The mean confidence is estimated on at most this many rows.
_MAX_ROWS = 20_000
_SHARPNESS_RANGE = (0.5, 200.0)


def class_probabilities(sharpness: float, scores: np.ndarray) -> np.ndarray:
    """Return the float64 softmax of `sharpness` times each row of (images, classes) scores."""
    powers = np.exp(sharpness * (scores - scores.max(axis=1, keepdims=True)).astype(float))
    return powers / powers.sum(axis=1, keepdims=True)


def fit_sharpness(validations: Sequence[Validation]) -> float:
    """Return the sharpness at which the mean confidence of the left-out rows equals their accuracy."""
    from scipy.optimize import brentq

    scores = []  # one (rows, classes) array for each cell
    n_right = 0
    for validation in validations:
        is_usable = ~validation.is_copy & ~validation.is_alone
        scores.append(validation.answers.scores[is_usable])
        n_right += int(np.count_nonzero(validation.is_right[is_usable]))
    count = sum(map(len, scores))
    if not count:
        return _UNCALIBRATED_SHARPNESS
    # The Jeffreys estimate: a few right answers do not justify certainty.
    accuracy = (n_right + 0.5) / (count + 1)

    step = math.ceil(count / _MAX_ROWS)
    samples = [cell_scores[::step] for cell_scores in scores]

    def overconfidence(sharpness: float) -> float:
        confidences = [class_probabilities(sharpness, sample).max(axis=1) for sample in samples]
        return np.concatenate(confidences).mean() - accuracy

    low, high = _SHARPNESS_RANGE
    if overconfidence(low) >= 0:
        return low
    if overconfidence(high) <= 0:
        return high
    return float(brentq(overconfidence, low, high, rtol=1e-3))
