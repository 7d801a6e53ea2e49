"""Filling a table of all ordered pairs' histograms from those of the pairs i ≤ j."""

import numpy as np

from fhdgpu.runtime import Array, Backend, operation


@operation
def both_orders(backend: Backend, histograms: Array, rows: np.ndarray) -> Array:
    """Return a (cells, ..., directions) table of the histograms of pairs, each in its own order or reversed.

    `histograms` is (pairs, ..., directions) float64, and `rows` has an integer for each cell. The row p is pair
    p, and the row `pairs + p` is that pair with its objects swapped, which rotates its histograms by 180°. A
    negative row gives zeros.
    """
