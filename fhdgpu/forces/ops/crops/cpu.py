"""Cutting single objects out of masks and label maps."""

import numpy as np

from fhdgpu.images.ops.boxes import BoxField
from fhdgpu.images.ops.boxes.cpu import bound_masks
from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu.jit import jit, readonly

from . import ANY_LABEL, WindowField

# Counting the members of an enum is slow enough to show in a small call.
_N_BOX_FIELDS = len(BoxField)
_N_WINDOW_FIELDS = len(WindowField)


def crop(values: np.ndarray, windows: np.ndarray) -> Batch:
    """Return a batch of copies of the (crops, `WindowField`) windows of the flat array `values`.

    Floats give float64 copies. Integers give uint8 masks of the pixels that have the window's label.
    """
    is_soft = values.dtype.kind == "f"
    offsets = np.empty(len(windows) + 1, np.int64)
    shapes = np.empty((len(windows), 2), np.int64)
    pixels = np.empty(_place_crops(windows, offsets, shapes), np.float64 if is_soft else np.uint8)
    _copy_windows(readonly(values), windows, is_soft, pixels)
    return Batch(pixels, offsets, shapes)


def crop_to_boxes(values: np.ndarray, masks: Batch) -> tuple[Batch, np.ndarray]:
    """Crop each raster of `values` to the bounding box of its uint8 mask. Return the crops and the boxes."""
    count = len(masks.shapes)
    boxes = np.zeros((count, _N_BOX_FIELDS), np.int64)
    windows = np.empty((count, _N_WINDOW_FIELDS), np.int64)
    _find_windows(readonly(masks.values), masks.offsets, masks.shapes, boxes, windows)
    return crop(values, windows), boxes


@jit
def _find_windows(
    masks: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, boxes: np.ndarray, windows: np.ndarray
) -> None:
    """Write each mask's bounding box to `boxes`, which starts as zeros, and the same rectangle to `windows`."""
    bound_masks(masks, offsets, shapes, boxes)
    for image in range(len(boxes)):
        box = boxes[image]
        window = windows[image]
        pitch = shapes[image, 1]
        top, left = box[BoxField.TOP.value], box[BoxField.LEFT.value]
        window[WindowField.START.value] = offsets[image] + top * pitch + left
        window[WindowField.PITCH.value] = pitch
        window[WindowField.HEIGHT.value] = box[BoxField.HEIGHT.value]
        window[WindowField.WIDTH.value] = box[BoxField.WIDTH.value]
        window[WindowField.LABEL.value] = ANY_LABEL


@jit
def _place_crops(windows: np.ndarray, offsets: np.ndarray, shapes: np.ndarray) -> int:
    """Fill the `offsets` and `shapes` of a batch that has a raster for each window. Return its number of pixels."""
    offsets[0] = 0
    for i in range(len(windows)):
        height, width = windows[i, WindowField.HEIGHT.value], windows[i, WindowField.WIDTH.value]
        shapes[i, 0] = height
        shapes[i, 1] = width
        offsets[i + 1] = offsets[i] + height * width
    return offsets[len(windows)]


@jit
def _copy_windows(values: np.ndarray, windows: np.ndarray, is_soft: bool, pixels: np.ndarray) -> None:
    """Copy the windows of `values` to `pixels`, one after the other: as they are if `is_soft`, and else as masks."""
    n_copied = 0
    for i in range(len(windows)):
        window = windows[i]
        width = window[WindowField.WIDTH.value]
        label = window[WindowField.LABEL.value]
        for y in range(window[WindowField.HEIGHT.value]):
            source = values[window[WindowField.START.value] + y * window[WindowField.PITCH.value] :]
            target = pixels[n_copied:]
            for x in range(width):
                if is_soft:
                    target[x] = source[x]
                elif label == ANY_LABEL:
                    target[x] = source[x] != 0
                else:
                    target[x] = source[x] == label
            n_copied += width
