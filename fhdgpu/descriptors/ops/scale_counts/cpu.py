"""Scaling a canvas's counts into the columns of a vector. Twin of kernel.cu."""

import numpy as np

from fhdgpu.layers.ops.canvas import PLAIN
from fhdgpu.layers.ops.color_tables import BIN_STEPS
from fhdgpu.runtime.cpu.jit import inline, jit

from . import GAIN_UNIT, Scaling


def scale_counts(counts: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Return (images, columns) float32 values from rows of int64 counts, whose last column is the plainness."""
    columns = np.empty((len(counts), scaling.edges[-1]), np.float32)
    _scale(counts, scaling, columns)
    return columns


@inline
def _column_value(counts: np.ndarray, source: np.ndarray, takes_root: bool) -> int:
    """Interpolate between the two counts that a row of `Scaling.sources` names, and take 16 times the root if asked."""
    before, after, weight = source[0], source[1], source[2]
    count = (counts[np.uintp(before)] * (BIN_STEPS - weight) + counts[np.uintp(after)] * weight) // BIN_STEPS
    return np.int64(np.sqrt(np.float64(256 * count))) if takes_root else count


@jit
def _scale(all_counts: np.ndarray, scaling: Scaling, columns: np.ndarray) -> None:
    """Fill in `columns`: each value over its histogram's divisor, times a gain that depends on the plainness.

    The *plainness*, a row's last count, runs from 0 for a textured object to `PLAIN` for one without texture. It
    interpolates between the two rows of gains, which are in 1/`GAIN_UNIT`. A divisor of 0 stands for the histogram's
    own total.
    """
    for image in range(len(all_counts)):
        counts = all_counts[image]
        plainness = counts[-1]
        for histogram in range(len(scaling.divisors)):
            own_columns = range(np.uintp(scaling.edges[histogram]), np.uintp(scaling.edges[histogram + 1]))
            takes_root = scaling.takes_roots[histogram]
            divisor = scaling.divisors[histogram]
            if divisor == 0:
                for column in own_columns:
                    divisor += _column_value(counts, scaling.sources[column], takes_root)
            scaled_divisor = np.float64(max(divisor, 1)) * (GAIN_UNIT * PLAIN)
            for column in own_columns:
                gain = scaling.gains[0, column] * (PLAIN - plainness) + scaling.gains[1, column] * plainness
                value = _column_value(counts, scaling.sources[column], takes_root)
                columns[image, column] = np.float64(value) * np.float64(gain) / scaled_divisor
