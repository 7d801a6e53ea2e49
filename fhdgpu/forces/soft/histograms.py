"""This module integrates a correlation along rays, which gives force histograms, in any array library."""

import functools
import math

import numpy as np

from ...runtime import Array, ArrayLibrary
from .correlation import Correlation, facing_parts
from .hybrid import hybrid_histograms
from .rays import PairLayout, Rays, divergences, tables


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
    sensitivities = np.zeros(len(forces))
    if len(forces) == 1:
        return hybrid[..., None, :], sensitivities
    rows = [hybrid] * len(forces)
    plain = [force for force, is_hybrid in enumerate(forces.hybrid) if not is_hybrid]
    if plain:
        plain_rays = rays.with_exponents(*(forces.exponents[force] for force in plain))
        histograms, sensitivities[plain] = _power_law_histograms(correlation, plain_rays)
        for row, force in enumerate(plain):
            rows[force] = histograms[..., row, :]
    return library.xp.stack(rows, -2), sensitivities


def _power_law_histograms(correlation: Correlation, rays: Rays) -> tuple[Array, np.ndarray]:
    """Return the (..., forces, directions) histograms and the sensitivities of forces that are not hybrid."""
    library = correlation.library
    parts = []
    sensitivities = np.zeros(len(rays.forces))
    for table in tables(library, rays, correlation.layout, correlation.dtype):
        values = correlation.at(table.positions)
        if len(rays.forces) == 1:
            parts.append(library.dot(values[..., None, :, :], table.weights))
        else:  # one force at a time, so that no product is held for all of them
            parts.append(library.xp.stack([library.dot(values, weights) for weights in table.weights], -2))
        sensitivities = np.maximum(sensitivities, table.totals)
    return parts[0] if len(parts) == 1 else library.xp.concatenate(parts, -1), sensitivities


def infinite_bins(library: ArrayLibrary, a: Array, b: Array, layout: PairLayout, rays: Rays) -> Array:
    """Return (..., forces, directions) booleans: where overlap or contact makes the force infinite.

    That is decided by which pixels are above zero, so rounding in the correlation has no say. At least one force
    must be able to diverge.
    """
    xp = library.xp
    in_a = a > 0
    in_b = b > 0
    get_bins = _kept_diverging_bins if library.keeps_constants else _diverging_bins
    bins = get_bins(library, rays)
    infinite = None
    for number, offset in enumerate(divergences(rays).offsets):
        facing_a, facing_b = facing_parts(in_a, in_b, layout, offset)
        both = facing_a & facing_b
        leading = both.shape[: -rays.n_axes]
        # (..., 1, 1): whether any two pixels have this offset
        meet = xp.any(both.reshape(*leading, 1, 1, math.prod(both.shape[-rays.n_axes :])), -1)
        infinite = meet & bins[number] if infinite is None else infinite | (meet & bins[number])
        if number == 0 and library.all_known_true(meet):
            break  # overlap has made infinite all that contact could
    return infinite


def _diverging_bins(library: ArrayLibrary, rays: Rays) -> Array:
    """Return, on the device, the (offsets, forces, directions) bins that each kind of contact makes infinite."""
    return library.constant(divergences(rays).bins)


_kept_diverging_bins = functools.lru_cache(maxsize=8)(_diverging_bins)
