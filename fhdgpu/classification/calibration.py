"""Turning scores into probabilities: of each class, and that an image belongs to none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .cells import Answers, Validation
from .tuning import SHARPNESS

_SHARPNESS_RANGE = (0.5, 200.0)
#: With fewer known or left-out images than this, only the distance decides that an image is unknown.
_LEAST_EXAMPLES = 20
#: An image is unknown for its distance alone at this many times the squared distance within which nearly all
#: training images have a neighbor.
_FAR_FACTOR = 2.0
_NEARLY_ALL = 0.995
_FAR_STEEPNESS = 8.0
#: Training images can be more alike than new ones will be, which would make every new one look unknown. So an
#: image is always known if it looks more familiar than this share of the left-out classes' images.
_MOST_DETECTED = 0.9


class Calibration(NamedTuple):
    """What turns a cell's answers into probabilities."""

    sharpness: float  # the factor of the scores in the softmax
    far_distance: float
    #: A logistic regression on `_signs`, for as many unknown images as known ones.
    slopes: list[float]
    intercept: float
    least_unknown_logit: float

    def class_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return _softmax(self.sharpness, scores)

    def unknown_probabilities(self, answers: Answers, unknown_share: float) -> np.ndarray:
        """Return the probability that each image is of no known class, if that share of all images is."""
        if not unknown_share:
            return np.zeros(len(answers.scores))
        signs = _signs(answers)
        logits = _FAR_STEEPNESS * (signs[:, -1] - np.log(self.far_distance))
        if self.slopes:
            prior = np.log(unknown_share / (1 - unknown_share))
            learned = signs @ self.slopes + self.intercept + min(prior, -self.least_unknown_logit)
            logits = np.maximum(logits, learned)
        return (1 + np.tanh(logits / 2)) / 2


def fit_sharpness(validations: Sequence[Validation]) -> float:
    """Return the sharpness at which the mean confidence of the left-out rows equals their accuracy."""
    from scipy.optimize import brentq

    usable = [(one, ~one.is_copy & ~one.is_alone) for one in validations]
    scores = [one.answers.scores[rows] for one, rows in usable]
    count = sum(map(len, scores))
    if not count:
        return SHARPNESS
    n_right = sum(np.count_nonzero(_is_right(one)[rows]) for one, rows in usable)
    # The Jeffreys estimate: a few right answers do not justify certainty.
    accuracy = (n_right + 0.5) / (count + 1)

    def excess(sharpness: float) -> float:
        return sum(_softmax(sharpness, part).max(axis=1).sum() for part in scores) / count - accuracy

    low, high = _SHARPNESS_RANGE
    if excess(low) >= 0:
        return low
    return high if excess(high) <= 0 else float(brentq(excess, low, high, rtol=1e-3))


def calibrate(validations: Sequence[Validation]) -> Calibration:
    """Fit the calibration to the answers for left-out rows and left-out classes."""
    from sklearn.linear_model import LogisticRegression

    sharpness = fit_sharpness(validations)
    nearest = np.concatenate([one.answers.nearest_distances[~one.is_copy] for one in validations])
    nearest = nearest[np.isfinite(nearest)]
    far_distance = _FAR_FACTOR * float(np.quantile(nearest, _NEARLY_ALL)) if len(nearest) else 0.0
    far_distance = max(far_distance, 1e-3)

    # Nothing is lost when an image that would have been named wrongly is called unknown.
    known = np.concatenate([_signs(one.answers)[_is_right(one) & ~one.is_copy] for one in validations])
    unknown = np.concatenate([_signs(one.unknown) for one in validations])
    known = known[np.isfinite(known).all(axis=1)]
    if min(len(known), len(unknown)) < _LEAST_EXAMPLES:
        return Calibration(sharpness, far_distance, [], 0.0, 0.0)
    signs = np.concatenate([known, unknown])
    is_unknown = np.arange(len(signs)) >= len(known)
    model = LogisticRegression(C=10, class_weight="balanced").fit(signs, is_unknown)
    least = np.quantile(model.decision_function(unknown), 1 - _MOST_DETECTED)
    return Calibration(
        sharpness, far_distance, model.coef_[0].tolist(), float(model.intercept_[0]), float(least)
    )


def _is_right(validation: Validation) -> np.ndarray:
    return (validation.answers.scores.argmax(axis=1) == validation.labels) & ~validation.is_alone


def _signs(answers: Answers) -> np.ndarray:
    """Return what tells an unknown image: its best score, its second best, and its log distance to the nearest."""
    padded = np.pad(answers.scores, ((0, 0), (0, 1)))
    second, best = np.partition(padded, -2, axis=1)[:, -2:].T
    return np.stack([best, second, np.log(answers.nearest_distances + 1e-4)], axis=1).astype(float)


def _softmax(sharpness: float, scores: np.ndarray) -> np.ndarray:
    powers = np.exp(sharpness * (scores - scores.max(axis=1, keepdims=True)).astype(float))
    return powers / powers.sum(axis=1, keepdims=True)
