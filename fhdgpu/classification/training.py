"""Fitting the regressions on labelled vectors: tune on a sample, split into cells, and fit each."""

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

#: A function of the number of steps that are done, and their total.
Progress = Callable[[int, int], None]

#: Up to this many rows make one exact regression.
_MOST_ROWS_IN_ONE = 4096
_CELL_ROWS = 3072
#: With more classes than this, cells are smaller, since each has a coefficient for every row and class.
_MANY_CLASSES = 256
_SMALL_CELL_ROWS = 1024
_LEFT_OUT_CLASSES = 100
_WORTH_THREADS = 700  # rows
#: What one CPU core takes for each row, to choose a device.
_SECONDS_PER_ROW = 1e-3


@dataclass(frozen=True)
class TrainingSet:
    """Some rows of an index, with their class numbers, which start from 0 and have no gaps."""

    index: Index
    ids: np.ndarray
    labels: np.ndarray

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self.index.vectors(self.ids[rows])


class Regressions(NamedTuple):
    """All that training learns, apart from the calibration."""

    means: np.ndarray  # of the columns, for `Features`
    settings: Settings
    router: Router
    cells: list[CellRegression]


def train(
    data: TrainingSet, invariance: str, progress: Progress | None = None, small_cells: bool = False
) -> tuple[Regressions, list[Validation]]:
    """Return the regressions and each cell's validation. `small_cells` gives up a little accuracy for speed."""
    index = data.index
    n_rows = len(data.labels)
    Comparator(index.metric, index.width, invariance=invariance)  # checks the invariance
    cell_size = _SMALL_CELL_ROWS if small_cells or data.labels.max() >= _MANY_CLASSES else _CELL_ROWS
    report = _Report(progress, n_rows)

    with use_device(index.device, seconds=n_rows * _SECONDS_PER_ROW) as backend:

        def map_batches(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
            with blas_threads(1):
                yield from map_threads(function, items, backend.count_threads(index.n_jobs))

        with blas_threads(index.n_jobs if n_rows >= _WORTH_THREADS else 1):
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

            if n_rows <= _MOST_ROWS_IN_ONE:
                router = Router.single()
                fits = [fit(Members(np.arange(n_rows), np.ones(n_rows, bool)), _LEFT_OUT_CLASSES)]
            else:
                router, groups = partition(backend, points_of, n_rows, cell_size, map_batches)
                n_left_out = -(-_LEFT_OUT_CLASSES // len(groups))
                fits = []
                for fitted in map_batches(lambda members: fit(members, n_left_out), groups):
                    fits.append(fitted)
                    report.cells_done(len(fits) / len(groups))
    report.cells_done(1)
    return Regressions(means, settings, router, [cell for cell, _ in fits]), [checks for _, checks in fits]


class _Report:
    """Reports the progress of training in thousandths."""

    _TOTAL = 1000
    _TUNING_ROWS = 4000  # Tuning takes as long as fitting the cells of this many rows.

    def __init__(self, progress: Progress | None, n_rows: int) -> None:
        self._progress = progress or (lambda done, total: None)
        self._tuning_share = self._TUNING_ROWS / (self._TUNING_ROWS + n_rows)

    def tuning_done(self, share: float) -> None:
        self._report(self._tuning_share * share)

    def cells_done(self, share: float) -> None:
        self._report(1 - (1 - self._tuning_share) * (1 - share))

    def _report(self, share: float) -> None:
        self._progress(int(share * self._TOTAL), self._TOTAL)
