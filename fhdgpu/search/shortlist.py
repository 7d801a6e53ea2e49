"""Approximate search: an inverted file picks a shortlist of candidates, and the exact distance ranks them.

The inverted file holds a *code* for each row: the leading principal components of its weighted point, as bytes.

A code has 128 components, rotated at random. The file splits n codes into 2√n lists by k-means. A query scans the
nearest lists, which together hold about 100 codes for each candidate that it asks for. Unless `max_distance` is
given, a query that gets fewer than k candidates is searched exactly.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np
import xxhash

from ..distances import Comparator
from ..distances.ops.pruning import Pairs
from ..runtime import Backend, map_threads, to_host
from ..runtime.learning import principal_axes
from ..runtime.linear_algebra import blas_threads
from .blocks import NumberedBlock, locate, sample_ids, take_rows
from .ops.inverted_files import InvertedFile, inverted_file_for
from .ops.project import Axes
from .projection import coordinate_weights, count_variants
from .scan import Scan

#: The bytes in a code. Tuned for the time and recall of a search among a million default descriptors.
_DIMENSIONS = 128
#: A smaller index is searched exactly in less time than an inverted file takes to build or to load.
_MIN_ROWS = 10_000
#: A shortlist that holds a greater fraction of the rows, over all of a query's variants, saves no time.
_MAX_FRACTION = 1 / 16

_SAMPLE_ROWS = 8192
#: The fraction of the sample's coordinates that fit in a byte. The others are clipped.
_UNCLIPPED_FRACTION = 0.9999

_LOG = logging.getLogger("fhdgpu")


class ShortlistFiles(Protocol):
    """A place on disk for the arrays of an index's shortlists. `settings` is JSON data that tells them apart."""

    def load(self, settings: Any) -> dict[str, np.ndarray] | None:
        """Return the arrays that were saved for the same rows and settings, or None."""

    def save(self, settings: Any, arrays: dict[str, np.ndarray]) -> None:
        """Keep the arrays, if that is possible."""


class Encoder(NamedTuple):
    """Maps a point p to its code, `p @ matrix + shift` rounded to bytes."""

    matrix: np.ndarray  # (coordinates, _DIMENSIONS) float32
    shift: np.ndarray  # (_DIMENSIONS,) float32

    @classmethod
    def fit(cls, backend: Backend, sample: np.ndarray, weights: np.ndarray) -> "Encoder":
        """Return the encoder for points like the (n, coordinates) sample, whose coordinates have these weights."""
        scales = np.sqrt(weights)
        scaled = sample * scales
        mean = scaled.mean(axis=0, dtype=np.float64)
        n_axes = min(_DIMENSIONS, *scaled.shape)
        # A random rotation spreads the variance evenly over the coordinates, so each makes full use of its byte.
        rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((_DIMENSIONS, _DIMENSIONS))).Q
        axes = principal_axes(backend, scaled, n_axes).T @ rotation[:n_axes]
        # Scale nearly all coordinates to ±127; the shift then centers them on 128, the middle of a byte. 1e-4 avoids
        # dividing by 0 if the sample's rows are all equal.
        axes *= 127 / max(np.quantile(np.abs((scaled - mean) @ axes), _UNCLIPPED_FRACTION), 1e-4)
        return cls((scales[:, None] * axes).astype(np.float32), (128 - mean @ axes).astype(np.float32))

    def encode(self, points: np.ndarray) -> np.ndarray:
        """Return the (n, _DIMENSIONS) uint8 codes of points on the host."""
        return np.rint((points @ self.matrix + self.shift).clip(0, 255)).astype(np.uint8)


def is_worth_a_shortlist(comparator: Comparator, n_rows: int, size: int) -> bool:
    """Return whether a shortlist of this size is faster than an exact search among this many rows."""
    return (
        n_rows >= _MIN_ROWS
        and size * count_variants(comparator) <= _MAX_FRACTION * n_rows * comparator.n_poses
    )


class Shortlister(NamedTuple):
    """Picks candidates for queries from an inverted file of the codes of an index's rows."""

    encoder: Encoder
    inverted_file: InvertedFile

    def offer_candidates(self, scan: Scan, size: int) -> None:
        """Offer each of the scan's queries the `size` rows whose codes are nearest to one of its variants'."""
        distances, ids = self.inverted_file.nearest(self.encoder.encode(to_host(scan.points.points)), size)
        queries, ids, ranks = _rank_distinct(distances.reshape(len(scan), -1), ids.reshape(len(scan), -1))
        # The best candidates set the thresholds. Most of the others are then over them, which is quicker to find out.
        is_best = ranks < scan.request.k
        for is_chosen in is_best, ~is_best & (ranks < size):
            scan.offer_ids(Pairs(queries, ids).where(is_chosen))
        scan.complete_exactly()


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
    axes: Axes,
    comparator: Comparator,
    files: ShortlistFiles | None,
    n_jobs: int | None,
) -> Shortlister | None:
    """Return a shortlister for the blocks' live rows: from `files` if they hold it, else newly built and saved.

    The blocks have points on these axes. Saved arrays that do not fit the rows are built again. Return None if the
    library for the backend's inverted file is not installed.
    """
    file_class = inverted_file_for(backend)
    if file_class is None:
        _LOG.info("A shortlist needs faiss-cpu on a CPU or cuML on a GPU, so this search is exact.")
        return None
    n_rows = sum(len(block.vectors) if block.ids is None else int((block.ids >= 0).sum()) for block in blocks)

    def assemble(arrays: dict[str, np.ndarray]) -> Shortlister:
        encoder = Encoder(*(arrays[name].astype(np.float32) for name in Encoder._fields))
        codes = arrays["codes"].astype(np.uint8, copy=False)
        shapes = [array.shape for array in (*encoder, codes)]
        if shapes != [(len(axes.order), _DIMENSIONS), (_DIMENSIONS,), (n_rows, _DIMENSIONS)]:
            raise ValueError("The arrays do not fit the rows.")
        return Shortlister(encoder, file_class(backend, codes, arrays))

    def read_points(ids: np.ndarray) -> np.ndarray:
        located = locate(blocks, ids)  # The ids are in order.
        return np.block(
            [
                [to_host(take_rows(matrix, rows)) for matrix in block.points or ()]
                for block, _, rows in located
            ]
        )

    settings = [
        file_class.__name__,
        comparator.span_weights,
        xxhash.xxh3_128_hexdigest(b"".join(map(bytes, axes.matrices))),
    ]
    kept = files.load(settings) if files else None
    if kept is not None:
        with suppress(KeyError, ValueError):
            return assemble(kept)

    _LOG.info("Building the index for shortlists; later searches reuse it.")
    with blas_threads(n_jobs):
        encoder = Encoder.fit(
            backend, read_points(sample_ids(n_rows, _SAMPLE_ROWS)), coordinate_weights(axes, comparator)
        )
    batches = np.array_split(np.arange(n_rows), n_rows // _SAMPLE_ROWS + 1)
    with blas_threads(1):
        encoded = map_threads(
            lambda ids: encoder.encode(read_points(ids)), batches, backend.count_threads(n_jobs)
        )
        codes = np.concatenate(list(encoded))
    arrays = {**encoder._asdict(), "codes": codes, **file_class.partition(codes, n_jobs)}
    if files:
        files.save(settings, arrays)
    return assemble(arrays)
