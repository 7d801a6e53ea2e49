"""Cropping objects and scaling them down."""

import cupy
import numpy as np

from ..data import Batch
from .launch import THREADS, launch, over_pixels, words
from .transfers import layout, table


def resample(pixels: Batch, masks: Batch, boxes: np.ndarray, shapes: np.ndarray) -> Batch:
    objects = Batch.of(cupy.empty((int(shapes.prod(axis=1).sum()), 4), np.uint8), shapes)
    # One upload carries the boxes and the objects' layout, which later kernels need too.
    rasters = np.column_stack([objects.offsets[:-1], objects.shapes])
    sent = table(np.concatenate([rasters.ravel(), boxes.ravel()]))
    objects.layout.rasters = sent[: rasters.size].reshape(rasters.shape)
    sources = (pixels.values, masks.values, layout(pixels), sent[rasters.size :])
    launch("resample.resample", over_pixels(objects), THREADS, *sources, layout(objects), words(objects))
    return objects
