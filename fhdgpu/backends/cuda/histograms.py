"""Counting values, and turning values into layers."""

import cupy
import numpy as np

from ..data import Array, Batch
from .launch import THREADS, launch, over_pixels
from .transfers import layout


def histograms(planes: Batch) -> Array:
    counts = cupy.zeros((len(planes), 256), np.int64)
    launch("histograms.histograms", over_pixels(planes, 32), THREADS, planes.values, layout(planes), counts)
    return counts


def assign_layers(planes: Batch, thresholds: Array) -> Batch:
    labels = cupy.empty_like(planes.values)
    launch(
        "histograms.assign_layers", over_pixels(planes, 32), THREADS,
        planes.values, layout(planes), thresholds, thresholds.shape[1], labels,
    )  # fmt: skip
    return planes.holding(labels)
