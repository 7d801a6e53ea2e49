"""Force histograms of pairs of binary masks, for any forces."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fhdgpu.runtime import Array, Backend, Batch, operation

from .. import Lines

#: The square of a disk's diameter, divided by its area.
SQUARED_DIAMETER_PER_AREA = 4 / math.pi


class ForceTables(NamedTuple):
    """This record holds, on the host, all that `pair_forces` needs to know about the directions and the forces.

    A *hybrid* force is 1 / max(distance, cap)², and so stays finite on contact. A pair's *cap* is the greater of two
    fractions of diameters, each that of a disk of the same area: the smaller object's, and the overlap's.
    """

    axes: np.ndarray  # these four are the arrays of `Lines`
    slopes: np.ndarray
    bins: np.ndarray
    strides: np.ndarray
    weights: np.ndarray  # (forces, 2 · reach + 1) float64: K(|d|) at reach + d; K(0) and K(1) may be inf
    scales: np.ndarray  # (forces, directions) float64: the factor from a sum over steps to a force
    hybrid: np.ndarray  # (forces,) bool: the weights are those of r = 2, which hold beyond the cap
    constant: bool  # every force is r = 0
    size_fraction: float  # these two set the cap
    overlap_fraction: float


@operation
def pair_forces(
    backend: Backend,
    objects: Batch,
    pairs: np.ndarray,
    tables: ForceTables,
    point_exponents: np.ndarray | None,
) -> Array:
    """Return the (pairs, forces, directions) float64 force histograms of pairs of binary masks.

    A bin says how strongly one object, the *argument*, lies in the bin's direction from another, the
    *referent*. It sums a weight K(d) over all pairs of their pixels that share a digital line, with the
    argument's pixel d ≥ 0 steps further in that direction. K(d) is the force 1 / distanceʳ, integrated over
    both pixels.

    Parameters
    ----------
    objects
        uint8 masks of 0 and 1, each cropped to its bounding box. None that is in a pair may be empty.
    pairs
        (pairs, `PairColumn`) int64: the indices in `objects` of the argument and the referent, the top
        and left of each in a rectangle around both, and that rectangle's height and width.
    tables
        A family of parallel digital lines, which covers each pixel once, for every two opposite
        directions; and K(d) for each force, at least as far as the longest side of those rectangles.
    point_exponents
        Each force's r, or None. Two small, distant objects may share no line, so that all bins are zero.
        If this is given, such a pair gets the histograms of two point masses at its centroids instead.
    """
