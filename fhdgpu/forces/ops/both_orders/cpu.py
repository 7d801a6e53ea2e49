"""Filling a table of all ordered pairs' histograms from those of the pairs i ≤ j."""

import math

import numpy as np

from fhdgpu.runtime.cpu.jit import inline, jit

from . import PairCells


def both_orders(histograms: np.ndarray, cells: PairCells) -> np.ndarray:
    """Return the (cells, ..., directions) table with each pair's histograms at [i, j], and their reverse at [j, i].

    Pair p goes to the cell `cells.ahead[p]`, and rotated by 180° to `cells.behind[p]`. The number of directions
    must be even. Other cells are zeros.
    """
    table = np.zeros((cells.n_cells, *histograms.shape[1:]))
    by_force = (-1, math.prod(histograms.shape[1:-1]), histograms.shape[-1])
    _fill_cells(histograms.reshape(by_force), cells.ahead, cells.behind, table.reshape(by_force))
    return table


@jit
def _fill_cells(histograms: np.ndarray, ahead: np.ndarray, behind: np.ndarray, table: np.ndarray) -> None:
    """Copy each pair's histograms to the cell `ahead`, and the same rotated by 180° to the cell `behind`."""
    half = histograms.shape[2] // 2
    for number in range(len(histograms)):
        for force in range(histograms.shape[1]):
            histogram = histograms[number, force]
            _copy(histogram[:half], table[behind[number], force, half:])
            _copy(histogram[half:], table[behind[number], force])
            # This comes last, because for an object with itself the two cells are one.
            _copy(histogram, table[ahead[number], force])


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Copy `source` to the start of `target`. Numba's slice assignment would need to allocate."""
    for i in range(len(source)):
        target[i] = source[i]
