"""Drawing each object on its canvas, centered and at a fixed size. Twin of centering.cu.

Each pixel of the canvas is the mean of the object's pixels under its footprint, a square at least one of those pixels
wide. That is area averaging where the object shrinks, and linear interpolation where it grows.
"""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner
from fhdgpu.runtime.cpu.stack import local_zeros

from . import FOOTPRINT, GYRATION, MARGIN, SIDE, SUBPIXELS, CanvasPlane
from .binning import PLANE_SIZE

_ROW_VALUES = 4 * SIDE

# The fields of the taps of one row or column of the canvas, which are the object's rows or columns under it.
_FIRST_SOURCE = 0
_N_TAPS = 1
_WEIGHTS = 2  # the first of as many fields as there are taps


class Placement(NamedTuple):
    """Where a canvas lies on its object's raster. `CanvasPlacement` describes the fields."""

    center_y: int
    center_x: int
    half_step: int


class Filters(NamedTuple):
    """The arrays that one object at a time is resampled in."""

    row_taps: np.ndarray  # (SIDE, fields) int32
    column_taps: np.ndarray
    blended_row: np.ndarray  # uint16 RGBA sums under one row of the canvas, at the object's width

    @classmethod
    def allocate(cls, longest_side: int) -> "Filters":
        """Return uninitialized space for objects up to this size."""
        max_taps = longest_side // GYRATION + 3
        row_taps, column_taps = np.empty((2, SIDE, _WEIGHTS + max_taps), np.int32)
        return cls(row_taps, column_taps, np.empty(4 * longest_side, np.uint16))


@inline
def divide_toward_zero(numerator: int, denominator: int) -> int:
    """Divide integers as C does, so that mirrored objects, which have opposite numerators, get opposite results."""
    return numerator // denominator if numerator >= 0 else -(-numerator // denominator)


