"""Distances between all rows of two matrices, or between chosen pairs of their rows."""

from typing import Any, NamedTuple

import cupy

from ..data import Array, DistanceFormula
from .constants import TEAM_BLOCK_THREADS, TILE_THREADS, WARP_SIZE
from .launch import THREADS, TUNING, c_type, count_blocks, launch

# Up to this many rows of x get flat tiles, in which no thread is idle.
_MAX_FLAT_TILE_ROWS = 32
# Rows of up to this many columns get a small team of lanes for each pair, and longer ones a whole warp.
_MAX_SMALL_TEAM_COLUMNS = 768
_SMALL_TEAM = 8


class _TileShape(NamedTuple):
    """This says how the threads of a block divide one tile of a table of distances."""

    threads_down: int
    thread_rows: int  # the rows of the tile that one thread computes
    thread_columns: int  # and its columns


def min_trusted_distances(rows: Array, chi2: bool) -> Array:
    """Return for each row the least distance that the fast float32 formula computes accurately."""
    min_trusted = cupy.empty(len(rows))
    n_columns = rows.shape[1] if chi2 else 0  # L1 is accurate at any size.
    arguments = (rows, n_columns, min_trusted)
    launch("min_trusted.min_trusted_distances", len(rows), THREADS, *arguments, REAL=c_type(rows))
    return min_trusted


def distances(x: Array, min_trusted: Array, y: Array, formula: DistanceFormula) -> Array:
    """Return the (len(x), len(y)) distances between all rows of two matrices."""
    table = cupy.empty((len(x), len(y)), x.dtype)
    launch_tiles("distances.tiled_distances", x, y, formula, min_trusted, table)
    return table


def gathered_distances(
    x: Array, min_trusted: Array, y: Array, i: Array, j: Array, formula: DistanceFormula
) -> Array:
    """Return the distance from each row `x[i]` to its row `y[j]`, with the same bits as `distances`."""
    pair_distances = cupy.empty(len(i), x.dtype)
    launch_teams("gathered.gathered_distances", x, y, i, j, formula, min_trusted, pair_distances)
    return pair_distances


def span_arguments(formula: DistanceFormula) -> tuple[Any, ...]:
    """Return the kernel arguments that make the `Spans` of terms.cuh."""
    return formula.edges, formula.weights, len(formula.weights)


def launch_tiles(kernel: str, x: Array, y: Array, formula: DistanceFormula, *args: Any) -> None:
    """Launch a kernel that compares all rows of x and y with tiles.cuh. `args` follow the shared arguments."""
    if len(x) == 1:
        tile = _TileShape(threads_down=1, thread_rows=1, thread_columns=1)
    elif len(x) <= _MAX_FLAT_TILE_ROWS:
        tile = _TileShape(threads_down=1, thread_rows=8, thread_columns=1)
    else:
        tile = _TileShape(16, TUNING["DISTANCE_ROWS"], TUNING["DISTANCE_COLUMNS"])
    tiles_down = count_blocks(len(x), tile.threads_down * tile.thread_rows)
    tiles_across = count_blocks(len(y), TILE_THREADS // tile.threads_down * tile.thread_columns)
    matrices = (x, len(x), y, len(y), x.shape[1])
    launch(
        kernel,
        tiles_down * tiles_across,
        TILE_THREADS,
        *matrices,
        *span_arguments(formula),
        *args,
        REAL=c_type(x),
        CHI2=int(formula.chi2),
        THREADS_DOWN=tile.threads_down,
        THREAD_ROWS=tile.thread_rows,
        THREAD_COLUMNS=tile.thread_columns,
    )


def launch_teams(
    kernel: str, x: Array, y: Array, i: Array, j: Array, formula: DistanceFormula, *args: Any
) -> None:
    """Launch a kernel of gathered.cu on the pairs of rows `x[i]` and `y[j]`. `args` follow the shared arguments."""
    team = _SMALL_TEAM if x.shape[1] <= _MAX_SMALL_TEAM_COLUMNS else WARP_SIZE
    n_blocks = count_blocks(len(i) * team, TEAM_BLOCK_THREADS)
    arguments = (x, y, x.shape[1], i, j, len(i), *span_arguments(formula), *args)
    launch(
        kernel, n_blocks, TEAM_BLOCK_THREADS, *arguments, REAL=c_type(x), CHI2=int(formula.chi2), TEAM=team
    )
