"""Distances between all rows of two matrices, or between chosen pairs of them."""

from typing import Any

import cupy

from ..data import Array, Measure
from .launch import THREADS, TUNING, blocks, c_type, launch


def trust_floors(rows: Array, chi2: bool) -> Array:
    floors = cupy.empty(len(rows))
    n_columns = rows.shape[1] if chi2 else 0  # L1 is trusted at any size
    launch("floors.trust_floors", len(rows), THREADS, rows, n_columns, floors, REAL=c_type(rows))
    return floors


def launch_tiles(kernel: str, x: Array, y: Array, measure: Measure, *args: Any) -> None:
    """A kernel that is built on tiles.cuh. Few rows of `x` get flat tiles, so that no thread is idle."""
    square = 16, TUNING["DISTANCE_ROWS"], TUNING["DISTANCE_COLUMNS"]
    down, rows, columns = (1, 1, 1) if len(x) == 1 else (1, 8, 1) if len(x) <= 32 else square
    launch(
        kernel, blocks(len(x), down * rows) * blocks(len(y), 256 // down * columns), 256,
        x, len(x), y, len(y), x.shape[1], measure.edges, measure.weights, len(measure.weights), *args,
        REAL=c_type(x), CHI2=int(measure.chi2), DOWN=down, ROWS=rows, COLUMNS=columns,
    )  # fmt: skip


def distances(x: Array, floors: Array, y: Array, measure: Measure) -> Array:
    out = cupy.empty((len(x), len(y)), x.dtype)
    launch_tiles("distances.tiled_distances", x, y, measure, floors, out)
    return out


def launch_teams(kernel: str, x: Array, y: Array, i: Array, j: Array, measure: Measure, *args: Any) -> None:
    """A kernel of gathered.cu."""
    team = 8 if x.shape[1] <= 768 else 32
    launch(
        kernel, blocks(len(i) * team, 128), 128,
        x, y, x.shape[1], i, j, len(i), measure.edges, measure.weights, len(measure.weights), *args,
        REAL=c_type(x), CHI2=int(measure.chi2), TEAM=team,
    )  # fmt: skip


def gathered_distances(x: Array, floors: Array, y: Array, i: Array, j: Array, measure: Measure) -> Array:
    out = cupy.empty(len(i), x.dtype)
    launch_teams("gathered.gathered_distances", x, y, i, j, measure, floors, out)
    return out
