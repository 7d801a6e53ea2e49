"""This module detects images of no known class (novelty detection).

There are two tests. One is a logistic regression that is fitted on classes that were left out in turn, and finds
relatives of the known classes. The other is the distance to the nearest known image, and finds things of another
kind. Each has its threshold where it rejects only a set fraction of the left-out images of known classes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .cells import Answers, Validation

#: With fewer known or unknown examples than this, only the distance is tested.
_MIN_EXAMPLES = 20
#: The tail is the highest values of a test on known images: this fraction of them, but at least this many.
_TAIL_FRACTION = 0.02
_MIN_TAIL = 10
#: The estimate of a tail's scale is pulled toward this value, with the weight of validation example.
_PRIOR_SCALE = 0.3
#: The two tests often reject the same images, so each may use more than half of the allowed rate.
_RATE_PER_TEST = 2 / 3
#: Training images can be more alike than new ones will be, which would make every new validation look unknown. So no
#: threshold is stricter than validation that rejects this fraction of the images of left-out classes.
_MAX_DETECTED = 0.95
#: This is added to a squared distance before its logarithm is taken, so that an exact copy has a finite validation.
_DISTANCE_OFFSET = 1e-4
#: These slopes make a test of the distance alone; see `_indicators` for their order.
_DISTANCE_SLOPES = [0.0, 0.0, 1.0]


class NoveltyTest(NamedTuple):
    """A novelty test rejects an image if a weighted sum of its `_indicators` is over a threshold.

    The highest sums of known images are fitted with an exponential distribution, which gives the threshold for any
    reject rate, even one too small to count. The fields' names are keys in a store's saved classifiers.
    """

    slopes: list[float]  # the weight of each indicator
    tail_start: float  # the sum from which the exponential fit holds
    tail_share: float  # the fraction of known images whose sum is at least that
    tail_scale: float  # the mean of the exponential distribution
    least_threshold: float  # no reject rate puts the threshold below this

    @classmethod
    def of(cls, slopes: list[float], known: np.ndarray, unknown: np.ndarray) -> "NoveltyTest":
        """Fit a test to the values that the weighted sum takes on known and on unknown images."""
        count = min(max(int(_TAIL_FRACTION * len(known)), _MIN_TAIL), (len(known) + 1) // 2)
        tail = np.sort(known)[-count:]
        scale = ((tail - tail[0]).sum() + _PRIOR_SCALE) / count
        min_threshold = np.quantile(unknown, 1 - _MAX_DETECTED) if len(unknown) else tail[0]
        return cls(slopes, float(tail[0]), count / len(known), float(scale), float(min_threshold))

    def logits(self, indicators: np.ndarray, reject_rate: float) -> np.ndarray:
        """Return how far each image's sum is over the threshold for this reject rate, in units of the tail's scale."""
        threshold = self.tail_start + self.tail_scale * np.log(self.tail_share / reject_rate)
        return (indicators @ self.slopes - max(threshold, self.least_threshold)) / self.tail_scale


def fit_novelty_tests(validations: Sequence[Validation]) -> list[NoveltyTest]:
    """Fit, to the cells' cross-validation, each of the two novelty tests that there are enough examples for."""
    from sklearn.linear_model import LogisticRegression

    tests = []
    nearest = _finite_logs(
        [validation.answers.nearest_distances[~validation.is_copy] for validation in validations]
    )
    if len(nearest):
        to_other_class = _finite_logs([validation.to_other_class for validation in validations])
        tests.append(NoveltyTest.of(_DISTANCE_SLOPES, nearest, to_other_class))

    # Only correct answers count as known: nothing is lost when a misclassified image is called unknown.
    correct = [
        validation.answers.take(validation.is_right & ~validation.is_copy) for validation in validations
    ]
    known = np.concatenate([_indicators(answers) for answers in correct])
    known = known[np.isfinite(known).all(axis=1)]
    unknown = np.concatenate([_indicators(validation.unknown) for validation in validations])
    if min(len(known), len(unknown)) >= _MIN_EXAMPLES:
        indicators = np.concatenate([known, unknown])
        is_unknown = np.arange(len(indicators)) >= len(known)
        # Weighting every example by 10 makes the penalty ten times weaker. The parameter for that has different
        # names in different versions of scikit-learn.
        weights = np.full(len(indicators), 10.0)
        slopes = LogisticRegression(class_weight="balanced").fit(indicators, is_unknown, weights).coef_[0]
        tests.append(NoveltyTest.of(slopes.tolist(), known @ slopes, unknown @ slopes))
    return tests


def unknown_scores(tests: Sequence[NoveltyTest], answers: Answers, reject_rate: float) -> np.ndarray:
    """Return a score from 0 to 1 for each image, which is over 0.5 if any test rejects it."""
    if not (tests and reject_rate):
        return np.zeros(len(answers.scores))
    indicators = _indicators(answers)
    logits = np.max([test.logits(indicators, _RATE_PER_TEST * reject_rate) for test in tests], axis=0)
    return (1 + np.tanh(logits / 2)) / 2  # the logistic function, in a form that cannot overflow


def _indicators(answers: Answers) -> np.ndarray:
    """Return (images, 3): each image's best score, its second best, and its log distance to the nearest known image."""
    padded = np.pad(answers.scores, ((0, 0), (0, 1)))  # A cell with one class needs a second score.
    second, best = np.partition(padded, -2, axis=1)[:, -2:].T
    return np.stack([best, second, np.log(answers.nearest_distances + _DISTANCE_OFFSET)], axis=1).astype(
        float
    )


def _finite_logs(distances: Sequence[np.ndarray]) -> np.ndarray:
    """Join arrays of squared distances, and return the logarithms of the finite ones."""
    logarithms = np.log(np.concatenate(distances).astype(float) + _DISTANCE_OFFSET)
    return logarithms[np.isfinite(logarithms)]
