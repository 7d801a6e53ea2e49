"""Integrating a correlation along rays, which gives force histograms, in any array library."""

import math
from typing import Any

import numpy as np

from ...runtime import Array, ArrayLibrary
from .correlation import Correlation, facing_parts
from .hybrid import hybrid_histograms
from .rays import PairLayout, Rays, divergences, kept_constants, tables

_TINY = 1e-12  # It keeps the gradients of quotients and roots finite.


def finite_histograms(correlation: Correlation, rays: Rays, caps: Array | None) -> tuple[Array, np.ndarray]:
    """Integrate a correlation along the rays, leaving out the pairs of pixels whose force is infinite.

    Return the (..., forces, directions) histograms, and each force's *sensitivity*: the most by which a bin changes if
    every value of the correlation changes by 1. It is given as 0 for a hybrid force, which has no large weights far
    from its pixels. `caps` is needed only for a hybrid force.
    """
    library = correlation.library
    forces = rays.forces
    if not any(forces.hybrid):
        return _power_law_histograms(correlation, rays)
    assert caps is not None
    if library.all_known_true(caps >= correlation.layout.reach(rays.spacing)):
        # Heavily overlapping masks lie wholly within the cap, where the force is constant.
        constant, _ = _power_law_histograms(correlation, rays.with_exponents(0.0))
        hybrid = constant[..., 0, :] / caps[..., None] ** 2
    else:
        hybrid = hybrid_histograms(correlation, rays, caps)
    if len(forces) == 1:
        return hybrid[..., None, :], np.zeros(1)
    plain_rays = rays.with_exponents(*np.where(forces.hybrid, 0, forces.exponents).tolist())
    plain, sensitivities = _power_law_histograms(correlation, plain_rays)
    rows = [hybrid if is_hybrid else plain[..., row, :] for row, is_hybrid in enumerate(forces.hybrid)]
    return library.xp.stack(rows, -2), np.where(forces.hybrid, 0, sensitivities)


def _power_law_histograms(correlation: Correlation, rays: Rays) -> tuple[Array, np.ndarray]:
    """Return the (..., forces, directions) histograms and the sensitivities of forces that are not hybrid."""
    library = correlation.library
    parts = []
    sensitivities = np.zeros(len(rays.forces))
    for table in tables(library, rays, correlation.layout, correlation.dtype):
        values = correlation.at(table.positions)
        # One force is taken at a time, so that no product is held for all of them.
        rows = [library.dot(values, weights) for weights in table.weights]
        parts.append(rows[0][..., None, :] if len(rows) == 1 else library.xp.stack(rows, -2))
        sensitivities = np.maximum(sensitivities, table.totals)
    return parts[0] if len(parts) == 1 else library.xp.concatenate(parts, -1), sensitivities


def complete(
    library: ArrayLibrary, finite: Array, a: Array, b: Array, layout: PairLayout, rays: Rays
) -> Array:
    """Return the masks' `finite_histograms` with the force of missed pairs, and with `inf` where it diverges."""
    histograms = _land_missed(library, finite, a, b, layout, rays) if rays.are_bins else finite
    if rays.forces.can_diverge:
        return library.xp.where(_infinite_bins(library, a, b, layout, rays), math.inf, histograms)
    return histograms


def _land_missed(
    library: ArrayLibrary, histograms: Array, a: Array, b: Array, layout: PairLayout, rays: Rays
) -> Array:
    """Return (..., forces, directions) histograms in which no pair of objects has fallen between all bins.

    Such a *missed* pair acts as two points, and its force is shared among the bins nearest to the direction of the
    centroids.
    """
    xp = library.xp
    # All forces are zero in the same bins, so the first one tells.
    is_hit = xp.amax(histograms[..., 0, :], -1)[..., None] > 0
    if library.all_known_true(is_hit):
        return histograms
    dtype = np.float64 if library.is_double(histograms) else np.float32
    directions, powers, a_places, b_places = _landing_tables(library, layout, rays, dtype)
    a_size, a_centroid, a_variance = _moments(library, library.cast(a, dtype), a_places, rays.axes)
    b_size, b_centroid, b_variance = _moments(library, library.cast(b, dtype), b_places, rays.axes)
    is_missed = ~is_hit & (a_size * b_size > 0)
    offset = a_centroid - b_centroid
    # The mean squared distance between the objects' points stays right for parts on both sides of the referent.
    squared_offset = (offset**2).sum(-1)[..., None]
    least = min(rays.spacing) ** 2
    squared_distance = (squared_offset + a_variance + b_variance).clip(least, None)

    # A bin's share falls linearly to 0 at the distance of its neighbors. Without an offset, all get the same.
    bin_size = 2 * math.pi * (rays.n_axes - 1) / len(rays.directions)
    gaps = (offset / squared_offset.clip(least, None) ** 0.5)[..., None, :] - directions
    chords = (gaps**2).sum(-1).clip(_TINY, None) ** 0.5
    shares = (1 - chords / bin_size ** (1 / (rays.n_axes - 1))).clip(0, None)
    shares = shares + (shares.sum(-1)[..., None] == 0)
    masses = a_size * b_size * is_missed * (math.prod(rays.spacing) ** 2 / bin_size)
    totals = masses * xp.where(is_missed, squared_distance, 1) ** powers / shares.sum(-1)[..., None]
    return histograms + totals[..., None] * shares[..., None, :]


@kept_constants
def _landing_tables(library: ArrayLibrary, layout: PairLayout, rays: Rays, dtype: Any) -> tuple[Any, ...]:
    """Return the directions, the powers of the squared distance, and each mask's coordinates along each axis."""
    a_places, b_places = [], []
    for a_side, b_side, offset, step in zip(*layout, rays.spacing, strict=True):
        a_places.append(library.constant(np.arange(offset, offset + a_side, dtype=dtype) * step))
        b_places.append(library.constant(np.arange(b_side, dtype=dtype) * step))
    # A histogram's integral is the product of the sizes over the distance to the power r + 1, or r + 2 in space.
    powers = np.add(rays.forces.exponents, rays.n_axes - 1, dtype=dtype) / -2
    return library.constant(rays.directions.astype(dtype)), library.constant(powers), a_places, b_places


def _moments(library: ArrayLibrary, masks: Array, all_places: list[Array], axes: tuple[int, ...]) -> Array:
    """Return the (..., 1) sums of float masks, their (..., axes) centroids, and the (..., 1) variances about those."""
    centroid, variance = [], 0
    for axis, places in zip(axes, all_places, strict=True):
        profile = masks.sum(tuple(other for other in axes if other != axis))
        size = profile.sum(-1)[..., None]
        weights = profile / size.clip(_TINY, None)
        centroid.append((weights * places).sum(-1)[..., None])
        variance += (weights * (places - centroid[-1]) ** 2).sum(-1)[..., None]
    return size, library.xp.concatenate(centroid, -1), variance


def _infinite_bins(library: ArrayLibrary, a: Array, b: Array, layout: PairLayout, rays: Rays) -> Array:
    """Return (..., forces, directions) booleans: where overlap or contact makes the force infinite.

    That is decided by which pixels are above zero, so rounding in the correlation has no say. At least one force
    must be able to diverge.
    """
    in_a = a > 0
    in_b = b > 0
    infinite = False
    for offset, bins in divergences(library, rays).items():
        facing_a, facing_b = facing_parts(in_a, in_b, layout, offset)
        infinite = (library.xp.any(facing_a & facing_b, rays.axes)[..., None, None] & bins) | infinite
    return infinite
