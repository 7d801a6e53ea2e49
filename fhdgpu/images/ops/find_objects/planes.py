"""Scratch planes of one image, laid out so that loops can take 64 pixels of a row at a time.

A *byte plane* is a flat uint8 array with a margin beside each row, so that a vector may start a little outside the
image. A *bit plane* is a (rows, words) int64 array in which bit i of word w is the pixel in column 64 w + i. Bits past
a row's end are zero.
"""

from typing import Any, NamedTuple

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner

LANES = 64
_MARGIN = 8  # how many columns `fill_margins` fills on each side


class PlaneShape(NamedTuple):
    """The size of the image that the planes hold."""

    height: int
    width: int
    words: int  # the vectors in a row of a byte plane, and the words in a row of a bit plane


def plane_bytes(shapes: np.ndarray) -> int:
    """Return the size of a byte plane that can hold an image of any of these (height, width) `shapes`."""
    vectors = shapes[:, 0] * (shapes[:, 1] // LANES + 2)
    return (int(vectors.max()) + 2) * LANES


@inline
def plane_shape(height: int, width: int) -> PlaneShape:
    """Return the shape of the planes for an image of this size."""
    return PlaneShape(height, width, (width + LANES - 1) // LANES)


@inline
def row_start(shape: PlaneShape, y: int) -> int:
    """Return where a row starts in a byte plane. Rows outside the image repeat the nearest one."""
    nearest_y = min(max(y, 0), shape.height - 1)
    return (nearest_y * (shape.words + 1) + 1) * LANES


@inline
def load(plane: np.ndarray, start: int) -> Any:
    """Return 64 pixels of a byte plane as a vector."""
    return simd.load(plane, start, LANES)


@inline
def load_wide(plane: np.ndarray, start: int) -> Any:
    """Return 64 pixels of a byte plane as an int16 vector, which leaves room for sums and differences."""
    return simd.cast(simd.load(plane, start, LANES), np.int16)


@inline
def valid_bits(shape: PlaneShape, word: int) -> int:
    """Return a word in which the bits are set that lie inside the image, for this word of a row."""
    columns = shape.width - word * LANES
    return -1 if columns >= LANES else (1 << columns) - 1


@inline
def shift_down(bits: int, count: int) -> Any:
    """Shift an int64 toward bit 0, filling with zeros whatever its sign."""
    return np.int64(np.uint64(bits) >> np.uint64(count))


@inline
def left_neighbors(bits: np.ndarray, y: int, word: int) -> int:
    """Return a word of a bit plane in which each pixel has its left neighbor's value, or 0 at the border."""
    carried = (bits[y, word - 1] >> 63) & 1 if word else 0
    return (bits[y, word] << 1) | carried


@inline
def right_neighbors(bits: np.ndarray, shape: PlaneShape, y: int, word: int) -> int:
    """Return a word of a bit plane in which each pixel has its right neighbor's value, or 0 at the border."""
    carried = bits[y, word + 1] << 63 if word + 1 < shape.words else 0
    return np.int64(np.uint64(bits[y, word]) >> np.uint64(1)) | carried


@inner
def fill_margins(plane: np.ndarray, shape: PlaneShape) -> None:
    """Repeat the first and the last pixel of each row of a byte plane into the margin beside it."""
    margin = simd.zeros(np.uint8, _MARGIN)
    for y in range(shape.height):
        start = row_start(shape, y)
        simd.store(plane, start - _MARGIN, simd.spread(plane[start], margin))
        simd.store(plane, start + shape.width, simd.spread(plane[start + shape.width - 1], margin))


@inner
def mark_above(plane: np.ndarray, shape: PlaneShape, threshold: int, bits: np.ndarray) -> int:
    """Set the bit plane `bits` to the pixels of a byte plane that are above a threshold, and return their number."""
    count = 0
    for y in range(shape.height):
        start = row_start(shape, y)
        for word in range(shape.words):
            bits[y, word] = simd.bits(load(plane, start + word * LANES) > threshold) & valid_bits(shape, word)
            count += simd.count_bits(bits[y, word])
    return count


@inner
def invert(bits: np.ndarray, shape: PlaneShape) -> None:
    """Invert every pixel of a bit plane in place."""
    for y in range(shape.height):
        for word in range(shape.words):
            bits[y, word] = ~bits[y, word] & valid_bits(shape, word)


@inner
def pack_mask(mask: np.ndarray, shape: PlaneShape, inside: np.ndarray) -> None:
    """Set the bit plane `inside` to the non-zero pixels of a flat mask."""
    for y in range(shape.height):
        for word in range(shape.words):
            x = word * LANES
            inside[y, word] = simd.bits(
                simd.load_first(mask, y * shape.width + x, LANES, shape.width - x) != 0
            )
