"""The channels of `Quantiles` that are means over a window, from summed-area tables. Twin of kernel.cu.

The window of radius r is the sum of a wide rectangle and a tall one, which is nearly a disk. Tables wrap around
in 32 bits, but a window's sum is still right, since it fits them.
"""

from typing import Any

import numpy as np

from fhdgpu.forces.ops import OUTSIDE
from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner, jit

from . import LocalChannel

_LANES = 16


def local_channels(lightness: Batch, near: float, far: float) -> np.ndarray:
    """Return five uint8 channels, as (5, pixels), from each object's lightness and the windows' relative radii.

    They are the mean lightness in the near window; three times the mean absolute contrast there; the contrast, which
    is the lightness less that mean, plus 127; and 254 times the fraction of the near and of the far window that the
    object covers. Only the object's pixels count, and the others are `OUTSIDE`.
    """
    channels = np.empty((len(LocalChannel), lightness.n_pixels), np.uint8)
    heights, widths = lightness.shapes.T
    # These have room for a table with the widest margins, and for the last vector to reach past the end.
    scratch = np.empty((3, int(((heights + 1) * (3 * widths + 1)).max()) + _LANES), np.uint32)
    _fill_channels(lightness.values, lightness.offsets, lightness.shapes, near, far, scratch, channels)
    return channels


@inner
def _sum_windows(
    values: np.ndarray, width: int, counts_pixels: bool, radius: int, table: np.ndarray, sums: np.ndarray
) -> None:
    """Set `sums` to the sum, or the number, of the flat `values` that are not `OUTSIDE` in each pixel's window.

    The *window* is a tall rectangle plus a wide one, which is nearly a disk. Their overlap counts twice. `table` is
    scratch for the sum of the pixels above and left of each corner of a pixel.
    """
    # The table has a margin on both sides, so that windows need not be clipped there. One as wide as the image is
    # enough, since the sums do not change beyond it.
    height = len(values) // width
    margin = min(radius, width)
    pitch = width + 2 * margin + 1
    for x in range(pitch):
        table[x] = 0
    for y in range(height):
        row = values[y * width :]
        running = 0
        for x in range(-margin - 1, width + margin):
            if 0 <= x < width and row[np.uintp(x)] != OUTSIDE:
                running += 1 if counts_pixels else row[np.uintp(x)]
            above = y * pitch + margin + 1 + x
            table[np.uintp(above + pitch)] = table[np.uintp(above)] + running

    for y in range(height):
        # The last vector of a row spills into the next row, which then overwrites that.
        for x in range(0, width, _LANES):
            total = simd.zeros(np.uint32, _LANES)
            for reach_y, reach_x in ((radius, radius // 2), (radius // 2, radius)):
                top = max(y - reach_y, 0) * pitch
                bottom = min(y + reach_y + 1, height) * pitch
                left = margin + x - min(reach_x, margin)
                right = margin + x + min(reach_x, margin) + 1
                total += simd.load(table, bottom + right, _LANES) - simd.load(table, top + right, _LANES)
                total -= simd.load(table, bottom + left, _LANES) - simd.load(table, top + left, _LANES)
            simd.store(sums, y * width + x, total)


@inline
def _scaled_mean(total: int, scale: int, area: int, lightness: int) -> Any:
    """Return `scale` · `total` / `area`, rounded to a byte below `OUTSIDE`, or `OUTSIDE` if the lightness is."""
    mean = np.float32(total) * np.float32(scale) / max(np.float32(area), np.float32(1))
    rounded = min(np.int32(mean + np.float32(0.5)), np.int32(OUTSIDE - 1))
    return np.int32(OUTSIDE) if lightness == OUTSIDE else rounded


@jit
def _fill_channels(
    all_lightness: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    near: float,
    far: float,
    scratch: np.ndarray,
    channels: np.ndarray,
) -> None:
    """Write each object's part of the five uint8 `channels`, which are (5, pixels), by summed-area tables.

    `near` and `far` are radii, as fractions of the square root of the object's area. The channels are the mean
    lightness in the near window; the *contrast*, which is the lightness less that mean, plus 127; the *edge strength*,
    three times the mean absolute contrast; and the *thickness* at each radius, 254 times the fraction of the window
    that the object covers. Pixels outside the object are `OUTSIDE`, in the flat `all_lightness` and in the result.
    """
    table, areas, sums = scratch[0], scratch[1], scratch[2]
    for image in range(len(shapes)):
        width = shapes[image, 1]
        start, stop = offsets[image], offsets[image + 1]
        lightness = all_lightness[start:stop]
        area = 0
        for p in range(len(lightness)):
            area += lightness[p] != OUTSIDE

        # The near window comes last, so that its radius and its areas are left for the means.
        for channel in (LocalChannel.FAR_THICKNESS.value, LocalChannel.NEAR_THICKNESS.value):
            fraction = far if channel == LocalChannel.FAR_THICKNESS.value else near
            radius = max(int(np.rint(np.sqrt(area) * fraction)), 1)
            full_area = 2 * (2 * radius + 1) * (2 * (radius // 2) + 1)
            thickness = channels[channel][start:stop]
            _sum_windows(lightness, width, np.bool_(True), radius, table, areas)
            for p in range(len(lightness)):
                thickness[p] = _scaled_mean(areas[p], np.int64(254), full_area, lightness[p])

        means = channels[LocalChannel.MEAN_LIGHTNESS.value][start:stop]
        _sum_windows(lightness, width, np.bool_(False), radius, table, sums)
        for p in range(len(lightness)):
            means[p] = _scaled_mean(sums[p], np.int64(1), areas[p], lightness[p])

        # The channel of edge strength holds the absolute contrasts until their means replace them.
        contrasts = channels[LocalChannel.CONTRAST.value][start:stop]
        edges = channels[LocalChannel.EDGE_STRENGTH.value][start:stop]
        for p in range(len(lightness)):
            difference = np.int32(lightness[p]) - np.int32(means[p])
            contrasts[p] = OUTSIDE if lightness[p] == OUTSIDE else min(max(difference + 127, 0), OUTSIDE - 1)
            edges[p] = OUTSIDE if lightness[p] == OUTSIDE else abs(difference)
        _sum_windows(edges, width, np.bool_(False), radius, table, sums)
        for p in range(len(lightness)):
            edges[p] = _scaled_mean(sums[p], np.int64(3), areas[p], lightness[p])
