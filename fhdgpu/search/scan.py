"""The search for a batch of queries, which takes the rows in *stages* of growing size.

A row is dropped only when a lower bound on its distance is over the query's *threshold*, the distance of its k-th
nearest row so far. So the result is that of brute force. `search/ops/__init__.py` defines the other terms.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ..distances import Comparator, in_best_pose, on_device
from ..distances.ops.pruning import Pairs
from ..runtime import Array, Backend, map_threads, to_host
from .blocks import NumberedBlock, RowRange, fetch, is_ready, locate, row_ranges
from .ops.near_pairs import QueryPoints, near_pairs
from .ops.nearest import NO_KEY, keep_nearest, start_nearest
from .ops.project import Axes
from .projection import count_variants, query_points

Result = TypeVar("Result")

#: How far rounding can lift a lower bound on χ², for each unit of a query's weighted sum.
_MARGIN = 2e-4
#: The first stage has at least this many rows for each neighbor, so that it leaves useful thresholds.
_FIRST_ROWS_PER_NEIGHBOR = 16
#: If the bound lets more than this fraction of a stage's pairs through, a table of all their distances is quicker.
_MAX_LISTED_FRACTION = 1 / 4
#: Starting a thread takes as long as scanning about this many rows for one query.
_MIN_THREAD_ROWS = 1 << 14


@dataclass(frozen=True)
class Request:
    """What all the scans of one search have in common."""

    comparator: Comparator
    k: int
    dtype: type  # of the distances
    blocks: Sequence[NumberedBlock]
    axes: Axes | None  # those of the blocks' points; None for a search by brute force
    max_distance: float = math.inf
    row_groups: Array | None = None  # for each id, on the device: a query never finds a row of its own group


class Scan:
    """The state of the search for a batch of queries. Rows are offered to it, and `nearest` holds the best so far."""

    def __init__(
        self, backend: Backend, request: Request, queries: Array, query_groups: Array | None
    ) -> None:
        comparator = request.comparator
        self.request = request
        self._backend = backend
        self._queries = on_device(backend, queries, request.dtype)
        self._query_groups = query_groups
        self._poses = comparator.poses(backend, self._queries)
        margin = _MARGIN * float(comparator.formula.weights.max(initial=0)) * comparator.formula.chi2
        self.nearest = start_nearest(
            backend, self._queries, request.k, comparator.n_poses, request.max_distance, margin
        )

    def __len__(self) -> int:
        return len(self._queries)

    @functools.cached_property
    def points(self) -> QueryPoints:
        """The points of the queries in every variant."""
        assert self.request.axes is not None
        return query_points(self._backend, self.request.axes, self.request.comparator, self._queries)

    def sweep(self, n_threads: int = 1) -> None:
        """Offer every row that is not ruled out. The threads share the rows of each stage."""
        stages = self._stages()
        if self.request.axes is None or not self.request.comparator.has_bound:
            for stage in stages:
                self._offer_tables(stage, n_threads)
        elif self._backend.SIZES.defers_distances:
            self._offer_tables(next(stages), n_threads)
            self._sweep_deferring(stages, n_threads)
        else:
            self._sweep_at_once(stages)

    def _stages(self) -> Iterator[range]:
        """Yield the rows of each stage, counted through all blocks.

        A stage is pruned by the thresholds at its start, so stages begin small and grow as the thresholds fall.
        """
        request = self.request
        sizes = self._backend.SIZES
        n_points = (
            len(self._poses.rows) if request.axes is None else len(self) * count_variants(request.comparator)
        )
        size = max(_FIRST_ROWS_PER_NEIGHBOR * request.k, sizes.first_stage_pairs // n_points)
        growth = max(sizes.stage_growth // n_points, 2)
        # This limits the memory that a stage's tables and lists take.
        max_size = max(4 * self._backend.BUDGET // n_points, 64)
        n_rows = sum(len(block.vectors) for block in request.blocks)
        first = 0
        while first < n_rows:
            stop = min(first + min(size, max_size), n_rows)
            yield range(first, stop)
            first = stop
            size = (growth - 1) * first

    def _map_parts(
        self, function: Callable[[list[RowRange]], Result], stage: range, n_threads: int
    ) -> list[Result]:
        """Divide a stage among the threads, and return the result of `function` for each one's ranges of rows."""
        n_parts = min(n_threads, len(stage) * len(self._poses.rows) // _MIN_THREAD_ROWS + 1, len(stage))
        cuts = [stage.start + len(stage) * part // n_parts for part in range(n_parts + 1)]
        parts = [row_ranges(self.request.blocks, start, stop) for start, stop in itertools.pairwise(cuts)]
        return list(map_threads(function, parts, n_parts))

    def _offer_tables(self, stage: range, n_threads: int) -> None:
        """Offer all rows of a stage, from tables of their distances to all the queries."""
        # Rows may have to be converted or sent, so a tile's size limits their memory.
        tile_size = max(4 * self._backend.BUDGET // max(self.request.comparator.width, 1), 1)

        def compare_tiles(ranges: list[RowRange]) -> list[tuple[Pairs, Array]]:
            return [
                self._compare_tile(block, slice(first, min(first + tile_size, rows.stop)))
                for block, rows in ranges
                for first in range(rows.start, rows.stop, tile_size)
            ]

        for tiles in self._map_parts(compare_tiles, stage, n_threads):
            for pairs, distances in tiles:
                keep_nearest(self._backend, self.nearest, pairs, distances)

    def _compare_tile(self, block: NumberedBlock, tile: slice) -> tuple[Pairs, Array]:
        """Compare all queries with a range of a block's rows, and return the pairs that can enter the heaps.

        They come as from `_in_best_poses`.
        """
        backend = self._backend
        comparator = self.request.comparator
        vectors, modes = comparator.standardize(
            backend, on_device(backend, block.vectors[tile], self.request.dtype)
        )
        table = comparator.table(backend, self._poses, vectors)
        ids = block.ids_in(backend, tile)
        is_near = in_best_pose(table) <= self.nearest.distances[:, :1]
        if self._leaves_rows_out(block):
            is_near &= self._is_allowed(np.s_[:, None], ids)
        near = backend.xp.flatnonzero(is_near)
        queries = near // len(vectors)
        places = near % len(vectors)
        pair_modes = None if modes is None else modes[places]
        return self._in_best_poses(Pairs(queries, ids[places]), table[queries, :, places], pair_modes)

    def _near_pairs(self, ranges: list[RowRange], first_row: int) -> Pairs:
        """Return the pairs of a query and a row that the lower bound does not rule out. Rows count from `first_row`."""
        parts = [block.scanned(rows) for block, rows in ranges]
        return near_pairs(self._backend, self.nearest, self.points, parts, first_row)

    def _sweep_at_once(self, stages: Iterator[range]) -> None:
        """Offer each stage's near pairs as soon as they are listed, which takes the fewest steps."""
        blocks = self.request.blocks
        first = next(stages)
        if len(self) > 1:
            self._offer_tables(first, 1)
        else:
            for block, rows in row_ranges(blocks, first.start, first.stop):
                self.offer(block, Pairs(*self._backend.table(_pairs_of_one_query(rows.stop))))
        for stage in stages:
            for block, rows in row_ranges(blocks, stage.start, stage.stop):
                self.offer(block, self._near_pairs([(block, rows)], rows.start))

    def _sweep_deferring(self, stages: Iterator[range], n_threads: int) -> None:
        """Offer the near pairs of all stages, with as few exact distances as possible. The arrays are on the host.

        A threshold is high at first, and lets through many rows that a later one would stop. So a pair is compared
        at once only if its bound is among the query's k least so far, which is what lowers the threshold. The other
        pairs wait until the end, when most of them can be dropped.
        """
        backend = self._backend
        least_bounds = start_nearest(backend, self._queries[:, :0], self.request.k, 1, math.inf, 0)
        waiting: list[Pairs] = []
        self.points  # noqa: B018 (The threads must not each compute them.)

        def list_near_ids(ranges: list[RowRange]) -> Pairs:
            first_block, first_rows = ranges[0]
            if not any(self._leaves_rows_out(block) for block, _ in ranges):
                return self._near_pairs(ranges, first_block.first_id + first_rows.start)
            pairs = self._near_pairs(ranges, 0)
            ids = np.concatenate([block.ids_in(backend, rows) for block, rows in ranges])[pairs.rows]
            return pairs._replace(rows=ids).where(self._is_allowed(pairs.queries, ids))

        def offer_waiting() -> None:
            thresholds = self.nearest.thresholds
            self.offer_ids(
                _joined([pairs.where(pairs.bounds <= thresholds[pairs.queries]) for pairs in waiting])
            )
            waiting.clear()

        for stage in stages:
            pairs = _joined(self._map_parts(list_near_ids, stage, n_threads))
            if len(pairs.rows) > _MAX_LISTED_FRACTION * len(self) * len(stage):
                self._offer_tables(stage, n_threads)
                continue
            keep_nearest(backend, least_bounds, pairs, pairs.bounds)
            is_promising = pairs.bounds <= least_bounds.distances[:, 0][pairs.queries]
            self.offer_ids(pairs.where(is_promising))
            waiting.append(pairs.where(~is_promising))
            if sum(len(pairs.rows) for pairs in waiting) > 4 * backend.BUDGET:
                offer_waiting()
        if waiting:
            offer_waiting()

    def offer_ids(self, pairs: Pairs) -> None:
        """Offer each pair of a query and a row's id. The arrays are on the host, and no pair may be offered twice."""
        to_device = self._backend.to_device
        for block, positions, rows in locate(self.request.blocks, pairs.rows):
            self.offer(block, Pairs(to_device(pairs.queries[positions]), to_device(rows)))

    def offer(self, block: NumberedBlock, pairs: Pairs) -> None:
        """Offer each pair of a query and a row of the block, at its exact distance in its best pose."""
        backend = self._backend
        request = self.request
        comparator = request.comparator
        are_rows_ready = is_ready(backend, block.vectors, request.dtype) and self._poses.modes is None
        is_plain = comparator.n_poses == 1 and comparator.matching == "aligned" and request.row_groups is None
        if len(self) == 1 and is_plain and are_rows_ready and block.ids is None and block.first_id == 0:
            # Nothing here needs the length of the list, so a GPU goes on without waiting for the host.
            distances = comparator.between(backend, self._poses, block.vectors, pairs, self.nearest)[:, 0]
            keep_nearest(backend, self.nearest, pairs, distances)
            return

        pairs = pairs.trimmed()
        if self._leaves_rows_out(block):
            pairs = pairs.where(self._is_allowed(pairs.queries, block.ids_of(backend, pairs.rows)))
        # This limits the memory that a batch's poses take, and its rows if they have to be copied.
        batch_size = max(
            4 * backend.BUDGET // (8 * comparator.n_poses if are_rows_ready else comparator.width), 1
        )
        for first in range(0, len(pairs.rows), batch_size):
            batch = pairs.take(slice(first, first + batch_size))
            vectors, places, pair_modes = block.vectors, batch.rows, None
            if not are_rows_ready:
                vectors, places = fetch(backend, block.vectors, batch.rows, request.dtype)
                vectors, modes = comparator.standardize(backend, vectors)
                pair_modes = None if modes is None else modes[places]
            distances = comparator.between(
                backend, self._poses, vectors, Pairs(batch.queries, places), self.nearest
            )
            with_ids = Pairs(batch.queries, block.ids_of(backend, batch.rows))
            keep_nearest(backend, self.nearest, *self._in_best_poses(with_ids, distances, pair_modes))

    def _leaves_rows_out(self, block: NumberedBlock) -> bool:
        """Return whether a query may not find every row of a block."""
        return block.ids is not None or self._query_groups is not None

    def _is_allowed(self, queries: Any, ids: Array) -> Array:
        """Return whether each id is neither deleted nor in the group of the query beside it. `queries` is an index."""
        if self.request.row_groups is None or self._query_groups is None:
            return ids >= 0
        return (ids >= 0) & (self.request.row_groups[ids] != self._query_groups[queries])

    def _in_best_poses(self, pairs: Pairs, distances: Array, row_modes: Array | None) -> tuple[Pairs, Array]:
        """Turn pairs of a query and an id into pairs of a posed query and an id, and return them with their distances.

        `distances` is (pairs, compared poses). `row_modes` has one for each pair under the invariance "mode".
        """
        n_poses = self.request.comparator.n_poses
        if n_poses == 1:
            return pairs, distances.reshape(-1)
        if self._poses.modes is None:
            poses = distances.argmin(axis=1)
        else:
            poses = (self._poses.modes[pairs.queries] - row_modes) % n_poses
        return Pairs(pairs.queries * n_poses + poses, pairs.rows), distances.min(axis=1)

    def complete_exactly(self) -> None:
        """Search all rows again for the queries that were offered fewer than k.

        With a `max_distance`, finding fewer is expected, so nothing is done.
        """
        if self.request.max_distance < math.inf:
            return
        backend = self._backend
        # An empty place is the farthest entry of its heap, and so is on top.
        lacking = np.flatnonzero(to_host(self.nearest.keys[:, 0]) == NO_KEY)
        if not len(lacking):
            return
        lacking = backend.to_device(lacking)
        groups = None if self._query_groups is None else self._query_groups[lacking]
        exact = Scan(backend, self.request, self._queries[lacking], groups)
        exact.sweep()
        self.nearest.distances[lacking] = exact.nearest.distances
        self.nearest.keys[lacking] = exact.nearest.keys


@functools.lru_cache(maxsize=4)
def _pairs_of_one_query(n_rows: int) -> np.ndarray:
    """Return the (2, n_rows) pairs of query 0 and each row. The array is read-only, so a GPU keeps its copy."""
    pairs = np.stack([np.zeros(n_rows, np.int64), np.arange(n_rows)])
    pairs.flags.writeable = False
    return pairs


def _joined(lists: Sequence[Pairs]) -> Pairs:
    """Return one list of all these pairs, which are on the host with their bounds."""
    queries, rows, _, bounds = zip(*lists, strict=True)
    return Pairs(np.concatenate(queries), np.concatenate(rows), bounds=np.concatenate(bounds))
