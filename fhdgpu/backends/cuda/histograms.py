"""Counting values, and turning values into layers."""

from collections.abc import Sequence

import cupy
import numpy as np

from ..data import Array, Batch
from .launch import THREADS, launch
from .transfers import layout


def cut_layers(objects: Batch, sources: Sequence[Array], thresholds: np.ndarray) -> Batch:
    labels = cupy.empty((len(thresholds), objects.n_pixels), np.uint8)
    first = 0
    for planes in sources:
        own = slice(first, first + len(planes))
        arguments = (
            planes,
            objects.n_pixels,
            layout(objects),
            thresholds[own],
            thresholds.shape[1],
            labels[own],
        )
        launch("histograms.cut_layers", (len(objects), len(planes)), THREADS, *arguments)
        first = own.stop
    return objects.repeated(labels)
