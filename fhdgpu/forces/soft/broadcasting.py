"""Pairing an argument with a referent, and checking that their shapes fit together, in any array library."""

import math
from typing import Any

import numpy as np

from ...runtime import as_array, gpu_of
from .crops import MaskStack

# For each number of axes, error messages use these words for one object and for its sides.
_WORDS = {
    1: ("x1, y1, x2, y2", "number of coordinates"),
    2: ("an (H, W) mask", "height and width"),
    3: ("a (D, H, W) volume", "depth, height and width"),
}


def template_of_pair(a: Any, b: Any) -> Any:
    """Return the caller's array whose kind and device the result takes: `a`, unless only `b` is on a GPU."""
    return b if gpu_of(b) is not None and gpu_of(a) is None else a


def leading_shape(a_shape: tuple[int, ...], b_shape: tuple[int, ...], n_axes: int) -> tuple[int, ...]:
    """Return the shape that the axes before the masks' own `n_axes` broadcast to, or raise a ValueError."""
    what, sides = _WORDS[n_axes]
    for name, shape in ("a", a_shape), ("b", b_shape):
        if len(shape) < n_axes:
            raise ValueError(f"{name} must be {what} or a stack of them, not of shape {shape}.")
    if a_shape[-n_axes:] != b_shape[-n_axes:]:
        raise ValueError(f"a and b must have one {sides}, not {a_shape[-n_axes:]} and {b_shape[-n_axes:]}.")
    a_leading, b_leading = a_shape[:-n_axes], b_shape[:-n_axes]
    try:
        return a_leading if a_leading == b_leading else np.broadcast_shapes(a_leading, b_leading)
    except ValueError:
        raise ValueError(
            f"The leading axes of a, {a_leading}, and b, {b_leading}, do not broadcast."
        ) from None


class BroadcastPairs:
    """The arguments `a` and `b` of a call, paired by broadcasting the axes before the `n_axes` of one object.

    Attributes
    ----------
    arrays : list of arrays
        `a` and `b` as NumPy or CuPy arrays, or only `a` if it is related to itself.
    leading : tuple of int
        The shape to which their leading axes broadcast. There is one pair for each position in it.
    template_array : array
        The caller's array whose kind and device the result takes: `a`, unless only `b` is on a GPU.
    """

    def __init__(self, a: Any, b: Any, n_axes: int) -> None:
        self.n_axes = n_axes
        self.template_array = template_of_pair(a, b)
        self.arrays = [as_array(a)] if b is None or b is a else [as_array(a), as_array(b)]
        self.leading = leading_shape(self.arrays[0].shape, self.arrays[-1].shape, n_axes)

    def indices(self) -> np.ndarray:
        """Return the (pairs, 2) indices of each argument among the objects of `a`, and of each referent in `b`."""
        pairs = np.empty((*self.leading, 2), np.int64)
        for side, array in enumerate((self.arrays[0], self.arrays[-1])):
            shape = array.shape[: -self.n_axes]
            pairs[..., side] = np.arange(math.prod(shape)).reshape(shape)
        return pairs.reshape(-1, 2)

    def stacks(self) -> list[MaskStack]:
        """Check the one or two arrays as masks. Return each cropped to the box around all of its objects."""
        return [
            MaskStack.of(array, self.n_axes, name) for array, name in zip(self.arrays, "ab", strict=False)
        ]
