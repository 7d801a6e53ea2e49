"""Distances between all rows of two matrices, or between chosen pairs of their rows."""

from typing import Any, NamedTuple

import cupy
import numpy as np

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import (
    FULL_GRID_BLOCKS,
    THREADS,
    TUNING,
    WARP_SIZE,
    c_type,
    count_blocks,
    launch,
)

from .. import DistanceFormula
from ..pruning import Nearest, Pairs, pair_arguments, threshold_arguments

#: The threads in a block of the kernel that computes one tile of a table of distances.
TILE_THREADS = 256
#: The threads in a block of gathered.cu.
GATHER_THREADS = 128

# Up to this many rows of x get flat tiles, in which no thread is idle.
_MAX_FLAT_TILE_ROWS = 32


class _TileShape(NamedTuple):
    """This says how the threads of a block divide one tile of a table of distances. Each field becomes a macro."""

    THREADS_DOWN: int
    THREAD_ROWS: int  # the rows of the tile that one thread computes
    THREAD_COLUMNS: int  # and its columns


def formula_arguments(formula: DistanceFormula) -> tuple[Any, ...]:
    """Return the kernel arguments that make the `Formula` of terms.cuh."""
    return formula.width, formula.edges, formula.weights, len(formula.weights), formula.min_trusted


def distances(x: Array, y: Array, formula: DistanceFormula) -> Array:
    """Return the (len(x), len(y)) distances between all rows of two matrices."""
    if len(x) <= _MAX_FLAT_TILE_ROWS:
        tile = _TileShape(1, 8, 1)
    else:
        tile = _TileShape(16, TUNING["DISTANCE_ROWS"], TUNING["DISTANCE_COLUMNS"])
    macros = {"REAL": c_type(x), "MEASURE": int(formula.measure), **tile._asdict()}
    inputs = (x, len(x), y, len(y), *formula_arguments(formula))
    totals = cupy.empty(len(x) + len(y))
    if formula.chi2 and x.dtype == np.float32:
        launch("row_totals", count_blocks(len(totals) * WARP_SIZE), THREADS, *inputs, totals, **macros)
    tiles_down = count_blocks(len(x), tile.THREADS_DOWN * tile.THREAD_ROWS)
    tiles_across = count_blocks(len(y), TILE_THREADS // tile.THREADS_DOWN * tile.THREAD_COLUMNS)
    table = cupy.empty((len(x), len(y)), x.dtype)
    launch("tiled_distances", tiles_down * tiles_across, TILE_THREADS, *inputs, totals, table, **macros)
    return table


def gathered_distances(x: Array, y: Array, pairs: Pairs, formula: DistanceFormula, nearest: Nearest) -> Array:
    """Return the distance of each pair of rows of `x` and `y`. Those that can enter a heap equal `distances`."""
    out = cupy.empty(len(pairs.rows), x.dtype)
    launch(
        "gathered_distances",
        min(count_blocks(len(out) * WARP_SIZE, GATHER_THREADS), FULL_GRID_BLOCKS),
        GATHER_THREADS,
        x,
        y,
        *pair_arguments(pairs),
        *formula_arguments(formula),
        *threshold_arguments(nearest),
        len(x) // len(nearest.keys),
        out,
        REAL=c_type(x),
        MEASURE=int(formula.measure),
    )
    return out
