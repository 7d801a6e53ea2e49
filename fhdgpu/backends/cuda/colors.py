"""L*a*b* channels and their histogram."""

import math

import cupy
import numpy as np

from ..data import Array, Batch
from ..tables import COLOR_BINS, color_bin_table, lab_table
from .launch import THREADS, blocks, launch, over_pixels, words
from .transfers import layout


def to_lab(objects: Batch) -> Array:
    lab = cupy.empty((3, objects.n_pixels), np.uint8)
    launch(
        "colors.to_lab", blocks(objects.n_pixels), THREADS, words(objects), objects.n_pixels, lab_table(), lab
    )
    return lab


def color_histograms(lab: Array, objects: Batch) -> Array:
    counts = cupy.zeros((len(objects), math.prod(COLOR_BINS)), np.int64)
    launch(
        "colors.color_histograms", over_pixels(objects, 16), THREADS,
        lab, objects.n_pixels, layout(objects), color_bin_table(), counts,
    )  # fmt: skip
    return counts
