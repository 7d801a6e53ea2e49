"""Choosing the family of digital lines for each direction bin."""

import functools
from typing import Any

import numpy as np

from .ops import Lines

MAX_DIRECTIONS = 36_000


def lines_of(n_directions: Any) -> Lines:
    """Check an `n_directions` argument, and return the digital lines of its bins.

    Bin k is the direction 2πk / `n_directions`, counter-clockwise from "to the right".
    """
    if not isinstance(n_directions, (int, np.integer)) or n_directions < 2 or n_directions % 2:
        raise ValueError(f"n_directions must be a positive even integer, such as 180, not {n_directions!r}.")
    if n_directions > MAX_DIRECTIONS:
        raise ValueError(f"n_directions must be at most {MAX_DIRECTIONS}, not {n_directions}.")
    return _build_lines(int(n_directions))


@functools.lru_cache(maxsize=32)
def _build_lines(n_directions: int) -> Lines:
    """Return a family of lines for each direction from 0° to before 180°. It serves the opposite direction too.

    A *family* is the parallel digital lines of one direction. They advance by one row (axis 0) or one column (axis
    1) at each step, and shift sideways by their slope. A direction's *stride* is the number of steps in one pixel
    of distance.
    """
    bins = np.arange(n_directions // 2)

    # Find each direction's angle from the nearest axis, in 1 / n_directions of a right angle. Doing so in integers
    # makes mirrored and rotated directions agree to the bit.
    within_quadrant = 4 * bins % n_directions
    from_axis = np.minimum(within_quadrant, n_directions - within_quadrant)
    angles = from_axis / n_directions * (np.pi / 2)
    slopes = np.where(2 * from_axis == n_directions, 1.0, np.tan(angles))

    # Lines advance rightward or downward, which is the opposite of every direction beyond 45°. The two tests are
    # for at most 45° and at least 135°, which are 1/8 and 3/8 of the circle.
    is_rightward = 8 * bins <= n_directions
    is_leftward = 8 * bins >= 3 * n_directions
    return Lines(
        axes=(is_rightward | is_leftward).astype(np.int64),
        slopes=np.where(4 * bins < n_directions, -slopes, slopes),  # rows count downward
        bins=np.where(is_rightward, bins, bins + n_directions // 2),
        strides=np.tile(np.cos(angles), 2),
    )
