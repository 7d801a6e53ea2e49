"""Each query's k nearest so far."""

import cupy
import numpy as np

from ..data import Array
from .launch import blocks, launch


def keep_nearest(distances: Array, keys: Array, queries: Array, new: Array, new_keys: Array) -> None:
    if len(keys) == 1:
        starts = np.array([0, len(new)])
    else:
        order = cupy.argsort(queries)
        starts = cupy.searchsorted(queries[order], cupy.arange(len(keys) + 1))
        new, new_keys = new[order], new_keys[order]
    launch("nearest.keep_nearest", len(keys), 32, distances, keys, keys.shape[1], starts, new, new_keys)


def sort_nearest(distances: Array, keys: Array) -> None:
    launch("nearest.sort_nearest", blocks(len(keys), 32), 32, distances, keys, keys.shape[1], len(keys))
