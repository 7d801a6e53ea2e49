"""The search for a batch of queries: coarse bounds, then fine bounds, then exact distances.

A row is dropped only when a lower bound on its distance is over the query's *threshold*, the distance of its k-th
nearest row so far. So the result is that of brute force. A *posed query* is a query in one of its poses, and has the
number query · n_poses + pose.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..backends import NO_KEY, Array, Backend, ScanQueries, ScanRows, Stages, to_host
from ..distances import Comparator, on_device
from . import summaries
from .blocks import NumberedBlock, fetch, is_ready, locate

#: How far rounding can lift a lower bound, for each unit of a query's weighted sum.
_MARGIN = 4e-6
_MIN_TILE_ROWS = 64
#: `scan_rows` tries a pair's poses one after the other, which is slow for more than this.
_MAX_POSES_IN_TURN = 64

#: A block, and the rows of it that a scan is to cover.
RowRange = tuple[NumberedBlock, slice]
#: A further lower bound. Given posed queries and the ids of the rows beside them, it returns which pairs may be near.
PoseFilter = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Request:
    """What all the scans of one search have in common."""

    comparator: Comparator
    k: int
    dtype: type  # of the distances
    max_distance: float = math.inf
    row_groups: Array | None = None  # for each id, on the device: a query never finds a row of its own group

    @property
    def is_matched(self) -> bool:
        """Return whether layers are matched, so that only summaries that ignore their order bound the distance."""
        return self.comparator.matching != "aligned"

    @property
    def is_upright(self) -> bool:
        """Return whether the rows have upright coarse summaries, and those bound the distance."""
        return bool(self.comparator.metric.grids) and self.comparator.invariance == "none"

    @property
    def coarse_name(self) -> str:
        """Return the name of the rows' summaries that give the coarse bound."""
        if self.is_upright:
            return summaries.UPRIGHT_COARSE
        return summaries.UNMATCHED_COARSE if self.is_matched else summaries.COARSE

    @property
    def fine_name(self) -> str:
        """Return the name of the rows' summaries that give the fine bound."""
        return summaries.UNMATCHED_FINE if self.is_matched else summaries.FINE


class _Trials(NamedTuple):
    """Posed queries, each beside a row of one block to compare it with. A query's trials with one row are adjacent."""

    posed: Array
    rows: Array

    def take(self, chosen: Array) -> "_Trials":
        """Return the trials that an array of positions or of booleans selects."""
        return _Trials(self.posed[chosen], self.rows[chosen])


