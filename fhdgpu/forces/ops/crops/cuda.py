"""Cropping single objects out of masks and label maps."""

import cupy
import numpy as np

from fhdgpu.images.ops.boxes.cuda import bounding_boxes
from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, c_type, launch, layout, pixel_grid
from fhdgpu.runtime.cuda.transfers import table

from . import ANY_LABEL, WindowField, windows_of_boxes


def crop(values: Array, windows: np.ndarray) -> Batch:
    """Return a batch with a copy of each (windows, `WindowField`) window of the flat `values`."""
    shapes = windows[:, WindowField.HEIGHT : WindowField.WIDTH + 1]
    n_pixels = int(shapes[:, 0] @ shapes[:, 1])
    crops = Batch.of(cupy.empty(n_pixels, np.float64 if values.dtype.kind == "f" else np.uint8), shapes)

    # One upload carries the windows and the crops' layout, which later kernels need too.
    new_layout = np.column_stack([crops.offsets[:-1], shapes])
    uploaded = table(np.concatenate([new_layout.ravel(), windows.ravel()]))
    crops.layout.rasters = uploaded[: new_layout.size].reshape(new_layout.shape)
    arguments = (values, uploaded[new_layout.size :], layout(crops), crops.values)
    launch("crop", pixel_grid(crops), THREADS, *arguments, SOURCE=c_type(values), VALUE=c_type(crops.values))
    return crops


def crop_to_boxes(values: Array, masks: Batch) -> tuple[Batch, np.ndarray]:
    """Crop each raster of `values` to the bounding box of its mask, and return the crops and the boxes."""
    boxes = bounding_boxes(masks)
    return crop(values, windows_of_boxes(masks, np.arange(len(masks)), boxes, ANY_LABEL)), boxes
