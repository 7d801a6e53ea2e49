"""The nearest rows for some queries: outlines, then sketches, then the distance itself.

A row is dropped only when a lower bound on its distance is beyond the query's k-th nearest so far, so
the result is that of brute force.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..backends import Array, Backend
from ..distances import Comparison, on_device
from .blocks import Placed, fetch
from .summaries import outline_merging, outlines, sketch_merging, sketches, unmatched

#: A key is `id · POSES + pose`, so that ties go to the lower id.
POSES = 1 << 17
NO_KEY = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Request:
    comparison: Comparison
    k: int
    dtype: type
    max_distance: float = math.inf
    groups: Array | None = None  # of each row, on the device: a query never finds a row of its own group

    @property
    def prefix(self) -> str:
        """Of the summaries that bound this comparison."""
        return "" if self.comparison.matching == "aligned" else "unmatched "


class Scan:
    def __init__(self, backend: Backend, request: Request, queries: Array, groups: Array | None) -> None:
        xp, comparison = backend.xp, request.comparison
        self._backend, self._request, self._groups = backend, request, groups
        queries = on_device(backend, queries, request.dtype)
        self.poses = comparison.poses(backend, queries)
        self.distances = xp.full((len(queries), request.k), float(request.max_distance))
        self.keys = xp.full((len(queries), request.k), NO_KEY, np.int64)

        metric = comparison.metric
        outline, sketch = outline_merging(metric, comparison.width), sketch_merging(metric, comparison.width)
        self._outlines, self.sketches = (
            outlines(backend, queries, metric),
            sketches(backend, self.poses.rows, metric),
        )
        if request.prefix:
            self._outlines = unmatched(backend, self._outlines, metric, outline, directed=False)
            self.sketches = unmatched(backend, self.sketches, metric, sketch, directed=True)
        self._outline_measure, self._sketch_measure = (
            comparison.measure_of(*outline.ends),
            comparison.measure_of(*sketch.ends),
        )
        self._no_floors = xp.zeros(len(self.sketches))
        # Rounding can lift a bound over its distance, by a share of it and of the query's total.
        self._margins = 4e-6 * metric.scale * queries.sum(axis=1, dtype=np.float64) + 1e-30

    def _limits(self) -> Array:
        limits = self.distances[:, 0] * (1 + 1e-4) + self._margins
        return self._backend.xp.where(limits < 1e30, limits, math.inf)

    def sweep(self, spans: Iterable[tuple[Placed, int, int]]) -> None:
        """Offer these rows of these blocks, in tiles that grow as the limits tighten."""
        backend = self._backend
        most = max(4 * backend.BUDGET // len(self.keys), 64)
        size, growth = max(2 * self._request.k, 64), 2
        if not backend.THREADED:  # launching a tile costs more than a few queries' wasted distances
            size, growth = max(size, 16_384 // len(self.sketches)), min(max(256 // len(self.sketches), 4), 64)
        size = min(size, most)
        for block, first, stop in spans:
            while first < stop:
                tile = slice(first, min(first + size, stop))
                rows = backend.to_device(block.summaries[f"{self._request.prefix}outline"][tile])
                i, j = backend.near_pairs(self._outlines, rows, self._limits(), self._outline_measure)
                self.offer(block, i, j + first)
                first, size = tile.stop, min(size * growth, most)

    def offer(self, block: Placed, i: Array, j: Array) -> None:
        """Row `j` of the block for query `i`, each pair at most once."""
        backend, groups = self._backend, self._request.groups
        if block.ids is not None or groups is not None:
            ids = block.ids_of(backend, j)
            allowed = (
                ids >= 0
                if groups is None or self._groups is None
                else (ids >= 0) & (groups[ids] != self._groups[i])
            )
            i, j = i[allowed], j[allowed]
        step = max(backend.BUDGET // 2 // self._request.comparison.n_poses, 1)
        for first in range(0, len(i), step):
            self._refine(block, i[first : first + step], j[first : first + step])

    def _refine(self, block: Placed, i: Array, j: Array) -> None:
        backend, request = self._backend, self._request
        xp, count = backend.xp, request.comparison.n_poses
        if self.poses.modes is not None:
            modes, at = fetch(backend, block.summaries["mode"], j, np.float32)
            posed = (i * count + (self.poses.modes[i] - modes[at, 0].astype(np.int64)) % count)[:, None]
        else:
            posed = i[:, None] if count == 1 else i[:, None] * count + xp.arange(count)
        tried = posed.shape[1]

        rows, at = fetch(backend, block.summaries[f"{request.prefix}sketch"], j, np.float32)
        at = at if tried == 1 else xp.repeat(at, tried)
        bounds = backend.gathered_distances(
            self.sketches, self._no_floors, rows, posed.reshape(-1), at, self._sketch_measure
        )
        near = xp.flatnonzero(~(bounds.reshape(-1, tried) > self._limits()[i][:, None]))
        if not len(near):
            return
        posed, pairs = posed.reshape(-1)[near], near // tried
        rows, at = fetch(backend, block.vectors, j[pairs], request.dtype)
        distances = request.comparison.between(backend, self.poses, posed, rows, at).astype(np.float64)
        if tried > 1:
            distances, pairs, posed = _best_poses(backend, distances, pairs, posed, tried)
        backend.keep_nearest(
            self.distances,
            self.keys,
            i[pairs],
            distances,
            block.ids_of(backend, j[pairs]) * POSES + posed % count,
        )


def _best_poses(
    backend: Backend, distances: Array, pairs: Array, posed: Array, count: int
) -> tuple[Array, Array, Array]:
    """Of each run of one pair, the least distance, the pair, and the first pose that gives it."""
    xp = backend.xp
    starts = xp.concatenate([xp.ones(1, bool), pairs[1:] != pairs[:-1]])
    pairs = pairs[starts]
    table = xp.full((len(pairs), count), math.inf)
    table[xp.cumsum(starts) - 1, posed % count] = distances
    return table.min(axis=1), pairs, table.argmin(axis=1)


def unpack(backend: Backend, comparison: Comparison, distances: Array, keys: Array) -> tuple[Array, ...]:
    """The distances, ids, angles and mirrorings."""
    xp, found = backend.xp, keys != NO_KEY
    poses = xp.where(found, keys % POSES, 0)
    distances[~found] = math.inf
    angles, mirrors = backend.to_device(comparison.angles), backend.to_device(comparison.mirrors)
    return distances, xp.where(found, keys // POSES, -1), angles[poses], mirrors[poses]
