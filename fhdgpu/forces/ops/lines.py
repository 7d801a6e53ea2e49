"""The geometry of digital lines, for the CPU loops that follow them.

A *family* holds the parallel digital lines of one direction. Its lines advance by one pixel at each *step* along
the family's axis (0 for down, 1 for right), and shift sideways by at most one pixel. A pixel's *place* is its
coordinate along the other axis.
"""

import numpy as np

from ...runtime.cpu.jit import inline, inner
from . import PairColumn

#: How many neighboring lines the loops follow at once, one in each lane of a vector.
STRIP_WIDTH = 32
#: The padding between the rows of `lay_out_steps`. A strip may hang over an edge by all its width and a little more.
GRID_MARGIN = STRIP_WIDTH + 2
#: The two *sides* of a pair, as indices.
ARGUMENT = 0
REFERENT = 1


@inline
def line_shift(step: int, length: int, slope: float) -> int:
    """Return how far a digital line of `length` steps has shifted sideways at `step`, in pixels.

    The shift is 0 in the middle of the line, but at the first step for diagonals. Rounding halves to even keeps
    mirrored lines mirror images. The CUDA twin is in lines.cuh.
    """
    center = 0.0 if abs(slope) == 1.0 else (length - 1) * 0.5
    # Conversions between floats and 32-bit integers have vector instructions, which those of 64 bits often lack.
    return np.int64(np.int32(np.rint((np.int32(step) - center) * slope)))


@inline
def corner(pair: np.ndarray, side: int, axis: int) -> int:
    """Return where the bounding box of one side of a placed pair starts in their joint box, along `axis`.

    `pair` is a row of `PairColumn`: two objects' indices, the top and left of each in their *joint box*, a
    rectangle around both, and that box's height and width. `side` is 0 for the argument and 1 for the referent, and
    `axis` 0 for the top and 1 for the left.
    """
    return pair[PairColumn.ARGUMENT_TOP.value + 2 * side + axis]


@inline
def joint_length(pair: np.ndarray, axis: int) -> int:
    """Return the length of a placed pair's joint box along `axis`."""
    return pair[PairColumn.HEIGHT.value + axis]


@inline
def step_offset(pair: np.ndarray, axis: int) -> int:
    """Return by how many steps along `axis` the argument's bounding box starts after the referent's."""
    return corner(pair, ARGUMENT, axis) - corner(pair, REFERENT, axis)


@inline
def _lines_through_box(
    shapes: np.ndarray, pair: np.ndarray, side: int, axis: int, slope: float
) -> tuple[int, int]:
    """Return the lowest and the highest line that cross one object's bounding box.

    Line i is at the place `i + line_shift(step)` of the joint box.
    """
    first_step = corner(pair, side, axis)
    last_step = first_step + shapes[pair[side], axis] - 1
    first_place = corner(pair, side, 1 - axis)
    last_place = first_place + shapes[pair[side], 1 - axis] - 1
    first_shift = line_shift(first_step, joint_length(pair, axis), slope)
    last_shift = line_shift(last_step, joint_length(pair, axis), slope)
    return first_place - max(first_shift, last_shift), last_place - min(first_shift, last_shift)


@inner
def shared_lines(shapes: np.ndarray, pair: np.ndarray, axis: int, slope: float, places: np.ndarray) -> int:
    """Return how many lines of a family cross the bounding boxes of both objects. None do if it is 0 or less.

    If some do, this fills `places`, which is (2, longest side + 2): the i-th of those lines is at the place
    `i + places[side, step + 1]` of that side's bounding box, for steps from −1 to the box's length.

    A *family* is the parallel digital lines of one direction. They advance along `axis`, and a *place* is a
    coordinate across it. `pair` is a row of `PairColumn`: two objects' indices, the top and left of each in their
    *joint box*, a rectangle around both, and that box's height and width. `shapes` has every object's height and
    width.
    """
    a_lowest, a_highest = _lines_through_box(shapes, pair, ARGUMENT, axis, slope)
    b_lowest, b_highest = _lines_through_box(shapes, pair, REFERENT, axis, slope)
    lowest = max(a_lowest, b_lowest)
    highest = min(a_highest, b_highest)
    if lowest <= highest:
        length = joint_length(pair, axis)
        for side in range(2):
            first_step = corner(pair, side, axis) - 1
            first_line = lowest - corner(pair, side, 1 - axis)
            own_places = places[side]
            for step in range(shapes[pair[side], axis] + 2):
                own_places[step] = first_line + line_shift(first_step + step, length, slope)
    return highest - lowest + 1


@inline
def grid_size(height: int, width: int) -> int:
    """Return how many bytes `lay_out_steps` needs for a raster, along either axis."""
    return (height + GRID_MARGIN) * (width + GRID_MARGIN)


@inner
def lay_out_steps(
    pixels: np.ndarray, height: int, width: int, axis: int, padding: int, grid: np.ndarray
) -> None:
    """Copy a flat uint8 raster into `grid` with one step in each row, which transposes it for axis 1.

    Every row lies between `GRID_MARGIN` pixels of the value `padding`, so a strip may hang over either edge. The
    pixel at a step and a place goes to `step * (n_places + GRID_MARGIN) + GRID_MARGIN + place`.
    """
    n_steps, n_places = (height, width) if axis == 0 else (width, height)
    pitch = n_places + GRID_MARGIN
    for i in range(n_steps * pitch + GRID_MARGIN):
        grid[i] = padding
    for y in range(height):
        source = pixels[y * width :]
        if axis == 0:
            target = grid[y * pitch + GRID_MARGIN :]
            for x in range(width):
                target[x] = source[x]
        else:
            for x in range(width):
                grid[np.uintp(x * pitch + GRID_MARGIN + y)] = source[x]
