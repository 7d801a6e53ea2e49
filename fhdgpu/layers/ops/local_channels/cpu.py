"""The channels of `Quantiles` that are means over a window, from summed-area tables. Twin of kernel.cu.

The window of radius r is the sum of a wide rectangle and a tall one, which is nearly a disk. Tables wrap around
in 32 bits, but a window's sum is still right, since it fits them.
"""

from typing import Any, NamedTuple

import numpy as np

from fhdgpu.forces.ops import OUTSIDE
from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner, jit

from . import LocalChannel

_LANES = 16


class _SummedAreas(NamedTuple):
    """A summed-area table of one image. It has a row and a column for each corner of a pixel, and a margin."""

    sums: np.ndarray  # flat uint32: the sum of the pixels above and left of each corner
    height: int
    width: int
    margin: int  # further columns on both sides, so that windows need not be clipped there


class _Scratch(NamedTuple):
    """The arrays that one image at a time is measured in."""

    area_table: np.ndarray  # memory for the `_SummedAreas` of the object's mask
    value_table: np.ndarray  # the same for the values that are averaged
    window_areas: np.ndarray  # float32: the object's area in the window of each pixel of one row
    window_sums: np.ndarray  # float32: the sum of the values in those windows


def window_radii(lightness: Batch, fractions: np.ndarray) -> np.ndarray:
    """Return (images, fractions) int64 radii: these fractions of the square root of each object's area, at least 1."""
    areas = np.empty(len(lightness), np.int64)
    _count_inside(lightness.values, lightness.offsets, areas)
    return np.maximum(np.rint(np.sqrt(areas)[:, None] * fractions), 1).astype(np.int64)


@jit
def _count_inside(values: np.ndarray, offsets: np.ndarray, areas: np.ndarray) -> None:
    """Set `areas` to the number of each image's values that are not `OUTSIDE`."""
    for image in range(len(areas)):
        pixels = values[offsets[image] : offsets[image + 1]]
        area = 0
        for pixel in range(len(pixels)):
            area += pixels[pixel] != OUTSIDE
        areas[image] = area


def local_channels(lightness: Batch, radii: np.ndarray) -> np.ndarray:
    """Return five uint8 channels, as (5, pixels), from each object's lightness and its near and far radius.

    They are the mean lightness in the near window; three times the mean absolute contrast there; the contrast, which
    is the lightness less that mean, plus 127; and 254 times the fraction of the near and of the far window that the
    object covers. Only the object's pixels count, and the others are `OUTSIDE`.
    """
    channels = np.empty((len(LocalChannel), lightness.n_pixels), np.uint8)
    heights, widths = lightness.shapes.T
    margins = np.minimum(radii.max(axis=1), widths)
    table_size = int(((heights + 1) * (widths + 2 * margins + 1)).max()) + _LANES
    row_size = int(widths.max()) + _LANES
    scratch = _Scratch(
        area_table=np.empty(table_size, np.uint32),
        value_table=np.empty(table_size, np.uint32),
        window_areas=np.empty(row_size, np.float32),
        window_sums=np.empty(row_size, np.float32),
    )
    _fill_channels(lightness.values, lightness.offsets, lightness.shapes, radii, scratch, channels)
    return channels


@inner
def _fill_table(values: np.ndarray, lightness: np.ndarray, counts_pixels: bool, table: _SummedAreas) -> None:
    """Fill in the summed-area table of the flat `values` where `lightness` is not `OUTSIDE`, or of ones there."""
    sums, height, width, margin = table
    pitch = width + 2 * margin + 1
    for x in range(pitch):
        sums[x] = 0
    for y in range(height):
        # First take the running sum along the row.
        row = sums[(y + 1) * pitch :]
        row_in_image = row[margin + 1 :]
        row_values = values[y * width :]
        row_lightness = lightness[y * width :]
        running = np.uint32(0)
        for x in range(margin + 1):
            row[x] = 0
        for x in range(width):
            value = 1 if counts_pixels else row_values[x]
            running += np.uint32(0 if row_lightness[x] == OUTSIDE else value)
            row_in_image[x] = running
        for x in range(margin):
            row_in_image[np.uintp(width + x)] = running
        # Then add the row above.
        above = sums[y * pitch :]
        for x in range(0, pitch - _LANES + 1, _LANES):
            simd.store(row, x, simd.load(row, x, _LANES) + simd.load(above, x, _LANES))
        for x in range(pitch - pitch % _LANES, pitch):
            row[np.uintp(x)] += above[np.uintp(x)]


@inline
def _rectangle_sums(table: _SummedAreas, y: int, x: int, reach_y: int, reach_x: int) -> Any:
    """Return the sums over the rectangles that reach this far from each of `_LANES` pixels from (y, x) on."""
    pitch = table.width + 2 * table.margin + 1
    top = max(y - reach_y, 0) * pitch
    bottom = min(y + reach_y + 1, table.height) * pitch
    # A margin as wide as the image is enough, since the sums do not change beyond it.
    left = table.margin + x - min(reach_x, table.margin)
    right = table.margin + x + min(reach_x, table.margin) + 1
    up_to_right = simd.load(table.sums, bottom + right, _LANES) - simd.load(table.sums, top + right, _LANES)
    up_to_left = simd.load(table.sums, bottom + left, _LANES) - simd.load(table.sums, top + left, _LANES)
    return up_to_right - up_to_left


