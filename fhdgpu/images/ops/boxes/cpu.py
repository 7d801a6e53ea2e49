"""Finding the bounding boxes of masks, and of the regions of label maps."""

import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, jit, readonly

from . import BoxField

_LANES = 64


def bounding_boxes(masks: Batch) -> np.ndarray:
    """Return the (masks, `BoxField`) int64 bounding boxes of uint8 masks; zeros for an empty one."""
    boxes = np.zeros((len(masks), len(BoxField)), np.int64)
    bound_masks(readonly(masks.values), masks.offsets, masks.shapes, boxes)
    return boxes


@inline
def _store_box(box: np.ndarray, top: int, left: int, bottom: int, right: int) -> None:
    """Write a row of `BoxField`. The pixels at `bottom` and `right` are just outside the box."""
    box[BoxField.TOP.value] = top
    box[BoxField.LEFT.value] = left
    box[BoxField.HEIGHT.value] = bottom - top
    box[BoxField.WIDTH.value] = right - left


@jit
def bound_masks(masks: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, boxes: np.ndarray) -> None:
    """Write the bounding box of each mask of a batch to its row of `boxes`. An empty mask writes nothing."""
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        top, bottom = height, 0
        left, right = width, 0
        for y in range(height):
            row = masks[offsets[image] + y * width : offsets[image] + (y + 1) * width]
            any_bits = np.uint8(0)
            for x in range(width):
                any_bits |= row[x]
            if not any_bits:
                continue
            top = min(top, y)
            bottom = y + 1

            # Only the columns outside the box so far can widen it.
            for x in range(0, left, _LANES):
                inside = simd.bits(simd.load_first(row, x, _LANES, left - x) != 0)
                if inside:
                    left = x + simd.lowest_bit(inside)
                    break
            for x in range(right, width, _LANES):
                inside = simd.bits(simd.load_first(row, x, _LANES, width - x) != 0)
                if inside:
                    right = x + 1 + simd.highest_bit(inside)
        if bottom:
            _store_box(boxes[image], top, left, bottom, right)


def label_boxes(label_maps: Batch, first_rows: np.ndarray) -> np.ndarray:
    """Return the bounding boxes of the regions of int32 label maps; label l of map i in row `first_rows[i] + l − 1`."""
    boxes = np.zeros((first_rows[-1], len(BoxField)), np.int64)
    _bound_regions(readonly(label_maps.values), label_maps.offsets, label_maps.shapes, first_rows, boxes)
    return boxes


@inline
def _include_run(box: np.ndarray, y: int, start: int, stop: int) -> None:
    """Grow a box to hold the pixels from `start` to before `stop` of row `y`. Rows come from the top down."""
    top, left = box[BoxField.TOP.value], box[BoxField.LEFT.value]
    if box[BoxField.HEIGHT.value] == 0:
        _store_box(box, y, start, y + 1, stop)
    else:
        _store_box(box, top, min(left, start), y + 1, max(left + box[BoxField.WIDTH.value], stop))


@jit
def _bound_regions(
    label_maps: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, first_rows: np.ndarray, boxes: np.ndarray
) -> None:
    """Grow the `boxes`, which start as zeros, around each horizontal run of pixels with one positive label."""
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        for y in range(height):
            row = label_maps[offsets[image] + y * width :]
            start = 0
            for x in range(width):
                if x + 1 < width and row[np.uintp(x + 1)] == row[x]:
                    continue
                if row[x] > 0:
                    _include_run(boxes[first_rows[image] + row[x] - 1], y, start, x + 1)
                start = x + 1
