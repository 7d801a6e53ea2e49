"""Force histograms of boxes, in closed form."""

import cupy
import numpy as np

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import PAIR_THREADS, launch

from .. import Bins


def box_forces(corners: Array, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> Array:
    """Return the (pairs, forces, directions) histograms of pairs of boxes, given as x1, y1, x2, y2 with y up."""
    histograms = cupy.empty((len(pairs), len(bins.exponents), len(bins.directions)))
    bin_arguments = (bins.directions, len(bins.directions), bins.exponents, bins.hybrid)
    grid = histograms.shape[:2]
    launch("box_forces", grid, PAIR_THREADS, corners, pairs, *bin_arguments, caps, histograms)
    return histograms