@inner
def _sum_windows(table: _SummedAreas, y: int, radius: int, sums: np.ndarray) -> None:
    """Write the sum over the window around each pixel of the row y to the float32 `sums`.

    The *window* is a tall rectangle plus a wide one, which is nearly a disk. Their overlap counts twice.
    """
    for x in range(0, table.width, _LANES):
        tall = _rectangle_sums(table, y, x, radius, radius // 2)
        wide = _rectangle_sums(table, y, x, radius // 2, radius)
        simd.store(sums, x, simd.cast(tall + wide, np.float32))


@inline
def _to_byte(value: Any, is_inside: Any) -> Any:
    """Return a float32 rounded to a byte below `OUTSIDE`, or `OUTSIDE` for a pixel outside the object."""
    rounded = min(np.int32(value + np.float32(0.5)), np.int32(OUTSIDE - 1))
    return np.uint8(rounded if is_inside else np.int32(OUTSIDE))


@inner
def _write_means(
    sums: np.ndarray, areas: np.ndarray, gain: float, lightness: np.ndarray, out: np.ndarray
) -> None:
    """Write `gain` times each window's mean to `out`, for the row whose lightness is given."""
    for x in range(len(lightness)):
        mean = sums[x] * np.float32(gain) / max(areas[x], np.float32(1))
        out[x] = _to_byte(mean, lightness[x] != OUTSIDE)


@inner
def _write_thickness(areas: np.ndarray, radius: int, lightness: np.ndarray, out: np.ndarray) -> None:
    """Write 254 times the fraction of each window that the object covers to `out`, for one row.

    `areas` holds the object's area in each window. A window is two crossed rectangles, whose overlap counts twice.
    Where `lightness` is `OUTSIDE` (255), so is the result.
    """
    full_area = np.float32(2 * (2 * radius + 1) * (2 * (radius // 2) + 1))
    for x in range(len(lightness)):
        out[x] = _to_byte(areas[x] * np.float32(254) / full_area, lightness[x] != OUTSIDE)


@inner
def _write_contrasts(
    lightness: np.ndarray, means: np.ndarray, signed: np.ndarray, absolute: np.ndarray
) -> None:
    """Write each pixel's lightness less its mean: plus 127 and clipped to `signed`, and its magnitude to `absolute`."""
    for p in range(len(lightness)):
        difference = np.int32(np.int32(lightness[p]) - np.int32(means[p]))
        clipped = min(max(np.int32(difference + 127), np.int32(0)), np.int32(OUTSIDE - 1))
        signed[p] = np.int32(OUTSIDE) if lightness[p] == OUTSIDE else clipped
        absolute[p] = abs(difference)


@jit
def _fill_channels(
    all_lightness: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    radii: np.ndarray,
    scratch: _Scratch,
    channels: np.ndarray,
) -> None:
    """Write each object's part of the five uint8 `channels`, which are (5, pixels), by summed-area tables.

    `radii` has each object's near and far radius. The channels are the mean lightness in the near window; the
    *contrast*, which is the lightness less that mean, plus 127; the *edge strength*, three times the mean absolute
    contrast; and the *thickness* at each radius, 254 times the fraction of the window that the object covers. Pixels
    outside the object are `OUTSIDE`, in the flat `all_lightness` and in the result.
    """
    areas = scratch.window_areas
    sums = scratch.window_sums
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        near, far = radii[image, 0], radii[image, 1]
        start = offsets[image]
        lightness = all_lightness[start : offsets[image + 1]]
        means = channels[LocalChannel.MEAN_LIGHTNESS.value][start:]
        edge_strength = channels[LocalChannel.EDGE_STRENGTH.value][start:]
        area_table = _SummedAreas(scratch.area_table, height, width, min(max(near, far), width))
        value_table = _SummedAreas(scratch.value_table, height, width, min(near, width))

        _fill_table(lightness, lightness, counts_pixels=np.bool_(True), table=area_table)
        _fill_table(lightness, lightness, counts_pixels=np.bool_(False), table=value_table)
        for y in range(height):
            at = y * width
            row = lightness[at : at + width]
            _sum_windows(area_table, y, far, areas)
            _write_thickness(areas, far, row, channels[LocalChannel.FAR_THICKNESS.value][start + at :])
            _sum_windows(area_table, y, near, areas)
            _write_thickness(areas, near, row, channels[LocalChannel.NEAR_THICKNESS.value][start + at :])
            _sum_windows(value_table, y, near, sums)
            _write_means(sums, areas, gain=1.0, lightness=row, out=means[at:])

        # The channel of edge strength holds the absolute contrasts until their means replace them.
        _write_contrasts(lightness, means, channels[LocalChannel.CONTRAST.value][start:], edge_strength)
        _fill_table(edge_strength, lightness, counts_pixels=np.bool_(False), table=value_table)
        for y in range(height):
            at = y * width
            _sum_windows(area_table, y, near, areas)
            _sum_windows(value_table, y, near, sums)
            _write_means(sums, areas, gain=3.0, lightness=lightness[at : at + width], out=edge_strength[at:])
