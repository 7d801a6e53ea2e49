"""The mean-shift filter with a flat kernel, in fixed point. Twin of kernel.cu.

Each pixel starts a *point* in the joint space of position and L*u*v* color. The point moves to the mean of the pixels
within both radii until it settles, and its color is then the pixel's *mode*. All coordinates are in 1/`FIXED` = 1/64
of a pixel or of a color unit. A vector holds 16 pixels of one row of a point's window.
"""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner, jit
from fhdgpu.runtime.cpu.stack import local_zeros

from ..color_tables import FIXED, luv_table
from . import DOUBLING_LIGHTNESS, FAR, MAX_STEPS, SETTLED, WHITE_U, WHITE_V

_LANES = 16
_INT16_MAX = 2**15 - 1
#: This many points take turns at a step. One alone would leave the processor waiting for each step's divisions.
_POINTS_AT_ONCE = 256

# The fields of a point, and of the sums over its window.
_X = 0
_Y = 1
_L = 2
_U = 3
_V = 4
_PIXEL = 5  # of a point: the index in the batch of the pixel that it started from
_COUNT = 5  # of the sums: the number of pixels in the window
_N_FIELDS = 6

# Colors are packed as two int16 in each int32, high half first, so that one instruction handles both.
_U_AND_L = 0
_U_AND_DOUBLED_L = 1
_V_AND_ONE = 2  # adding these words up also counts them


class _Window(NamedTuple):
    """The radii of a point's window in space and in color."""

    spatial_radius: int
    range_radius: int


def mean_shift_filter(objects: Batch, spatial_radius: int, range_radius: int) -> Batch:
    """Return (pixels, 4) int16 with each pixel's mode in L*u*v* and a 1, or with zeros outside the RGBA objects.

    Colors and both radii are in 1/`FIXED` of a color unit or of a pixel.
    """
    window = _Window(spatial_radius, range_radius)
    # The last pixel's vector reads past the image, into lanes that are ignored.
    packed_colors = np.empty((3, int(objects.shapes.prod(axis=1).max()) + _LANES), np.int32)
    modes = np.zeros((objects.n_pixels, 4), np.int16)
    _filter(objects.values, objects.offsets, objects.shapes, luv_table(), window, packed_colors, modes)
    return objects.with_values(modes)


