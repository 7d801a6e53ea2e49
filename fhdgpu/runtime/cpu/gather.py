"""Picking values out of rows, in one pass where NumPy would take three."""

import numpy as np

from .jit import jit


def take_above(values: np.ndarray, positions: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return `values[..., positions]`, with zeros for those up to their row's threshold. Positions are unsigned."""
    rows = values.reshape(-1, values.shape[-1])
    taken = np.empty((len(rows), positions.size), values.dtype)
    _take_above(rows, positions.reshape(-1), thresholds.reshape(-1), taken)
    return taken.reshape(*values.shape[:-1], *positions.shape)


@jit
def _take_above(values: np.ndarray, positions: np.ndarray, thresholds: np.ndarray, taken: np.ndarray) -> None:
    """Write each row's values at the positions into `taken`, with zeros for those up to the row's threshold."""
    for number in range(len(values)):
        row = values[number]
        out = taken[number]
        for i in range(len(positions)):
            out[i] = row[positions[i]]
        threshold = thresholds[number]
        for i in range(len(out)):  # on its own, this loop is vectorized
            out[i] = out[i] if out[i] > threshold else 0
