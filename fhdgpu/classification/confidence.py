"""Turning class scores into calibrated probabilities by temperature scaling.

The *sharpness* is the inverse of the temperature: the factor by which scores are multiplied before the softmax.
"""

import numpy as np

#: This is used when every class has one image, so that nothing can be validated. With it, confidence was nearest to
#: accuracy over eight collections.
_UNCALIBRATED_SHARPNESS = 14.0
_SHARPNESS_RANGE = (0.5, 200.0)


def class_probabilities(sharpness: float, scores: np.ndarray) -> np.ndarray:
    """Return the float64 softmax of `sharpness` times each row of (images, classes) scores."""
    powers = np.exp(sharpness * (scores - scores.max(axis=1, keepdims=True)).astype(float))
    return powers / powers.sum(axis=1, keepdims=True)


def fit_sharpness(scores: np.ndarray, is_own: np.ndarray) -> float:
    """Return the sharpness at which the mean probability of the best class equals the accuracy.

    `scores` are (images, classes) leave-one-out scores, and `is_own` marks each image's true class among them.
    """
    from scipy.optimize import brentq

    if not len(scores):
        return _UNCALIBRATED_SHARPNESS
    n_right = np.count_nonzero(scores.argmax(axis=1) == is_own.argmax(axis=1))
    # The Jeffreys estimate: a few right answers do not justify certainty.
    accuracy = (n_right + 0.5) / (len(scores) + 1)

    def overconfidence(sharpness: float) -> float:
        return class_probabilities(sharpness, scores).max(axis=1).mean() - accuracy

    low, high = _SHARPNESS_RANGE
    if overconfidence(low) >= 0:
        return low
    if overconfidence(high) <= 0:
        return high
    return float(brentq(overconfidence, low, high, rtol=1e-3))
