"""The calibrated classifier of vectors, which knows nothing of images or of scikit-learn."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xxhash

from ..runtime import map_threads, use_device
from ..runtime.linear_algebra import blas_threads
from ..search import Index
from ..store import Store
from ..store.kept import KeptArrays
from .cells import CellRegression
from .confidence import class_probabilities
from .novelty import REJECT_RATE, Novelty, check_reject_rate, p_values, unknown_scores
from .partition import Router
from .training import Kernel, Progress, TrainingSet, train

#: Queries are scored this many at a time, so that their distances to a cell's rows take only a few megabytes.
_BATCH_ROWS = 512
#: The points of up to this many cells are all kept. With more cells, only the last one's are, which bounds the memory.
_MAX_KEPT_CELLS = 8


class _Scored(NamedTuple):
    """This record holds one cell's answers for a batch of the queries."""

    positions: np.ndarray  # (batch,): where these queries are among all
    cell: CellRegression
    scores: np.ndarray  # (batch, the cell's classes)
    neighbors: np.ndarray  # (batch, neighbors): training rows, of which the first is the nearest


@dataclass(frozen=True, eq=False)
class Predictions:
    """Hold what `Classifier.classify` says about some images. Each attribute has one entry for each image.

    Attributes
    ----------
    labels : numpy.ndarray
        The likeliest of the known classes.
    confidences : numpy.ndarray of float
        The probability that this label is right, which is low also if the image fits no known class.
    runners_up : numpy.ndarray
        The second likeliest of the known classes.
    runner_up_confidences : numpy.ndarray of float
        The same for the runner-up.
    unknown_scores : numpy.ndarray of float
        How unlike every known class the image is, from 0 to 1. It is over 0.5 for about `reject_rate` of the images
        of known classes.
    nearest : numpy.ndarray of int
        The most similar labelled image, by its position among the images given to `fit`, or its id in the store.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> def square(color):
    ...     return np.pad(np.full((20, 20, 3), color, np.uint8), ((8, 8), (8, 8), (0, 0)))
    >>> classifier = fhdgpu.Classifier().fit([square((250, 40, 40)), square((40, 40, 250))], ["red", "blue"])
    >>> predictions = classifier.classify([square((50, 50, 230))])
    >>> predictions.labels.tolist(), predictions.runners_up.tolist(), predictions.nearest.tolist()
    (['blue'], ['red'], [1])
    """

    labels: np.ndarray
    confidences: np.ndarray
    runners_up: np.ndarray
    runner_up_confidences: np.ndarray
    unknown_scores: np.ndarray
    nearest: np.ndarray

    @property
    def is_unknown(self) -> np.ndarray:
        """Return whether each image is of no known class, which means that its unknown score is over 0.5."""
        return self.unknown_scores > 0.5


