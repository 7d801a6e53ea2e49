"""Recognition and retrieval scores."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How well each query's nearest neighbor names it.

    Attributes
    ----------
    classes : list of str
    truth, predicted : (queries,) int
        Positions in `classes`.
    mean_average_precision, bulls_eye : float or None
        From 0 to 1; None if the whole ranking was not computed. The bull's-eye score is the share of a
        query's class among twice as many of its nearest; under leave-one-out, the query counts too.
    unlabelled : list of str
        The stored paths that were left out for want of a label or group.
    """

    classes: list[str]
    truth: np.ndarray = field(repr=False)
    predicted: np.ndarray = field(repr=False)
    mean_average_precision: float | None = None
    bulls_eye: float | None = None
    unlabelled: list[str] = field(default_factory=list, repr=False)

    @property
    def n_queries(self) -> int:
        return len(self.truth)

    @property
    def recognition_rate(self) -> float:
        return float((self.truth == self.predicted).mean())

    def _counts(self, classes: np.ndarray) -> np.ndarray:
        return np.bincount(classes, minlength=len(self.classes))

    @cached_property
    def f1(self) -> dict[str, float]:
        """By class, for those that were asked for or predicted."""
        right = self._counts(self.truth[self.truth == self.predicted])
        either = self._counts(self.truth) + self._counts(self.predicted)
        return {name: float(2 * right[i] / either[i]) for i, name in enumerate(self.classes) if either[i]}

    @property
    def confusion(self) -> np.ndarray:
        """(classes, classes) counts: a row for each true class, a column for each predicted one."""
        n = len(self.classes)
        return np.bincount(self.truth * n + self.predicted, minlength=n * n).reshape(n, n)

    def to_json(self) -> dict[str, Any]:
        names = ("recognition_rate", "n_queries", "f1", "mean_average_precision", "bulls_eye", "unlabelled")
        return {name: getattr(self, name) for name in names}


def number_classes(labels: Any) -> tuple[list[str], np.ndarray]:
    """The classes in order, and each label's position among them."""
    labels = list(map(str, labels))
    classes = sorted(set(labels), key=lambda name: (len(name), name) if name.isdigit() else (np.inf, name))
    if len(classes) < 2:
        found = f"every image has the label {classes[0]!r}" if classes else "no image has a label"
        raise ValueError(
            f"Recognition needs at least two classes, but {found}. "
            "Labels are folder names unless `label_pattern` or `labels` says otherwise."
        )
    positions = {name: i for i, name in enumerate(classes)}
    return classes, np.array([positions[label] for label in labels])


def ranking_scores(distances: np.ndarray, relevant: np.ndarray, counts_itself: bool) -> np.ndarray:
    """(2, queries): average precision and bull's-eye score; NaN where nothing is relevant.

    Rows that a query may not find have the distance `inf`.
    """
    relevant = relevant & np.isfinite(distances)
    hits = np.take_along_axis(relevant, np.argsort(distances, axis=1, kind="stable"), axis=1)
    so_far, sizes = hits.cumsum(axis=1, dtype=np.int32), hits.sum(axis=1)
    precisions = (so_far * hits) @ (1 / np.arange(1, hits.shape[1] + 1))
    reach = np.minimum(2 * sizes + counts_itself, hits.shape[1])
    found = so_far[np.arange(len(hits)), reach - 1] + counts_itself
    sizes = np.where(sizes > 0, sizes, np.nan)
    return np.stack([precisions / sizes, found / (sizes + counts_itself)])
