"""Channels made of means over a window."""

import cupy
import numpy as np

from ..data import Array, Batch
from .launch import THREADS, launch, over_pixels
from .transfers import layout, table


def local_channels(lightness: Batch, radii: np.ndarray) -> Array:
    count, values, rasters, grid = (
        lightness.n_pixels,
        lightness.values,
        layout(lightness),
        over_pixels(lightness),
    )
    channels, (areas, sums), sizes = (
        cupy.empty((5, count), np.uint8),
        cupy.empty((2, count), np.uint32),
        table(radii),
    )
    launch("neighborhoods.tabulate", len(lightness), THREADS, values, values, rasters, True, areas)
    launch("neighborhoods.tabulate", len(lightness), THREADS, values, values, rasters, False, sums)
    launch("neighborhoods.smooth", grid, THREADS, values, rasters, sizes, areas, sums, count, channels)
    launch("neighborhoods.tabulate", len(lightness), THREADS, channels[1], values, rasters, False, sums)
    launch("neighborhoods.edge_strength", grid, THREADS, rasters, sizes, areas, sums, channels[1])
    return channels
