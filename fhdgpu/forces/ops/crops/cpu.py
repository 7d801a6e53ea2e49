"""Cutting single objects out of masks and label maps, and measuring how they overlap."""

import numpy as np

from fhdgpu.images.ops.boxes import BoxField
from fhdgpu.images.ops.boxes.cpu import bound_masks
from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu.jit import inline, jit, readonly

from ..lines import ARGUMENT, REFERENT, corner
from . import ANY_LABEL, OverlapField, WindowField

# Counting the members of an enum is slow enough to show in a small call.
_N_BOX_FIELDS = len(BoxField)
_N_WINDOW_FIELDS = len(WindowField)
_N_OVERLAP_FIELDS = len(OverlapField)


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


def overlaps(objects: Batch, pairs: np.ndarray) -> np.ndarray:
    """Return the (pairs, `OverlapField`) float64 areas of placed pairs: of each object, and of their intersection."""
    results = np.empty((len(pairs), _N_OVERLAP_FIELDS))
    areas = np.zeros(len(objects.shapes))
    _measure_overlaps(objects.values, objects.offsets, objects.shapes, pairs, areas, results)
    return results


@inline
def _area(values: np.ndarray, offsets: np.ndarray, index: int, areas: np.ndarray) -> float:
    """Return the sum of one object's pixels. `areas` remembers it, and holds 0 until then."""
    if areas[index] == 0:
        pixels = values[offsets[index] : offsets[index + 1]]
        total = 0
        for pixel in range(len(pixels)):
            total += pixels[pixel]
        areas[index] = total
    return areas[index]


@jit
def _measure_overlaps(
    values: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    pairs: np.ndarray,
    areas: np.ndarray,
    results: np.ndarray,
) -> None:
    """Write Σ a, Σ b and Σ min(a, b) for each placed pair to `results`. `areas` is scratch: a zero for each object."""
    for number in range(len(pairs)):
        pair = pairs[number]
        a, b = pair[ARGUMENT], pair[REFERENT]
        a_top, a_left = corner(pair, ARGUMENT, 0), corner(pair, ARGUMENT, 1)
        b_top, b_left = corner(pair, REFERENT, 0), corner(pair, REFERENT, 1)
        a_height, a_width = shapes[a, 0], shapes[a, 1]
        b_height, b_width = shapes[b, 0], shapes[b, 1]

        # Go over the rectangle that both bounding boxes cover.
        left = max(a_left, b_left)
        right = min(a_left + a_width, b_left + b_width)
        intersection = 0
        for y in range(max(a_top, b_top), min(a_top + a_height, b_top + b_height)):
            a_row = values[offsets[a] + (y - a_top) * a_width + left - a_left :]
            b_row = values[offsets[b] + (y - b_top) * b_width + left - b_left :]
            for x in range(right - left):
                intersection += min(a_row[x], b_row[x])

        results[number, OverlapField.ARGUMENT_AREA.value] = _area(values, offsets, a, areas)
        results[number, OverlapField.REFERENT_AREA.value] = _area(values, offsets, b, areas)
        results[number, OverlapField.INTERSECTION.value] = intersection
