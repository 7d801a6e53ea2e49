"""Turning scores into calibrated probabilities, by a softmax whose sharpness is fitted."""

from collections.abc import Sequence

import numpy as np

from .cells import Validation

#: For one image of every class: the value at which confidence was nearest to accuracy, over eight collections.
_UNCALIBRATED_SHARPNESS = 14.0
_MOST_ROWS = 20_000  # whose mean confidence is computed
_SHARPNESS_RANGE = (0.5, 200.0)


def class_probabilities(sharpness: float, scores: np.ndarray) -> np.ndarray:
    """Return the softmax of each row of scores, multiplied by `sharpness`."""
    powers = np.exp(sharpness * (scores - scores.max(axis=1, keepdims=True)).astype(float))
    return powers / powers.sum(axis=1, keepdims=True)


def fit_sharpness(validations: Sequence[Validation]) -> float:
    """Return the sharpness at which the mean confidence of the left-out rows equals their accuracy."""
    from scipy.optimize import brentq

    usable = [(one, ~one.is_copy & ~one.is_alone) for one in validations]
    scores = [one.answers.scores[rows] for one, rows in usable]
    count = sum(map(len, scores))
    if not count:
        return _UNCALIBRATED_SHARPNESS
    n_right = sum(np.count_nonzero(one.is_right[rows]) for one, rows in usable)
    # The Jeffreys estimate: a few right answers do not justify certainty.
    accuracy = (n_right + 0.5) / (count + 1)

    step = -(-count // _MOST_ROWS)
    sample = [part[::step] for part in scores]

    def excess(sharpness: float) -> float:
        confidences = [class_probabilities(sharpness, part).max(axis=1) for part in sample]
        return np.concatenate(confidences).mean() - accuracy

    low, high = _SHARPNESS_RANGE
    if excess(low) >= 0:
        return low
    return high if excess(high) <= 0 else float(brentq(excess, low, high, rtol=1e-3))
