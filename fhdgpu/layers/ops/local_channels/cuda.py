"""Channels made of means over a window around each pixel."""

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, launch, layout, pixel_grid

from . import LocalChannel


def local_channels(lightness: Batch, near: float, far: float) -> Array:
    """Return the (`LocalChannel`, pixels) uint8 channels, given the windows' radii relative to each object's size."""
    n_images = len(lightness)
    n_pixels = lightness.n_pixels
    values = lightness.values
    rasters = layout(lightness)
    grid = pixel_grid(lightness)
    channels = cupy.empty((len(LocalChannel), n_pixels), np.uint8)
    sums, areas = cupy.empty((2, n_pixels), np.uint32)
    radii = cupy.empty((n_images, 2), np.int64)
    tables = (rasters, float(near), float(far), sums, areas, radii)

    # Summed-area tables of the lightness and of the mask give all channels but the edge strength.
    launch("summed_area_tables", (n_images, 2), THREADS, values, *tables)
    launch("local_channels", grid, THREADS, values, rasters, radii, areas, sums, n_pixels, channels)

    # That channel now holds the absolute contrast, and a table of it gives its mean.
    edges = channels[LocalChannel.EDGE_STRENGTH.value]
    launch("summed_area_tables", (n_images, 1), THREADS, edges, *tables)
    launch("edge_strength", grid, THREADS, rasters, radii, areas, sums, edges)
    return channels
