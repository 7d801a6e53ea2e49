"""Centering objects on canvases. Twin of canvas.cu."""

import numpy as np

from ..canvas import FOOTPRINT, GYRATION, MARGIN, SIDE, SUBPIXELS, CanvasPlacement, CanvasPlane
from ..data import Batch
from . import simd
from .jit import inline, inner, jit


def center_objects(objects: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Return each object's canvas as one flat row, and its `CanvasPlacement`."""
    placements = np.empty((len(objects), len(CanvasPlacement)), np.int64)
    canvases = np.empty((len(objects), len(CanvasPlane) * SIDE * SIDE), np.uint8)
    longest = int(objects.shapes.max(initial=0))
    most_taps = longest // GYRATION + 3
    _center(
        objects.values.reshape(-1),
        objects.offsets,
        objects.shapes,
        canvases,
        placements,
        np.empty((2, SIDE, 2 + most_taps), np.int32),
        np.empty(4 * longest, np.uint16),
        np.empty(4 * SIDE, np.int32),
    )
    return canvases, placements


@inline
def toward_zero(numerator: int, denominator: int) -> int:
    """Divide as C does, so that opposite numerators give opposite results."""
    return numerator // denominator if numerator >= 0 else -(-numerator // denominator)


@inner
def _place(pixels: np.ndarray, height: int, width: int, placement: np.ndarray) -> None:
    """Place the canvas by the centroid and the radius of gyration, which are found in 1/64 pixel."""
    area = sum_x = sum_y = squares = 0
    for y in range(height):
        row = pixels[4 * y * width :]
        count = 0
        for x in range(width):
            inside = row[4 * x + 3] & 1
            doubled_x = np.int32(2 * x - (width - 1))
            count += inside
            sum_x += doubled_x if inside else 0
            squares += doubled_x * doubled_x if inside else 0
        doubled_y = 2 * y - (height - 1)
        area += count
        sum_y += count * doubled_y
        squares += count * doubled_y * doubled_y
    area = max(area, 1)
    center_x = toward_zero(32 * sum_x, area)
    center_y = toward_zero(32 * sum_y, area)
    mean_square = squares // area * 1024 + squares % area * 1024 // area
    # A pixel is a square, whose own mean squared radius is 1/6.
    variance = mean_square - center_x * center_x - center_y * center_y + 64 * 64 // 6
    placement[CanvasPlacement.CENTER_Y.value] = (32 * height + center_y) * (SUBPIXELS // 64)
    placement[CanvasPlacement.CENTER_X.value] = (32 * width + center_x) * (SUBPIXELS // 64)
    placement[CanvasPlacement.HALF_STEP.value] = int(np.sqrt(variance)) * (SUBPIXELS // 64) // (2 * GYRATION)


@inline
def _weight_before(edge: int, middle: int, reach: int) -> int:
    return toward_zero(min(max(edge - middle, -reach), reach) * (FOOTPRINT // 2), reach)


@inner
def _list_taps(length: int, center: int, half_step: int, taps: np.ndarray) -> None:
    """For each canvas position along an axis, list its first source pixel, their number, and their weights."""
    reach = max(half_step, SUBPIXELS // 2)
    for i in range(SIDE):
        middle = center + (2 * i - (SIDE - 1)) * half_step
        first = max((middle - reach) // SUBPIXELS, 0)
        stop = min((middle + reach) // SUBPIXELS + 1, length)
        taps[i, 0] = first
        taps[i, 1] = max(stop - first, 0) if MARGIN <= i < SIDE - MARGIN else 0
        before = _weight_before(first * SUBPIXELS, middle, reach)
        for tap in range(taps[i, 1]):
            after = _weight_before((first + tap + 1) * SUBPIXELS, middle, reach)
            taps[i, 2 + tap] = after - before
            before = after


@inner
def _blend_rows(pixels: np.ndarray, width: int, taps: np.ndarray, blended: np.ndarray) -> None:
    for i in range(4 * width):
        blended[i] = 0
    for tap in range(taps[1]):
        row = pixels[4 * width * (taps[0] + tap) :]
        weight = np.uint16(taps[2 + tap])
        for i in range(4 * width):
            blended[i] += np.uint16(weight * row[i])


@inner
def _blend_columns(blended: np.ndarray, taps: np.ndarray, sums: np.ndarray) -> None:
    for x in range(SIDE):
        total = simd.zeros(np.int32, 4)
        for tap in range(taps[x, 1]):
            rgba = simd.cast(simd.load(blended, 4 * (taps[x, 0] + tap), 4), np.int32)
            total += rgba * taps[x, np.uintp(2 + tap)]
        simd.store(sums, 4 * x, total)


@inline
def _mean_level(total: int, covered: int) -> int:
    """Divide with rounding. Both numbers are below 2²⁴, so float32 gives the exact quotient."""
    return np.int32(np.float32(np.int32(total + (covered >> 1))) / np.float32(max(covered, np.int32(1))))


@inner
def _write_row(sums: np.ndarray, row: np.ndarray) -> None:
    for x in range(SIDE):
        alpha = sums[4 * x + 3]
        covered = np.int32(np.float32(alpha) / np.float32(255))
        red = _mean_level(sums[4 * x], covered)
        green = _mean_level(sums[4 * x + 1], covered)
        blue = _mean_level(sums[4 * x + 2], covered)
        row[CanvasPlane.LUMA * SIDE * SIDE + x] = (77 * red + 150 * green + 29 * blue + 128) >> 8
        row[CanvasPlane.RED_GREEN * SIDE * SIDE + x] = (red - green + 256) >> 1
        row[CanvasPlane.YELLOW_BLUE * SIDE * SIDE + x] = (red + green - 2 * blue + 513) >> 2
        row[CanvasPlane.COVERAGE * SIDE * SIDE + x] = (alpha + 32768) >> 16


@jit
def _center(
    pixels: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    canvases: np.ndarray,
    placements: np.ndarray,
    taps: np.ndarray,
    blended: np.ndarray,
    sums: np.ndarray,
) -> None:
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        own = pixels[4 * offsets[image] :]
        _place(own, height, width, placements[image])
        center_y, center_x, half_step = placements[image]
        _list_taps(height, center_y, half_step, taps[0])
        _list_taps(width, center_x, half_step, taps[1])
        canvas = canvases[image]
        for y in range(SIDE):
            if taps[0, y, 1]:
                _blend_rows(own, width, taps[0, y], blended)
                _blend_columns(blended, taps[1], sums)
            else:
                sums[:] = 0
            _write_row(sums, canvas[y * SIDE :])
