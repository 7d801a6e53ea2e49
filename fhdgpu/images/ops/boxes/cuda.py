"""The bounding boxes of masks, and of the regions of label maps."""

import cupy
import numpy as np

from fhdgpu.runtime import MAX_SIDE, Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, launch, layout, pixel_grid


def bounding_boxes(masks: Batch) -> np.ndarray:
    """Return the (masks, `BoxField`) bounding boxes of the non-zero pixels, on the host."""
    return _to_host_boxes(mask_extremes(masks))


def label_boxes(label_maps: Batch, first_rows: np.ndarray) -> np.ndarray:
    """Return the bounding boxes of all regions on the host, with region l of map i in row `first_rows[i] + l − 1`."""
    return _to_host_boxes(_find_extremes("label_boxes", label_maps, int(first_rows[-1]), first_rows))


def mask_extremes(masks: Batch) -> Array:
    """Return each mask's bounding box on the GPU, in the form of `Extremes` in extremes.cuh."""
    return _find_extremes("mask_boxes", masks, len(masks))


def _find_extremes(kernel: str, rasters: Batch, n_boxes: int, *tables: np.ndarray) -> Array:
    """Launch one of the two kernels, and return its (n_boxes, 4) int32 `Extremes`."""
    extremes = cupy.zeros((n_boxes, 4), np.int32)
    grid = pixel_grid(rasters, pixels_per_thread=32)
    launch(kernel, grid, THREADS, rasters.values, layout(rasters), *tables, extremes)
    return extremes


def _to_host_boxes(extremes: Array) -> np.ndarray:
    """Download `Extremes`, and convert them to int64 top, left, height and width. An empty box gives zeros."""
    boxes = extremes.get().astype(np.int64)
    top_left = boxes[:, :2]
    bottom_right = boxes[:, 2:]
    top_left[:] = (MAX_SIDE - top_left) * (bottom_right > 0)
    bottom_right -= top_left
    return boxes
