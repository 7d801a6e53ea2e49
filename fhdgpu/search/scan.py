"""The nearest rows for some queries: outlines, then sketches, then the distance itself.

A row is dropped only when a lower bound on its distance is beyond the query's k-th nearest so far, so
the result is that of brute force.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..backends import NO_KEY, Array, Backend, Nearest, gpu_of
from ..distances import Comparison, on_device
from .blocks import Placed, fetch
from .summaries import outline_merging, outlines, sketch_merging, sketches, unmatched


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
        metric, shape = comparison.metric, (len(queries), request.k)
        self.nearest = Nearest(
            xp.full(shape, float(request.max_distance)),
            xp.full(shape, NO_KEY, np.int64),
            4e-6 * metric.scale * queries.sum(axis=1, dtype=np.float64),
            comparison.n_poses,
        )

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

    def sweep(self, spans: Sequence[tuple[Placed, int, int]]) -> None:
        """Offer these rows of these blocks, in tiles that grow as the limits tighten."""
        backend = self._backend
        most = max(4 * backend.BUDGET // len(self._outlines), 64)
        size, growth = max(2 * self._request.k, 64), 2
        # Launching a tile costs more than a few queries' wasted distances, unless their rows must be sent.
        if not backend.THREADED and all(gpu_of(block.vectors) is not None for block, _, _ in spans):
            size, growth = max(size, 16_384 // len(self.sketches)), min(max(256 // len(self.sketches), 4), 64)
        size = min(size, most)
        for block, first, stop in spans:
            while first < stop:
                tile = slice(first, min(first + size, stop))
                rows = backend.to_device(block.summaries[f"{self._request.prefix}outline"][tile])
                self.offer(
                    block,
                    *backend.near_pairs(self.nearest, self._outlines, rows, first, self._outline_measure),
                )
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
        every_pose = count > 1 and self.poses.modes is None
        if every_pose:
            posed = (i[:, None] * count + xp.arange(count)).reshape(-1)
        elif self.poses.modes is not None:
            modes, at = fetch(backend, block.summaries["mode"], j, np.float32)
            posed = i * count + (self.poses.modes[i] - modes[at, 0].astype(np.int64)) % count
        else:
            posed = i

        rows, at = fetch(backend, block.summaries[f"{request.prefix}sketch"], j, np.float32)
        at = xp.repeat(at, count) if every_pose else at
        near = backend.near_among(self.nearest, self.sketches, rows, posed, at, self._sketch_measure)
        if not len(near):
            return
        near = xp.sort(near) if every_pose else near
        posed, pairs = posed[near], near // count if every_pose else near
        chosen = j[pairs]
        rows, at = fetch(backend, block.vectors, chosen, request.dtype)
        distances = request.comparison.between(backend, self.poses, posed, rows, at)
        if every_pose:
            distances, pairs, poses = _best_poses(backend, distances, pairs, posed, count)
            posed, chosen = i[pairs] * count + poses, j[pairs]
        backend.keep_nearest(self.nearest, posed, block.ids_of(backend, chosen), distances)

    def absorb(self, other: "Scan") -> None:
        """Take in what a scan of other rows has found for the same queries."""
        xp, count = self._backend.xp, self.nearest.n_poses
        queries, places = xp.nonzero(other.nearest.keys != NO_KEY)
        keys, distances = other.nearest.keys[queries, places], other.nearest.distances[queries, places]
        self._backend.keep_nearest(self.nearest, queries * count + keys % count, keys // count, distances)


def _best_poses(
    backend: Backend, distances: Array, pairs: Array, posed: Array, count: int
) -> tuple[Array, Array, Array]:
    """Of each run of one pair, the least distance, the pair, and the first pose that gives it."""
    xp = backend.xp
    starts = xp.concatenate([xp.ones(1, bool), pairs[1:] != pairs[:-1]])
    pairs = pairs[starts]
    table = xp.full((len(pairs), count), math.inf, distances.dtype)
    table[xp.cumsum(starts) - 1, posed % count] = distances
    return table.min(axis=1), pairs, table.argmin(axis=1)
