"""Channels made of means over a window around each pixel."""

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, launch, layout, pixel_grid

from . import LocalChannel


def window_radii(lightness: Batch, fractions: np.ndarray) -> Array:
    """Return (images, fractions) int64 radii: those fractions of the square root of each object's area."""
    radii = cupy.empty((len(lightness), len(fractions)), np.int64)
    arguments = (lightness.values, layout(lightness), fractions, len(fractions), radii)
    launch("window_radii", len(lightness), THREADS, *arguments)
    return radii


def local_channels(lightness: Batch, radii: Array) -> Array:
    """Return the (`LocalChannel`, pixels) uint8 channels, given each image's near and far radius."""
    n_images = len(lightness)
    n_pixels = lightness.n_pixels
    values = lightness.values
    rasters = layout(lightness)
    grid = pixel_grid(lightness)
    channels = cupy.empty((len(LocalChannel), n_pixels), np.uint8)
    sums, areas = cupy.empty((2, n_pixels), np.uint32)

    # Summed-area tables of the lightness and of the mask give all channels but the edge strength.
    launch("summed_area_tables", (n_images, 2), THREADS, values, values, rasters, sums, areas)
    launch("local_channels", grid, THREADS, values, rasters, radii, areas, sums, n_pixels, channels)

    # That channel now holds the absolute contrast, and a table of it gives its mean.
    edges = channels[LocalChannel.EDGE_STRENGTH.value]
    launch("summed_area_tables", (n_images, 1), THREADS, edges, values, rasters, sums, areas)
    launch("edge_strength", grid, THREADS, rasters, radii, areas, sums, edges)
    return channels
