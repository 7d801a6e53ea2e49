"""Force histograms and enclosure of pairs of polygons, along evenly spaced lines."""

import cupy
import numpy as np

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import launch

from .. import Bins, Enclosure
from . import POLYGON_LINES, Polygons


def polygon_forces(polygons: Polygons, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> Array:
    """Return the (pairs, forces, directions) force histograms of pairs of polygons."""
    n_forces = len(bins.exponents)
    n_directions = len(bins.directions)
    histograms = cupy.empty((len(pairs), n_forces, n_directions))
    grid = (len(pairs) * n_forces, n_directions // 2)  # A block computes a direction and its opposite.
    launch("polygon_forces", grid, POLYGON_LINES, *polygons, pairs, *bins, n_forces, caps, histograms)
    return histograms


def polygon_enclosure(polygons: Polygons, pairs: np.ndarray, directions: np.ndarray) -> Array:
    """Return the (pairs, directions, `Enclosure`) fractions of the arguments' areas."""
    grid = (len(pairs), len(directions))
    fractions = cupy.empty((*grid, len(Enclosure)))
    launch("polygon_enclosure", grid, POLYGON_LINES, *polygons, pairs, directions, fractions)
    return fractions
