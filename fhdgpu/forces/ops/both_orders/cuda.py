"""Filling a table of all ordered pairs' histograms from those of the pairs i ≤ j."""

import math

import cupy
import numpy as np

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import THREADS, launch

from . import PairCells

#: Marks a cell of an all-pairs table that no pair fills.
NO_PAIR = -1


def both_orders(histograms: Array, cells: PairCells) -> Array:
    """Return a table with each pair's histograms, and the same rotated by 180° for the reversed pair."""
    # A cell's source is twice its pair's index, plus 1 if it is reversed. A cell [i, i] is not reversed.
    sources = np.full(cells.n_cells, NO_PAIR, np.int32)
    doubled_indices = 2 * np.arange(len(histograms))
    sources[cells.behind] = doubled_indices + 1
    sources[cells.ahead] = doubled_indices

    cell_shape = histograms.shape[1:]
    table = cupy.empty((cells.n_cells, *cell_shape))
    arguments = (histograms, sources, math.prod(cell_shape), cell_shape[-1], table)
    launch("both_orders", cells.n_cells, THREADS, *arguments)
    return table
