"""The forces between two volumes, crisp or soft, along rays that are aimed at them through their correlation."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...runtime import Array, Backend, to_host
from ..laws import Forces
from ..soft.crops import Crop
from ..soft.pairs import Correlator, sum_over_subpairs
from ..soft.rays import PairLayout, Rays
from .directions import BINS, FORCE, N_SUMS, VECTOR, angles_from, cap_directions
from .regions import UNBOUNDED

# Rays are added until those of the force r = −2 account for the product of the objects' volumes, as they must.
_RAY_COUNTS = (1024, 8192, 32_768)
_SPHERE_FACTOR = 4  # the whole sphere gets this many times the rays of a cone
_VOLUME_TOLERANCE = 0.02


class _Fan(NamedTuple):
    """A fan is a set of evenly spread rays along which one pair's forces are sampled."""

    directions: np.ndarray  # (rays, 3) unit vectors
    solid_angle: float  # that which each ray stands for
    bins: np.ndarray  # (rays,): the nearest of `BINS`

    @classmethod
    def of(cls, directions: np.ndarray, solid_angle: float) -> "_Fan":
        """Return the fan of these directions, with each one's nearest bin."""
        return cls(directions, solid_angle, (directions @ BINS.T).argmax(axis=1))


def aimed_force_sums(
    backend: Backend,
    pairs: Sequence[tuple[Crop, Crop]],
    forces: Forces,
    spacing: tuple[float, ...],
    n_jobs: int | None,
) -> np.ndarray:
    """Return (pairs, bins, `N_SUMS`): the total and the vector sum of the forces nearest to each of `BINS`."""
    # The directions of these rays are chosen anew for each pair.
    rays = Rays(BINS, Forces((*forces.exponents, -2.0), (*forces.hybrid, False), is_list=True), spacing)

    def compute(a: Crop, b: Crop, caps: Array | None) -> np.ndarray:
        """Return the (bins, `N_SUMS`) sums for one pair of crops."""
        fan, forces = _aimed_forces(Correlator.of_crops(backend, a, b, n_jobs), rays, caps)
        addends = np.empty((N_SUMS, len(forces)))
        addends[FORCE] = forces
        addends[VECTOR] = fan.directions.T * forces
        return np.column_stack([np.bincount(fan.bins, addend, len(BINS)) for addend in addends])

    results = sum_over_subpairs(backend, compute, pairs, rays, n_jobs)
    sums = np.zeros((len(pairs), len(BINS), N_SUMS))
    for number, result in enumerate(results):
        if result is not None:
            sums[number] = result
    return sums


def _aimed_forces(correlator: Correlator, rays: Rays, caps: Array | None) -> tuple[_Fan, np.ndarray]:
    """Return a fan of rays that covers all of one pair's forces, and the force within each ray's solid angle.

    `rays` holds the caller's force and r = −2. The second integrates to the product of the objects' volumes, which
    tells whether the fan is dense enough.
    """
    voxel_size = math.prod(rays.spacing)
    a_volume = float(correlator.a.sum(dtype=np.float64)) * voxel_size
    b_volume = float(correlator.b.sum(dtype=np.float64)) * voxel_size
    for count in _RAY_COUNTS:
        fan = _fan_around(correlator.layout, rays.spacing, count)
        (histograms,) = to_host(correlator.histograms(replace(rays, directions=fan.directions), caps))
        forces, volume_products = histograms * fan.solid_angle
        if forces.max() == math.inf:
            raise ValueError(UNBOUNDED)
        if math.isclose(volume_products.sum(), a_volume * b_volume, rel_tol=_VOLUME_TOLERANCE):
            break
    return fan, forces


def _fan_around(layout: PairLayout, spacing: tuple[float, ...], count: int) -> _Fan:
    """Return `count` evenly spread rays in a cone around all offsets of a layout, or more over the whole sphere."""
    # The correlation is zero outside the box between these two opposite corners.
    ends = np.array([np.subtract(layout.low, 1), np.add(layout.high, 1)]) * np.divide(spacing, max(spacing))
    center = ends.mean(axis=0)
    corners = np.stack(np.meshgrid(*ends.T), axis=-1).reshape(-1, 3)
    if (corners @ center).min() <= 0:  # No cone narrower than a half-space holds the box.
        return _whole_sphere(count * _SPHERE_FACTOR)
    axis = center / np.linalg.norm(center)
    depth = 2 * math.sin(angles_from(corners, axis).max() / 2) ** 2  # one minus the cosine of the half angle
    # The first column of Q is the axis or its opposite, and the others complete it to an orthonormal basis.
    basis = np.linalg.qr(axis[:, None], mode="complete").Q.T
    basis[0] = axis
    return _Fan.of(cap_directions(count, depth) @ basis, 2 * math.pi * depth / count)


@functools.cache
def _whole_sphere(count: int) -> _Fan:
    """Return an even number of rays that are spread evenly over the whole sphere."""
    half = cap_directions(count // 2, depth=1.0)  # one hemisphere
    return _Fan.of(np.vstack([half, -half]), 2 * math.pi / len(half))
