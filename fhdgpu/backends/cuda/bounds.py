"""Lower bounds on distances."""

from typing import Any

import cupy
import numpy as np

from ..data import Array, Measure, Nearest
from .distances import launch_teams, launch_tiles
from .launch import THREADS, blocks, c_type, launch

_LEAST_ROOM = 1 << 22


def merge_columns(rows: Array, columns: np.ndarray, starts: np.ndarray) -> Array:
    merged = cupy.empty((len(rows), len(starts) - 1), np.float32)
    launch(
        "bounds.merge_columns", blocks(merged.size), THREADS,
        rows, len(rows), rows.shape[1], columns, starts, merged.shape[1], merged, REAL=c_type(rows),
    )  # fmt: skip
    return merged


def _limits(nearest: Nearest) -> tuple[Any, ...]:
    return nearest.distances, nearest.keys.shape[1], nearest.margins


def near_pairs(nearest: Nearest, x: Array, y: Array, first: int, measure: Measure) -> tuple[Array, Array]:
    def find(room: int) -> tuple[Array, int]:
        found, count = cupy.empty((2, room), np.int64), cupy.zeros(1, np.int64)
        launch_tiles("near_pairs.near_pairs", x, y, measure, *_limits(nearest), first, found, room, count)
        return found, int(count.get()[0])

    # Bounds let few pairs through, except in a search's first, small tiles.
    found, count = find(min(len(x) * len(y), _LEAST_ROOM + len(x) * len(y) // 8))
    if count > found.shape[1]:
        found, count = find(count)
    return found[0, :count], found[1, :count]


def near_among(nearest: Nearest, x: Array, y: Array, posed: Array, j: Array, measure: Measure) -> Array:
    found, count = cupy.empty(len(j), np.int64), cupy.zeros(1, np.int64)
    launch_teams(
        "gathered.near_among", x, y, posed, j, measure, *_limits(nearest), nearest.n_poses, found, count
    )
    return found[: int(count.get()[0])]
