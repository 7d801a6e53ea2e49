"""The nearest rows for some queries: outlines, then sketches, then the distance itself.

A row is dropped only when a lower bound on its distance is beyond the query's k-th nearest so far, so
the result is that of brute force.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..backends import NO_KEY, Array, Backend, ScanQueries, ScanRows, Stages
from ..distances import Comparator, on_device
from .blocks import NumberedBlock, fetch, is_ready
from .summaries import outline_merging, outlines, sketch_merging, sketches, unmatched

_MARGIN = 4e-6  # how far rounding can lift a bound, for each unit of a query's weighted sum
_LEAST_TILE = 64  # rows
_MOST_POSES_IN_TURN = 64  # `scan_rows` tries a pair's poses one after the other


@dataclass(frozen=True)
class Request:
    comparator: Comparator
    k: int
    dtype: type
    max_distance: float = math.inf
    groups: Array | None = None  # of each row, on the device: a query never finds a row of its own group

    @property
    def prefix(self) -> str:
        """Of the summaries that bound this comparator."""
        return "" if self.comparator.matching == "aligned" else "unmatched "

    @property
    def is_upright(self) -> bool:
        """Whether the rows' upright outlines bound this comparator."""
        return bool(self.comparator.metric.grids) and self.comparator.invariance == "none"

    @property
    def outline_name(self) -> str:
        return "upright outline" if self.is_upright else f"{self.prefix}outline"


class Scan:
    """The search of some queries, to which rows are offered. `nearest` holds the best so far."""

    def __init__(self, backend: Backend, request: Request, queries: Array, groups: Array | None) -> None:
        self._backend = backend
        self._request = request
        self._groups = groups
        comparator = request.comparator
        metric = comparator.metric
        queries = on_device(backend, queries, request.dtype)
        self.poses = comparator.poses(backend, queries)
        margin = _MARGIN * max(comparator.part_weights)
        self.nearest = backend.start_nearest(
            queries, request.k, comparator.n_poses, request.max_distance, margin
        )

        outline = outline_merging(metric, comparator.width, request.is_upright)
        sketch = sketch_merging(metric, comparator.width)
        self._outlines = outlines(backend, queries, metric, request.is_upright)
        self.sketches = sketches(backend, self.poses.rows, metric)
        if request.prefix:
            self._outlines = unmatched(backend, self._outlines, metric, outline, directed=False)
            self.sketches = unmatched(backend, self.sketches, metric, sketch, directed=True)
        self._formulas = Stages(
            comparator.formula_for(*outline.ends), comparator.formula_for(*sketch.ends), comparator.formula
        )

    def sweep(self, spans: Sequence[tuple[NumberedBlock, int, int]]) -> None:
        """Scan the given rows and update each query's top k. Tiles grow as the pruning threshold falls."""
        backend = self._backend
        blocks = [block for block, _, _ in spans]
        in_one_step = self._fits_one_step(blocks)
        most_pairs = backend.BUDGET // 8 if in_one_step else 4 * backend.BUDGET
        most = max(most_pairs // len(self._outlines), _LEAST_TILE)
        size, growth = self._first_tile(blocks)
        offer_tile = self._scan_tile if in_one_step else self._screen_tile
        for block, first, stop in spans:
            while first < stop:
                size = min(size, most)
                tile = slice(first, min(first + size, stop))
                offer_tile(block, tile)
                first = tile.stop
                size *= growth

    def _first_tile(self, blocks: list[NumberedBlock]) -> tuple[int, int]:
        """Return the rows in the first tile, and the factor by which tiles grow."""
        size = max(2 * self._request.k, _LEAST_TILE)
        if not all(self._backend.holds(block.vectors) for block in blocks):
            return size, 2  # every row that is not pruned must be sent, so the threshold has to fall early
        sizes = self._backend.SIZES
        slowest, fastest = sizes.tile_growth
        n_posed = len(self.sketches)
        growth = min(max(slowest * fastest // n_posed, slowest), fastest)
        return max(size, sizes.first_tile_pairs // n_posed), growth

    def _fits_one_step(self, blocks: list[NumberedBlock]) -> bool:
        """Return whether `scan_rows` can do this search: few float32 queries, and rows that are at hand."""
        request = self._request
        comparator = request.comparator
        return (
            len(self._outlines) <= self._backend.SIZES.few_queries
            and request.dtype == np.float32
            and request.groups is None
            and comparator.matching == "aligned"
            and comparator.n_poses <= _MOST_POSES_IN_TURN
            and self.poses.modes is None
            and all(
                is_ready(self._backend, matrix, np.float32)
                for block in blocks
                for matrix in (
                    block.summaries[request.outline_name],
                    block.summaries["sketch"],
                    block.vectors,
                )
            )
        )

    def _scan_tile(self, block: NumberedBlock, tile: slice) -> None:
        """Take a tile through every stage in one operation."""
        backend = self._backend
        queries = ScanQueries(Stages(self._outlines, self.sketches, self.poses.rows), self.poses.min_trusted)
        matrices = Stages(
            block.summaries[self._request.outline_name], block.summaries["sketch"], block.vectors
        )
        ids = None if block.ids is None else backend.to_device(block.ids)
        backend.scan_rows(
            self.nearest, queries, ScanRows(matrices, block.first_id, ids), tile, self._formulas
        )

    def _screen_tile(self, block: NumberedBlock, tile: slice) -> None:
        """Find the pairs of a tile that the outlines let through, and offer them."""
        backend = self._backend
        rows = backend.to_device(block.summaries[self._request.outline_name][tile])
        pairs = backend.near_pairs(self.nearest, self._outlines, rows, tile.start, self._formulas.coarse)
        self.offer(block, *pairs)

    def offer(self, block: NumberedBlock, i: Array, j: Array) -> None:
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
        step = max(backend.BUDGET // 2 // self._request.comparator.n_poses, 1)
        for first in range(0, len(i), step):
            self._refine(block, i[first : first + step], j[first : first + step])

    def _refine(self, block: NumberedBlock, i: Array, j: Array) -> None:
        backend, request = self._backend, self._request
        xp, count = backend.xp, request.comparator.n_poses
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
        near = backend.near_among(self.nearest, self.sketches, rows, posed, at, self._formulas.fine)
        if not len(near):
            return
        near = xp.sort(near) if every_pose else near
        posed, pairs = posed[near], near // count if every_pose else near
        chosen = j[pairs]
        rows, at = fetch(backend, block.vectors, chosen, request.dtype)
        distances = request.comparator.between(backend, self.poses, posed, rows, at)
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
