"""Force histograms of boxes, in closed form."""

import cupy
import numpy as np

from ..data import Array
from ..relations import Bins
from .launch import TUNING, launch


def box_forces(corners: Array, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> Array:
    histograms = cupy.empty((len(pairs), len(bins.exponents), len(bins.directions)))
    launch(
        "box_forces.box_forces",
        histograms.shape[:2],
        TUNING["PAIR_THREADS"],
        *(corners, pairs, bins.directions, len(bins.directions)),
        *(bins.exponents, bins.hybrid, caps, histograms),
    )
    return histograms
