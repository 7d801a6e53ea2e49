"""Cropping single objects out of masks and label maps."""

import cupy
import numpy as np

from fhdgpu.images.ops.boxes import BoxField
from fhdgpu.images.ops.boxes.cuda import mask_extremes
from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, WARP_SIZE, c_type, launch, layout, pixel_grid
from fhdgpu.runtime.data import RasterField

from . import WindowField


def crop(values: Array, windows: np.ndarray) -> Batch:
    """Return a batch with a copy of each (windows, `WindowField`) window of the flat `values`."""
    crops = _allocate_crops(values, windows[:, WindowField.HEIGHT : WindowField.WIDTH + 1])
    _fill_crops(crops, values, windows)
    return crops


def crop_to_boxes(values: Array, masks: Batch) -> tuple[Batch, np.ndarray]:
    """Crop each raster of `values` to the bounding box of its mask, and return the crops and the boxes."""
    n_masks = len(masks)
    extremes = mask_extremes(masks)
    boxes = cupy.empty((n_masks, len(BoxField)), np.int64)
    windows = cupy.empty((n_masks, len(WindowField)), np.int64)
    crop_layout = cupy.empty((n_masks, len(RasterField)), np.int64)
    launch("place_windows", 1, WARP_SIZE, extremes, layout(masks), n_masks, boxes, windows, crop_layout)

    # The host needs the boxes to allocate the crops. The other two tables stay on the GPU.
    host_boxes = boxes.get()
    crops = _allocate_crops(values, host_boxes[:, BoxField.HEIGHT :])
    crops.layout.rasters = crop_layout
    _fill_crops(crops, values, windows)
    return crops, host_boxes


def _allocate_crops(values: Array, shapes: np.ndarray) -> Batch:
    """Return an uninitialized batch of these heights and widths: float64 for float `values`, and else uint8."""
    n_pixels = int(shapes[:, 0] @ shapes[:, 1])
    return Batch.of(cupy.empty(n_pixels, np.float64 if values.dtype.kind == "f" else np.uint8), shapes)


def _fill_crops(crops: Batch, values: Array, windows: Array) -> None:
    """Copy each window of `values` into its crop."""
    types = {"SOURCE": c_type(values), "VALUE": c_type(crops.values)}
    launch("crop", pixel_grid(crops), THREADS, values, windows, layout(crops), crops.values, **types)
