"""The mean-shift filter, in fixed point. A vector holds 16 pixels of one row of the window."""

import numpy as np

from ..data import Batch
from ..segmentation import FAR, MAX_STEPS, SETTLED
from ..tables import FIXED, luv_table
from . import simd
from .jit import inline, inner, jit

_LANES = 16
# Pixels that climb in turns. One climb alone would leave the processor waiting for each step's divisions.
_CLIMBERS = 256


def mean_shift_filter(objects: Batch, spatial_radius: int, range_radius: int) -> Batch:
    modes = np.empty((objects.n_pixels, 4), np.int16)
    planes = np.empty((3, int(np.diff(objects.offsets).max()) + _LANES), np.int32)
    _filter(
        objects.values,
        objects.offsets,
        objects.shapes,
        luv_table(),
        spatial_radius,
        range_radius,
        (spatial_radius**2 - np.arange(-spatial_radius, spatial_radius + 1) ** 2).astype(np.int32),
        planes,
        np.empty((_CLIMBERS, 6), np.int64),
        np.empty((_CLIMBERS, 6), np.int32),
        modes,
    )
    return objects.with_values(modes)


@inner
def _to_luv(pixels: np.ndarray, table: np.ndarray, planes: np.ndarray) -> None:
    """Each word has two halves: u* and L*; u* and twice L*; v* and 1."""
    for p in range(len(pixels)):
        red, green, blue = np.int64(pixels[p, 0]), np.int64(pixels[p, 1]), np.int64(pixels[p, 2])
        x = 1690 * red + 1465 * green + 739 * blue
        y = 871 * red + 2930 * green + 295 * blue
        z = 79 * red + 488 * green + 3892 * blue
        lightness, norm = table[(y + 32) >> 6], max(x + 15 * y + 3 * z, 1)
        u = (13 * lightness * ((x << 18) // norm - 12966) + 32768) >> 16
        v = (13 * lightness * ((9 * y << 16) // norm - 30693) + 32768) >> 16
        own = lightness if pixels[p, 3] else FAR
        planes[0, p], planes[1, p] = u << 16 | own & 0xFFFF, u << 16 | 2 * own & 0xFFFF
        planes[2, p] = v << 16 | 1


@inline
def _mean(total: int, count: int) -> int:
    """Rounded to even, so that mirrored pictures shift alike."""
    return np.int64(np.rint(total / count))


@inline
def _sum_window(
    planes: np.ndarray, height: int, width: int, rooms: np.ndarray, ball: int, most_rows: int,
    point: np.ndarray, totals: np.ndarray,
) -> None:  # fmt: skip
    """Of the pixels near a point: the sums of their differences from it in x, y, L*, u* and v*, and their count.

    Whole words are added up, for as many rows as keep the differences' sums within a half.
    `rooms[radius + dy]` is what the disk leaves for dx².
    """
    x, y, radius, doubled = point[0], point[1], len(rooms) >> 1, np.int64(point[2] > 80 * FIXED)
    left, right = max(((x - radius) >> 6) + 1, 0), min((x + radius - 1) >> 6, width - 1)
    top, stop = max(((y - radius) >> 6) + 1, 0), min(((y + radius - 1) >> 6) + 1, height)
    own_ul, own_v, pitch = point[3] << 16 | point[2] << doubled, point[4] << 16, planes.shape[1]
    counts = sum_x = sum_y = sum_l = sum_u = sum_v = zero = simd.zeros(np.int32, _LANES)
    for column in range(left, right + 1, _LANES):
        lanes, first = simd.arange(_LANES) + column, top
        dx = lanes * FIXED - x
        across = simd.where(lanes <= right, dx * dx, radius * radius)
        while first < stop:
            words_ul = words_v = running = zero
            end = min(first + most_rows, stop)
            for row in range(first, end):
                at = row * width + column
                ul, v = (
                    simd.load(planes, doubled * pitch + at, _LANES),
                    simd.load(planes, 2 * pitch + at, _LANES),
                )
                in_ball = simd.halves_apart(ul, own_ul) + simd.halves_apart(v, own_v | 1) < ball
                near = in_ball & (across < rooms[np.uintp(radius + row * FIXED - y)])
                words_ul, words_v = (
                    simd.where(near, words_ul + ul, words_ul),
                    simd.where(near, words_v + v, words_v),
                )
                running += (
                    words_v  # its low half counts each pixel once for every row from its own to the end
                )
            found, first = words_v & 0xFFFF, end
            words_ul -= found * own_ul
            by_u = (words_ul + 0x8000) >> 16
            counts, sum_x = counts + found, sum_x + found * dx
            sum_y += found * (end * FIXED - y) - (running & 0xFFFF) * FIXED
            sum_l, sum_u = sum_l + ((words_ul - by_u * 0x10000) >> doubled), sum_u + by_u
            sum_v += (words_v - found * own_v) >> 16
    totals[0], totals[1], totals[2] = simd.total(sum_x), simd.total(sum_y), simd.total(sum_l)
    totals[3], totals[4], totals[5] = simd.total(sum_u), simd.total(sum_v), simd.total(counts)


@inner
def _move(
    points: np.ndarray, totals: np.ndarray, count: int, step: int, disk: int, ball: int, modes: np.ndarray
) -> int:
    """Shift each point, and keep those that have not settled. A point ends with the number of its pixel."""
    kept = 0
    for i in range(count):
        size, pixel = max(totals[i, 5], 1), np.uintp(points[i, 5])
        by_x, by_y = _mean(totals[i, 0], size), _mean(totals[i, 1], size)
        by_l, by_u, by_v = _mean(totals[i, 2], size), _mean(totals[i, 3], size), _mean(totals[i, 4], size)
        point = points[np.uintp(kept)]
        point[0], point[1], point[5] = points[i, 0] + by_x, points[i, 1] + by_y, pixel
        modes[pixel, 0] = point[2] = points[i, 2] + by_l
        modes[pixel, 1] = point[3] = points[i, 3] + by_u
        modes[pixel, 2] = point[4] = points[i, 4] + by_v
        moved, changed = by_x * by_x + by_y * by_y, by_l * by_l + by_u * by_u + by_v * by_v
        # The first shift is measured in radii, as EDISON does; later ones in pixels and color units.
        kept += moved + changed >= SETTLED if step else 100 * (moved * ball + changed * disk) >= disk * ball
    return kept


@jit
def _filter(
    pixels: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, table: np.ndarray,
    spatial_radius: int, range_radius: int, rooms: np.ndarray, planes: np.ndarray,
    points: np.ndarray, totals: np.ndarray, modes: np.ndarray,
) -> None:  # fmt: skip
    disk, ball = spatial_radius * spatial_radius, range_radius * range_radius
    most_rows = 32767 // range_radius
    for image in range(len(shapes)):
        start, height, width = offsets[image], shapes[image, 0], shapes[image, 1]
        _to_luv(pixels[start : offsets[image + 1]], table, planes)
        for first in range(0, height * width, _CLIMBERS):
            count = step = 0
            for p in range(first, min(first + _CLIMBERS, height * width)):
                point, inside = points[count], pixels[start + p, 3] != 0
                point[0], point[1], point[5] = p % width * FIXED, p // width * FIXED, start + p
                point[2], point[3], point[4] = planes[0, p] & 0xFFFF, planes[0, p] >> 16, planes[2, p] >> 16
                for c in range(3):
                    modes[start + p, c] = 0
                modes[start + p, 3], count = inside, count + inside
            while count and step < MAX_STEPS:
                for i in range(count):
                    _sum_window(planes, height, width, rooms, ball, most_rows, points[i], totals[i])
                count, step = _move(points, totals, count, step, disk, ball, modes), step + 1
