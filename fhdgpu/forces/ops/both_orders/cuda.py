"""Filling a table of all ordered pairs' histograms from those of the pairs i ≤ j."""

import math

import cupy
import numpy as np

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import THREADS, launch


def both_orders(histograms: Array, rows: np.ndarray) -> Array:
    """Return, for each of the `rows`, a pair's histograms, the same rotated by 180°, or zeros."""
    cell_shape = histograms.shape[1:]
    table = cupy.empty((len(rows), *cell_shape))
    # As int32, the rows of a frame of 32 objects are small enough for the GPU to keep them.
    inputs = (histograms, len(histograms), rows.astype(np.int32), math.prod(cell_shape), cell_shape[-1])
    launch("both_orders", len(rows), THREADS, *inputs, table)
    return table
