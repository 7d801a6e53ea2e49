"""Scaling a canvas's counts into the columns of a vector. Twin of scaling.cu."""

import numpy as np

from ..canvas import GAIN_UNIT, PLAIN, Scaling
from ..tables import BIN_STEPS
from .jit import inline, jit


def scale_counts(counts: np.ndarray, scaling: Scaling) -> np.ndarray:
    columns = np.empty((len(counts), scaling.edges[-1]), np.float32)
    _scale(counts, *scaling, columns)
    return columns


@inline
def _value(counts: np.ndarray, source: np.ndarray, takes_root: bool) -> int:
    before, after, share = source[0], source[1], source[2]
    count = (counts[np.uintp(before)] * (BIN_STEPS - share) + counts[np.uintp(after)] * share) // BIN_STEPS
    return np.int64(np.sqrt(np.float64(256 * count))) if takes_root else count


@jit
def _scale(
    counts: np.ndarray,
    sources: np.ndarray,
    edges: np.ndarray,
    takes_roots: np.ndarray,
    divisors: np.ndarray,
    gains: np.ndarray,
    columns: np.ndarray,
) -> None:
    for image in range(len(counts)):
        plainness = counts[image, -1]
        for histogram in range(len(divisors)):
            own = range(np.uintp(edges[histogram]), np.uintp(edges[histogram + 1]))
            total = 0
            for column in own:
                total += _value(counts[image], sources[column], takes_roots[histogram])
            divisor = np.float64(divisors[histogram] if divisors[histogram] else max(total, 1)) * (
                GAIN_UNIT * PLAIN
            )
            for column in own:
                gain = gains[0, column] * (PLAIN - plainness) + gains[1, column] * plainness
                value = _value(counts[image], sources[column], takes_roots[histogram])
                columns[image, column] = np.float64(value) * np.float64(gain) / divisor
