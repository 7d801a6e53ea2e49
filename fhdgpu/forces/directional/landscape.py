"""`relation_map`, the fuzzy landscape of a direction around a referent."""

import math
from typing import Any

import numpy as np

from ...runtime import Array
from ..soft.broadcasting import leading_shape
from ..soft.correlation import from_product, spectrum
from ..soft.rays import PairLayout
from ..soft.tensors import plain_shape
from .offsets import offset_tables
from .operands import (
    MIN_MASS,
    call_in_library,
    check_size,
    float_type,
    library_of,
    read_memberships,
    weights_of,
)
from .settings import Settings


def relation_map(b: Any, direction: Any, *, force: float = 0.0, spacing: Any = None) -> Any:
    """Return the degree, from 0 to 1, to which each pixel or voxel lies in a direction of `b`.

    A point of `b` rates a pixel 1 if it lies exactly that way, 0 at a right angle and −1 the opposite way, linearly in
    the angle. The degree is the mean rating under the force histogram, or 0 if that is negative. So it is 1 far out
    in that direction, 0.5 on the diagonals, and 0 beside and behind `b`. The map is a convolution of `b`, and is
    differentiable in PyTorch. Probabilities count as in `relation_loss`, and an empty mask gives zeros.

    Parameters
    ----------
    b : tensor or array_like of shape (..., H, W) or (..., D, H, W)
        The referent: probabilities in [0, 1], or a crisp mask. The direction tells images from volumes.
    direction : str, float, sequence of float, or sequence of words or vectors
        As in `relation_loss`. A list of directions for one mask gives a map for each.
    force : float
        The exponent r, from −2 to 2, of the force 1 / distanceʳ. The higher it is, the more the nearest parts decide.
    spacing : float or sequence of float, optional
        The size of a pixel or voxel along each axis.

    Returns
    -------
    array of the shape of `b`
        The same kind of array as `b`, on its device. It is float64 for a float64 mask, and otherwise float32.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> b = np.zeros((3, 3), bool)
    >>> b[1, 1] = True
    >>> fhdgpu.relation_map(b, "left").round(2)
    array([[0.5, 0. , 0. ],
           [1. , 0. , 0. ],
           [0.5, 0. , 0. ]], dtype=float32)
    """
    return call_in_library(_map, b, b, direction, force, spacing)


def _map(b: Any, _: Any, direction: Any, force: Any, spacing: Any) -> Array:
    """Return `relation_map` for an array of one library."""
    library, b, _ = library_of(b, b)
    settings = Settings.of(direction, force, spacing)
    shape = plain_shape(b)
    settings.refuse_volumes(shape)
    leading = leading_shape(shape, shape, settings.n_axes)
    settings = settings.for_samples(leading)
    frame = shape[-settings.n_axes :]
    result_type = float_type(library, b)
    if 0 in shape:
        return library.cast(b, result_type)
    layout = PairLayout.of_frame(frame)
    check_size(library, b, math.prod(leading), layout)

    # The transforms' rounding is relative to the greatest force, which a steep law makes far greater than the least.
    dtype = result_type if -1 <= settings.exponent <= 0 else np.float64
    weights = weights_of(library.cast(read_memberships(library, b, settings.n_axes, "b"), dtype))
    referent = spectrum(library, weights, layout.fft_shape)
    pixels = (
        ...,
        *[slice(side - 1, 2 * side - 1) for side in frame],
    )  # where the convolution does not wrap around
    tables = offset_tables(library, layout, settings, _rating, dtype)
    sums = []
    for table in tables:
        kernel = spectrum(library, table.reshape(*table.shape[:-1], *layout.fft_shape), layout.fft_shape)
        values = from_product(library, referent * kernel, layout).values
        sums.append(values.reshape(*values.shape[:-1], *layout.fft_shape)[pixels])
    forces, ratings = sums
    least_force = MIN_MASS * tables[0].min()  # keeps an empty mask from dividing by zero
    degrees = (ratings / (forces + least_force)).clip(0, 1)
    return library.cast(degrees, result_type)


def _rating(xp: Any, cosines: Array) -> Array:
    """Return 1 in the wanted direction, falling linearly with the angle to −1 in the opposite one."""
    return xp.arcsin(cosines) * (2 / math.pi)
