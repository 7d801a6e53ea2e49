"""Cropping objects and scaling them down."""

import cupy
import numpy as np

from ..data import Batch
from .launch import THREADS, launch, over_pixels, words
from .transfers import layout


def resample(pixels: Batch, masks: Batch, boxes: np.ndarray, shapes: np.ndarray) -> Batch:
    objects = Batch.of(cupy.empty((int(shapes.prod(axis=1).sum()), 4), np.uint8), shapes)
    launch(
        "resample.resample", over_pixels(objects), THREADS,
        pixels.values, masks.values, layout(pixels), boxes, layout(objects), words(objects),
    )  # fmt: skip
    return objects
