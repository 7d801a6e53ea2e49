"""The mean-shift filter."""

import cupy
import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cuda.launch import THREADS, TUNING, count_blocks, launch, layout, pixel_grid, rgba_words

from ..color_tables import luv_table

#: How far the filter may read beyond a window, in rows and then in pixels.
OVERREAD_ROWS = 3
OVERREAD_PIXELS = 16

# Up to this many pixels, each thread gets only one, which spreads a small batch over the whole GPU.
_SMALL_BATCH_PIXELS = 1 << 20


def mean_shift_filter(objects: Batch, spatial_radius: int, range_radius: int) -> Batch:
    """Return (pixels, 4) int16 with each pixel's mode in L*u*v* and a 1, or with zeros outside the RGBA objects."""
    n_pixels = objects.n_pixels
    greatest_width = int(objects.shapes[:, 1].max())
    n_padded = n_pixels + OVERREAD_ROWS * greatest_width + OVERREAD_PIXELS
    luv = cupy.empty((n_padded, 4), np.int16)
    modes = cupy.zeros((n_pixels, 4), np.int16)
    pixels = rgba_words(objects)
    launch("to_luv", count_blocks(n_padded), THREADS, pixels, n_pixels, n_padded, luv_table(), luv)

    grid = pixel_grid(objects, TUNING["CLIMBS"] if n_pixels > _SMALL_BATCH_PIXELS else 1)
    launch(
        "mean_shift_filter",
        grid,
        THREADS,
        luv,
        layout(objects),
        spatial_radius,
        range_radius,
        modes,
    )
    return objects.with_values(modes)
