"""From the force histograms of label maps to a vector's columns."""

import cupy
import numpy as np

from ..data import Array
from ..layers import Normalization
from .launch import THREADS, launch


def histogram_columns(
    histograms: Array,
    scales: np.ndarray,
    normalization: Normalization,
    weights: np.ndarray,
    n_layers: int,
    tail: Array,
) -> Array:
    n_images, tail_width = tail.shape
    n_histograms, n_directions = histograms.shape[1:]
    vectors = cupy.empty((n_images, len(weights) * n_histograms * n_directions + tail_width), np.float32)
    launch(
        "columns.counts_to_columns" if histograms.dtype == np.int64 else "columns.forces_to_columns",
        (n_images, len(weights)),
        THREADS,
        *(histograms, n_histograms, n_layers, n_directions, scales, int(normalization), weights),
        *(tail, tail_width, vectors),
    )
    return vectors
