"""Telling an object from its background."""

import cupy
import numpy as np

from ..data import Array, Batch, Keep
from .launch import THREADS, WIDE, launch, over_pixels
from .transfers import layout


def background_distances(pixels: Batch, models: Array) -> Batch:
    distances = cupy.empty(pixels.n_pixels, np.uint8)
    launch(
        "objects.background_distances",
        over_pixels(pixels),
        THREADS,
        pixels.values,
        layout(pixels),
        models,
        distances,
    )
    return pixels.holding(distances)


def select_objects(distances: Batch, findings: Array, tolerances: Array, keep: Keep, masks: Batch) -> None:
    launch(
        "objects.select_objects", len(masks), WIDE,
        distances.values, layout(masks), findings, tolerances, int(keep), masks.values,
        cupy.empty(masks.n_pixels, np.int32), cupy.empty(masks.n_pixels, np.int64),
    )  # fmt: skip
