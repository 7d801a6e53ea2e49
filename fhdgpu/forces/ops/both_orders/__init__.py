"""Filling a table of all ordered pairs' histograms from those of the pairs i ≤ j."""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime import Array, Backend, operation


class PairCells(NamedTuple):
    """Where each pair i ≤ j goes in the frames' K × K tables, which are flattened and concatenated.

    The arrays are on the host.
    """

    ahead: np.ndarray  # (pairs,) int64: the index of the cell [i, j]
    behind: np.ndarray  # (pairs,) int64: the index of the cell [j, i]
    n_cells: int


@operation
def both_orders(backend: Backend, histograms: Array, cells: PairCells) -> Array:
    """Spread the histograms of pairs of objects i ≤ j over a (cells, ..., directions) table of both orders.

    `histograms` is (pairs, ..., directions) float64, with an even number of directions. Pair p is copied to
    the cell `cells.ahead[p]`. Swapping its objects rotates it by 180°, and that goes to `cells.behind[p]`,
    unless it is the same cell. Other cells are zeros.
    """
