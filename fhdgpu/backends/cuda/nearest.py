"""Each query's k nearest so far."""

import cupy
import numpy as np

from ..data import Array, Nearest
from .launch import blocks, c_type, launch


def keep_nearest(nearest: Nearest, posed: Array, ids: Array, distances: Array) -> None:
    count, k = nearest.keys.shape
    order = cupy.argsort(posed) if count > 1 else np.empty(0, np.int64)
    launch(
        "nearest.keep_nearest", count, 32,
        nearest.distances, nearest.keys, k, nearest.n_poses, order, posed, ids, distances, len(ids),
        REAL=c_type(distances),
    )  # fmt: skip


def sort_nearest(nearest: Nearest, distances: Array, ids: Array, poses: Array) -> None:
    count, k = nearest.keys.shape
    launch(
        "nearest.sort_nearest", blocks(count, 32), 32,
        nearest.distances, nearest.keys, k, nearest.n_poses, count, distances, ids, poses, REAL=c_type(distances),
    )  # fmt: skip
