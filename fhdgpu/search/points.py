"""The points of an index's rows: when they are worth making, making them, and keeping them in a store."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..distances import Comparator, Metric
from ..runtime import Array, Backend, convert_like, map_threads
from ..runtime.linear_algebra import blas_threads
from .blocks import Block, number_blocks, read_rows, sample_ids
from .ops import HEAD_STEP
from .ops.near_pairs import RowPoints
from .ops.project import Axes
from .projection import arrays_of, axes_of, count_coordinates, count_variants, fit_axes, project_batches

# A rough model of what a search costs, in the time of one term of χ² in a table. It was measured on a CPU.
_TERMS_PER_BOUND = 80  # for one row and one variant of a query
_TERMS_PER_READ = 12  # to bring one value of a row from memory
_TERMS_PER_PROJECTION = 700  # to project one value that compares by χ²
_TERMS_PER_PRODUCT = 0.7  # for one signed value and one axis
_TERMS_PER_FIT = 4000  # for each value of the sample
_DISTANCES_PER_NEIGHBOR = 60  # for the first rows, and for the rows that the bound lets through

#: The axes are fitted on this fraction of the rows, within the limits below.
_SAMPLE_FRACTION = 1 / 8
_MIN_SAMPLE_ROWS = 512
_MAX_SAMPLE_ROWS = 4096
_MAX_SAMPLE_ROWS_PER_COLUMN = 4
_MAX_SAMPLE_VALUES = 1 << 24
#: Kept axes are fitted again once there are this many times the rows that there were then.
_REFIT_GROWTH = 4
#: From this many values on, reading them all takes longer than a user should wait, so a store always keeps points.
_MIN_EAGER_VALUES = 1 << 26
#: The rows that one thread projects at a time.
_TASK_ROWS = 4096


class KeptPoints(NamedTuple):
    """What a store keeps for search."""

    arrays: dict[str, np.ndarray]  # the axes, and "n_fitted", the number of rows when they were fitted
    points: list[RowPoints | None]  # for each block; None for one that came later


class PointFiles(Protocol):
    """A place on disk for the points of an index's blocks."""

    @property
    def is_writable(self) -> bool:
        """Whether `save` can be expected to succeed."""

    def load(self) -> KeptPoints | None:
        """Return what was saved, or None if that is missing or damaged."""

    def save(self, arrays: dict[str, np.ndarray], points: Sequence[RowPoints]) -> None:
        """Keep the axes and every block's points, if that is possible."""


def search_costs(comparator: Comparator, n_queries: int, n_rows: int, k: int) -> tuple[float, float]:
    """Return about how many terms of χ² an exact search costs: by brute force, and with points that are at hand."""
    # Under the invariance "mode", every row is also rotated.
    reading = comparator.width * _TERMS_PER_READ * (10 if comparator.invariance == "mode" else 1)
    brute_force = n_rows * (n_queries * comparator.n_terms + reading)
    if not comparator.has_bound:
        return brute_force, np.inf
    per_variant = n_rows * _TERMS_PER_BOUND + _projection_cost(comparator.metric, comparator.width)
    per_query = count_variants(comparator) * per_variant + k * _DISTANCES_PER_NEIGHBOR * comparator.n_terms
    reading_heads = n_rows * HEAD_STEP * _TERMS_PER_READ / 2  # They have half the bytes of as many values.
    return brute_force, n_queries * per_query + reading_heads


def _projection_cost(metric: Metric, width: int) -> float:
    """Return about how many terms of χ² it costs to project one vector."""
    n_unsigned = metric.signed_columns(width).start
    per_signed = _TERMS_PER_READ + _TERMS_PER_PRODUCT * count_coordinates(metric, width)
    return n_unsigned * _TERMS_PER_PROJECTION + (width - n_unsigned) * per_signed


