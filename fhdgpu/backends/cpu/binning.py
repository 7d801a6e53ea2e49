"""Steps that the histograms of a canvas share. Twin of binning.cuh.

A canvas is passed as one flat array, and a pixel of it as an index into its first plane.
"""

from typing import Any

import numpy as np

from ..canvas import CELL, FULL_CIRCLE, SIDE, CanvasPlane
from ..tables import BIN_STEPS
from . import simd
from .jit import inline

LANES = 16
#: The index of the first pixel of the coverage plane.
COVERAGE = CanvasPlane.COVERAGE * SIDE * SIDE


@inline
def load_pixels(canvas: np.ndarray, pixel: int) -> Any:
    """Return a run of pixels as int32."""
    return simd.cast(simd.load(canvas, pixel, LANES), np.int32)


@inline
def negated(values: Any) -> Any:
    return simd.spread(0, values) - values


@inline
def unsigned(values: Any) -> Any:
    return simd.where(values < 0, negated(values), values)


@inline
def quotients(numerators: Any, denominators: Any) -> Any:
    """Divide int32 vectors through float32, toward zero. It is exact for numerators below 2²⁴."""
    return simd.cast(simd.cast(numerators, np.float32) / simd.cast(denominators, np.float32), np.int32)


@inline
def lengths(right: Any, up: Any) -> Any:
    """Return the lengths of int32 vectors through float32, rounded down."""
    return simd.cast(simd.square_root(simd.cast(right * right + up * up, np.float32)), np.int32)


@inline
def directions(right: Any, up: Any) -> Any:
    """Return the directions of int32 vectors, from 0 to `FULL_CIRCLE` − 1, counter-clockwise from the right.

    Within the first octant, a parabola gives the arctangent to 0.3°. The other octants follow by symmetry.
    """
    across, along = unsigned(right), unsigned(up)
    slope = quotients(simd.minimum(across, along) * 256, simd.maximum(simd.maximum(across, along), 1))
    angle = (slope * (simd.spread(345 * 256, slope) - slope * 89) + (1 << 18)) >> 19
    angle = simd.where(along > across, negated(angle) + FULL_CIRCLE // 4, angle)
    angle = simd.where(right < 0, negated(angle) + FULL_CIRCLE // 2, angle)
    return simd.where(up < 0, negated(angle), angle) & (FULL_CIRCLE - 1)


@inline
def cell_corner(row: int, column: int) -> int:
    """Return the index of a cell's top left pixel."""
    return (row * SIDE + column) * CELL


@inline
def block_total(plane: np.ndarray, pixel: int) -> int:
    """Return the sum of the 2 × 2 pixels from this one on."""
    upper = np.int64(plane[np.uintp(pixel)]) + np.int64(plane[np.uintp(pixel + 1)])
    return upper + np.int64(plane[np.uintp(pixel + SIDE)]) + np.int64(plane[np.uintp(pixel + SIDE + 1)])


@inline
def middle_total(plane: np.ndarray, corner: int) -> int:
    """Return the sum of the four pixels in the middle of a cell."""
    return block_total(plane, corner + SIDE + 1)


@inline
def cell_is_inside(canvas: np.ndarray, corner: int) -> bool:
    """Return whether the object covers a quarter of the cell's middle, which keeps thin objects."""
    return middle_total(canvas, COVERAGE + corner) >= 255


@inline
def share_of(position: int, side: int) -> int:
    """Return the share of a position that goes to the bin before it (side 0) or after it (side 1)."""
    return position & 15 if side else BIN_STEPS - (position & 15)


@inline
def add_to_grid(counts: np.ndarray, first: int, n_columns: int, row: int, column: int, weight: int) -> None:
    """Share a weight between the four bins around a position, in the grid that starts at `counts[first]`."""
    at = first + (row >> 4) * n_columns + (column >> 4)
    lower = weight * (row & 15)
    upper = weight * BIN_STEPS - lower
    right = column & 15
    counts[np.uintp(at)] += upper * (BIN_STEPS - right)
    counts[np.uintp(at + 1)] += upper * right
    counts[np.uintp(at + n_columns)] += lower * (BIN_STEPS - right)
    counts[np.uintp(at + n_columns + 1)] += lower * right
