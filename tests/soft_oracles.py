"""Force histograms of filled pixels and voxels, written plainly and slowly. Nothing here imports fhdgpu."""

import itertools
import math

import numpy as np
from scipy import integrate, signal


def circle(n):
    """Return the unit vectors of `n` direction bins, as rows and columns."""
    angles = np.arange(n) * 2 * np.pi / n
    return np.column_stack([-np.sin(angles), np.cos(angles)]).round(15)


def hybrid_cap(a, b, spacing):
    """Return the distance within which the hybrid force between two masks is constant."""

    def diameter(count):
        size = count * math.prod(spacing)
        return 2 * math.sqrt(size / math.pi) if a.ndim == 2 else (6 * size / math.pi) ** (1 / 3)

    return max(0.01 * diameter(min(a.sum(), b.sum())), 3 * diameter(np.minimum(a, b).sum()))


def histogram(a, b, directions, force=0, spacing=None):
    """Return ∫ C(t·u) · φ(t) dt for each direction u, with C the interpolated cross-correlation."""
    a, b = (mask.astype(float) if mask.dtype.kind == "f" else 1.0 * (mask != 0) for mask in (a, b))
    spacing = np.ones(a.ndim) if spacing is None else np.array(spacing, float)
    if not (a.any() and b.any()):
        return np.zeros(len(directions))
    correlation = np.pad(signal.correlate(a, b, method="direct"), 2)
    cap = hybrid_cap(a, b, spacing) if force == "hybrid" else 0
    exponent = 2 if force == "hybrid" else force
    units = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.array([_along(correlation, unit / spacing, exponent, cap) for unit in units]) * spacing.prod()


def _along(correlation, velocity, exponent, cap):
    """Integrate a centered, padded correlation along one ray: adaptively in the first cell, and by Gauss beyond."""
    center = np.array(correlation.shape) // 2

    def interpolated(t):
        steps = np.abs(np.multiply.outer(t, velocity))
        cells = np.floor(steps)
        total = 0
        for corner in itertools.product((0, 1), repeat=len(center)):
            points = center + (np.sign(velocity) * (cells + corner)).astype(int)
            total += correlation[tuple(points.T)] * np.where(corner, steps - cells, 1 - steps + cells).prod(
                -1
            )
        return total

    moving = [(half, abs(speed)) for half, speed in zip(center, velocity, strict=True) if speed]
    last = min((half - 1) / speed for half, speed in moving)
    edges = np.unique([cap, *(step / speed for half, speed in moving for step in range(half))])
    edges = edges[edges <= last]

    # Near 0 the correlation grows as a power of t, which says whether the integral converges.
    near, nearer = interpolated(edges[1] * np.array([1e-5, 1e-6]))
    if not cap and near > 0 and round(math.log10(near / nearer)) - exponent <= -1:
        return math.inf
    first = integrate.quad(lambda t: interpolated(t) * max(t, cap) ** -exponent, 0, edges[1], epsabs=0)[0]
    nodes, weights = np.polynomial.legendre.leggauss(40)
    logs = np.log(edges[1:])
    halves = np.diff(logs)[:, None] / 2
    t = np.exp(logs[:-1, None] + halves * (nodes + 1)).ravel()
    return first + (interpolated(t) * np.maximum(t, cap) ** -exponent * t) @ (halves * weights).ravel()


def ball(shape, center, radius, spacing=1):
    """Return the mask of the pixels or voxels whose centers are within a physical radius of a physical point."""
    points = np.moveaxis(np.indices(shape), 0, -1) * spacing
    return np.linalg.norm(points - center, axis=-1) <= radius
