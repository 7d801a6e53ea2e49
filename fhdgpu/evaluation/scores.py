"""Recognition and retrieval scores."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np


class Mistake(NamedTuple):
    """A wrongly named image, with its nearest known one. Only a classifier has a confidence."""

    path: str
    label: str
    predicted: str
    confidence: float | None
    nearest: str


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How well each query is named, by its nearest neighbor or by a classifier.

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
    paths, nearest : list of str
        The stored path of each query, and of its nearest known image.
    confidences, is_unknown : (queries,) float and bool, or None
        A classifier's confidence in `predicted`, and whether it would have said "unknown" in its place.
    """

    classes: list[str]
    truth: np.ndarray = field(repr=False)
    predicted: np.ndarray = field(repr=False)
    mean_average_precision: float | None = None
    bulls_eye: float | None = None
    unlabelled: list[str] = field(default_factory=list, repr=False)
    paths: list[str] = field(default_factory=list, repr=False)
    nearest: list[str] = field(default_factory=list, repr=False)
    confidences: np.ndarray | None = field(default=None, repr=False)
    is_unknown: np.ndarray | None = field(default=None, repr=False)

    @property
    def n_queries(self) -> int:
        return len(self.truth)

    @property
    def recognition_rate(self) -> float:
        return float((self.truth == self.predicted).mean())

    @property
    def mean_confidence(self) -> float | None:
        return None if self.confidences is None else float(self.confidences.mean())

    @property
    def unknown_rate(self) -> float | None:
        return None if self.is_unknown is None else float(self.is_unknown.mean())

    @property
    def mistakes(self) -> list[Mistake]:
        """The wrongly named queries, in the store's order."""
        return [
            Mistake(
                path=self.paths[query],
                label=self.classes[self.truth[query]],
                predicted=self.classes[self.predicted[query]],
                confidence=None if self.confidences is None else float(self.confidences[query]),
                nearest=self.nearest[query],
            )
            for query in np.flatnonzero(self.truth != self.predicted)
        ]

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
        of_classifier = () if self.confidences is None else ("mean_confidence", "unknown_rate")
        return {name: getattr(self, name) for name in (*names, *of_classifier)}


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
