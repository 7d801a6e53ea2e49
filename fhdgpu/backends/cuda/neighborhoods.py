"""Channels made of means over a window."""

import cupy
import numpy as np

from ..data import Array, Batch
from .launch import THREADS, launch, over_pixels
from .transfers import layout


def window_radii(lightness: Batch, shares: np.ndarray) -> Array:
    radii = cupy.empty((len(lightness), len(shares)), np.int64)
    launch(
        "neighborhoods.window_radii",
        len(lightness),
        THREADS,
        lightness.values,
        layout(lightness),
        shares,
        len(shares),
        radii,
    )
    return radii


def local_channels(lightness: Batch, radii: Array) -> Array:
    count = lightness.n_pixels
    values = lightness.values
    rasters = layout(lightness)
    grid = over_pixels(lightness)
    channels = cupy.empty((5, count), np.uint8)
    sums, areas = cupy.empty((2, count), np.uint32)
    launch("neighborhoods.tabulate", (len(lightness), 2), THREADS, values, values, rasters, sums, areas)
    launch("neighborhoods.smooth", grid, THREADS, values, rasters, radii, areas, sums, count, channels)
    launch("neighborhoods.tabulate", (len(lightness), 1), THREADS, channels[1], values, rasters, sums, areas)
    launch("neighborhoods.edge_strength", grid, THREADS, rasters, radii, areas, sums, channels[1])
    return channels
