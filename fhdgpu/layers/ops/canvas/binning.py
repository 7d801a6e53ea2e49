"""Steps that the histograms of a canvas share. Twin of binning.cuh.

A canvas is passed as one flat array, and a pixel of it as an index into its first plane.
"""

from typing import Any

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline

from . import CELL, FULL_CIRCLE, SIDE, CanvasPlane

LANES = 16
#: The number of pixels in one plane of a canvas.
PLANE_SIZE = SIDE * SIDE
#: The index of the first pixel of the coverage plane.
COVERAGE_START = CanvasPlane.COVERAGE * PLANE_SIZE


@inline
def load_pixels(canvas: np.ndarray, pixel: int) -> Any:
    """Return `LANES` consecutive pixels of a canvas as an int32 vector."""
    return simd.cast(simd.load(canvas, pixel, LANES), np.int32)


@inline
def negated(values: Any) -> Any:
    """Return a vector with the sign of each lane changed."""
    return simd.spread(0, values) - values


@inline
def lengths(right: Any, up: Any) -> Any:
    """Return the length of the int32 vector (right, up) in each lane, through float32 and rounded down."""
    return simd.cast(simd.square_root(simd.cast(right * right + up * up, np.float32)), np.int32)


@inline
def directions(right: Any, up: Any) -> Any:
    """Return the angle of (right, up) in each lane, from 0 to `FULL_CIRCLE` − 1, counter-clockwise from the right.

    Within the first octant, a parabola gives the arctangent to 0.3°. The other octants follow by symmetry.
    """
    horizontal = simd.absolute(right)
    vertical = simd.absolute(up)
    longer = simd.maximum(simd.maximum(horizontal, vertical), 1)
    slope = simd.quotients(simd.minimum(horizontal, vertical) * 256, longer)  # in 256ths
    # For a slope t from 0 to 1 this is t (345 − 89 t) / 8, rounded, which reaches 32, an eighth of the circle.
    angle = (slope * (simd.spread(345 * 256, slope) - slope * 89) + (1 << 18)) >> 19
    angle = simd.where(vertical > horizontal, negated(angle) + FULL_CIRCLE // 4, angle)
    angle = simd.where(right < 0, negated(angle) + FULL_CIRCLE // 2, angle)
    return simd.where(up < 0, negated(angle), angle) & (FULL_CIRCLE - 1)


@inline
def length_and_direction(right: int, up: int) -> tuple[int, int]:
    """Return what `lengths` and `directions` give for a single vector."""
    rights = simd.zeros(np.int32, 1) + right
    ups = simd.zeros(np.int32, 1) + up
    return np.int64(simd.total(lengths(rights, ups))), np.int64(simd.total(directions(rights, ups)))


@inline
def cell_corner(row: int, column: int) -> int:
    """Return the index of a cell's top left pixel."""
    return (row * SIDE + column) * CELL


@inline
def block_total(canvas: np.ndarray, pixel: int) -> int:
    """Return the sum of the 2 × 2 pixels whose top left one has this index."""
    upper = np.int64(canvas[np.uintp(pixel)]) + np.int64(canvas[np.uintp(pixel + 1)])
    lower = np.int64(canvas[np.uintp(pixel + SIDE)]) + np.int64(canvas[np.uintp(pixel + SIDE + 1)])
    return upper + lower


@inline
def middle_total(canvas: np.ndarray, corner: int) -> int:
    """Return the sum of the four pixels in the middle of the cell whose top left pixel is `corner`."""
    return block_total(canvas, corner + SIDE + 1)


@inline
def cell_is_inside(canvas: np.ndarray, corner: int) -> bool:
    """Return whether the object covers at least a quarter of a cell's middle, a rule that keeps thin objects."""
    return middle_total(canvas, COVERAGE_START + corner) >= 255
