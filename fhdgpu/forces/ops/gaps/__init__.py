"""The gap between the nearest points of two masks."""

import numpy as np

from fhdgpu.runtime import Array, Backend, Batch, operation


@operation
def gaps(backend: Backend, objects: Batch, pairs: np.ndarray, spacing: tuple[float, ...]) -> Array:
    """Return the (pairs,) float64 distances between the nearest points of pairs of uint8 masks.

    Pixels are filled rectangles whose height and width are `spacing`, so objects that touch have a gap of 0.
    `pairs` is (pairs, `PairColumn`) int64: the indices in `objects` of the argument and the referent (the
    object that is located, and the one it is seen from), the top and left of each in a rectangle around both,
    and that rectangle's height and width.
    """
