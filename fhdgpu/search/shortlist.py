"""Approximate search: an inverted file picks a shortlist of candidates, and the exact distance ranks them.

The inverted file holds a *point* for each row: the principal components of the row's square roots, as bytes. The
squared Euclidean distance between square roots is within a factor of two of χ².
"""

import functools
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..backends import Array, Backend, DistanceFormula, to_host
from ..backends.inverted_files import InvertedFile, inverted_file_for
from ..backends.learning import principal_axes
from ..backends.linear_algebra import blas_threads
from ..distances import Comparator
from ..distances.roots import RootMap
from .blocks import NumberedBlock, map_rows, read_rows, sample_ids
from .scan import Scan
from .summaries import UNMATCHED_FINE, fine_formula

#: The bytes in a point. Tuned for the time and recall of a search among a million default descriptors.
_DIMENSIONS = 128
#: A smaller index is searched exactly in less time than an inverted file takes to build or to load.
_MIN_ROWS = 10_000
#: A shortlist that holds a greater fraction of the rows saves no time.
_MAX_FRACTION = 1 / 16

_SAMPLE_ROWS = 8192
_SAMPLE_VALUES = 1 << 24  # wide vectors get a smaller sample
#: The fraction of the sample's coordinates that fit in a byte. The others are clipped.
_UNCLIPPED_FRACTION = 0.9999

_LOG = logging.getLogger("fhdgpu")


class ShortlistFiles(Protocol):
    """A place on disk for the arrays of an index's shortlists. `settings` is JSON data that tells them apart."""

    def load(self, settings: Any) -> dict[str, np.ndarray] | None:
        """Return the arrays that were saved for the same rows and settings, or None."""

    def save(self, settings: Any, arrays: dict[str, np.ndarray]) -> None:
        """Keep the arrays, if that is possible."""


class PointMap(NamedTuple):
    """Maps a vector x to its point, `√(x + offsets) @ matrix + shift` rounded to bytes. All fields are float32."""

    offsets: np.ndarray  # (width,)
    matrix: np.ndarray  # (width, _DIMENSIONS)
    shift: np.ndarray  # (_DIMENSIONS,)

    @classmethod
    def fit(cls, backend: Backend, sample: np.ndarray, formula: DistanceFormula) -> "PointMap":
        """Return the map for vectors like the (n, width) sample, whose columns are weighted by the formula."""
        sample = _as_float32(np, sample)
        root_map = RootMap.weighted(formula, sample.mean(axis=0, dtype=np.float64))
        roots = root_map(sample)
        magnitude = roots.max(initial=0) or 1
        roots /= magnitude  # so that PCA neither overflows nor underflows
        mean = roots.mean(axis=0, dtype=np.float64)
        n_axes = min(_DIMENSIONS, *roots.shape)
        # A random rotation spreads the variance evenly over the coordinates, so each makes full use of its byte.
        rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((_DIMENSIONS, _DIMENSIONS))).Q
        axes = principal_axes(backend, roots, n_axes).T @ rotation[:n_axes]
        coordinates = roots @ axes.astype(np.float32) - mean @ axes
        # Scale nearly all coordinates to ±127; the shift then centers them on 128, the middle of a byte. 1e-4 avoids
        # dividing by 0 if the sample's rows are all equal.
        axes *= 127 / max(np.quantile(np.abs(coordinates), _UNCLIPPED_FRACTION), 1e-4)
        matrix = root_map.scales[:, None] * axes / magnitude
        return cls(root_map.offsets, matrix.astype(np.float32), (128 - mean @ axes).astype(np.float32))

    def points_of(self, backend: Backend, vectors: Array) -> np.ndarray:
        """Return the (n, _DIMENSIONS) uint8 points of (n, width) vectors, on the host."""
        xp = backend.xp
        roots = _as_float32(xp, backend.to_device(vectors))
        roots += backend.table(self.offsets)
        xp.sqrt(roots, out=roots)
        with np.errstate(over="ignore", invalid="ignore"):
            points = to_host(roots @ backend.to_device(self.matrix)) + self.shift
        return np.rint(np.nan_to_num(points, copy=False).clip(0, 255)).astype(np.uint8)


def _as_float32(xp: Any, vectors: Array) -> Array:
    """Return a float32 copy of the vectors, with values capped so that sums of them stay finite."""
    return xp.minimum(vectors, np.float32(1e30)).astype(np.float32, copy=False)


def is_worth_a_shortlist(n_rows: int, size: int) -> bool:
    """Return whether a shortlist of this size is faster than an exact search among this many rows."""
    return n_rows >= _MIN_ROWS and size <= _MAX_FRACTION * n_rows


