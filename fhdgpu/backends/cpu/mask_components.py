"""The connected pieces of a bit plane, found by joining its horizontal runs."""

from typing import NamedTuple

import numpy as np

from ..backgrounds import SIMILAR_SIZE_RATIO, SPECK_RATIO
from ..data import Keep
from . import simd
from .background_planes import coordinate
from .jit import inline, inner
from .planes import LANES, PlaneShape, from_left
from .union_find import find, join


class Runs(NamedTuple):
    """Scratch space with an entry for each run."""

    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    parents: np.ndarray
    scores: np.ndarray

    @classmethod
    def allocate(cls, shapes: np.ndarray) -> "Runs":
        most = int((shapes[:, 0] * (shapes[:, 1] // 2 + 1)).max())
        rows, starts, stops, parents = np.empty((4, most), np.int32)
        return cls(rows, starts, stops, parents, np.empty(most, np.int64))


@inner
def _connect_runs(bits: np.ndarray, grid: PlaneShape, diagonal: bool, runs: Runs) -> int:
    """List the runs, zero their scores and point each at its piece's first run. Returns their number."""
    count = 0
    above = 0
    for y in range(grid.height):
        first = count
        is_open = False
        for word in range(grid.words):
            changes = bits[y, word] ^ from_left(bits, y, word)
            while changes:
                x = word * LANES + simd.lowest_bit(changes)
                changes &= changes - 1
                if is_open:
                    runs.stops[count - 1] = x
                else:
                    runs.rows[count] = y
                    runs.starts[count] = x
                    runs.stops[count] = grid.width
                    runs.parents[count] = count
                    runs.scores[count] = 0
                    count += 1
                is_open = not is_open
        for run in range(first, count):
            while above < first and runs.stops[above] + diagonal <= runs.starts[run]:
                above += 1
            other = above
            while other < first and runs.starts[other] < runs.stops[run] + diagonal:
                join(runs.parents, other, run)
                other += 1
        above = first
    for run in range(count):
        runs.parents[run] = find(runs.parents, run)
    return count


@inline
def _erase(bits: np.ndarray, runs: Runs, run: int) -> None:
    start = np.int64(runs.starts[run])
    stop = np.int64(runs.stops[run])
    for word in range(start // LANES, (stop - 1) // LANES + 1):
        from_start = -1 << max(start - word * LANES, 0)
        from_stop = -1 << (stop - word * LANES) if stop < (word + 1) * LANES else 0
        bits[runs.rows[run], word] &= ~from_start | from_stop


@inner
def keep_reaching_border(bits: np.ndarray, grid: PlaneShape, runs: Runs) -> None:
    """Erase the 4-connected pieces that do not reach the image's border."""
    count = _connect_runs(bits, grid, np.bool_(False), runs)
    for run in range(count):
        y = runs.rows[run]
        if y == 0 or y == grid.height - 1 or runs.starts[run] == 0 or runs.stops[run] == grid.width:
            runs.scores[runs.parents[run]] = 1
    for run in range(count):
        if not runs.scores[runs.parents[run]]:
            _erase(bits, runs, run)


@inline
def _centrality(position: int, size: int) -> int:
    closeness = (4096 - coordinate(position, size) ** 2) >> 7
    return (closeness * closeness * closeness * closeness >> 6) + 1


@inner
def _most_central(runs: Runs, count: int, grid: PlaneShape, frame: int) -> int:
    """Return the first run of the piece that has the most weight near the middle of the image."""
    runs.scores[:count] = 0
    for run in range(count):
        weight = 0
        for x in range(np.int64(runs.starts[run]), runs.stops[run]):
            weight += _centrality(x + frame, grid.width + 2 * frame)
        runs.scores[runs.parents[run]] += weight * _centrality(
            runs.rows[run] + frame, grid.height + 2 * frame
        )
    best = 0
    for run in range(count):
        if runs.scores[run] > runs.scores[best]:
            best = run
    return best


class Pieces(NamedTuple):
    largest_area: int
    are_several: bool  # whether another piece is of similar size


@inner
def measure_pieces(bits: np.ndarray, grid: PlaneShape, runs: Runs) -> tuple[int, int, Pieces]:
    """Score the 8-connected pieces by area. Returns the number of runs and the largest piece's first run too."""
    count = _connect_runs(bits, grid, np.bool_(True), runs)
    for run in range(count):
        runs.scores[runs.parents[run]] += runs.stops[run] - runs.starts[run]
    best = largest = second = 0
    for run in range(count):
        area = runs.scores[run]
        second = max(second, min(area, largest))
        if area > largest:
            best = run
            largest = area
    return count, best, Pieces(largest, second > 0 and second * SIMILAR_SIZE_RATIO >= largest)


@inner
def keep_pieces(bits: np.ndarray, grid: PlaneShape, frame: int, keep: int, runs: Runs) -> Pieces:
    """Erase the pieces that `keep` leaves out. Returns what there was before."""
    count, best, pieces = measure_pieces(bits, grid, runs)
    if keep == Keep.WITH_SPECKS:
        return pieces
    if keep == Keep.CENTRAL:
        best = _most_central(runs, count, grid, frame)
    for run in range(count):
        root = runs.parents[run]
        if root != best and (keep != Keep.ALL or runs.scores[root] * SPECK_RATIO < pieces.largest_area):
            _erase(bits, runs, run)
    return pieces
