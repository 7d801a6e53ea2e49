"""Force histograms of pairs of binary masks, for any forces."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fhdgpu.runtime import Array, Backend, Batch, operation

from .. import Lines

#: The square of a disk's diameter, divided by its area.
SQUARED_DIAMETER_PER_AREA = 4 / math.pi


@dataclass(frozen=True, eq=False)
class ForceWeights:
    """This tabulates, on the host, each force's weight K(d) for two pixels that are d steps apart on a line."""

    weights: np.ndarray  # (forces, 2 · reach + 1) float64: K(|d|) at reach + d; K(0) and K(1) may be inf
    hybrid: np.ndarray  # (forces,) bool: the row holds r = 2, which is capped within t0
    constant: bool  # every force is r = 0


class HybridFractions(NamedTuple):
    """The two numbers that set a hybrid force's *cap*, the distance within which it is constant.

    The cap is the greater of these fractions of two diameters, each that of a disk of the same area.
    """

    size: float  # of the smaller object's diameter
    overlap: float  # of the overlap's diameter


@operation
def pair_forces(
    backend: Backend,
    objects: Batch,
    pairs: np.ndarray,
    lines: Lines,
    weights: ForceWeights,
    fractions: HybridFractions,
    scales: np.ndarray,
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
    lines
        A family of parallel digital lines, which covers each pixel once, for every two opposite
        directions. A line advances by one row or one column at each step.
    weights
        A table of K(d) for each force, at least as far as the longest side of those rectangles. It also
        marks the *hybrid* forces, which are 1 / max(distance, cap)² and so stay finite on contact.
    fractions
        They set each pair's cap. It is the greater of `size` times the smaller object's diameter and
        `overlap` times the intersection's, where a diameter is that of a disk of the same area.
    scales
        (forces, directions) float64 factors for the bins, which convert from steps to pixels.
    point_exponents
        Each force's r, or None. Two small, distant objects may share no line, so that all bins are zero.
        If this is given, such a pair gets the histograms of two point masses at its centroids instead.
    """