@inner
def place_canvas(rgba: np.ndarray, height: int, width: int) -> Placement:
    """Return the placement of a flat RGBA object's canvas, from its centroid and its radius of gyration.

    The *canvas* is the square raster onto which the object is resampled. Its center goes on the centroid, and
    `half_step`, half the side of its pixels, makes the radius of gyration `GYRATION` of them long. All three fields
    are in 1/`SUBPIXELS` of the object's pixels. Alpha is 255 inside the object, and 0 outside.
    """
    # Sum the moments, with coordinates in half pixels from the raster's middle.
    area = sum_x = sum_y = sum_of_squares = 0
    for y in range(height):
        row = rgba[4 * y * width :]
        n_inside = 0
        for x in range(width):
            inside = row[4 * x + 3] & 1
            doubled_x = np.int32(2 * x - (width - 1))
            n_inside += inside
            sum_x += doubled_x if inside else 0
            sum_of_squares += doubled_x * doubled_x if inside else 0
        doubled_y = 2 * y - (height - 1)
        area += n_inside
        sum_y += n_inside * doubled_y
        sum_of_squares += n_inside * doubled_y * doubled_y
    area = max(area, 1)

    # From here on lengths are in 1/64 pixel. The mean square is divided in two steps, which cannot overflow.
    offset_x = divide_toward_zero(32 * sum_x, area)
    offset_y = divide_toward_zero(32 * sum_y, area)
    mean_square = sum_of_squares // area * 1024 + sum_of_squares % area * 1024 // area
    # A pixel is a square, whose own mean squared radius is 1/6.
    variance = mean_square - offset_x * offset_x - offset_y * offset_y + 64 * 64 // 6
    radius_of_gyration = int(np.sqrt(variance))
    center_y = (32 * height + offset_y) * (SUBPIXELS // 64)
    center_x = (32 * width + offset_x) * (SUBPIXELS // 64)
    return Placement(center_y, center_x, radius_of_gyration * (SUBPIXELS // 64) // (2 * GYRATION))


@inline
def _weight_up_to(edge: int, middle: int, reach: int) -> int:
    """Return the signed weight of a footprint between its middle and `edge`. It spans `reach` on either side.

    A *footprint* is the stretch of the object that one pixel of the canvas averages. Its whole weight is `FOOTPRINT`.
    """
    covered = min(max(edge - middle, -reach), reach)
    return divide_toward_zero(covered * (FOOTPRINT // 2), reach)


@inner
def _list_taps(length: int, center: int, half_step: int, taps: np.ndarray) -> None:
    """List the source pixels under each position of the canvas along one axis, and their weights.

    The object is `length` pixels long on this axis. `center` is where the canvas's middle lies on it, and `half_step`
    half the side of a canvas pixel, both in 1/`SUBPIXELS` of its pixels. Row i of `taps` gets the first source pixel,
    their number, and their weights, which are their overlaps with a box at least one source pixel wide. The whole box
    weighs `FOOTPRINT`. Positions in the canvas's margin get no taps.
    """
    reach = max(half_step, SUBPIXELS // 2)
    for i in range(SIDE):
        middle = center + (2 * i - (SIDE - 1)) * half_step
        first = max((middle - reach) // SUBPIXELS, 0)
        stop = min((middle + reach) // SUBPIXELS + 1, length)
        n_taps = max(stop - first, 0) if MARGIN <= i < SIDE - MARGIN else 0
        taps[i, _FIRST_SOURCE] = first
        taps[i, _N_TAPS] = n_taps
        before = _weight_up_to(first * SUBPIXELS, middle, reach)
        for tap in range(n_taps):
            after = _weight_up_to((first + tap + 1) * SUBPIXELS, middle, reach)
            taps[i, _WEIGHTS + tap] = after - before
            before = after


@inner
def _blend_rows(rgba: np.ndarray, width: int, taps: np.ndarray, blended_row: np.ndarray) -> None:
    """Set `blended_row` to the weighted sum of the object's rows that one canvas row's `taps` list."""
    for i in range(4 * width):
        blended_row[i] = 0
    for tap in range(taps[_N_TAPS]):
        row = rgba[4 * width * (taps[_FIRST_SOURCE] + tap) :]
        weight = np.uint16(taps[_WEIGHTS + tap])
        for i in range(4 * width):
            blended_row[i] += np.uint16(weight * row[i])


@inner
def _blend_columns(blended_row: np.ndarray, taps: np.ndarray, pixel_sums: np.ndarray) -> None:
    """Set `pixel_sums` to the weighted RGBA sums of `blended_row` under each column of the canvas."""
    for x in range(SIDE):
        total = simd.zeros(np.int32, 4)
        for tap in range(taps[x, _N_TAPS]):
            rgba = simd.cast(simd.load(blended_row, 4 * (taps[x, _FIRST_SOURCE] + tap), 4), np.int32)
            total += rgba * taps[x, np.uintp(_WEIGHTS + tap)]
        simd.store(pixel_sums, 4 * x, total)


@inline
def _mean_level(total: int, weight: int) -> int:
    """Return `total / weight`, rounded. Both numbers are below 2²⁴, so float32 gives the exact quotient."""
    return np.int32(np.float32(np.int32(total + (weight >> 1))) / np.float32(max(weight, np.int32(1))))


@inner
def _write_row(pixel_sums: np.ndarray, row: np.ndarray) -> None:
    """Turn one row's RGBA sums into the canvas's four planes. `row` is the canvas from that row's first pixel on.

    Each sum is over the object's pixels under one canvas pixel, with weights that add up to at most 2¹⁶. Pixels
    outside the object are all zeros and those inside have an alpha of 255, so the alpha's sum gives the weight
    inside. The planes get luma (BT.601, in 256ths), 128 + (R − G) / 2, 128 + (R + G − 2B) / 4, and the coverage from
    0 to 255.
    """
    for x in range(SIDE):
        alpha_sum = pixel_sums[4 * x + 3]
        weight_inside = np.int32(np.float32(alpha_sum) / np.float32(255))
        red = _mean_level(pixel_sums[4 * x], weight_inside)
        green = _mean_level(pixel_sums[4 * x + 1], weight_inside)
        blue = _mean_level(pixel_sums[4 * x + 2], weight_inside)
        row[CanvasPlane.LUMA * PLANE_SIZE + x] = (77 * red + 150 * green + 29 * blue + 128) >> 8
        row[CanvasPlane.RED_GREEN * PLANE_SIZE + x] = (red - green + 256) >> 1
        row[CanvasPlane.YELLOW_BLUE * PLANE_SIZE + x] = (red + green - 2 * blue + 513) >> 2
        row[CanvasPlane.COVERAGE * PLANE_SIZE + x] = (alpha_sum + 32768) >> 16  # over FOOTPRINT², rounded


@inner
def draw_object(
    rgba: np.ndarray, height: int, width: int, placement: Placement, filters: Filters, canvas: np.ndarray
) -> None:
    """Resample a flat RGBA object onto its canvas: a `SIDE` × `SIDE` raster on which it has a fixed place and size.

    `canvas` gets four uint8 planes, one after the other: luma, red-green, yellow-blue and coverage. A canvas pixel
    holds the mean color of the object under it, and 255 times the fraction of it that the object covers.

    The filter is separable. The *taps* of a canvas row or column are the object's rows or columns under it, with
    their weights.
    """
    row_taps, column_taps, blended_row = filters
    _list_taps(height, placement.center_y, placement.half_step, row_taps)
    _list_taps(width, placement.center_x, placement.half_step, column_taps)
    for y in range(SIDE):
        pixel_sums = local_zeros((_ROW_VALUES,), np.int32)
        # A row in the canvas's empty margin, or beyond the object, has no taps.
        if row_taps[y, _N_TAPS]:
            _blend_rows(rgba, width, row_taps[y], blended_row)
            _blend_columns(blended_row, column_taps, pixel_sums)
        _write_row(pixel_sums, canvas[y * SIDE :])
