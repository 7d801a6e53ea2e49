"""This module scores queries: each goes to one cell of the training set, whose regression answers it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..backends import map_threads, use_device
from ..backends.linear_algebra import blas_threads
from .cells import Answers
from .features import Features
from .points import Points
from .training import Regressions, TrainingSet

#: Queries are scored this many at a time, so that their distances to a cell's rows take only a few megabytes.
_BATCH_ROWS = 512
#: The points of up to this many cells are all kept. With more cells, only the last one's are, which bounds the memory.
_MAX_KEPT_CELLS = 8


class AnsweredBatch(NamedTuple):
    """This record holds one cell's answers for a batch of the queries."""

    positions: np.ndarray  # (batch,): where these queries are among all
    classes: np.ndarray  # the class number of each column of the scores
    answers: Answers
    nearest: np.ndarray  # (batch,): each query's nearest training row


class Answerer:
    """An answerer scores queries with fitted regressions.

    It keeps the points of the cells that it has used, so that a series of single queries does not rebuild them.
    """

    def __init__(self, data: TrainingSet, regressions: Regressions, invariance: str) -> None:
        """Prepare to answer with regressions that were fitted on `data` under this invariance."""
        self._data = data
        self._regressions = regressions
        self._features = Features(data.index.metric, invariance, regressions.means)
        self._kept_points: dict[int, Points] = {}

    def __getstate__(self) -> dict:
        """Return the state to pickle, without the kept points, which are large and can be rebuilt."""
        return vars(self) | {"_kept_points": {}}

    def batches(self, vectors: np.ndarray, device: str, n_jobs: int | None) -> Iterator[AnsweredBatch]:
        """Yield batches of answers, in no particular order, until each of the (queries, width) vectors has one."""
        with use_device(device) as backend, blas_threads(1):
            threads = backend.count_threads(n_jobs)
            cell_of_query = self._route(vectors, n_jobs)

            def answer_in_cell(number: int) -> list[AnsweredBatch]:
                """Answer all queries that go to one cell."""
                cell = self._regressions.cells[number]
                members = self._cell_points(number).to_device(backend)

                def answer(positions: np.ndarray) -> AnsweredBatch:
                    queries = self._points(vectors[positions]).to_device(backend)
                    answers, nearest = cell.answer(backend, queries, members)
                    return AnsweredBatch(positions, cell.classes, answers, nearest)

                return list(
                    map_threads(answer, _in_batches(np.flatnonzero(cell_of_query == number)), threads)
                )

            # Threads take whole cells if there are several, and otherwise the batches of the only cell.
            for answered in map_threads(answer_in_cell, np.unique(cell_of_query).tolist(), threads):
                yield from answered

    def _route(self, vectors: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Return the number of the cell that answers each vector."""
        router = self._regressions.router
        if len(router.centers) == 1 or not len(vectors):
            return np.zeros(len(vectors), np.int64)
        routed = map_threads(lambda batch: router.cells_of(self._points(batch)), _in_batches(vectors), n_jobs)
        return np.concatenate(list(routed))

    def _points(self, vectors: np.ndarray) -> Points:
        """Return vectors as points whose squared distances are those of the fitted kernel."""
        return self._features.points(vectors, self._regressions.settings.weights)

    def _cell_points(self, number: int) -> Points:
        """Return the points of one cell's training rows, and keep them for later calls."""
        points = self._kept_points.get(number)
        if points is None:
            points = self._points(self._data.vectors(self._regressions.cells[number].rows))
            if len(self._regressions.cells) > _MAX_KEPT_CELLS:
                self._kept_points = {number: points}
            else:
                self._kept_points[number] = points
        return points


def _in_batches(rows: np.ndarray) -> list[np.ndarray]:
    """Split an array along its first axis into equal batches of at most `_BATCH_ROWS`."""
    return np.array_split(rows, math.ceil(len(rows) / _BATCH_ROWS))
