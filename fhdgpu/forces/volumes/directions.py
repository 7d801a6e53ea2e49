"""Directions spread evenly over the sphere, and checks of those that callers give."""

import functools
import math
from typing import Any

import numpy as np

from ...runtime import as_array, to_host
from ..lines import MAX_DIRECTIONS

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def sphere_directions(n: int) -> np.ndarray:
    """Return `n` evenly spread unit vectors: the directions of the bins of `volume_force_histogram`.

    Each stands for the same solid angle, 4π / n. For an odd `n`, they follow one Fibonacci spiral from the pole at the
    end of the first axis to the other pole. For an even `n`, the first half is such a spiral over one hemisphere, and
    vector k + n / 2 is the opposite of vector k. Swapping argument and referent then rolls a histogram by half its
    length, as in two dimensions.

    Parameters
    ----------
    n : int
        The number of directions, from 1 to 36,000. Neighbors are about 200° / √n apart, which is 12.5° for 256.

    Returns
    -------
    numpy.ndarray of shape (n, 3)
        The float64 vectors. Their components are in the order of the array's axes, and count toward higher indices.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> directions = fhdgpu.sphere_directions(256)
    >>> directions.shape, np.array_equal(directions[128:], -directions[:128])
    ((256, 3), True)
    """
    if not isinstance(n, int | np.integer) or not 1 <= n <= MAX_DIRECTIONS:
        raise ValueError(
            f"The number of directions must be an integer from 1 to {MAX_DIRECTIONS}, not {n!r}."
        )
    # Equal steps along the first axis cut the sphere into bands of equal area.
    steps = np.arange(n if n % 2 else n // 2)
    drops = (steps + 0.5) * (2 / n)
    radii = np.sqrt(drops * (2 - drops))
    angles = steps * _GOLDEN_ANGLE
    spiral = np.column_stack([1 - drops, radii * np.cos(angles), radii * np.sin(angles)])
    return spiral if n % 2 else np.concatenate([spiral, -spiral])


#: A relation sorts its forces into bins around these directions.
BINS = sphere_directions(256)
#: Each bin has four sums: its total force, and the three components of its force vectors' sum.
FORCE, VECTOR, N_SUMS = 0, slice(1, 4), 4
_CUBE_RADIUS = 24  # The cells of `bin_cube` are then at most 2.4° wide.


@functools.cache
def bin_cube() -> np.ndarray:
    """Return a cube in which each cell of the surface holds the nearest of `BINS`, as seen from the center."""
    cube = np.zeros((2 * _CUBE_RADIUS + 1,) * 3, np.uint8)
    is_on_surface = np.pad(cube[1:-1, 1:-1, 1:-1], 1, constant_values=1) > 0
    cube[is_on_surface] = ((np.argwhere(is_on_surface) - _CUBE_RADIUS) @ BINS.T).argmax(axis=1)
    return cube


def angles_from(vectors: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Return the angle in radians between each vector and a unit vector."""
    return np.arctan2(np.linalg.norm(np.cross(vectors, unit), axis=-1), vectors @ unit)


def unit_vectors(vectors: Any, name: str) -> np.ndarray:
    """Check (..., 3) vectors, and return them on the host, scaled to length 1. Errors call them `name`."""
    try:
        values = to_host(as_array(vectors)).astype(float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape[-1:] != (3,):
        raise ValueError(f"{name} must have three components, in the order of the array's axes.")
    largest = np.abs(values).max(axis=-1, keepdims=True)
    if not ((largest > 0) & (largest < math.inf)).all():
        raise ValueError(f"{name} holds a vector that is zero or not finite.")
    values /= largest  # so that no square overflows
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


def directions_of(directions: Any) -> np.ndarray:
    """Check a `directions` argument, which is a count or (n, 3) vectors, and return the unit vectors."""
    if np.isscalar(directions):
        return sphere_directions(directions)  # type: ignore[arg-type]
    vectors = unit_vectors(directions, "directions")
    if vectors.ndim != 2 or not 1 <= len(vectors) <= MAX_DIRECTIONS:
        raise ValueError(
            f"directions must be a count or an (n, 3) array with n from 1 to {MAX_DIRECTIONS}, "
            f"not of shape {vectors.shape}."
        )
    return vectors