@inner
def _pack_colors(pixels: np.ndarray, lightness_of: np.ndarray, packed_colors: np.ndarray) -> None:
    """Convert (pixels, 4) RGBA to packed L*u*v*, without gamma decoding. Pixels outside get the lightness `FAR`.

    Colors are in 1/64 of a unit, and `lightness_of` maps luminance to L*. Each int32 of the (3, pixels)
    `packed_colors` holds two int16, high half first: u* and L*, u* and twice L*, and v* and a 1 that counts pixels
    when words are added up. `FAR` is beyond the color radius of every real pixel.
    """
    for p in range(len(pixels)):
        red = np.int64(pixels[p, 0])
        green = np.int64(pixels[p, 1])
        blue = np.int64(pixels[p, 2])
        # CIE XYZ, in 1/4096 of a level.
        x = 1690 * red + 1465 * green + 739 * blue
        y = 871 * red + 2930 * green + 295 * blue
        z = 79 * red + 488 * green + 3892 * blue
        lightness = lightness_of[(y + 32) >> 6]
        # The chromaticity (4X, 9Y) / (X + 15Y + 3Z), less the white point's, in 1/65536.
        denominator = max(x + 15 * y + 3 * z, 1)
        u = (13 * lightness * (((4 * x) << 16) // denominator - WHITE_U) + 32768) >> 16
        v = (13 * lightness * (((9 * y) << 16) // denominator - WHITE_V) + 32768) >> 16
        stored_lightness = lightness if pixels[p, 3] else FAR
        packed_colors[_U_AND_L, p] = (u << 16) | (stored_lightness & 0xFFFF)
        packed_colors[_U_AND_DOUBLED_L, p] = (u << 16) | ((2 * stored_lightness) & 0xFFFF)
        packed_colors[_V_AND_ONE, p] = (v << 16) | 1


@inline
def _sum_window(
    packed_colors: np.ndarray, height: int, width: int, window: _Window, point: np.ndarray, sums: np.ndarray
) -> None:
    """Set `sums` to the count of the pixels within both radii of a point, and to the sums of their offsets from it.

    A *point* of mean shift is x, y, L*, u* and v*, in 1/`FIXED` = 1/64 of a unit, so `>> 6` gives whole pixels. One
    radius is in space and the other in color. Each int32 of the (3, pixels) `packed_colors` holds two int16, high
    half first: u* and L*, u* and twice L*, and v* and a 1 that counts the pixel.

    Each lane walks down one column, and adds up whole packed words. They are unpacked after `max_rows` rows,
    before a half can overflow.
    """
    x, y = point[_X], point[_Y]
    radius, range_radius = window
    max_rows = (
        _INT16_MAX // range_radius
    )  # Each row adds an offset of less than the range radius to an int16.
    left = max(((x - radius) >> 6) + 1, 0)
    right = min((x + radius - 1) >> 6, width - 1)
    top = max(((y - radius) >> 6) + 1, 0)
    bottom = min(((y + radius - 1) >> 6) + 1, height)
    # Around a light point, differences in L* count double. The flag is both a shift and a row of `packed_colors`.
    doubled = np.int64(point[_L] > DOUBLING_LIGHTNESS * FIXED)
    ul_start = doubled * packed_colors.shape[1]
    v_start = _V_AND_ONE * packed_colors.shape[1]
    own_ul = (point[_U] << 16) | (point[_L] << doubled)
    own_v = point[_V] << 16

    zero = simd.zeros(np.int32, _LANES)
    counts = sum_x = sum_y = sum_l = sum_u = sum_v = zero
    for first_column in range(left, right + 1, _LANES):
        columns = simd.arange(_LANES) + first_column
        dx = columns * FIXED - x
        squared_dx = simd.where(columns <= right, dx * dx, radius * radius)
        first_row = top
        while first_row < bottom:
            end_row = min(first_row + max_rows, bottom)
            ul_sums = v_sums = running_sums = zero
            for row in range(first_row, end_row):
                at = row * width + first_column
                ul = simd.load(packed_colors, ul_start + at, _LANES)
                v = simd.load(packed_colors, v_start + at, _LANES)
                color_distance = simd.packed_squared_distance(ul, own_ul)
                color_distance += simd.packed_squared_distance(v, own_v | 1)
                dy = np.int32(row * FIXED - y)
                in_disk = squared_dx < radius * radius - dy * dy
                is_near = (color_distance < range_radius * range_radius) & in_disk
                ul_sums = simd.where(is_near, ul_sums + ul, ul_sums)
                v_sums = simd.where(is_near, v_sums + v, v_sums)
                # The low half counts each pixel once for every row from its own to the end, which gives Σ dy.
                running_sums += v_sums
            # Subtract the point once for each near pixel, and unpack the halves.
            n_near = v_sums & 0xFFFF
            ul_offsets = ul_sums - n_near * own_ul
            # A negative low half has borrowed from the high one, which adding 0x8000 gives back.
            u_offsets = (ul_offsets + 0x8000) >> 16
            counts += n_near
            sum_x += n_near * dx
            sum_y += n_near * (end_row * FIXED - y) - (running_sums & 0xFFFF) * FIXED
            sum_l += (ul_offsets - u_offsets * 0x10000) >> doubled
            sum_u += u_offsets
            sum_v += (v_sums - n_near * own_v) >> 16
            first_row = end_row
    sums[_X] = simd.total(sum_x)
    sums[_Y] = simd.total(sum_y)
    sums[_L] = simd.total(sum_l)
    sums[_U] = simd.total(sum_u)
    sums[_V] = simd.total(sum_v)
    sums[_COUNT] = simd.total(counts)


@inner
def _shift_points(
    points: np.ndarray,
    sums: np.ndarray,
    n_points: int,
    is_first_step: bool,
    window: _Window,
    modes: np.ndarray,
) -> int:
    """Move each point to the mean of its window, and write its color to `modes`.

    A row of `points` is x, y, L*, u* and v* in 1/64 of a unit, and the pixel that the point started from. Its row of
    `sums` holds the summed offsets from it of the pixels in its window, and their count.

    The points that have not settled are gathered at the front of `points`, and their number is returned.
    """
    squared_radius = window.spatial_radius * window.spatial_radius
    squared_range = window.range_radius * window.range_radius
    n_moving = 0
    for i in range(n_points):
        pixel = np.uintp(points[i, _PIXEL])
        moved = points[np.uintp(n_moving)]
        moved[_PIXEL] = pixel
        squared_move = 0
        squared_recoloring = 0
        for axis in range(_V + 1):
            # Rounding half to even makes mirrored images shift alike.
            shift = np.int64(np.rint(sums[i, axis] / max(sums[i, _COUNT], 1)))
            moved[axis] = points[i, axis] + shift
            if axis < _L:
                squared_move += shift * shift
            else:
                squared_recoloring += shift * shift
                modes[pixel, axis - _L] = moved[axis]
        if is_first_step:
            # As in EDISON, the first shift is measured in radii. It has settled if its square is under 0.01.
            scaled = squared_move * squared_range + squared_recoloring * squared_radius
            n_moving += 100 * scaled >= squared_radius * squared_range
        else:
            n_moving += squared_move + squared_recoloring >= SETTLED
    return n_moving


@jit
def _filter(
    pixels: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    lightness_of: np.ndarray,
    window: _Window,
    packed_colors: np.ndarray,
    modes: np.ndarray,
) -> None:
    """Take every pixel inside the RGBA objects to its mode, and write that to the zeroed `modes`.

    This is mean shift: a *point* starts at the pixel's position and L*u*v* color, and moves to the mean of the pixels
    within `window` until it settles. Its color is then the *mode*. `modes` is (pixels, 4): L*, u* and v* in 1/`FIXED`
    of a unit, and a 1. `lightness_of` maps luminance to L*, and `packed_colors` is (3, pixels) scratch.
    """
    points = local_zeros((_POINTS_AT_ONCE, _N_FIELDS), np.int64)
    sums = local_zeros((_POINTS_AT_ONCE, _N_FIELDS), np.int32)
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        start = offsets[image]
        _pack_colors(pixels[start : offsets[image + 1]], lightness_of, packed_colors)
        for first in range(0, height * width, _POINTS_AT_ONCE):
            n_points = 0
            for p in range(first, min(first + _POINTS_AT_ONCE, height * width)):
                if not pixels[start + p, 3]:
                    continue
                modes[start + p, 3] = 1
                point = points[n_points]
                point[_X] = p % width * FIXED
                point[_Y] = p // width * FIXED
                point[_L] = packed_colors[_U_AND_L, p] & 0xFFFF
                point[_U] = packed_colors[_U_AND_L, p] >> 16
                point[_V] = packed_colors[_V_AND_ONE, p] >> 16
                point[_PIXEL] = start + p
                n_points += 1
            step = 0
            while n_points and step < MAX_STEPS:
                for i in range(n_points):
                    _sum_window(packed_colors, height, width, window, points[i], sums[i])
                n_points = _shift_points(points, sums, n_points, step == 0, window, modes)
                step += 1
