"""L1 distances between Compass descriptors, which are rows of bytes."""

import cupy
import numpy as np

from ..data import Array
from .launch import THREADS, launch


def byte_distances(x: Array, y: Array) -> Array:
    """Return the (len(x), len(y)) int32 L1 distances between rows of 192 bytes."""
    distances = cupy.empty((len(x), len(y)), np.int32)
    x_words = x.view(np.uint32)
    y_words = y.view(np.uint32)
    launch("byte_distances.byte_distances", len(x), THREADS, x_words, y_words, len(y), distances)
    return distances
