"""Channels made of means over a window, from summed-area tables.

The window of radius r is a wide rectangle plus a tall one, which is nearly a disk. Tables wrap around
in 32 bits; a window's sum does not.
"""

from typing import Any

import numpy as np

from ..data import OUTSIDE, Batch
from . import simd
from .jit import inline, inner, jit

_LANES = 16


def window_radii(lightness: Batch, shares: np.ndarray) -> np.ndarray:
    areas = np.empty(len(lightness), np.int64)
    _count_inside(lightness.values, lightness.offsets, areas)
    return np.maximum(np.rint(np.sqrt(areas)[:, None] * shares), 1).astype(np.int64)


@jit
def _count_inside(values: np.ndarray, offsets: np.ndarray, areas: np.ndarray) -> None:
    for image in range(len(areas)):
        pixels = values[offsets[image] : offsets[image + 1]]
        area = 0
        for pixel in range(len(pixels)):
            area += pixels[pixel] != OUTSIDE
        areas[image] = area


def local_channels(lightness: Batch, radii: np.ndarray) -> np.ndarray:
    channels = np.empty((5, lightness.n_pixels), np.uint8)
    heights, widths = lightness.shapes.T
    size = int(((heights + 1) * (widths + 2 * np.minimum(radii.max(axis=1), widths) + 1)).max()) + _LANES
    _local(
        lightness.values, lightness.offsets, lightness.shapes, radii, channels,
        np.empty((2, size), np.uint32), np.empty((3, int(widths.max()) + _LANES), np.float32),
    )  # fmt: skip
    return channels


@inner
def _tabulate(
    values: np.ndarray,
    mask: np.ndarray,
    height: int,
    width: int,
    margin: int,
    counting: bool,
    table: np.ndarray,
) -> None:
    """Sums above and left of each corner, with `margin` more columns on both sides."""
    pitch = width + 2 * margin + 1
    for x in range(pitch):
        table[x] = 0
    for y in range(height):
        above, row, running = table[y * pitch :], table[(y + 1) * pitch :], np.uint32(0)
        source, inside, sums = values[y * width :], mask[y * width :], row[margin + 1 :]
        for x in range(margin + 1):
            row[x] = 0
        for x in range(width):
            running += np.uint32(0 if inside[x] == OUTSIDE else 1 if counting else source[x])
            sums[x] = running
        for x in range(margin):
            sums[np.uintp(width + x)] = running
        for x in range(0, pitch - _LANES + 1, _LANES):
            simd.store(row, x, simd.load(row, x, _LANES) + simd.load(above, x, _LANES))
        for x in range(pitch - pitch % _LANES, pitch):
            row[np.uintp(x)] += above[np.uintp(x)]


@inline
def _rectangle(table: np.ndarray, top: int, bottom: int, x: int, reach: int) -> Any:
    right = simd.load(table, bottom + x + reach + 1, _LANES) - simd.load(table, top + x + reach + 1, _LANES)
    return right - simd.load(table, bottom + x - reach, _LANES) + simd.load(table, top + x - reach, _LANES)


@inner
def _windows(
    table: np.ndarray, height: int, width: int, margin: int, y: int, radius: int, out: np.ndarray
) -> None:
    pitch, half = width + 2 * margin + 1, radius // 2
    top, bottom = max(y - radius, 0) * pitch, min(y + radius + 1, height) * pitch
    upper, lower = max(y - half, 0) * pitch, min(y + half + 1, height) * pitch
    for x in range(0, width, _LANES):
        tall = _rectangle(table, top, bottom, margin + x, min(half, margin))
        wide = _rectangle(table, upper, lower, margin + x, min(radius, margin))
        simd.store(out, x, simd.cast(tall + wide, np.float32))


@inline
def _level(inside: Any, value: Any) -> Any:
    return np.uint8(min(np.int32(value + np.float32(0.5)), np.int32(254)) if inside else np.int32(OUTSIDE))


@inner
def _ratios(sums: np.ndarray, counts: np.ndarray, scale: float, mask: np.ndarray, out: np.ndarray) -> None:
    for x in range(len(mask)):
        out[x] = _level(mask[x] != OUTSIDE, sums[x] * np.float32(scale) / max(counts[x], np.float32(1)))


@inner
def _shares(counts: np.ndarray, radius: int, mask: np.ndarray, out: np.ndarray) -> None:
    area = np.float32(2 * (2 * radius + 1) * (radius // 2 * 2 + 1))
    for x in range(len(mask)):
        out[x] = _level(mask[x] != OUTSIDE, counts[x] * np.float32(254) / area)


@inner
def _contrasts(lightness: np.ndarray, smooth: np.ndarray, signed: np.ndarray, absolute: np.ndarray) -> None:
    for p in range(len(lightness)):
        difference = np.int32(np.int32(lightness[p]) - np.int32(smooth[p]))
        clipped = min(max(np.int32(difference + 127), np.int32(0)), np.int32(254))
        signed[p] = np.int32(OUTSIDE) if lightness[p] == OUTSIDE else clipped
        absolute[p] = abs(difference)


@jit
def _local(
    values: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, radii: np.ndarray, channels: np.ndarray,
    tables: np.ndarray, rows: np.ndarray,
) -> None:  # fmt: skip
    areas, table, counts, sums = tables[0], tables[1], rows[0], rows[1]
    for image in range(len(shapes)):
        start, height, width = offsets[image], shapes[image, 0], shapes[image, 1]
        lightness, near, far = values[start : offsets[image + 1]], radii[image, 0], radii[image, 1]
        smooth, edges, contrast = channels[0][start:], channels[1][start:], channels[2][start:]
        fine, coarse = channels[3][start:], channels[4][start:]
        margin, near_margin = min(max(near, far), width), min(near, width)
        _tabulate(lightness, lightness, height, width, margin, np.bool_(True), areas)
        _tabulate(lightness, lightness, height, width, near_margin, np.bool_(False), table)
        for y in range(height):
            at, mask = y * width, lightness[y * width : (y + 1) * width]
            _windows(areas, height, width, margin, y, far, counts)
            _shares(counts, far, mask, coarse[at:])
            _windows(areas, height, width, margin, y, near, counts)
            _shares(counts, near, mask, fine[at:])
            _windows(table, height, width, near_margin, y, near, sums)
            _ratios(sums, counts, 1.0, mask, smooth[at:])
        _contrasts(lightness, smooth, contrast, edges)
        _tabulate(edges, lightness, height, width, near_margin, np.bool_(False), table)
        for y in range(height):
            _windows(areas, height, width, margin, y, near, counts)
            _windows(table, height, width, near_margin, y, near, sums)
            _ratios(sums, counts, 3.0, lightness[y * width : (y + 1) * width], edges[y * width :])
