"""This module pairs an argument with a referent, and checks that their shapes fit together, for any array library."""

import math
from typing import Any

import numpy as np

from ...runtime import gpu_of

# For each number of axes, error messages use these words for one object and for its sides.
_WORDS = {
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
    return broadcast_leading(a_shape[:-n_axes], b_shape[:-n_axes])


def broadcast_leading(a_leading: tuple[int, ...], b_leading: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape that the leading axes of `a` and `b` broadcast to, or raise a ValueError."""
    try:
        return a_leading if a_leading == b_leading else np.broadcast_shapes(a_leading, b_leading)
    except ValueError:
        raise ValueError(
            f"The leading axes of a, {a_leading}, and b, {b_leading}, do not broadcast."
        ) from None


def broadcast_pairs(
    a_leading: tuple[int, ...], b_leading: tuple[int, ...], leading: tuple[int, ...]
) -> np.ndarray:
    """Return (pairs, 2): the numbers of the argument and of the referent, for each position in `leading`."""
    pairs = np.empty((*leading, 2), np.int64)
    pairs[..., 0] = np.arange(math.prod(a_leading)).reshape(a_leading)
    pairs[..., 1] = np.arange(math.prod(b_leading)).reshape(b_leading)
    return pairs.reshape(-1, 2)
