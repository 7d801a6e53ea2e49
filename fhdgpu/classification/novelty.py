"""Telling images of no known class.

There are two tests. One is a logistic regression that is fitted on classes that were left out in turn, and finds
relatives of the known classes. The other is the distance to the nearest known image, and finds things of another
kind. Each has its threshold where it rejects only a set share of the left-out images of known classes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .cells import Answers, Validation

#: With fewer known or unknown examples than this, only the distance is tested.
_LEAST_EXAMPLES = 20
#: The tail is the highest values: this share of them, or more if that would be under this many.
_TAIL_SHARE = 0.02
_LEAST_TAIL = 10
#: The scale of a tail, as far as there are no examples to say otherwise.
_PRIOR_SCALE = 0.3
#: The two tests often reject the same images, so each may use more than half of the allowed rate.
_RATE_PER_TEST = 2 / 3
#: Training images can be more alike than new ones will be, which would make every new one look unknown. So no
#: threshold is stricter than one that rejects this share of the images of left-out classes.
_MOST_DETECTED = 0.95
_DISTANCE_FLOOR = 1e-4


class NoveltyTest(NamedTuple):
    """A weighted sum of an image's `_signs`, and an exponential fit to its highest values on known images."""

    slopes: list[float]
    tail_start: float
    tail_share: float
    tail_scale: float
    least_threshold: float

    @classmethod
    def of(cls, slopes: list[float], known: np.ndarray, unknown: np.ndarray) -> "NoveltyTest":
        """Return the test for the values that the sum takes on known and on unknown images."""
        count = min(max(int(_TAIL_SHARE * len(known)), _LEAST_TAIL), (len(known) + 1) // 2)
        tail = np.sort(known)[-count:]
        scale = ((tail - tail[0]).sum() + _PRIOR_SCALE) / count
        least = np.quantile(unknown, 1 - _MOST_DETECTED) if len(unknown) else tail[0]
        return cls(slopes, float(tail[0]), count / len(known), float(scale), float(least))

    def logits(self, signs: np.ndarray, reject_rate: float) -> np.ndarray:
        """Return how far each image is beyond the threshold that this share of known images passes."""
        threshold = self.tail_start + self.tail_scale * np.log(self.tail_share / reject_rate)
        return (signs @ self.slopes - max(threshold, self.least_threshold)) / self.tail_scale


def fit_novelty_tests(validations: Sequence[Validation]) -> list[NoveltyTest]:
    """Return the tests that there are enough examples for."""
    from sklearn.linear_model import LogisticRegression

    tests = []
    nearest = _finite_logs([one.answers.nearest_distances[~one.is_copy] for one in validations])
    if len(nearest):
        to_other_class = _finite_logs([one.to_other_class for one in validations])
        tests.append(NoveltyTest.of([0.0, 0.0, 1.0], nearest, to_other_class))

    # Nothing is lost when an image that would have been named wrongly is called unknown.
    known = np.concatenate([_signs(one.answers)[one.is_right & ~one.is_copy] for one in validations])
    known = known[np.isfinite(known).all(axis=1)]
    unknown = np.concatenate([_signs(one.unknown) for one in validations])
    if min(len(known), len(unknown)) >= _LEAST_EXAMPLES:
        signs = np.concatenate([known, unknown])
        model = LogisticRegression(C=10, class_weight="balanced").fit(
            signs, np.arange(len(signs)) >= len(known)
        )
        slopes = model.coef_[0]
        tests.append(NoveltyTest.of(slopes.tolist(), known @ slopes, unknown @ slopes))
    return tests


def unknown_scores(tests: Sequence[NoveltyTest], answers: Answers, reject_rate: float) -> np.ndarray:
    """Return a score from 0 to 1 for each image, which is over 0.5 if any test rejects it."""
    if not (tests and reject_rate):
        return np.zeros(len(answers.scores))
    signs = _signs(answers)
    logits = np.max([test.logits(signs, _RATE_PER_TEST * reject_rate) for test in tests], axis=0)
    return (1 + np.tanh(logits / 2)) / 2


def _signs(answers: Answers) -> np.ndarray:
    """Return what tells an unknown image: its best score, its second best, and its log distance to the nearest."""
    padded = np.pad(answers.scores, ((0, 0), (0, 1)))
    second, best = np.partition(padded, -2, axis=1)[:, -2:].T
    return np.stack([best, second, np.log(answers.nearest_distances + _DISTANCE_FLOOR)], axis=1).astype(float)


def _finite_logs(distances: Sequence[np.ndarray]) -> np.ndarray:
    logarithms = np.log(np.concatenate(distances).astype(float) + _DISTANCE_FLOOR)
    return logarithms[np.isfinite(logarithms)]
