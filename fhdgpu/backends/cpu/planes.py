"""Scratch planes of one image, laid out so that loops can take 64 pixels of a row at a time.

A byte plane has a margin beside each row, so that a vector may start a little outside the image. A bit plane is a
(rows, words) int64 array in which bit i of word w is the pixel in column 64 w + i. Bits past a row's end are zero.
"""

from typing import Any, NamedTuple

import numpy as np

from . import simd
from .jit import inline, inner

LANES = 64
_MARGIN = 8  # how many columns `extend` fills on each side


class PlaneShape(NamedTuple):
    """The size of the image that the planes hold."""

    height: int
    width: int
    words: int  # vectors in a row


def plane_bytes(shapes: np.ndarray) -> int:
    """Return the size of a byte plane that can hold any of these images."""
    return int((shapes[:, 0] * (shapes[:, 1] // LANES + 2)).max() + 2) * LANES


@inline
def grid_of(height: int, width: int) -> PlaneShape:
    return PlaneShape(height, width, (width + LANES - 1) // LANES)


@inline
def row_start(grid: PlaneShape, y: int) -> int:
    """Return where a row starts in a byte plane. Rows outside the image repeat the nearest one."""
    return (min(max(y, 0), grid.height - 1) * (grid.words + 1) + 1) * LANES


@inline
def load(plane: np.ndarray, start: int) -> Any:
    return simd.load(plane, start, 64)


@inline
def load_wide(plane: np.ndarray, start: int) -> Any:
    """Load 64 bytes as int16, which leaves room for sums and differences."""
    return simd.cast(simd.load(plane, start, 64), np.int16)


@inline
def in_row(grid: PlaneShape, word: int) -> int:
    """Return the bits of a row's word that are inside the image."""
    columns = grid.width - word * LANES
    return -1 if columns >= LANES else (1 << columns) - 1


@inline
def shift_down(bits: int, count: int) -> Any:
    """Shift towards bit 0, filling with zeros."""
    return np.int64(np.uint64(bits) >> np.uint64(count))


@inline
def from_left(bits: np.ndarray, y: int, word: int) -> int:
    """Return the word of a bit plane in which each pixel has its left neighbor's value."""
    return bits[y, word] << 1 | (shift_down(bits[y, word - 1], 63) if word else 0)


@inline
def from_right(bits: np.ndarray, grid: PlaneShape, y: int, word: int) -> int:
    """Return the word of a bit plane in which each pixel has its right neighbor's value."""
    return shift_down(bits[y, word], 1) | (bits[y, word + 1] << 63 if word + 1 < grid.words else 0)


@inner
def extend(plane: np.ndarray, grid: PlaneShape) -> None:
    """Repeat each row's first and last pixel into its margins."""
    margin = simd.zeros(np.uint8, _MARGIN)
    for y in range(grid.height):
        start = row_start(grid, y)
        simd.store(plane, start - _MARGIN, simd.spread(plane[start], margin))
        simd.store(plane, start + grid.width, simd.spread(plane[start + grid.width - 1], margin))


@inner
def pack_above(plane: np.ndarray, grid: PlaneShape, threshold: int, bits: np.ndarray) -> int:
    """Set the bits of the pixels that are above a threshold, and count them."""
    count = 0
    for y in range(grid.height):
        start = row_start(grid, y)
        for word in range(grid.words):
            bits[y, word] = simd.bits(load(plane, start + word * LANES) > threshold) & in_row(grid, word)
            count += simd.count_bits(bits[y, word])
    return count


@inner
def invert(bits: np.ndarray, grid: PlaneShape) -> None:
    for y in range(grid.height):
        for word in range(grid.words):
            bits[y, word] = ~bits[y, word] & in_row(grid, word)
