"""Force histograms of axis-aligned boxes, in closed form. CPU only.

A bin is the integral, along a ray, of the force times the area that the argument shares with the shifted referent.
That area, the cross-correlation of the boxes, is a trapezoid in x times a trapezoid in y. Each trapezoid has three
linear pieces, so along a ray the product is quadratic on each of at most nine intervals.
"""

import math
from typing import NamedTuple

import numpy as np

from fhdgpu.runtime.cpu.jit import inline, inner, jit, readonly

from . import Bins

# A stretch of a ray shorter than this fraction of its distance is integrated by quadrature: the closed form cancels.
_SHORT_STRETCH = 0.01
# The three-point Gauss rule on [−½, ½] has its outer nodes at plus and minus this.
_GAUSS_NODE = 0.15**0.5
# Stands for 0 in a divisor, so that a ray along an axis never leaves the piece in which it starts.
_TINY = 1e-100
# The pieces of a trapezoid, in order.
_RISING, _FLAT, _FALLING = range(3)


class _TrapezoidPiece(NamedTuple):
    """One linear piece of the overlap of two intervals, as a function of the shift between them."""

    start: float  # the shift at which the piece begins
    stop: float
    intercept: float  # the overlap is `intercept + slope * shift`
    slope: float


class _RayFactor(NamedTuple):
    """The overlap along one axis as a linear function of the distance t along a ray: `intercept + slope * t`."""

    intercept: float
    slope: float


class _FoldedDirections(NamedTuple):
    """The direction bins, mirrored into the first quadrant."""

    cosines: np.ndarray  # (directions,) absolute values
    sines: np.ndarray
    secants: np.ndarray  # 1 / cosine
    cosecants: np.ndarray  # 1 / sine
    quadrant_starts: np.ndarray  # (5,) the first bin of each quadrant, then the number of bins


