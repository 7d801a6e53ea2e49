"""Sending queries through the fitted cells."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..backends import map_threads, use_device
from ..backends.linear_algebra import blas_threads
from .cells import Answers
from .features import Features
from .points import Points
from .training import Regressions, TrainingSet

_BATCH_ROWS = 512
#: What one CPU core takes for a query, to choose a device.
_SECONDS_PER_QUERY = 3e-4


class AnsweredBatch(NamedTuple):
    """One cell's answers for some of the queries."""

    positions: np.ndarray  # among the queries
    classes: np.ndarray  # one for each column of the scores
    answers: Answers
    nearest: np.ndarray  # training rows


class Answerer:
    """Answers queries. It keeps the points of the cell that it used last, so that single queries are quick."""

    def __init__(self, data: TrainingSet, regressions: Regressions, invariance: str) -> None:
        self._data = data
        self._regressions = regressions
        self._features = Features(data.index.metric, invariance, regressions.means)
        self._last_cell: tuple[int, Points] | None = None

    def __getstate__(self) -> dict:
        return vars(self) | {"_last_cell": None}

    def batches(self, vectors: np.ndarray, device: str, n_jobs: int | None) -> Iterator[AnsweredBatch]:
        """Yield answers until every row of `vectors` has one."""
        router = self._regressions.router
        with use_device(device, seconds=len(vectors) * _SECONDS_PER_QUERY) as backend, blas_threads(1):
            threads = backend.count_threads(n_jobs)

            def answer_in_cell(number: int) -> list[AnsweredBatch]:
                cell = self._regressions.cells[number]
                members = self._cell_points(number).to_device(backend)

                def answer(positions: np.ndarray) -> AnsweredBatch:
                    queries = self._points(vectors[positions]).to_device(backend)
                    return AnsweredBatch(positions, cell.classes, *cell.answer(backend, queries, members))

                return list(map_threads(answer, _in_batches(np.flatnonzero(homes == number)), threads))

            homes = np.zeros(len(vectors), np.int64)
            if len(router.centers) > 1 and len(vectors):
                routed = map_threads(
                    lambda batch: router.cells_of(self._points(batch)), _in_batches(vectors), n_jobs
                )
                homes = np.concatenate(list(routed))
            # Threads take whole cells if there are several, and else the batches of the one.
            for answered in map_threads(answer_in_cell, np.unique(homes).tolist(), threads):
                yield from answered

    def _points(self, vectors: np.ndarray) -> Points:
        return self._features.points(vectors, self._regressions.settings.weights)

    def _cell_points(self, number: int) -> Points:
        last = self._last_cell
        if last is None or last[0] != number:
            last = (number, self._points(self._data.vectors(self._regressions.cells[number].rows)))
            self._last_cell = last
        return last[1]


def _in_batches(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, -(-len(rows) // _BATCH_ROWS))
