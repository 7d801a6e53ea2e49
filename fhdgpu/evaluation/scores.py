"""Recognition and retrieval scores."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..labels import number_classes


class Mistake(NamedTuple):
    """A query that was given a wrong class label, with the path of its nearest known image."""

    path: str
    label: str
    predicted: str
    confidence: float | None  # None unless a classifier was scored
    nearest: str


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The class labels that a set of queries was given, and the scores that follow from them.

    `evaluate` returns one.

    Attributes
    ----------
    classes : list of str
        The class labels, sorted.
    truth, predicted : (queries,) int ndarray
        Each query's true and predicted class, as positions in `classes`.
    mean_average_precision : float or None
        From 0 to 1, or None if not all rows were ranked.
    bulls_eye : float or None
        The mean fraction of a query's class that is among twice as many of its nearest rows, or None if not
        all rows were ranked. Under leave-one-out the query itself counts too, as in the MPEG-7 benchmark.
    unlabelled : list of str
        The stored paths that were left out because they have no label or no group.
    paths, nearest : list of str
        The stored path of each query, and of its nearest known image.
    confidences : (queries,) float ndarray or None
        If a classifier was scored, its confidence in `predicted`.
    is_unknown : (queries,) bool ndarray or None
        If a classifier was scored, whether it would have answered "unknown" in place of `predicted`.
    n_seen : int
        How many images were not scored, because the store's tuning was learned from them.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> evaluation = fhdgpu.Evaluation(["cat", "dog"], np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]))
    >>> evaluation.recognition_rate
    0.75
    >>> evaluation.confusion.tolist()
    [[1, 1], [0, 2]]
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
    n_seen: int = 0

    @property
    def n_queries(self) -> int:
        """The number of images that were tested."""
        return len(self.truth)

    @property
    def recognition_rate(self) -> float:
        """The fraction of the queries that were given their true class label."""
        return float((self.truth == self.predicted).mean())

    @property
    def mean_confidence(self) -> float | None:
        """The classifier's mean confidence, or None if no classifier was scored."""
        return None if self.confidences is None else float(self.confidences.mean())

    @property
    def unknown_rate(self) -> float | None:
        """The fraction of the queries that the classifier would call unknown, or None without a classifier."""
        return None if self.is_unknown is None else float(self.is_unknown.mean())

    @property
    def mistakes(self) -> list[Mistake]:
        """The queries that were given a wrong label, in the store's order.

        Each is a named tuple of `path`, `label`, `predicted`, `confidence` and `nearest`.
        """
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

    @cached_property
    def f1(self) -> dict[str, float]:
        """The F1 score of each class that is some query's true or predicted class."""
        n_classes = len(self.classes)
        n_correct = np.bincount(self.truth[self.truth == self.predicted], minlength=n_classes)
        n_true = np.bincount(self.truth, minlength=n_classes)
        n_predicted = np.bincount(self.predicted, minlength=n_classes)
        totals = n_true + n_predicted
        return {name: float(2 * n_correct[i] / totals[i]) for i, name in enumerate(self.classes) if totals[i]}

    @property
    def confusion(self) -> np.ndarray:
        """The confusion matrix: counts with a row for each true class and a column for each predicted one."""
        n_classes = len(self.classes)
        cells = self.truth * n_classes + self.predicted
        return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)

    def to_json(self) -> dict[str, Any]:
        """Return the scores as ``fhdgpu evaluate --json`` prints them.

        Returns
        -------
        dict
            `recognition_rate`, `n_queries`, `f1`, `mean_average_precision`, `bulls_eye` and `unlabelled`.
            For a classifier, also `mean_confidence` and `unknown_rate`, and for a tuned store `n_seen`.
        """
        names = ["recognition_rate", "n_queries", "f1", "mean_average_precision", "bulls_eye", "unlabelled"]
        if self.confidences is not None:
            names += ["mean_confidence", "unknown_rate"]
        if self.n_seen:
            names.append("n_seen")
        return {name: getattr(self, name) for name in names}


def number_as_text(labels: Iterable[Any]) -> tuple[list[str], np.ndarray]:
    """Return the sorted classes as text, and each label's position among them. There must be two or more."""
    return number_classes([str(label) for label in labels], _numbers_first)


def _numbers_first(name: str) -> tuple[float, str]:
    """Return a sort key that puts integers first, 9 before 10, and then other names alphabetically."""
    return (len(name) if name.isdigit() else np.inf), name


def retrieval_scores(
    distances: np.ndarray, is_relevant: np.ndarray, counts_query: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's average precision and bull's-eye score; NaN if no row is relevant to it.

    Both arrays are (queries, rows). Rows that a query may not find have the distance `inf`, and ties go to
    the earlier row. With `counts_query`, the bull's-eye score counts the query as its own nearest neighbor.
    """
    n_queries, n_rows = distances.shape
    is_relevant = is_relevant & np.isfinite(distances)
    is_hit = np.take_along_axis(is_relevant, np.argsort(distances, axis=1, kind="stable"), axis=1)
    hits_so_far = is_hit.cumsum(axis=1, dtype=np.int32)
    n_relevant = is_hit.sum(axis=1)
    precision_sums = (hits_so_far * is_hit) @ (1 / np.arange(1, n_rows + 1))

    # The bull's eye is twice the class's size. If the query counts, it adds two places and fills one.
    n_places = np.minimum(2 * n_relevant + counts_query, n_rows)
    hits_in_bulls_eye = hits_so_far[np.arange(n_queries), n_places - 1] + counts_query
    n_relevant = np.where(n_relevant > 0, n_relevant, np.nan)
    return precision_sums / n_relevant, hits_in_bulls_eye / (n_relevant + counts_query)