class Scan:
    """The state of the search for a batch of queries. Rows are offered to it, and `nearest` holds the best so far."""

    def __init__(
        self, backend: Backend, request: Request, queries: Array, query_groups: Array | None
    ) -> None:
        comparator = request.comparator
        metric = comparator.metric
        queries = on_device(backend, queries, request.dtype)
        self.request = request
        self._backend = backend
        self._queries = queries
        self._query_groups = query_groups
        self.poses = comparator.poses(backend, queries)
        margin = _MARGIN * max(comparator.span_weights)
        self.nearest = backend.start_nearest(
            queries, request.k, comparator.n_poses, request.max_distance, margin
        )

        coarse = summaries.coarse_merging(metric, comparator.width, request.is_upright)
        fine = summaries.fine_merging(metric, comparator.width)
        self._formulas = Stages(
            comparator.formula_for(*coarse.ends), comparator.formula_for(*fine.ends), comparator.formula
        )
        self._coarse_summaries = summaries.coarse_summaries(backend, queries, metric, request.is_upright)
        self.fine_summaries = summaries.fine_summaries(backend, self.poses.rows, metric)
        if request.is_matched:
            self._coarse_summaries = summaries.unmatched(
                backend, self._coarse_summaries, metric, coarse, is_directed=False
            )
            self.fine_summaries = summaries.unmatched(
                backend, self.fine_summaries, metric, fine, is_directed=True
            )

    def __len__(self) -> int:
        return len(self._queries)

    def sweep(self, ranges: Sequence[RowRange]) -> None:
        """Scan the given ranges of rows tile by tile, and update each query's k nearest rows.

        A tile is a run of consecutive rows. A query's threshold is the distance of its k-th nearest row so far, and a
        row is skipped if a lower bound on its distance is over that.
        """
        blocks = [block for block, _ in ranges]
        # `max_pairs` limits the pairs of a query and a row in one tile, in proportion to the backend's batch size.
        if self._suits_scan_rows(blocks):
            offer_tile = self._scan_tile
            max_pairs = self._backend.BUDGET // 8
        else:
            offer_tile = self._screen_tile
            max_pairs = 4 * self._backend.BUDGET
        max_size = max(max_pairs // len(self), _MIN_TILE_ROWS)

        # A tile is pruned by the thresholds at its start, so tiles begin small and grow as the thresholds fall.
        size, growth = self._tile_schedule(blocks)
        for block, rows in ranges:
            first = rows.start
            while first < rows.stop:
                size = min(size, max_size)
                tile = slice(first, min(first + size, rows.stop))
                offer_tile(block, tile)
                first = tile.stop
                size *= growth

    def _tile_schedule(self, blocks: Sequence[NumberedBlock]) -> tuple[int, int]:
        """Return the number of rows in the first tile, and the factor by which tiles grow.

        A tile is a run of consecutive rows that is pruned by what the earlier tiles found. The first has at least 2k
        rows, so that each query finds k. The fewer queries and poses there are, the faster tiles grow.
        """
        size = max(2 * self.request.k, _MIN_TILE_ROWS)
        if not all(self._backend.holds(block.vectors) for block in blocks):
            return size, 2  # every row that is not pruned must be sent, so the threshold has to fall early
        sizes = self._backend.SIZES
        slowest, fastest = sizes.tile_growth
        n_posed = len(self.fine_summaries)
        growth = min(max(slowest * fastest // n_posed, slowest), fastest)
        return max(size, sizes.first_tile_pairs // n_posed), growth

    def _suits_scan_rows(self, blocks: Sequence[NumberedBlock]) -> bool:
        """Return whether `scan_rows` can do this search: few float32 queries, and rows that need no copying."""
        request = self.request
        names = request.coarse_name, request.fine_name
        return (
            len(self) <= self._backend.SIZES.few_queries
            and request.dtype == np.float32
            and request.row_groups is None
            and not request.is_matched
            and request.comparator.n_poses <= _MAX_POSES_IN_TURN
            and self.poses.modes is None
            and all(is_ready(self._backend, block.vectors, np.float32) for block in blocks)
            and all(self._backend.holds(block.summaries[name]) for block in blocks for name in names)
        )

    def _scan_tile(self, block: NumberedBlock, tile: slice) -> None:
        """Offer a range of a block's rows to all queries, computing both bounds and the distances in one call."""
        request = self.request
        query_matrices = Stages(self._coarse_summaries, self.fine_summaries, self.poses.rows)
        queries = ScanQueries(query_matrices, self.poses.min_trusted)
        row_matrices = Stages(
            block.summaries[request.coarse_name], block.summaries[request.fine_name], block.vectors
        )
        ids = None if block.ids is None else self._backend.to_device(block.ids)
        self._backend.scan_rows(
            self.nearest, queries, ScanRows(row_matrices, block.first_id, ids), tile, self._formulas
        )

    def _screen_tile(self, block: NumberedBlock, tile: slice) -> None:
        """List the pairs of a query and a row of the tile that pass the coarse bound, and offer them.

        The tile is a range of the block's rows. The coarse bound is the distance between the shortest summaries of
        two vectors, and a pair passes unless that is over the query's k-th distance so far.
        """
        coarse_rows = self._backend.to_device(block.summaries[self.request.coarse_name][tile])
        queries, rows = self._backend.near_pairs(
            self.nearest, self._coarse_summaries, coarse_rows, tile.start, self._formulas.coarse
        )
        self.offer(block, queries, rows)

    def offer_ids(
        self,
        blocks: Sequence[NumberedBlock],
        queries: np.ndarray,
        ids: np.ndarray,
        *,
        use_bounds: bool = True,
        pose_filter: PoseFilter | None = None,
    ) -> None:
        """Offer the row with each id to the query beside it. Both arrays are on the host; see `offer` for the rest."""
        to_device = self._backend.to_device
        for block, positions, rows in locate(blocks, ids):
            self.offer(block, to_device(queries[positions]), to_device(rows), use_bounds, pose_filter)

    def offer(
        self,
        block: NumberedBlock,
        queries: Array,
        rows: Array,
        use_bounds: bool = True,
        pose_filter: PoseFilter | None = None,
    ) -> None:
        """Offer each listed row of a block to the query beside it, in its best pose. No pair may be offered twice.

        Deleted rows, and rows of the query's own group, are left out. With `use_bounds`, so are the poses that the
        fine bounds rule out. If there are several poses to try, `pose_filter` can rule some out before that.
        """
        backend = self._backend
        row_groups = self.request.row_groups
        if block.ids is not None or row_groups is not None:
            ids = block.ids_of(backend, rows)
            is_allowed = ids >= 0
            if row_groups is not None and self._query_groups is not None:
                is_allowed &= row_groups[ids] != self._query_groups[queries]
            queries = queries[is_allowed]
            rows = rows[is_allowed]

        # A trial is one pose of a query beside one row. A batch has up to half of `BUDGET` of them.
        batch_size = max(backend.BUDGET // 2 // self.request.comparator.n_poses, 1)
        for first in range(0, len(queries), batch_size):
            batch = slice(first, first + batch_size)
            trials = self._list_trials(block, queries[batch], rows[batch])
            if pose_filter is not None and self._tries_every_pose:
                trials = trials.take(pose_filter(trials.posed, block.ids_of(backend, trials.rows)))
            if use_bounds:
                trials = self._pass_fine_bounds(block, trials)
            if len(trials.posed):
                self._keep_best(block, trials)

    @property
    def _tries_every_pose(self) -> bool:
        """Return whether a pair of a query and a row has several trials."""
        return self.request.comparator.n_poses > 1 and self.poses.modes is None

    def _list_trials(self, block: NumberedBlock, queries: Array, rows: Array) -> _Trials:
        """Return the poses in which each listed query must be compared with the block's row beside it.

        A pose is a rotation or mirroring of the query. Each trial is a posed query, numbered query · n_poses + pose,
        and a row.
        """
        xp = self._backend.xp
        n_poses = self.request.comparator.n_poses
        if self._tries_every_pose:
            return _Trials(
                (queries[:, None] * n_poses + xp.arange(n_poses)).reshape(-1), xp.repeat(rows, n_poses)
            )
        if self.poses.modes is None:
            return _Trials(queries, rows)
        # The only pose to try is the one that rotates the query's strongest direction onto the row's.
        row_modes, places = fetch(self._backend, block.summaries[summaries.MODE], rows, np.float32)
        shifts = (self.poses.modes[queries] - row_modes[places, 0].astype(np.int64)) % n_poses
        return _Trials(queries * n_poses + shifts, rows)

    def _pass_fine_bounds(self, block: NumberedBlock, trials: _Trials) -> _Trials:
        """Return the trials that the fine summaries do not rule out.

        A trial is a query in one pose beside a row. Fine summaries are short forms of their vectors, whose distance
        is a lower bound. It rules a trial out if it is over the query's k-th distance so far.
        """
        backend = self._backend
        fine_rows, places = fetch(backend, block.summaries[self.request.fine_name], trials.rows, np.float32)
        near = backend.near_among(
            self.nearest, self.fine_summaries, fine_rows, trials.posed, places, self._formulas.fine
        )
        if self._tries_every_pose:
            near = backend.xp.sort(near)  # a GPU lists them in any order
        return trials.take(near)

    def _keep_best(self, block: NumberedBlock, trials: _Trials) -> None:
        """Compute the trials' exact distances, and put each pair of a query and a row in the heaps in its best pose.

        A trial is a query in one pose (a rotation or mirroring) beside a row. Each query's heap holds its k nearest
        rows.
        """
        backend = self._backend
        comparator = self.request.comparator
        vectors, places = fetch(backend, block.vectors, trials.rows, self.request.dtype)
        distances = comparator.between(backend, self.poses, trials.posed, vectors, places)
        if self._tries_every_pose:
            trials, distances = _best_trials(backend, trials, distances, comparator.n_poses)
        backend.keep_nearest(self.nearest, trials.posed, block.ids_of(backend, trials.rows), distances)

    def absorb(self, other: "Scan") -> None:
        """Take in what a scan of other rows has found for the same queries."""
        n_poses = self.nearest.n_poses
        # A heap's key is id · n_poses + pose, or `NO_KEY` in an empty place. A posed query is query · n_poses + pose.
        queries, places = self._backend.xp.nonzero(other.nearest.keys != NO_KEY)
        keys = other.nearest.keys[queries, places]
        distances = other.nearest.distances[queries, places]
        self._backend.keep_nearest(
            self.nearest, queries * n_poses + keys % n_poses, keys // n_poses, distances
        )

    def complete_exactly(self, blocks: Sequence[NumberedBlock]) -> None:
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
        exact.sweep([(block, slice(0, len(block.vectors))) for block in blocks])
        self.nearest.distances[lacking] = exact.nearest.distances
        self.nearest.keys[lacking] = exact.nearest.keys


def _best_trials(backend: Backend, trials: _Trials, distances: Array, n_poses: int) -> tuple[_Trials, Array]:
    """Return, for each pair of a query and a row, the first trial with the least distance, and that distance.

    A trial is a posed query, numbered query · n_poses + pose, beside a row. The trials of one pair must be adjacent.
    """
    xp = backend.xp
    queries = trials.posed // n_poses
    starts_a_pair = xp.concatenate(
        [xp.ones(1, bool), (queries[1:] != queries[:-1]) | (trials.rows[1:] != trials.rows[:-1])]
    )
    firsts = xp.flatnonzero(starts_a_pair)
    # The distance of each pair in each pose, with inf for the poses that were not tried.
    table = xp.full((len(firsts), n_poses), math.inf, distances.dtype)
    table[xp.cumsum(starts_a_pair) - 1, trials.posed % n_poses] = distances
    best = _Trials(queries[firsts] * n_poses + table.argmin(axis=1), trials.rows[firsts])
    return best, table.min(axis=1)
