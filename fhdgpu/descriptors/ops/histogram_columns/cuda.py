"""Normalizing the force histograms of label maps, and arranging them as the columns of FHD vectors."""

import cupy
import numpy as np

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import THREADS, launch

from . import Normalization


def histogram_columns(
    histograms: Array,
    scales: np.ndarray,
    normalization: Normalization,
    weights: np.ndarray,
    n_layers: int,
    tail: Array,
) -> Array:
    """Return float32 vectors of every channel's shape histograms, then its spatial ones, then `tail`."""
    n_images, tail_width = tail.shape
    n_histograms, n_directions = histograms.shape[1:]
    n_channels = len(weights)
    vectors = cupy.empty((n_images, n_channels * n_histograms * n_directions + tail_width), np.float32)
    inputs = (histograms, n_histograms, n_layers, n_directions)
    scaling = (scales, int(normalization), weights)
    arguments = (*inputs, *scaling, tail, tail_width, vectors)
    value_type = "i64" if histograms.dtype == np.int64 else "double"
    launch("histogram_columns", (n_images, n_channels), THREADS, *arguments, VALUE=value_type)
    return vectors
