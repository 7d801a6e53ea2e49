"""Cropping objects to their bounding boxes, and scaling them down by area averaging. Twin of kernel.cu."""

import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inner, jit, readonly


def resample(pixels: Batch, masks: Batch, boxes: np.ndarray, shapes: np.ndarray) -> Batch:
    """Crop each RGB image to its box (top, left, height, width), and scale that down to its row of `shapes`.

    The result is RGBA. A pixel has the mean color of the masked pixels under it and an alpha of 255, or is all
    zeros if there are none.
    """
    objects = Batch.of(np.empty((int(shapes[:, 0] @ shapes[:, 1]), 4), np.uint8), shapes)
    row_size = 4 * (int(boxes[:, 3].max()) + 1)  # `_shrink_row` reads one pixel past the end, with no weight.
    _resample(
        readonly(pixels.values).ravel(),
        readonly(masks.values),
        pixels.offsets,
        pixels.shapes,
        boxes,
        objects.shapes,
        np.empty(row_size, np.uint8),
        np.empty(row_size, np.int32),
        objects.values.ravel(),
    )
    return objects


@inner
def _mask_row(rgb: np.ndarray, mask: np.ndarray, rgba: np.ndarray) -> None:
    """Write a row of flat RGB pixels as RGBA, with an alpha of 255 inside the mask and all zeros outside."""
    for x in range(len(mask)):
        inside = np.uint8(255 if mask[x] else 0)
        rgba[4 * x] = rgb[3 * x] & inside
        rgba[4 * x + 1] = rgb[3 * x + 1] & inside
        rgba[4 * x + 2] = rgb[3 * x + 2] & inside
        rgba[4 * x + 3] = inside


@inner
def _add_row(rgba: np.ndarray, weight: int, is_first: bool, sums: np.ndarray) -> None:
    """Add a weighted row to the int32 `sums`, or replace them if it is the first."""
    for i in range(len(sums)):
        before = np.int32(0) if is_first else sums[i]
        sums[i] = before + np.int32(weight) * np.int32(rgba[i])


@inner
def _shrink_row(sums: np.ndarray, width: int, new_width: int, rgba: np.ndarray) -> None:
    """Average a row of `width` RGBA sums into `new_width` RGBA pixels.

    Each new pixel is the difference of the row's integral at its two edges. Lengths are in 1 / `new_width` of an old
    pixel, so all values are integers, and float64 holds them exactly.
    """
    passed = simd.zeros(np.float64, 4)  # the sum of the old pixels before x
    left_integral = simd.zeros(np.float64, 4)
    x = 0
    for new_x in range(new_width):
        right_edge = (new_x + 1) * width
        while (x + 1) * new_width <= right_edge:
            passed += simd.cast(simd.load(sums, 4 * x, 4), np.float64)
            x += 1
        straddling = simd.cast(simd.load(sums, 4 * x, 4), np.float64)
        right_integral = passed * new_width + straddling * (right_edge - x * new_width)
        totals = right_integral - left_integral
        left_integral = right_integral
        area = max(simd.lane(totals, 3) / 255, 1.0)
        rounded = simd.cast(totals / area + 0.5, np.int32)
        simd.store(rgba, 4 * new_x, simd.cast(rounded, np.uint8))


@jit
def _resample(
    rgb: np.ndarray,
    masks: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    boxes: np.ndarray,
    new_shapes: np.ndarray,
    masked_row: np.ndarray,
    column_sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each image's box, scaled to its new shape, as flat RGBA to `out`.

    `rgb` and `masks` are flat, with the images at `offsets`. `masked_row` and `column_sums` are scratch rows.
    """
    written = 0
    for image in range(len(shapes)):
        top, left, height, width = boxes[image, 0], boxes[image, 1], boxes[image, 2], boxes[image, 3]
        new_height, new_width = new_shapes[image, 0], new_shapes[image, 1]
        pitch = shapes[image, 1]
        corner = offsets[image] + top * pitch + left
        masked_y = -1  # which row of the box `masked_row` holds
        for new_y in range(new_height):
            out_row = out[written:]
            written += 4 * new_width
            if new_height == height and new_width == width:
                start = corner + new_y * pitch
                _mask_row(rgb[3 * start :], masks[start : start + width], out_row)
                continue
            # Edges are in 1 / new_height of an old row, so that every weight is an integer.
            upper_edge = new_y * height
            lower_edge = upper_edge + height
            first_y = upper_edge // new_height
            for y in range(first_y, (lower_edge + new_height - 1) // new_height):
                if y != masked_y:
                    start = corner + y * pitch
                    _mask_row(rgb[3 * start :], masks[start : start + width], masked_row)
                    masked_y = y
                overlap = min(lower_edge, (y + 1) * new_height) - max(upper_edge, y * new_height)
                _add_row(masked_row, overlap, y == first_y, column_sums[: 4 * width])
            _shrink_row(column_sums, width, new_width, out_row)
