"""This module fits the regressions: it tunes their settings on a sample, splits the rows into cells, and fits each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..backends import map_threads, use_device
from ..backends.linear_algebra import blas_threads
from ..distances import Comparator
from ..search import Index
from .cells import CellRegression, Validation, fit_cell
from .features import Features
from .partition import Members, Router, partition
from .points import Points
from .tuning import Settings, tune, tuning_sample

#: A progress callback is called with the number of steps that are done, and their total.
Progress = Callable[[int, int], None]

#: Up to this many rows make one exact regression. More are split into cells of `_CELL_ROWS`.
_MAX_ROWS_IN_ONE = 4096
_CELL_ROWS = 3072
#: With more classes than this, cells are smaller, since each has a coefficient for every row and class.
_MANY_CLASSES = 256
_SMALL_CELL_ROWS = 1024
#: All cells together leave out about this many classes in turn, as examples of unknown classes.
_LEFT_OUT_CLASSES = 100
#: With fewer rows, the matrix products are too small to gain from threads.
_MIN_ROWS_FOR_THREADS = 700


@dataclass(frozen=True)
class TrainingSet:
    """A training set is the labelled rows of an index. Its own rows are numbered by their position in `ids`."""

    index: Index
    ids: np.ndarray  # (rows,): each row's id in the index
    labels: np.ndarray  # (rows,): class numbers, which start from 0 and have no gaps

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """Return the (rows, width) vectors of these training rows, on the host."""
        return self.index.vectors(self.ids[rows])


class Regressions(NamedTuple):
    """This record holds all that training learns, apart from the calibration."""

    means: np.ndarray  # (width,): the column means of the training vectors, for `Features`
    settings: Settings
    router: Router
    cells: list[CellRegression]


def train(
    data: TrainingSet, invariance: str, progress: Progress | None = None, small_cells: bool = False
) -> tuple[Regressions, list[Validation]]:
    """Fit a kernel ridge regression to each cell of the training set, and return them with each cell's validation.

    With `small_cells`, a large training set is fitted more quickly and a little less accurately.
    """
    index = data.index
    n_rows = len(data.labels)
    Comparator(
        index.metric, index.width, invariance=invariance
    )  # This refuses an invariance that the metric lacks.
    cell_size = _SMALL_CELL_ROWS if small_cells or data.labels.max() >= _MANY_CLASSES else _CELL_ROWS
    report = _ProgressReport(progress, n_rows)

    with use_device(index.device) as backend:

        def map_batches(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
            """Map a function on threads, each of which keeps its matrix products to one core."""
            with blas_threads(1):
                yield from map_threads(function, items, backend.count_threads(index.n_jobs))

        with blas_threads(index.n_jobs if n_rows >= _MIN_ROWS_FOR_THREADS else 1):
            sample = tuning_sample(data.labels)
            vectors = data.vectors(sample)
            means = vectors.mean(axis=0, dtype=np.float64)
            features = Features(index.metric, invariance, means)
            settings = tune(backend, features.terms(vectors), data.labels[sample], report.tuning_done)

            def points_of(rows: np.ndarray) -> Points:
                return features.points(data.vectors(rows), settings.weights)

            def fit(members: Members, n_left_out: int) -> tuple[CellRegression, Validation]:
                return fit_cell(
                    backend, members, points_of(members.rows), data.labels, settings.ridge, n_left_out
                )

            if n_rows <= _MAX_ROWS_IN_ONE:
                router = Router.single()
                fits = [fit(Members(np.arange(n_rows), np.ones(n_rows, bool)), _LEFT_OUT_CLASSES)]
            else:
                router, cell_members = partition(backend, points_of, n_rows, cell_size, map_batches)
                n_left_out = -(-_LEFT_OUT_CLASSES // len(cell_members))
                fits = []
                for fitted in map_batches(lambda members: fit(members, n_left_out), cell_members):
                    fits.append(fitted)
                    report.cells_done(len(fits) / len(cell_members))
    report.cells_done(1)
    cells = [cell for cell, _ in fits]
    validations = [validation for _, validation in fits]
    return Regressions(means, settings, router, cells), validations


class _ProgressReport:
    """This reporter combines the progress of tuning and of fitting the cells into one count of thousandths."""

    _TOTAL = 1000
    _TUNING_ROWS = 4000  # Tuning takes as long as fitting the cells of this many rows.

    def __init__(self, progress: Progress | None, n_rows: int) -> None:
        """Prepare to report on a training set of `n_rows` to a callback, which may be None."""
        self._progress = progress or (lambda done, total: None)
        self._tuning_fraction = self._TUNING_ROWS / (self._TUNING_ROWS + n_rows)

    def tuning_done(self, fraction: float) -> None:
        """Report that this fraction of the tuning is done."""
        self._report(self._tuning_fraction * fraction)

    def cells_done(self, fraction: float) -> None:
        """Report that the tuning and this fraction of the cells are done."""
        self._report(1 - (1 - self._tuning_fraction) * (1 - fraction))

    def _report(self, fraction: float) -> None:
        """Report that this fraction of the whole training is done."""
        self._progress(int(fraction * self._TOTAL), self._TOTAL)
