"""Distances between all rows of two matrices, or between chosen pairs of them."""

from typing import Any

import cupy

from ..data import Array, DistanceFormula
from .launch import THREADS, TUNING, blocks, c_type, launch


def min_trusted_distances(rows: Array, chi2: bool) -> Array:
    min_trusted = cupy.empty(len(rows))
    n_columns = rows.shape[1] if chi2 else 0  # L1 is trusted at any size
    launch(
        "min_trusted.min_trusted_distances",
        len(rows),
        THREADS,
        rows,
        n_columns,
        min_trusted,
        REAL=c_type(rows),
    )
    return min_trusted


def launch_tiles(kernel: str, x: Array, y: Array, formula: DistanceFormula, *args: Any) -> None:
    """A kernel that is built on tiles.cuh. Few rows of `x` get flat tiles, so that no thread is idle."""
    square = 16, TUNING["DISTANCE_ROWS"], TUNING["DISTANCE_COLUMNS"]
    down, rows, columns = (1, 1, 1) if len(x) == 1 else (1, 8, 1) if len(x) <= 32 else square
    launch(
        kernel, blocks(len(x), down * rows) * blocks(len(y), 256 // down * columns), 256,
        x, len(x), y, len(y), x.shape[1], formula.edges, formula.weights, len(formula.weights), *args,
        REAL=c_type(x), CHI2=int(formula.chi2), DOWN=down, ROWS=rows, COLUMNS=columns,
    )  # fmt: skip


def distances(x: Array, min_trusted: Array, y: Array, formula: DistanceFormula) -> Array:
    out = cupy.empty((len(x), len(y)), x.dtype)
    launch_tiles("distances.tiled_distances", x, y, formula, min_trusted, out)
    return out


def launch_teams(
    kernel: str, x: Array, y: Array, i: Array, j: Array, formula: DistanceFormula, *args: Any
) -> None:
    """A kernel of gathered.cu."""
    team = 8 if x.shape[1] <= 768 else 32
    launch(
        kernel, blocks(len(i) * team, 128), 128,
        x, y, x.shape[1], i, j, len(i), formula.edges, formula.weights, len(formula.weights), *args,
        REAL=c_type(x), CHI2=int(formula.chi2), TEAM=team,
    )  # fmt: skip


def gathered_distances(
    x: Array, min_trusted: Array, y: Array, i: Array, j: Array, formula: DistanceFormula
) -> Array:
    out = cupy.empty(len(i), x.dtype)
    launch_teams("gathered.gathered_distances", x, y, i, j, formula, min_trusted, out)
    return out
