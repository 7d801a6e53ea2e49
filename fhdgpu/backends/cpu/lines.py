"""Where a digital line is at each step."""

import numpy as np

from .jit import inline, inner


@inline
def line_shift(step: int, length: int, slope: float) -> int:
    """Twin of `line_shift` in lines.cuh. Rounding to even keeps mirrored lines mirror images."""
    center = 0.0 if abs(slope) == 1.0 else (length - 1) * 0.5
    return int(np.rint((step - center) * slope))


@inline
def _span(shapes: np.ndarray, pair: np.ndarray, side: int, axis: int, slope: float) -> tuple[int, int]:
    """The lowest and highest line through an object's box."""
    first, across = pair[2 + 2 * side + axis], pair[3 + 2 * side - axis]
    one = line_shift(first, pair[6 + axis], slope)
    other = line_shift(first + shapes[pair[side], axis] - 1, pair[6 + axis], slope)
    return across - max(one, other), across + shapes[pair[side], 1 - axis] - 1 - min(one, other)


@inner
def shared_lines(shapes: np.ndarray, pair: np.ndarray, axis: int, slope: float, places: np.ndarray) -> int:
    """How many lines cross both boxes. Line i of them is at `i + places[side, step + 1]` across each box."""
    (a_low, a_high), (b_low, b_high) = (
        _span(shapes, pair, 0, axis, slope),
        _span(shapes, pair, 1, axis, slope),
    )
    low, high = max(a_low, b_low), min(a_high, b_high)
    if low <= high:
        for side in range(2):
            first, across, length = pair[2 + 2 * side + axis] - 1, pair[3 + 2 * side - axis], pair[6 + axis]
            row = places[side]
            for step in range(shapes[pair[side], axis] + 2):
                row[step] = low - across + line_shift(first + step, length, slope)
    return high - low + 1
