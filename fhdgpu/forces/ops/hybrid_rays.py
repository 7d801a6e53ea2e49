"""This loop integrates correlations along rays under the hybrid force 1 / max(t, cap)², in one pass on the CPU.

It gives what the array operations of `fhdgpu.forces.soft.hybrid` give, without their many temporary arrays. `rays`
explains cells, and how their corners are numbered.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.cpu.jit import inline, inner, jit

_MAX_CORNERS = 8


class RayCells(NamedTuple):
    """This record lists the grid cells that each ray crosses, in order. Short rays are padded with empty cells."""

    positions: np.ndarray  # (rays, corners, cells) unsigned: where each corner is in a flattened correlation
    constant_weights: (
        np.ndarray
    )  # (rays, corners, cells): its weight under the force 1; 0 outside the correlation
    inverse_square_weights: np.ndarray  # (rays, corners, cells): its weight under the force 1 / t²
    edges: np.ndarray  # (rays, cells + 1): the distances at which the ray changes cell
    speeds: np.ndarray  # (rays, axes): the pixels that the ray advances in one unit of distance
    pixel_size: float  # the area or volume of a pixel, which the weights include


def integrate_hybrid(
    values: np.ndarray,
    noise: np.ndarray,
    caps: np.ndarray,
    table: RayCells,
    gauss_rule: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """Return the (pairs, rays) integrals of (pairs, points) correlations, each with its own noise level and cap.

    Values up to the noise level count as 0. `gauss_rule` holds quadrature nodes and weights on [0, 1].
    """
    integrals = np.empty((len(values), len(table.edges)), values.dtype)
    _integrate_rays(values, noise, caps, table, gauss_rule, np.zeros(_MAX_CORNERS), integrals)
    return integrals


@jit
def _integrate_rays(
    values: np.ndarray,
    noise: np.ndarray,
    caps: np.ndarray,
    table: RayCells,
    gauss_rule: tuple[np.ndarray, np.ndarray],
    corners: np.ndarray,
    integrals: np.ndarray,
) -> None:
    """Write to (pairs, rays) `integrals` the integral of each correlation times 1 / max(t, cap)² along each ray.

    `values` holds (pairs, points) flattened correlations. A value up to its pair's `noise` is FFT rounding, and counts
    as 0. A ray has three parts: the grid cells before the cap and those after it are sums with precomputed weights, and
    the one cell that holds the cap is integrated by quadrature. `corners` is scratch for that cell's corner values.
    """
    for pair in range(len(values)):
        correlation = values[pair]
        cap = np.float64(caps[pair])
        for ray in range(len(table.edges)):
            edges = table.edges[ray]
            positions = table.positions[ray]
            # A short ray is padded by repeating its last edge. Leave those empty cells out.
            n_cells = len(edges) - 1
            while n_cells and edges[n_cells - 1] == edges[n_cells]:
                n_cells -= 1
            cell = 0
            while cell < n_cells and edges[cell + 1] <= cap:
                cell += 1
            total = (
                _weighted_sum(correlation, noise[pair], positions, table.constant_weights[ray], 0, cell)
                / cap**2
            )

            if cell < n_cells and edges[cell] < cap:
                for corner in range(len(positions)):
                    # A corner outside the correlation has the weight 0 and a dummy position.
                    is_inside = table.constant_weights[ray, corner, cell] > 0
                    corners[corner] = _above(correlation[positions[corner, cell]], noise[pair]) * is_inside
                span = np.float64(edges[cell]), np.float64(edges[cell + 1])
                total += (
                    _integrate_cut_cell(corners, table.speeds[ray], span, cap, gauss_rule) * table.pixel_size
                )
                cell += 1

            weights = table.inverse_square_weights[ray]
            integrals[pair, ray] = total + _weighted_sum(
                correlation, noise[pair], positions, weights, cell, n_cells
            )


@inline
def _above(value: float, noise: float) -> float:
    """Return a value of the correlation, or 0 if it cannot be told from noise."""
    return value if value > noise else type(value)(0)


@inner
def _weighted_sum(
    correlation: np.ndarray, noise: float, positions: np.ndarray, weights: np.ndarray, start: int, stop: int
) -> float:
    """Return the sum of one ray's (corners, cells) weights times the correlation, over the cells `start` to `stop`."""
    total = 0.0
    # Four corners are added at a time, so that few additions wait for the running total.
    for first in range(0, len(positions), 4):
        for cell in range(np.uintp(start), np.uintp(stop)):
            products = type(noise)(0)
            for corner in range(4):
                row = np.uintp(first + corner)
                products += _above(correlation[positions[row, cell]], noise) * weights[row, cell]
            total += products
    return total


@inner
def _integrate_cut_cell(
    corners: np.ndarray,
    speeds: np.ndarray,
    span: tuple[float, float],
    cap: float,
    gauss_rule: tuple[np.ndarray, np.ndarray],
) -> float:
    """Integrate, by Gauss-Legendre quadrature, over the cell that a ray crosses between the distances of `span`.

    The integrand is the interpolation of the cell's `corners`, times 1 / max(t, cap)², where t is the distance and
    `cap` lies within `span`. `speeds` is the pixels that the ray advances along each axis in one unit of t.

    Up to the cap the variable is t. Beyond it the variable is log t, in which 1 / t² is smooth for any cap.
    """
    start, stop = span
    nodes, weights = gauss_rule
    # An image is a volume through which the ray does not advance along the last axis.
    velocity = np.float64(speeds[0]), np.float64(speeds[1]), np.float64(speeds[2] if len(speeds) == 3 else 0)
    middle = (start + stop) / 2
    origin = np.floor(middle * velocity[0]), np.floor(middle * velocity[1]), np.floor(middle * velocity[2])
    log_ratio = math.log(stop / cap)
    near_sum = 0.0
    far_sum = 0.0
    for i in range(len(nodes)):
        near = start + (cap - start) * nodes[i]
        far = cap * math.exp(log_ratio * nodes[i])
        near_sum += weights[i] * _interpolate(corners, origin, velocity, near)
        far_sum += weights[i] * _interpolate(corners, origin, velocity, far) / far
    return near_sum * (cap - start) / cap**2 + far_sum * log_ratio


@inline
def _interpolate(
    corners: np.ndarray,
    origin: tuple[float, float, float],
    velocity: tuple[float, float, float],
    distance: float,
) -> float:
    """Interpolate the eight corners of the cell at `origin` trilinearly, at this distance along a ray."""
    x = min(max(distance * velocity[0] - origin[0], 0.0), 1.0)
    y = min(max(distance * velocity[1] - origin[1], 0.0), 1.0)
    z = min(max(distance * velocity[2] - origin[2], 0.0), 1.0)
    near_face = _mix(_mix(corners[0], corners[1], x), _mix(corners[2], corners[3], x), y)
    far_face = _mix(_mix(corners[4], corners[5], x), _mix(corners[6], corners[7], x), y)
    return _mix(near_face, far_face, z)


@inline
def _mix(near: float, far: float, fraction: float) -> float:
    """Return the value that lies this fraction of the way from `near` to `far`."""
    return near * (1 - fraction) + far * fraction
