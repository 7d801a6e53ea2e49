"""Counting the histograms and co-occurrence matrices behind Compass, by region."""

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, launch, layout, pixel_grid, rgba_words

from . import N_COUNTS


def count_regions(objects: Batch, regions: Array, rows: Array, n_rows: int) -> Array:
    """Return (images, n_rows, `N_COUNTS`) int64 counts, with the pixel pairs of regions a and b in `rows[a, b]`."""
    counts = cupy.zeros((len(objects), n_rows, N_COUNTS), np.int64)
    arguments = (rgba_words(objects), layout(objects), regions, rows, len(rows), n_rows, counts)
    launch("count_regions", pixel_grid(objects, pixels_per_thread=16), THREADS, *arguments)
    return counts
