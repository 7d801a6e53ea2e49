"""Counting the histograms and co-occurrence matrices behind Compass, by region."""

import cupy
import numpy as np

from ..data import Array, Batch
from ..region_counts import N_COUNTS
from .launch import THREADS, launch, pixel_grid, rgba_words
from .transfers import layout


def count_regions(objects: Batch, regions: Array, rows: Array, n_rows: int) -> Array:
    """Return (images, n_rows, `N_COUNTS`) int64 counts, with the pixel pairs of regions a and b in `rows[a, b]`."""
    counts = cupy.zeros((len(objects), n_rows, N_COUNTS), np.int64)
    arguments = (rgba_words(objects), layout(objects), regions, rows, len(rows), n_rows, counts)
    launch("region_counts.count_regions", pixel_grid(objects, pixels_per_thread=16), THREADS, *arguments)
    return counts
