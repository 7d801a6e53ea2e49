"""CIE L*a*b* channels, and their color histogram."""

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, WIDE, count_blocks, launch, layout, rgba_words

from ..color_tables import N_COLOR_BINS, color_bin_table, lab_table


def to_lab(objects: Batch) -> Array:
    """Return the (3, pixels) uint8 planes 2.54 L*, a* + 128 and b* + 128 of RGBA objects."""
    n_pixels = objects.n_pixels
    lab = cupy.empty((3, n_pixels), np.uint8)
    launch("to_lab", count_blocks(n_pixels), THREADS, rgba_words(objects), n_pixels, lab_table(), lab)
    return lab


def color_histograms(lab: Array, objects: Batch, weight: float = 1.0) -> Array:
    """Return each object's float32 color histogram from its `to_lab` planes, scaled to add up to `weight`."""
    histograms = cupy.empty((len(objects), N_COLOR_BINS), np.float32)
    planes = (lab, objects.n_pixels, layout(objects))
    launch("color_histograms", len(objects), WIDE, *planes, color_bin_table(), float(weight), histograms)
    return histograms
