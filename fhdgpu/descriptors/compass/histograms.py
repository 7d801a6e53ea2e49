"""From tallies to the values of the histograms and co-occurrence matrices."""

import numpy as np

from ...backends import Array, Backend
from ...backends.region_counts import BIN_STEPS, EDGE_START, HUE_START, LUMINANCE_PAIR_START, MAX_SATURATION
from .features import COUNTED_FEATURES

# What one pixel, or one pair, adds to each group at most, in `BIN_STEPS`.
_UNITS = np.repeat(
    [1, MAX_SATURATION, 1, 1, BIN_STEPS, BIN_STEPS * MAX_SATURATION], list(COUNTED_FEATURES.values())
)
# The value of a bin that holds everything. Tuned, like the other groups' gains, for recognizing COIL from
# views that its protocols do not use as the database.
_GAINS = np.repeat([180, 400, 280, 200, 200, 280], list(COUNTED_FEATURES.values()))
# Roots keep small parts from being drowned by the main color; the floor does so only above a fringe's share.
_FLOOR = np.float32(0.002)


def histogram_values(backend: Backend, tallies: Array) -> Array:
    """(regions, 164) uint8."""
    xp, values = backend.xp, tallies.astype(np.float32)
    n_pixels = tallies[:, :HUE_START].sum(axis=1, keepdims=True).astype(np.float32)
    n_pairs = tallies[:, EDGE_START:LUMINANCE_PAIR_START].sum(axis=1, keepdims=True).astype(np.float32)
    values[:, :EDGE_START] /= xp.maximum(n_pixels, 1)
    values[:, EDGE_START:] /= xp.maximum(n_pairs, 1)
    values *= backend.table((1 / _UNITS).astype(np.float32))
    values += _FLOOR
    values = xp.sqrt(values)
    values -= np.sqrt(_FLOOR)
    values *= backend.table(_GAINS.astype(np.float32))
    return xp.minimum(xp.rint(values), 255).astype(np.uint8)
