"""Force histograms of boxes, in closed form.

The cross-correlation of two boxes is a trapezoid in x times a trapezoid in y. Each trapezoid has three linear
pieces, so along a ray the product is quadratic on each of at most nine stretches.
"""

import math

import numpy as np

from ..relations import GAUSS_NODE, SHORT_STRETCH, Bins
from .jit import inline, inner, jit, readonly

# The start, stop, value at 0 and slope of one linear piece of a trapezoid.
Piece = tuple[float, float, float, float]
# A linear function of the distance along a ray: its value at 0 and its slope.
Linear = tuple[float, float]
# Stands for 0 in a divisor, so that a ray along an axis never leaves the piece in which it starts.
_TINY = 1e-100


def box_forces(corners: np.ndarray, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> np.ndarray:
    n_directions = len(bins.directions)
    components = np.abs(bins.directions.T)
    table = np.ascontiguousarray(np.concatenate([components, 1 / np.maximum(components, _TINY)]))
    quadrant_starts = -(-np.arange(5) * n_directions // 4)
    histograms = np.zeros((len(pairs), len(bins.exponents), n_directions))
    _box_forces(
        readonly(corners), pairs, table, quadrant_starts, bins.exponents, bins.hybrid, caps, histograms
    )
    return histograms


@inline
def _piece(a: np.ndarray, b: np.ndarray, axis: int, is_mirrored: bool, number: int) -> Piece:
    """Return the rising, flat or falling piece of the trapezoid of one axis, cut to positive offsets."""
    first = a[axis] - b[axis + 2]
    last = a[axis + 2] - b[axis]
    if is_mirrored:
        first, last = -last, -first
    height = min(a[axis + 2] - a[axis], b[axis + 2] - b[axis])
    if number == 0:
        return max(first, 0.0), first + height, -first, 1.0
    if number == 1:
        return max(first + height, 0.0), last - height, height, 0.0
    return max(last - height, 0.0), last, last, -1.0


@inline
def _plain_integral(f: Linear, g: Linear, near: float, length: float) -> float:
    """Integrate f · g over a stretch."""
    middle = near + 0.5 * length
    at_middle = (f[0] + f[1] * middle) * (g[0] + g[1] * middle)
    return length * (at_middle + f[1] * g[1] * length * length * (1 / 12))


@inner
def _weighted_integral(f: Linear, g: Linear, near: float, far: float, r: float) -> float:
    """Integrate f · g / tʳ from `near` to `far`."""
    length = far - near
    total = 0.0
    if length * (1 + abs(r)) < SHORT_STRETCH * near:
        for node in range(-1, 2):
            t = near + (0.5 + node * GAUSS_NODE) * length
            law = 1 / (t * t) if r == 2 else t**-r
            total += (8 if node == 0 else 5) * (f[0] + f[1] * t) * (g[0] + g[1] * t) * law
        return total * length / 18

    coefficients = (f[0] * g[0], f[0] * g[1] + f[1] * g[0], f[1] * g[1])
    if near == 0:
        for power in range(3):
            exponent = power + 1 - r
            if coefficients[power] == 0:
                continue
            if exponent <= 0:
                return math.inf
            total += coefficients[power] * far**exponent / exponent
        return total

    growth = math.log1p(length / near)
    if r == 2:
        return coefficients[0] * length / (near * far) + coefficients[1] * growth + coefficients[2] * length
    scale = near ** (1 - r)
    for power in range(3):
        exponent = power + 1 - r
        factor = growth if exponent == 0 else math.expm1(exponent * growth) / exponent
        total += coefficients[power] * scale * factor
        scale *= near
    return total


@inline
def _add_stretches(
    x: Piece, y: Piece, table: np.ndarray, first: int, r: float, cap: float, sums: np.ndarray
) -> None:
    """Add the stretch that lies in both pieces, for each ray of one quadrant."""
    cosines = table[0, first:]
    sines = table[1, first:]
    secants = table[2, first:]
    cosecants = table[3, first:]
    # The constant force has a loop of its own, which the compiler vectorizes.
    if r == 0:
        for k in range(len(sums)):
            near = max(x[0] * secants[k], y[0] * cosecants[k])
            far = min(x[1] * secants[k], y[1] * cosecants[k])
            f = (x[2], x[3] * cosines[k])
            g = (y[2], y[3] * sines[k])
            sums[k] += max(_plain_integral(f, g, near, max(far - near, 0.0)), 0.0)
        return
    for k in range(len(sums)):
        near = max(x[0] * secants[k], y[0] * cosecants[k])
        far = min(x[1] * secants[k], y[1] * cosecants[k])
        if far <= near:
            continue
        f = (x[2], x[3] * cosines[k])
        g = (y[2], y[3] * sines[k])
        if near < cap:
            sums[k] += max(_plain_integral(f, g, near, min(far, cap) - near), 0.0) / (cap * cap)
        if far > cap:
            sums[k] += max(_weighted_integral(f, g, max(near, cap), far, r), 0.0)


@jit
def _box_forces(
    corners: np.ndarray,
    pairs: np.ndarray,
    table: np.ndarray,
    quadrant_starts: np.ndarray,
    exponents: np.ndarray,
    hybrid: np.ndarray,
    caps: np.ndarray,
    histograms: np.ndarray,
) -> None:
    for number in range(len(pairs)):
        a = corners[pairs[number, 0]]
        b = corners[pairs[number, 1]]
        for quadrant in range(4):
            first = quadrant_starts[quadrant]
            for x_piece in range(3):
                x = _piece(a, b, 0, quadrant == 1 or quadrant == 2, x_piece)
                for y_piece in range(3 if x[1] > x[0] else 0):
                    y = _piece(a, b, 1, quadrant >= 2, y_piece)
                    for force in range(len(exponents) if y[1] > y[0] else 0):
                        cap = caps[number] if hybrid[force] else 0.0
                        sums = histograms[number, force, first : quadrant_starts[quadrant + 1]]
                        _add_stretches(x, y, table, first, exponents[force], cap, sums)
