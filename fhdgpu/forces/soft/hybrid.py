"""Integrating a correlation under the hybrid force 1 / max(t, cap)², whose cap depends on the masks.

No table of weights can hold that force, and a cap on a GPU cannot be read without waiting. So each ray is cut at the
cap on the device: cells before it take the constant force's weights, cells after it those of 1 / t², and the cell that
holds the cap is integrated by Gaussian quadrature.
"""

import math
from typing import Any

from ...runtime import Array, ArrayLibrary
from ..laws import gauss_rule
from .correlation import Correlation, facing_parts
from .rays import PairLayout, Rays, WeightTable, kept_constants, tables

_MIN_CAP = 1e-6  # in pixels; it keeps the force finite for empty masks
_GAUSS_POINTS = 12  # good to 1e-6 even for the smallest cap, where the integrand spans six decades


def hybrid_caps(library: ArrayLibrary, a: Array, b: Array, layout: PairLayout, rays: Rays) -> Array:
    """Return the distance within which each pair's hybrid force is constant. It has no gradient.

    It is a fraction of the smaller object's diameter or a multiple of the overlap's diameter, whichever is greater.
    """
    xp = library.xp
    a = library.detach(a)
    b = library.detach(b)
    smaller = xp.minimum(a.sum(rays.axes), b.sum(rays.axes))
    overlap = xp.minimum(*facing_parts(a, b, layout, (0,) * rays.n_axes)).sum(rays.axes)
    caps = rays.forces.caps(smaller, overlap, rays.n_axes, xp) * math.prod(rays.spacing) ** (1 / rays.n_axes)
    return caps.clip(_MIN_CAP * min(rays.spacing), None)


def hybrid_histograms(correlation: Correlation, rays: Rays, caps: Array) -> Array:
    """Return the (..., directions) histograms of the hybrid force with each pair's cap."""
    library = correlation.library
    caps = library.cast(caps, correlation.dtype)[..., None, None]
    laws = rays.with_exponents(0.0, 2.0)
    cell_tables = tables(library, laws, correlation.layout, correlation.dtype, by_cell=True)
    return library.xp.concatenate([_cut_rays(correlation, table, caps) for table in cell_tables], -1)


def _cut_rays(correlation: Correlation, table: WeightTable, caps: Array) -> Array:
    """Return the (..., rays) integrals along the rays of a table by cell, which are cut at (..., 1, 1) caps."""
    library = correlation.library
    constant_weights, inverse_square_weights = table.weights
    edges: Array = table.edges
    corners = correlation.at(table.positions)  # (..., rays, corners, cells)
    is_before = edges[:, 1:] <= caps  # (..., rays, cells)
    is_after = edges[:, :-1] >= caps
    before = ((corners * constant_weights).sum(-2) * is_before).sum(-1)
    after = ((corners * inverse_square_weights).sum(-2) * is_after).sum(-1)

    # At most one cell of a ray is neither. Picking it out by a mask needs no index that depends on the values.
    is_cut = library.cast(~(is_before | is_after), correlation.dtype)
    is_inside = library.dot(constant_weights, is_cut[..., None, :]) > 0  # others lie beyond the correlation
    cut_corners = library.dot(corners, is_cut[..., None, :]) * is_inside
    start = library.dot(edges[:, :-1], is_cut)
    stop = library.dot(edges[:, 1:], is_cut)
    cut_corners = library.xp.moveaxis(cut_corners, -1, 0)
    cut_cell = _integrate_cut_cell(correlation, table, caps[..., 0], start, stop, cut_corners)
    return before / caps[..., 0] ** 2 + after + cut_cell


def _integrate_cut_cell(
    correlation: Correlation, table: WeightTable, caps: Array, start: Array, stop: Array, corners: Array
) -> Array:
    """Return the (..., rays) integrals, by Gauss-Legendre quadrature, over the cell of each ray that holds the cap.

    `caps` is (..., 1). Each ray enters that cell at `start` and leaves it at `stop`, and `corners` holds the
    (corners, ..., rays) correlation there. All three are zeros for a ray without such a cell. The rays stay on the last
    axis, since NumPy is slow along a short one.
    """
    library = correlation.library
    xp = library.xp
    nodes, weights = (part.reshape(-1, *[1] * start.ndim) for part in _gauss_rule(library, correlation.dtype))

    # Up to the cap the variable is t. Beyond, it is log t, in which 1 / t² is smooth however small the cap is.
    log_ratio = xp.log(xp.maximum(stop, caps) / caps)
    near = start + (caps - start) * nodes  # (nodes, ..., rays)
    far = caps * xp.exp(log_ratio * nodes)
    distances = xp.concatenate([near, far])
    forces = xp.concatenate([(caps - start) / caps**2 * weights, log_ratio / far * weights])

    # Interpolate along one axis after the other; the last axis has the highest bit of a corner's number.
    speeds: Array = table.speeds
    values = corners[:, None]
    for axis in reversed(range(speeds.shape[1])):
        speed = speeds[:, axis]
        cell = (start + stop) / 2 * speed // 1  # the coordinate of the cell's near side
        fraction = xp.clip(distances * speed - cell, 0, 1)
        half = len(values) // 2
        values = values[:half] * (1 - fraction) + values[half:] * fraction
    return (values[0] * forces).sum(0) * table.pixel_size


@kept_constants
def _gauss_rule(library: ArrayLibrary, dtype: Any) -> tuple[Array, Array]:
    """Return Gauss-Legendre nodes and weights on [0, 1]."""
    nodes, weights = gauss_rule(_GAUSS_POINTS)
    return library.constant(nodes.astype(dtype)), library.constant(weights.astype(dtype))
