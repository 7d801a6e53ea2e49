"""Cropping objects to their bounding boxes, and scaling them down."""

import cupy
import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cuda.launch import THREADS, launch, layout, pixel_grid, rgba_words
from fhdgpu.runtime.cuda.transfers import table


def resample(pixels: Batch, masks: Batch, boxes: np.ndarray, shapes: np.ndarray) -> Batch:
    """Return RGBA objects: each box of the RGB images, scaled down to its shape by averaging the masked pixels."""
    n_pixels = int(shapes.prod(axis=1).sum())
    objects = Batch.of(cupy.empty((n_pixels, 4), np.uint8), shapes)

    # One upload carries the boxes and the objects' layout, which later kernels need too.
    new_layout = np.column_stack([objects.offsets[:-1], objects.shapes])
    uploaded = table(np.concatenate([new_layout.ravel(), boxes.ravel()]))
    objects.layout.rasters = uploaded[: new_layout.size].reshape(new_layout.shape)
    device_boxes = uploaded[new_layout.size :]

    inputs = (pixels.values, masks.values, layout(pixels), device_boxes)
    launch("resample", pixel_grid(objects), THREADS, *inputs, layout(objects), rgba_words(objects))
    return objects
