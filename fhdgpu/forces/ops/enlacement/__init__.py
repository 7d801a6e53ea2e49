"""How much of one object has another on both sides of it, along digital lines."""

import numpy as np

from fhdgpu.runtime import Array, Backend, Batch, operation

from .. import Lines


@operation
def enlacement_sums(backend: Backend, objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
    """Return (pairs, families) float64: how much of the argument a has the referent b on both sides of it.

    That is the sum of b[q] · a[p] · b[s] over all pixels q < p < s along each line. `lines` has a family of
    parallel digital lines, which covers each pixel once, for every two opposite directions. `objects` holds
    uint8 masks of 0 and 1, or float64 memberships. `pairs` is (pairs, `PairColumn`) int64: the indices in
    `objects` of the argument and the referent (the object that is located, and the one it is seen from), the
    top and left of each in a rectangle around both, and that rectangle's height and width.
    """


@operation
def raster_enclosure(backend: Backend, objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
    """Return (pairs, families, 2) float64 counts of the argument's pixels that the referent encloses or meets.

    A pixel is *enclosed* if it lies between the referent's first and last pixel on its line, and *met* if its
    line has any pixel of the referent. `lines` has a family of parallel digital lines, which covers each
    pixel once, for every two opposite directions. `objects` holds uint8 masks. `pairs` is
    (pairs, `PairColumn`) int64: the indices in `objects` of the argument and the referent (the object that is
    located, and the one it is seen from), the top and left of each in a rectangle around both, and that
    rectangle's height and width.
    """
