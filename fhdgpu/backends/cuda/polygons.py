"""Force histograms and enclosure of polygons, along evenly spaced lines."""

import cupy
import numpy as np

from ..data import Array
from ..relations import POLYGON_LINES, Bins, Enclosure, Polygons
from .launch import launch


def polygon_forces(polygons: Polygons, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> Array:
    histograms = cupy.empty((len(pairs), len(bins.exponents), len(bins.directions)))
    n_forces = len(bins.exponents)
    grid = (len(pairs) * n_forces, len(bins.directions) // 2)
    launch(
        "polygons.polygon_forces", grid, POLYGON_LINES, *polygons, pairs, *bins, n_forces, caps, histograms
    )
    return histograms


def polygon_enclosure(polygons: Polygons, pairs: np.ndarray, directions: np.ndarray) -> Array:
    shares = cupy.empty((len(pairs), len(directions), len(Enclosure)))
    launch(
        "polygons.polygon_enclosure", shares.shape[:2], POLYGON_LINES, *polygons, pairs, directions, shares
    )
    return shares