class Shortlister:
    """Picks candidates for queries from an inverted file of an index's rows, and offers them to a `Scan`."""

    def __init__(
        self,
        backend: Backend,
        blocks: Sequence[NumberedBlock],
        point_map: PointMap,
        inverted_file: InvertedFile,
    ) -> None:
        self._backend = backend
        self._blocks = blocks
        self._point_map = point_map
        self._inverted_file = inverted_file

    def offer_candidates(self, scan: Scan, size: int) -> None:
        """Offer each of the scan's queries the `size` rows whose points are nearest to it in any pose.

        A point is a vector reduced to a few bytes, which the inverted file searches approximately. A pose is a
        rotation or mirroring of the query. The scan ranks the candidates by their exact distances.
        """
        is_aligned = scan.request.comparator.matching == "aligned"
        points = self._point_map.points_of(
            self._backend, scan.poses.rows if is_aligned else scan.fine_summaries
        )
        distances, ids = self._inverted_file.nearest(points, size)
        queries, ids, ranks = _rank_distinct(distances.reshape(len(scan), -1), ids.reshape(len(scan), -1))

        if scan.request.comparator.n_poses == 1:
            # Nearly all of so few candidates would pass a lower bound, so none is computed.
            scan.offer_ids(self._blocks, queries, ids, use_bounds=False)
        else:
            # The best candidates set the thresholds, which then rule out most poses of the others.
            is_best = ranks < scan.request.k
            for is_chosen in is_best, ~is_best & (ranks < size):
                scan.offer_ids(self._blocks, queries[is_chosen], ids[is_chosen])
        scan.complete_exactly(self._blocks)


def _rank_distinct(distances: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the query, id and rank by distance of each distinct candidate in two (queries, candidates) arrays.

    An id of −1 is no candidate. An id that a query lists several times counts once, at its least distance.
    """
    ids = np.take_along_axis(ids, np.argsort(distances, axis=1, kind="stable"), axis=1)
    # Sorted stably by id, an entry is new if its id exceeds the one before. That keeps each id's nearest, and no −1.
    by_id = np.argsort(ids, axis=1, kind="stable")
    is_new = np.diff(np.take_along_axis(ids, by_id, axis=1), axis=1, prepend=-1) > 0
    is_candidate = np.empty(ids.shape, bool)
    np.put_along_axis(is_candidate, by_id, is_new, axis=1)
    ranks = np.cumsum(is_candidate, axis=1) - 1
    queries = np.repeat(np.arange(len(ids)), is_candidate.sum(axis=1))
    return queries, ids[is_candidate], ranks[is_candidate]


def make_shortlister(
    backend: Backend,
    blocks: Sequence[NumberedBlock],
    n_rows: int,
    comparator: Comparator,
    files: ShortlistFiles | None,
    n_jobs: int | None,
) -> Shortlister | None:
    """Return a shortlister for the `n_rows` live rows: from `files` if they hold it, else newly built and saved.

    Return None if the library for the backend's inverted file is not installed.

    A shortlister picks candidates by an inverted file over the rows' points, which are their vectors reduced to
    `_DIMENSIONS` bytes. Saved arrays that do not fit the rows are built again.
    """
    file_class = inverted_file_for(backend)
    if file_class is None:
        _LOG.info(
            "A shortlist needs FAISS (fhdgpu[faiss]) on a CPU or cuML on a GPU, so this search is exact."
        )
        return None

    # Under a matching, the order of the layers means nothing, so the points come from summaries that ignore it.
    if comparator.matching == "aligned":
        summary = None
        formula = comparator.formula
    else:
        summary = UNMATCHED_FINE
        formula = fine_formula(comparator)
    width = int(formula.edges[-1])

    def assemble(arrays: dict[str, np.ndarray]) -> Shortlister:
        point_map = PointMap(*(arrays[name].astype(np.float32) for name in PointMap._fields))
        points = arrays["points"].astype(np.uint8, copy=False)
        shapes = [array.shape for array in (*point_map, points)]
        if shapes != [(width,), (width, _DIMENSIONS), (_DIMENSIONS,), (n_rows, _DIMENSIONS)]:
            raise ValueError("The arrays do not fit the rows.")
        return Shortlister(backend, blocks, point_map, file_class(backend, points, arrays))

    settings = [file_class.__name__, summary, comparator.span_weights]
    kept = files.load(settings) if files else None
    if kept is not None:
        with suppress(KeyError, ValueError):
            return assemble(kept)

    _LOG.info("Building the index for shortlists; later searches reuse it.")
    # However wide the vectors are, PCA gets at least 2 of them.
    sample = read_rows(blocks, sample_ids(n_rows, min(_SAMPLE_ROWS, _SAMPLE_VALUES // width + 2)), summary)
    with blas_threads(n_jobs):
        point_map = PointMap.fit(backend, sample, formula)
    points = np.empty((n_rows, _DIMENSIONS), np.uint8)
    map_rows(backend, functools.partial(point_map.points_of, backend), blocks, points, summary, n_jobs)
    arrays = {**point_map._asdict(), "points": points, **file_class.partition(points, n_jobs)}
    if files:
        files.save(settings, arrays)
    return assemble(arrays)