def box_forces(corners: np.ndarray, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> np.ndarray:
    """Return the (pairs, forces, directions) histograms of boxes, which are given as x1, y1, x2, y2 with y up.

    `pairs` is (pairs, 2) indices, and `caps` has the distance within which each pair's hybrid force is constant.
    """
    n_directions = len(bins.directions)
    components = np.abs(bins.directions.T, order="C")
    inverses = 1 / np.maximum(components, _TINY)
    # Quadrant q starts at the bin q · n / 4, rounded up.
    quadrant_starts = (np.arange(5) * n_directions + 3) // 4
    directions = _FoldedDirections(components[0], components[1], inverses[0], inverses[1], quadrant_starts)
    histograms = np.zeros((len(pairs), len(bins.exponents), n_directions))
    _integrate_pairs(readonly(corners), pairs, directions, bins.exponents, bins.hybrid, caps, histograms)
    return histograms


@inline
def _trapezoid_piece(
    a: np.ndarray, b: np.ndarray, axis: int, is_mirrored: bool, which: int
) -> _TrapezoidPiece:
    """Return one piece of the overlap of two boxes along x (axis 0) or y, as `b` is shifted along that axis.

    Only positive shifts are kept, so the piece may be empty. With `is_mirrored`, `b` moves the other way.

    A box is its least x and y, then its greatest. The overlap is a trapezoid in the shift, and `which` chooses its
    rising, flat or falling piece.
    """
    a_low, a_high = a[axis], a[axis + 2]
    b_low, b_high = b[axis], b[axis + 2]
    first_contact = a_low - b_high
    last_contact = a_high - b_low
    if is_mirrored:
        first_contact, last_contact = -last_contact, -first_contact
    height = min(a_high - a_low, b_high - b_low)
    if which == _RISING:
        return _TrapezoidPiece(max(first_contact, 0.0), first_contact + height, -first_contact, 1.0)
    if which == _FLAT:
        return _TrapezoidPiece(max(first_contact + height, 0.0), last_contact - height, height, 0.0)
    return _TrapezoidPiece(max(last_contact - height, 0.0), last_contact, last_contact, -1.0)


@inline
def _area_at(width: _RayFactor, height: _RayFactor, distance: float) -> float:
    """Return the area of the overlap at a distance along a ray."""
    return (width.intercept + width.slope * distance) * (height.intercept + height.slope * distance)


@inline
def _plain_integral(width: _RayFactor, height: _RayFactor, near: float, length: float) -> float:
    """Integrate width · height from `near` over `length`. The midpoint rule with its error term is exact for it."""
    at_middle = _area_at(width, height, near + 0.5 * length)
    return length * (at_middle + width.slope * height.slope * length * length * (1 / 12))


@inner
def _weighted_integral(width: _RayFactor, height: _RayFactor, near: float, far: float, r: float) -> float:
    """Integrate width · height / tʳ over the distance t from `near` to `far`. The result may be infinite."""
    length = far - near
    total = 0.0

    # On a short and distant interval the closed form would cancel, and three-point Gauss quadrature is exact enough.
    if length * (1 + abs(r)) < _SHORT_STRETCH * near:
        for node in range(-1, 2):
            distance = near + (0.5 + node * _GAUSS_NODE) * length
            force = 1 / (distance * distance) if r == 2 else distance**-r
            # The rule's weights are 5/18, 8/18 and 5/18.
            total += (8 if node == 0 else 5) * _area_at(width, height, distance) * force
        return total * length / 18

    # Otherwise, integrate the three powers of t one by one.
    constant = width.intercept * height.intercept
    linear = width.intercept * height.slope + width.slope * height.intercept
    quadratic = width.slope * height.slope
    coefficients = (constant, linear, quadratic)
    if near == 0:
        for power in range(3):
            exponent = power + 1 - r
            if coefficients[power] == 0:
                continue
            if exponent <= 0:
                return math.inf
            total += coefficients[power] * far**exponent / exponent
        return total

    log_ratio = math.log1p(length / near)
    if r == 2:
        return constant * length / (near * far) + linear * log_ratio + quadratic * length
    near_power = near ** (1 - r)
    for power in range(3):
        # The integral of tᵉ⁻¹ is nearᵉ ((far / near)ᵉ − 1) / e, which `expm1` keeps accurate for e near 0.
        exponent = power + 1 - r
        growth = log_ratio if exponent == 0 else math.expm1(exponent * log_ratio) / exponent
        total += coefficients[power] * near_power * growth
        near_power *= near
    return total


@inline
def _add_intervals(
    x: _TrapezoidPiece,
    y: _TrapezoidPiece,
    directions: _FoldedDirections,
    first_bin: int,
    r: float,
    cap: float,
    sums: np.ndarray,
) -> None:
    """Add to `sums`, for each ray from `first_bin` on, the integral over the interval that lies in both pieces.

    The force is 1 / max(t, `cap`)ʳ, where `cap` is 0 unless the force is hybrid.
    """
    cosines = directions.cosines[first_bin:]
    sines = directions.sines[first_bin:]
    secants = directions.secants[first_bin:]
    cosecants = directions.cosecants[first_bin:]
    # The constant force has a loop of its own, which the compiler vectorizes.
    if r == 0:
        for k in range(len(sums)):
            near = max(x.start * secants[k], y.start * cosecants[k])
            far = min(x.stop * secants[k], y.stop * cosecants[k])
            width = _RayFactor(x.intercept, x.slope * cosines[k])
            height = _RayFactor(y.intercept, y.slope * sines[k])
            sums[k] += max(_plain_integral(width, height, near, max(far - near, 0.0)), 0.0)
        return
    for k in range(len(sums)):
        near = max(x.start * secants[k], y.start * cosecants[k])
        far = min(x.stop * secants[k], y.stop * cosecants[k])
        if far <= near:
            continue
        width = _RayFactor(x.intercept, x.slope * cosines[k])
        height = _RayFactor(y.intercept, y.slope * sines[k])
        if near < cap:
            sums[k] += max(_plain_integral(width, height, near, min(far, cap) - near), 0.0) / (cap * cap)
        if far > cap:
            sums[k] += max(_weighted_integral(width, height, max(near, cap), far, r), 0.0)


@jit
def _integrate_pairs(
    corners: np.ndarray,
    pairs: np.ndarray,
    directions: _FoldedDirections,
    exponents: np.ndarray,
    hybrid: np.ndarray,
    caps: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Add up each pair's `histograms`, which start as zeros, over the quadrants and the 3 × 3 pieces of each."""
    for number in range(len(pairs)):
        a = corners[pairs[number, 0]]
        b = corners[pairs[number, 1]]
        for quadrant in range(4):
            first_bin = directions.quadrant_starts[quadrant]
            stop_bin = directions.quadrant_starts[quadrant + 1]
            is_leftward = quadrant == 1 or quadrant == 2
            is_downward = quadrant >= 2
            for x_piece in range(3):
                x = _trapezoid_piece(a, b, 0, is_leftward, x_piece)
                if x.stop <= x.start:
                    continue
                for y_piece in range(3):
                    y = _trapezoid_piece(a, b, 1, is_downward, y_piece)
                    if y.stop <= y.start:
                        continue
                    for force in range(len(exponents)):
                        cap = caps[number] if hybrid[force] else 0.0
                        sums = histograms[number, force, first_bin:stop_bin]
                        _add_intervals(x, y, directions, first_bin, exponents[force], cap, sums)
