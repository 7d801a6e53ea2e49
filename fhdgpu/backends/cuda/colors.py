"""L*a*b* channels and their histogram."""

import cupy
import numpy as np

from ..data import Array, Batch
from ..tables import N_COLOR_BINS, color_bin_table, lab_table
from .launch import THREADS, WIDE, blocks, launch, words
from .transfers import layout


def to_lab(objects: Batch) -> Array:
    lab = cupy.empty((3, objects.n_pixels), np.uint8)
    launch(
        "colors.to_lab", blocks(objects.n_pixels), THREADS, words(objects), objects.n_pixels, lab_table(), lab
    )
    return lab


def color_histograms(lab: Array, objects: Batch, weight: float = 1.0) -> Array:
    shares = cupy.empty((len(objects), N_COLOR_BINS), np.float32)
    planes = (lab, objects.n_pixels, layout(objects))
    launch("colors.color_histograms", len(objects), WIDE, *planes, color_bin_table(), float(weight), shares)
    return shares
