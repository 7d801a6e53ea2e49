"""Fitting a classifier: tuning the settings on a sample, splitting the rows into cells, and fitting each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..distances import Comparator, Metric
from ..labels import number_classes
from ..runtime import map_threads, use_device
from ..runtime.linear_algebra import blas_threads
from ..search import Index
from .cells import CellRegression, Validation, fit_cell
from .features import Features
from .partition import Members, Router, partition
from .tuning import tune, tuning_sample

#: A progress callback is called with the number of steps that are done, and their total.
Progress = Callable[[int, int], None]

#: Up to this many rows make one exact regression. More are split into cells of `_CELL_ROWS`.
_MAX_ROWS_IN_ONE = 4096
_CELL_ROWS = 3072
#: With more classes than this, cells are smaller, since each has a coefficient for every row and class.
_MANY_CLASSES = 256
_SMALL_CELL_ROWS = 1024
#: Progress has one step for each row, and this many for tuning, which takes as long as the cells of so many rows.
_TUNING_STEPS = 4000


class TrainingSet:
    """A training set is the rows of an index whose class label is not None, numbered from 0.

    Attributes
    ----------
    index : Index
        Only those rows.
    ids : (rows,)
        Each row's id in the whole index.
    classes : (classes,)
        The sorted class labels, in their own type.
    labels : (rows,)
        Each row's position in `classes`.
    """

    def __init__(self, index: Index, labels: Sequence[Any]) -> None:
        """Select the labelled rows, given one class label or None for each row of the index."""
        is_labelled = np.array([label is not None for label in labels], bool)
        self.index = index if is_labelled.all() else index.subset(is_labelled)
        self.ids = np.flatnonzero(is_labelled)
        names, self.labels = number_classes([label for label in labels if label is not None])
        are_strings = all(isinstance(name, str) for name in names)
        are_numbers = all(isinstance(name, int | float) for name in names)
        self.classes = np.array(names) if are_strings or are_numbers else np.fromiter(names, object)


class Kernel(NamedTuple):
    """This record holds what the tuning found out about the distance between vectors."""

    means: np.ndarray  # (width,): the column means of the training vectors, for `Features`
    spread: float  # their values' greatest distance from those
    weights: np.ndarray  # one for each distance term
    part_fractions: np.ndarray  # what each part of the vector contributes to the mean squared distance

    def features(self, metric: Metric, invariance: str) -> Features:
        """Return the map from vectors to the distance terms that these were fitted on."""
        return Features(metric, invariance, self.means, self.spread)


def train(
    data: TrainingSet, invariance: str, progress: Progress | None = None, small_cells: bool = False
) -> tuple[Kernel, Router, list[CellRegression], Validation]:
    """Fit a kernel ridge regression to each cell of the training set, and cross-validate them.

    With `small_cells`, a large training set is fitted more quickly and a little less accurately.
    """
    index = data.index
    n_rows = len(index)
    Comparator(index.metric, index.width, invariance=invariance)  # This refuses one that the metric lacks.
    cell_size = _SMALL_CELL_ROWS if small_cells or len(data.classes) > _MANY_CLASSES else _CELL_ROWS

    def report(fraction_tuned: float, fraction_fitted: float = 0) -> None:
        if progress is not None:
            progress(int(fraction_tuned * _TUNING_STEPS + fraction_fitted * n_rows), _TUNING_STEPS + n_rows)

    with use_device(index.device) as backend, blas_threads(index.n_jobs):
        sample = tuning_sample(data.labels)
        vectors = index.vectors(sample)
        means = vectors.mean(axis=0, dtype=np.float64)
        spread = float(np.abs(vectors - means).max())
        features = Features(index.metric, invariance, means, spread)
        weights, ridge, part_fractions = tune(backend, features.terms(vectors), data.labels[sample], report)

        def map_batches(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
            """Map a function on threads, each of which keeps its matrix products to one core."""
            with blas_threads(1):
                yield from map_threads(function, items, backend.count_threads(index.n_jobs))

        def points_of(rows: np.ndarray) -> np.ndarray:
            return features.points(index.vectors(rows), weights)

        def fit(members: Members) -> tuple[CellRegression, Validation]:
            return fit_cell(backend, members, backend.to_device(points_of(members.rows)), data.labels, ridge)

        fits: Iterator[tuple[CellRegression, Validation]]
        if n_rows <= _MAX_ROWS_IN_ONE:
            router = Router(axes=np.empty((0, 0)), centers=np.empty((1, 0)))
            fits = map(fit, [Members(np.arange(n_rows), np.ones(n_rows, bool))])
        else:
            router, cell_members = partition(backend, points_of, n_rows, cell_size, map_batches)
            fits = map_batches(fit, cell_members)
        cells = []
        validations = []
        for cell, validation in fits:
            cells.append(cell)
            validations.append(validation)
            report(1, len(cells) / len(router.centers))
    joined = Validation(*map(np.concatenate, zip(*validations, strict=True)))
    return Kernel(means, spread, weights, part_fractions), router, cells, joined
