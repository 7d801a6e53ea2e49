"""The hybrid force 1 / max(t, cap)², whose cap depends on the masks.

No table of weights can hold it, and a cap on a GPU cannot be read without waiting. So each ray is cut at the cap on
the device: cells before it take the constant force's weights, cells after it those of 1 / t², and the cell that holds
the cap is integrated by Gaussian quadrature.
"""

import functools
import math
from typing import Any

import numpy as np

from ...backends import Array, ArrayLibrary
from .correlation import Correlation, facing_parts
from .rays import PairLayout, Rays, WeightTable, tables

_LEAST_CAP = 1e-6  # in pixels; it keeps the force finite for empty masks
_GAUSS_POINTS = 12  # good to 1e-6 even for the least cap, where the integrand spans six decades


def hybrid_caps(library: ArrayLibrary, a: Array, b: Array, layout: PairLayout, rays: Rays) -> Array:
    """Return the distance within which each pair's hybrid force is constant. It has no gradient."""
    xp = library.xp
    a, b = library.detach(a), library.detach(b)
    smaller = xp.minimum(a.sum(rays.axes), b.sum(rays.axes))
    overlap = xp.minimum(*facing_parts(a, b, layout, (0,) * rays.n_axes)).sum(rays.axes)
    # The diameter of a disk or ball follows from its size, in pixels or voxels.
    unit_size = math.pi / 4 if rays.n_axes == 2 else math.pi / 6
    root = 1 / rays.n_axes
    scale = (math.prod(rays.spacing) / unit_size) ** root
    shares = rays.forces.fractions
    caps = xp.maximum(shares.size * abs(smaller) ** root, shares.overlap * abs(overlap) ** root) * scale
    return caps.clip(_LEAST_CAP * min(rays.spacing), None)


def hybrid_histograms(correlation: Correlation, rays: Rays, caps: Array) -> Array:
    """Return the (..., directions) histograms of the hybrid force with each pair's cap."""
    library = correlation.library
    caps = library.cast(caps, correlation.dtype)[..., None, None]
    parts = tables(
        library, rays.with_exponents(0.0, 2.0), correlation.layout, correlation.dtype, by_cell=True
    )
    return library.xp.concatenate([_integrate(correlation, table, caps) for table in parts], -1)


def _integrate(correlation: Correlation, table: WeightTable, caps: Array) -> Array:
    library = correlation.library
    edges: Array = table.edges
    corners = correlation.at(table.positions)  # (..., rays, corners, cells)
    is_before = edges[:, 1:] <= caps  # (..., rays, cells)
    is_after = edges[:, :-1] >= caps
    before = ((corners * table.weights[0]).sum(-2) * is_before).sum(-1)
    after = ((corners * table.weights[1]).sum(-2) * is_after).sum(-1)

    # At most one cell of a ray is neither. Picking it out by a mask needs no index that depends on the values.
    is_cut = library.cast(~(is_before | is_after), correlation.dtype)
    is_inside = library.dot(table.weights[0], is_cut[..., None, :]) > 0  # others lie beyond the correlation
    cut_corners = library.dot(corners, is_cut[..., None, :]) * is_inside
    start = library.dot(edges[:, :-1], is_cut)[..., None]
    stop = library.dot(edges[:, 1:], is_cut)[..., None]
    cut = _integrate_cut_cell(correlation, table, cut_corners, (start, stop), caps)
    return before / caps[..., 0] ** 2 + cut + after


def _integrate_cut_cell(
    correlation: Correlation, table: WeightTable, corners: Array, span: tuple[Array, Array], caps: Array
) -> Array:
    """Integrate over the cell that holds the cap. A ray without such a cell has zeros for its corners."""
    library, xp = correlation.library, correlation.library.xp
    rule = _kept_rule if library.keeps_constants else _gauss_rule
    nodes, weights = rule(library, correlation.dtype)
    start, stop = span

    # Up to the cap the variable is t. Beyond, it is log t, in which 1 / t² is gentle however small the cap is.
    logarithm = xp.log(xp.maximum(stop, caps) / caps)
    near = start + (caps - start) * nodes  # (..., rays, nodes)
    far = caps * xp.exp(logarithm * nodes)
    distances = xp.concatenate([near, far], -1)
    forces = xp.concatenate([(caps - start) / caps**2 * weights, logarithm / far * weights], -1)

    # Interpolate along one axis after the other; the last axis has the highest bit of a corner's number.
    speeds: Array = table.speeds
    values = corners[..., None]
    for axis in reversed(range(speeds.shape[1])):
        speed = speeds[:, axis, None]
        cell = (start + stop) / 2 * speed // 1
        share = xp.clip(distances * speed - cell, 0, 1)[..., None, :]
        half = values.shape[-2] // 2
        values = values[..., :half, :] * (1 - share) + values[..., half:, :] * share
    return library.dot(values[..., 0, :], forces) * table.pixel_size


def _gauss_rule(library: ArrayLibrary, dtype: Any) -> tuple[Array, Array]:
    """Return Gauss-Legendre nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(_GAUSS_POINTS)
    return library.constant(((nodes + 1) / 2).astype(dtype)), library.constant((weights / 2).astype(dtype))


_kept_rule = functools.lru_cache(maxsize=8)(_gauss_rule)