class VectorClassifier:
    """This classifier is fitted, when it is created, on the rows of an index whose class label is not None."""

    def __init__(
        self,
        index: Index,
        labels: Sequence[Any],
        invariance: str,
        progress: Progress | None = None,
        store: Store | None = None,
    ) -> None:
        """Fit and calibrate the classifier, given one class label for each row of the index.

        If the index is that of a `store`, a classifier that was kept there is read instead, and a new one is kept
        there.
        """
        self.data = data = TrainingSet(index, labels)
        files = None if store is None else KeptArrays(store, "classifiers", ("classification", "distances"))
        settings = [invariance, xxhash.xxh3_128_hexdigest(np.array([data.ids, data.labels], "<i8").data)]
        if files and (arrays := files.load(settings)):
            records = _records_of(arrays)
        else:
            kernel, router, cells, validation = train(data, invariance, progress)
            novelty = Novelty.fit(kernel.features(index.metric, invariance), data.index, validation)
            records = [kernel, router, novelty, *cells]
            if files:
                files.save(settings, _arrays_of(records))
        self._kernel, self._router, self._novelty, *self._cells = records
        self._features = self._kernel.features(index.metric, invariance)
        self.part_weights = dict(zip(self._features.parts, self._kernel.part_fractions.tolist(), strict=True))
        # The points of the cells that were used, so that a series of single queries does not rebuild them.
        self._kept_points: dict[int, np.ndarray] = {}

    def __getstate__(self) -> dict:
        """Return the state to pickle, without the kept points, which are large and can be rebuilt."""
        return vars(self) | {"_kept_points": {}}

    def probabilities(self, vectors: np.ndarray, device: str, n_jobs: int | None) -> np.ndarray:
        """Return the (vectors, classes) probabilities, given that the class is a known one.

        A class that is absent from a vector's cell gets 0.
        """
        probabilities = np.zeros((len(vectors), len(self.data.classes)))
        for positions, cell, scores, _ in self._score(vectors, device, n_jobs):
            probabilities[np.ix_(positions, cell.classes)] = class_probabilities(cell.sharpness, scores)
        return probabilities

    def predict(
        self,
        vectors: np.ndarray,
        reject_rate: float,
        device: str,
        n_jobs: int | None,
        progress: Progress | None = None,
    ) -> Predictions:
        """Return the predictions for (n, width) vectors, without ever holding a table of every class's probability."""
        check_reject_rate(reject_rate)
        best_two = np.zeros((len(vectors), 2), np.int64)
        confidences = np.zeros((len(vectors), 2))
        novelties = np.zeros(len(vectors))
        nearest = np.zeros(len(vectors), np.int64)
        done = 0
        for positions, cell, scores, neighbors in self._score(vectors, device, n_jobs):
            probabilities = class_probabilities(cell.sharpness, scores)
            columns = np.argsort(-scores, axis=1, kind="stable")[:, :2]
            best_two[positions] = cell.classes[columns]
            confidences[positions] = np.take_along_axis(probabilities, columns, axis=1)
            novelties[positions] = self._novelty.of(
                self._features, self.data.index, vectors[positions], neighbors, scores.max(axis=1)
            )
            nearest[positions] = self.data.ids[neighbors[:, 0]]
            done += len(positions)
            if progress is not None:
                progress(done, len(vectors))
        novelty_p_values = p_values(self._novelty.known, novelties)
        # The default rate is used here, since choosing to reject fewer images makes no label more likely to be right.
        confidences *= 1 - unknown_scores(novelty_p_values, REJECT_RATE)[:, None]
        return Predictions(
            labels=self.data.classes[best_two[:, 0]],
            confidences=confidences[:, 0],
            runners_up=self.data.classes[best_two[:, 1]],
            runner_up_confidences=confidences[:, 1],
            unknown_scores=unknown_scores(novelty_p_values, reject_rate),
            nearest=nearest,
        )

    def _score(self, vectors: np.ndarray, device: str, n_jobs: int | None) -> Iterator[_Scored]:
        """Yield scored batches, in no particular order, until each of the vectors has been scored by its cell."""
        with use_device(device) as backend, blas_threads(1):
            threads = backend.count_threads(n_jobs)
            cell_of_query = self._route(vectors, n_jobs)

            def score_in_cell(number: int) -> list[_Scored]:
                """Score all queries that go to one cell."""
                cell = self._cells[number]
                members = backend.to_device(self._cell_points(number))

                def score(positions: np.ndarray) -> _Scored:
                    queries = backend.to_device(self._points(vectors[positions]))
                    return _Scored(positions, cell, *cell.answer(backend, queries, members))

                return list(map_threads(score, _in_batches(np.flatnonzero(cell_of_query == number)), threads))

            # Threads take whole cells if there are several, and otherwise the batches of the only cell.
            for batches in map_threads(score_in_cell, np.unique(cell_of_query).tolist(), threads):
                yield from batches

    def _route(self, vectors: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Return the number of the cell that scores each vector."""
        if len(self._cells) == 1 or not len(vectors):
            return np.zeros(len(vectors), np.int64)
        routed = map_threads(
            lambda rows: self._router.cells_of(self._points(rows)), _in_batches(vectors), n_jobs
        )
        return np.concatenate(list(routed))

    def _points(self, vectors: np.ndarray) -> np.ndarray:
        """Return vectors as points whose squared distances are those of the fitted kernel."""
        return self._features.points(vectors, self._kernel.weights)

    def _cell_points(self, number: int) -> np.ndarray:
        """Return the points of one cell's training rows, and keep them for later calls."""
        points = self._kept_points.get(number)
        if points is None:
            points = self._points(self.data.index.vectors(self._cells[number].rows))
            if len(self._cells) > _MAX_KEPT_CELLS:
                self._kept_points = {}
            self._kept_points[number] = points
        return points


def _in_batches(rows: np.ndarray) -> list[np.ndarray]:
    """Split an array along its first axis into equal batches of at most `_BATCH_ROWS`."""
    return np.array_split(rows, math.ceil(len(rows) / _BATCH_ROWS))


def _arrays_of(records: list[Any]) -> dict[str, np.ndarray]:
    """Return the named arrays of a classifier's kernel, router, novelty and cells."""
    return {f"{n}.{name}": getattr(one, name) for n, one in enumerate(records) for name in one._fields}


def _records_of(arrays: dict[str, np.ndarray]) -> list[Any]:
    """Return the records that gave these arrays. The router has a center for each cell."""
    kinds: list[Any] = [Kernel, Router, Novelty, *[CellRegression] * len(arrays["1.centers"])]
    return [kind._make(arrays[f"{n}.{name}"] for name in kind._fields) for n, kind in enumerate(kinds)]
