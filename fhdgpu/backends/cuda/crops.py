"""Cutting single objects out of masks and label maps."""

import cupy
import numpy as np

from ..data import Array, Batch
from .launch import THREADS, WIDE, c_type, launch, over_pixels
from .transfers import layout


def crop(values: Array, windows: np.ndarray) -> Batch:
    return _fill(_allocate(values, windows[:, 2:4]), values, windows)


def crop_to_boxes(values: Array, masks: Batch) -> tuple[Batch, np.ndarray]:
    count = len(masks)
    extremes = cupy.zeros((count, 4), np.int32)
    launch("boxes.mask_boxes", over_pixels(masks, 32), THREADS, masks.values, layout(masks), extremes)

    # The host needs the boxes to allocate the crops. The tables that follow from them stay on the GPU.
    boxes, windows, rasters = (cupy.empty((count, width), np.int64) for width in (4, 5, 3))
    launch("windows.place_windows", 1, 32, extremes, layout(masks), count, boxes, windows, rasters)
    boxes = boxes.get()
    crops = _allocate(values, boxes[:, 2:])
    crops.layout.rasters = rasters
    return _fill(crops, values, windows), boxes


def _allocate(values: Array, shapes: np.ndarray) -> Batch:
    n_pixels = int(shapes[:, 0] @ shapes[:, 1])
    return Batch.of(cupy.empty(n_pixels, np.float64 if values.dtype.kind == "f" else np.uint8), shapes)


def _fill(crops: Batch, values: Array, windows: Array) -> Batch:
    types = {"SOURCE": c_type(values), "VALUE": c_type(crops.values)}
    launch("crops.crop", over_pixels(crops), THREADS, values, windows, layout(crops), crops.values, **types)
    return crops


def overlaps(objects: Batch, pairs: Array) -> Array:
    sums, kind = cupy.empty((len(pairs), 3)), c_type(objects.values)
    launch(
        "crops.overlaps",
        (len(pairs), 3),
        WIDE,
        objects.values,
        layout(objects),
        pairs,
        sums,
        SOURCE=kind,
        VALUE=kind,
    )
    return sums
