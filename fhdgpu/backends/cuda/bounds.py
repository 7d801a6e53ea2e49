"""Lower bounds on distances."""

from typing import Any

import cupy
import numpy as np

from ..data import Array, DistanceFormula, Nearest
from ..search import sort_runs
from .distances import launch_teams, launch_tiles
from .launch import THREADS, blocks, c_type, launch

_LEAST_ROOM = 1 << 22
_LONGEST_RANKED = 512  # ranking takes time in the square of a run's length; longer runs go to CuPy's sort
_MOST_BLOCKS = 2048  # enough to fill a GPU


def merge_columns(
    rows: Array, columns: np.ndarray, starts: np.ndarray, sorted_runs: tuple[int, int] = (0, 0)
) -> Array:
    n_runs, length = sorted_runs
    if n_runs and length > _LONGEST_RANKED:
        return merge_columns(sort_runs(rows, n_runs, length), columns, starts)
    merged = cupy.empty((len(rows), len(starts) - 1), np.float32)
    merging = (rows, len(rows), rows.shape[1], columns, starts, merged.shape[1], merged)
    if n_runs:
        scratch = cupy.empty((min(len(rows), _MOST_BLOCKS), rows.shape[1]), rows.dtype)
        launch(
            "bounds.merge_sorted", len(scratch), THREADS, *merging, n_runs, length, scratch, REAL=c_type(rows)
        )
    else:
        launch("bounds.merge_columns", blocks(merged.size), THREADS, *merging, REAL=c_type(rows))
    return merged


def limit_arguments(nearest: Nearest) -> tuple[Any, ...]:
    """Return the kernel arguments from which limits.cuh makes its `Limits`."""
    return nearest.distances, nearest.keys.shape[1], nearest.margins


def list_near_pairs(
    nearest: Nearest, x: Array, y: Array, first: int, formula: DistanceFormula, found: Array, count: Array
) -> None:
    """Append the pairs of `near_pairs` to the (2, room) list `found`, and add their number to `count`."""
    launch_tiles(
        "near_pairs.near_pairs", x, y, formula, *limit_arguments(nearest), first, found, found.shape[1], count
    )


def near_pairs(
    nearest: Nearest, x: Array, y: Array, first: int, formula: DistanceFormula
) -> tuple[Array, Array]:
    def find(room: int) -> tuple[Array, int]:
        found, count = cupy.empty((2, room), np.int64), cupy.zeros(1, np.int64)
        list_near_pairs(nearest, x, y, first, formula, found, count)
        return found, int(count.get()[0])

    # Bounds let few pairs through, except in a search's first, small tiles.
    found, count = find(min(len(x) * len(y), _LEAST_ROOM + len(x) * len(y) // 8))
    if count > found.shape[1]:
        found, count = find(count)
    return found[0, :count], found[1, :count]


def near_among(
    nearest: Nearest, x: Array, y: Array, posed: Array, j: Array, formula: DistanceFormula
) -> Array:
    found, count = cupy.empty(len(j), np.int64), cupy.zeros(1, np.int64)
    launch_teams(
        "gathered.near_among",
        x,
        y,
        posed,
        j,
        formula,
        *limit_arguments(nearest),
        nearest.n_poses,
        found,
        count,
    )
    return found[: int(count.get()[0])]
