"""Counting the histograms and co-occurrence matrices behind Compass, for regions and for groups of regions."""

import cupy
import numpy as np

from ..data import Array, Batch
from ..region_counts import N_COUNTS
from .constants import WARP_SIZE
from .launch import THREADS, launch, pixel_grid, rgba_words
from .transfers import layout


def count_regions(objects: Batch, regions: Array, rows: Array, n_rows: int) -> Array:
    """Return (images, n_rows, `N_COUNTS`) int64 counts, with the pixel pairs of regions a and b in `rows[a, b]`."""
    counts = cupy.zeros((len(objects), n_rows, N_COUNTS), np.int64)
    arguments = (rgba_words(objects), layout(objects), regions, rows, len(rows), n_rows, counts)
    launch("region_counts.count_regions", pixel_grid(objects, pixels_per_thread=16), THREADS, *arguments)
    return counts


def sum_region_groups(
    counts: Array, starts: Array, partners: Array, members: np.ndarray, ends: np.ndarray
) -> Array:
    """Return the float32 sums of the counts within each group of regions `members[ends[g] : ends[g + 1]]`."""
    width = counts.shape[1]
    sums = cupy.empty((len(ends) - 1, width), np.float32)
    arguments = (counts, width, starts, partners, members, ends, sums)
    launch("region_counts.sum_region_groups", len(sums), WARP_SIZE, *arguments)
    return sums
