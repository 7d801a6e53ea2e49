"""Filling a table of all ordered pairs' histograms from those of the pairs i ≤ j."""

import math

import numpy as np

from fhdgpu.runtime.cpu.jit import inline, jit, readonly


def both_orders(histograms: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return, for each of the `rows`, a pair's histograms, the same rotated by 180°, or zeros."""
    table = np.zeros((len(rows), *histograms.shape[1:]))
    by_force = (-1, math.prod(histograms.shape[1:-1]), histograms.shape[-1])
    _fill_cells(readonly(histograms).reshape(by_force), rows, table.reshape(by_force))
    return table


@jit
def _fill_cells(histograms: np.ndarray, rows: np.ndarray, table: np.ndarray) -> None:
    """Copy a pair's histograms to each cell whose row is not negative. Rows beyond the pairs are reversed pairs."""
    n_pairs, n_forces, n_directions = histograms.shape
    for cell in range(len(rows)):
        if rows[cell] >= 0:
            is_reversed = rows[cell] >= n_pairs
            rotation = is_reversed * (n_directions // 2)
            for force in range(n_forces):
                histogram = histograms[rows[cell] - is_reversed * n_pairs, force]
                _copy(histogram[rotation:], table[cell, force])
                _copy(histogram[:rotation], table[cell, force, n_directions - rotation :])


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Copy `source` to the start of `target`. Numba's slice assignment would need to allocate."""
    for i in range(len(source)):
        target[i] = source[i]
