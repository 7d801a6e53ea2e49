"""The gap between the nearest points of two crisp rasters."""

import cupy
import numpy as np

from ..data import Array, Batch
from .launch import THREADS, launch
from .transfers import layout


def gaps(objects: Batch, pairs: np.ndarray, spacing: tuple[float, ...]) -> Array:
    rasters = layout(objects)
    distances = cupy.empty(objects.n_pixels, np.int32)
    launch("gaps.row_distances", len(objects), THREADS, objects.values, rasters, distances)
    found = cupy.empty(len(pairs))
    steps = float(spacing[0]), float(spacing[1])
    launch("gaps.gaps", len(pairs), THREADS, objects.values, distances, rasters, pairs, *steps, found)
    return found
