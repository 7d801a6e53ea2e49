"""Bounding boxes."""

import cupy
import numpy as np

from ..data import MAX_SIDE, Array, Batch
from .launch import THREADS, launch, over_pixels
from .transfers import layout


def _found_by(kernel: str, rasters: Batch, count: int, *args: Array) -> np.ndarray:
    extremes = cupy.zeros((count, 4), np.int32)
    launch(kernel, over_pixels(rasters, 32), THREADS, rasters.values, layout(rasters), *args, extremes)
    boxes = extremes.get().astype(np.int64)
    boxes[:, :2] = (MAX_SIDE - boxes[:, :2]) * (boxes[:, 2:] > 0)
    boxes[:, 2:] -= boxes[:, :2]
    return boxes


def bounding_boxes(masks: Batch) -> np.ndarray:
    return _found_by("boxes.mask_boxes", masks, len(masks))


def label_boxes(labels: Batch, firsts: np.ndarray) -> np.ndarray:
    return _found_by("boxes.label_boxes", labels, int(firsts[-1]), firsts)