class ProjectedRows:
    """The axes and points of some matrices of rows, which are made when they are first worth it.

    Indexes of subsets of the same rows share one.
    """

    def __init__(self, matrices: Sequence[Array], metric: Metric, files: PointFiles | None = None) -> None:
        self._matrices = matrices
        self._metric = metric
        self._files = files
        self._width = matrices[0].shape[1]
        self.n_rows = sum(map(len, matrices))  # with the deleted ones, which a search also goes through
        self._lock = threading.Lock()
        self._is_loaded = False
        self._n_fitted = 0
        self._forgone_terms = 0.0  # what points would have saved in the searches so far
        self.axes: Axes | None = None
        self.points: list[RowPoints | None] = [None] * len(matrices)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the rows, without their points or a tie to a store's folder."""
        return type(self), (self._matrices, self._metric)

    @property
    def can_serve(self) -> bool:
        """Whether any exact search of these rows can be sped up by points."""
        brute_force, bounded = search_costs(Comparator(self._metric, self._width), 1, self.n_rows, 1)
        return bounded < brute_force

    @property
    def is_large(self) -> bool:
        """Whether there are so many values that a store should keep points, whatever is asked of it."""
        return self.n_rows * self._width >= _MIN_EAGER_VALUES

    def are_worth_using(self, saved_terms: float) -> bool:
        """Return whether a search that points would speed up by so many terms should use them, and make those missing.

        They are made once the searches so far would have repaid that. Then a program never takes more than twice as
        long as it would have with the better choice.
        """
        if saved_terms <= 0:
            return False
        with self._lock:
            self._load()
            n_missing = sum(
                len(rows) for rows, points in zip(self._matrices, self.points, strict=True) if not points
            )
            fitting = self._count_sampled() * self._width * _TERMS_PER_FIT if self.axes is None else 0
            self._forgone_terms += saved_terms
            are_kept = self.is_large and self._files is not None and self._files.is_writable
            return (
                are_kept
                or self._forgone_terms >= n_missing * _projection_cost(self._metric, self._width) + fitting
            )

    def complete(self, backend: Backend, n_jobs: int | None) -> Axes:
        """Fit the axes and project the rows as far as that has not been done, and return the axes."""
        with self._lock:
            self._load()
            if self.axes is not None and all(self.points):
                return self.axes
            if self.is_large:
                logging.getLogger("fhdgpu").info("Preparing the rows for search; later searches skip this.")
            if self.axes is None:
                blocks = number_blocks([Block(matrix) for matrix in self._matrices])
                with blas_threads(n_jobs):
                    sample = read_rows(blocks, sample_ids(self.n_rows, self._count_sampled()))
                    self.axes = fit_axes(sample, self._metric)
                self._n_fitted = self.n_rows
            points = self._project_missing(backend, self.axes, n_jobs)
            self.points = list(points)
            if self._files is not None:
                self._files.save({**arrays_of(self.axes), "n_fitted": np.array(self._n_fitted)}, points)
            return self.axes

    def _count_sampled(self) -> int:
        """Return the number of rows that the axes are fitted on."""
        wanted = min(int(_SAMPLE_FRACTION * self.n_rows), _MAX_SAMPLE_ROWS_PER_COLUMN * self._width)
        count = min(max(wanted, _MIN_SAMPLE_ROWS), _MAX_SAMPLE_ROWS)
        return min(count, max(_MAX_SAMPLE_VALUES // self._width, 2), self.n_rows)

    def _load(self) -> None:
        """On the first call, take what the store keeps, unless it does not fit or the rows have outgrown it."""
        kept = None if self._is_loaded or self._files is None else self._files.load()
        self._is_loaded = True
        with suppress(KeyError, ValueError):
            if kept and self.n_rows < _REFIT_GROWTH * kept.arrays["n_fitted"]:
                self.axes = axes_of(kept.arrays, self._metric, self._width)
                self.points = kept.points
                self._n_fitted = int(kept.arrays["n_fitted"])

    def _project_missing(self, backend: Backend, axes: Axes, n_jobs: int | None) -> list[RowPoints]:
        """Return every matrix's points. New ones are put where their matrix is, on the host or on a GPU."""

        def project(matrix: Array) -> RowPoints:
            xp = backend.xp if backend.holds(matrix) else np
            heads = xp.empty((len(matrix), axes.head_size), np.int16)
            tails = xp.empty((len(matrix), len(axes.order) - axes.head_size), np.int16)

            def fill(first: int) -> None:
                # With a weight of 1 on every coordinate, a weighted head is the whole point, rounded.
                ones = np.ones(len(axes.order), np.float32)
                for _, rounded in project_batches(backend, axes, matrix[first : first + _TASK_ROWS], ones):
                    points = convert_like(rounded.astype(np.int16, copy=False), heads)
                    heads[first : first + len(points)] = points[:, : axes.head_size]
                    tails[first : first + len(points)] = points[:, axes.head_size :]
                    first += len(points)

            list(map_threads(fill, range(0, len(matrix), _TASK_ROWS), n_threads))
            return RowPoints(heads, tails)

        # The threads take whole matrices or, if there is only one, ranges of its rows.
        n_threads = backend.count_threads(n_jobs)
        with blas_threads(1):
            blocks = zip(self._matrices, self.points, strict=True)
            points = list(map_threads(lambda block: block[1] or project(block[0]), blocks, n_threads))
        backend.wait()  # A search may come on any stream.
        return points
