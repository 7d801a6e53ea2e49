"""Turning the modes of mean shift into regions."""

import cupy
import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cuda.launch import WIDE, launch, layout


def merge_regions(modes: Batch, range_radius: int, min_size: int, by_first: bool = False) -> Batch:
    """Return the int32 index, within its image, of the first pixel of each pixel's region, or −1 outside."""
    n_pixels = modes.n_pixels
    regions = cupy.empty(n_pixels, np.int32)
    parents = cupy.empty(n_pixels, np.int32)
    sums = cupy.empty((n_pixels, 4), np.int64)
    means = cupy.empty((n_pixels, 4), np.int16)
    best_ranks = cupy.empty(n_pixels, np.int64)
    inputs = (modes.values, layout(modes), range_radius, min_size, by_first)
    launch("merge_regions", len(modes), WIDE, *inputs, regions, parents, sums, means, best_ranks)
    return modes.with_values(regions)
