"""Directional relations between volumes: the main direction, its strength, and degrees of truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...backends import Array, Backend, convert_like, on_gpu_of_arguments, to_host, use_device
from ..laws import Forces, forces_of
from ..soft.crops import Crop
from ..soft.pairs import Correlator, map_pieces
from ..soft.rays import PairLayout, Rays, spacing_of
from .directions import cap_directions, sphere_directions, unit_vectors
from .objects import VolumePairs, label_crops, pairs_seconds

_BINS = sphere_directions(256)
# Rays are added until those of the force r = −2 account for the product of the objects' volumes, as they must.
_RAY_COUNTS = (1024, 8192, 32_768)
_SPHERE_FACTOR = 4  # the whole sphere gets this many times the rays of a cone
_VOLUME_TOLERANCE = 0.02
_LEAST_STRENGTH = 1e-9  # a shorter mean of unit vectors is rounding


@dataclass(frozen=True, eq=False, repr=False)
class VolumeRelation:
    """Where one volume lies relative to another. For many pairs, every attribute has their leading axes.

    Vectors are in the order of the array's axes, count toward higher indices, and are physical if a spacing was given.

    Attributes
    ----------
    direction : (..., 3) array
        The unit vector of the forces' mean; zeros if an object is empty or the forces cancel.
    strength : float
        That mean's length: 1 when all forces agree, and 0 when they cancel, as for an object around another.
    histogram : (..., 256) array
        The mean force around each of `sphere_directions(256)`. No force falls between these bins.
    """

    _sums: np.ndarray  # (..., bins, 4) on the host: each bin's total force, then the sum of its force vectors
    _template: Any = field(default=None)  # an array of the kind that the attributes are

    def _out(self, values: np.ndarray) -> Any:
        return (
            float(values) if values.ndim == 0 else convert_like(np.ascontiguousarray(values), self._template)
        )

    @property
    def histogram(self) -> Any:
        return self._out(self._sums[..., 0] * (len(_BINS) / (4 * math.pi)))

    @property
    def _mean(self) -> np.ndarray:
        totals = self._sums.sum(axis=-2)
        return _ratio(totals[..., 1:], totals[..., :1])

    @property
    def direction(self) -> Any:
        mean = self._mean
        length = np.linalg.norm(mean, axis=-1, keepdims=True)
        return self._out(_ratio(mean, length * (length > _LEAST_STRENGTH)))

    @property
    def strength(self) -> Any:
        return self._out(np.minimum(np.linalg.norm(self._mean, axis=-1), 1))

    def degree(self, vector: Any) -> Any:
        """Return the degree, from 0 to 1, to which the argument lies in the direction of a vector.

        This extends Matsakis and Wendling's scheme to space. Forces more than a right angle away contradict the
        claim, and cancel the least favorable of the others. The degree is the share of all forces that is left,
        lowered linearly to 0 as their mean turns a right angle away from the vector.
        """
        wanted = unit_vectors(vector, "vector")
        if wanted.ndim != 1:
            raise ValueError(f"vector must be one vector of three numbers, not of shape {wanted.shape}.")
        forces, vectors = self._sums[..., 0], self._sums[..., 1:]
        arms = math.pi / 2 - _angles(vectors, wanted)
        order = np.argsort(arms, axis=-1)
        balance = np.empty_like(forces)
        np.put_along_axis(balance, order, np.take_along_axis(forces * arms, order, -1).cumsum(-1), -1)
        kept = np.clip(_ratio(balance, forces * np.maximum(arms, 0)), 0, 1)
        share = _ratio((kept * forces).sum(axis=-1), forces.sum(axis=-1))
        deviation = _angles((kept[..., None] * vectors).sum(axis=-2), wanted)
        return self._out(np.clip(share * (1 - deviation * 2 / math.pi), 0, 1))

    def __getitem__(self, index: Any) -> "VolumeRelation":
        numbers = np.arange(math.prod(self._sums.shape[:-2])).reshape(self._sums.shape[:-2])[index]
        return replace(self, _sums=self._sums.reshape(-1, *self._sums.shape[-2:])[numbers])

    def __repr__(self) -> str:
        if self._sums.ndim > 2:
            return f"<VolumeRelation of shape {self._sums.shape[:-2]}>"
        direction = ", ".join(f"{part:z.2f}" for part in replace(self, _template=None).direction)
        return f"<VolumeRelation toward ({direction}), strength {self.strength:.2f}>"


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with 0 where the denominator is 0."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _angles(vectors: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Return the angle in radians between each vector and a unit vector."""
    scaled = _ratio(vectors, np.abs(vectors).max(axis=-1, keepdims=True))  # so that no square overflows
    return np.arctan2(np.linalg.norm(np.cross(scaled, unit), axis=-1), scaled @ unit)


@on_gpu_of_arguments
def relate_volumes(
    a: Any, b: Any, *, force: Any = 0.0, spacing: Any = None, device: str = "auto", n_jobs: int | None = None
) -> VolumeRelation:
    """Find where the volume `a` lies relative to the volume `b`.

    Rays are aimed at the objects, so the answer is as precise for small, distant ones as for any others.

    Parameters
    ----------
    a, b, force, spacing, device, n_jobs
        As in `volume_force_histogram`, with one force. One that would be infinite is refused.

    Returns
    -------
    VolumeRelation
        It has no gradient; `relation_loss` has.

    Examples
    --------
    >>> a, b = np.zeros((2, 20, 4, 60), bool)
    >>> a[:2, :, :4], b[10:12, :, 50:54] = True, True
    >>> relation = relate_volumes(a, b, spacing=(5, 1, 1))
    >>> relation
    <VolumeRelation toward (-0.70, 0.00, -0.71), strength 1.00>
    >>> round(relation.degree([-1, 0, 0]), 1)
    0.5
    """
    rays = _rays(force, spacing)
    volumes = VolumePairs(a, b)
    with use_device(device, volumes.template, volumes.seconds()) as backend:
        sums = _binned_forces(backend, volumes.crop_pairs(), rays, n_jobs)
        return VolumeRelation(
            sums.reshape(*volumes.leading, *sums.shape[1:]), convert_like(np.empty(0), volumes.template)
        )


@on_gpu_of_arguments
def pairwise_volume_relations(
    labels: Any,
    *,
    ids: Any = None,
    force: Any = 0.0,
    spacing: Any = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> VolumeRelation:
    """Find where every object of a label volume lies relative to every other.

    Parameters
    ----------
    labels, ids, force, spacing, device, n_jobs
        As in `pairwise_volume_force_histograms`, with one force.

    Returns
    -------
    VolumeRelation of shape (K, K)
        `[i, j]` is object i relative to object j. The diagonal has no direction.

    Examples
    --------
    >>> labels = np.zeros((12, 4, 4), np.uint8)
    >>> labels[:2], labels[10:] = 1, 2
    >>> pairwise_volume_relations(labels).degree([1, 0, 0]).round(2)
    array([[0., 0.],
           [1., 0.]])
    """
    rays = _rays(force, spacing)
    crops = label_crops(labels, ids)
    present = np.flatnonzero([crop.values.size for crop in crops])
    first, second = present[np.array(np.triu_indices(len(present), 1))]
    with use_device(device, labels, pairs_seconds(crops)) as backend:
        pairs = [(crops[i], crops[j]) for i, j in zip(first, second, strict=True)]
        sums = _binned_forces(backend, pairs, rays, n_jobs)
        table = np.zeros((len(crops), len(crops), *sums.shape[1:]))
        table[first, second] = sums
        table[second, first] = np.roll(sums, len(_BINS) // 2, axis=1) * [1, -1, -1, -1]
        return VolumeRelation(table, convert_like(np.empty(0), labels))


def _rays(force: Any, spacing: Any) -> Rays:
    """Return rays of the caller's force, and of r = −2 beside it. Their directions are chosen for each pair."""
    forces = forces_of(force)
    if forces.is_list:
        raise ValueError("A relation takes one force, not a list.")
    both = Forces((*forces.exponents, -2.0), (*forces.hybrid, False), is_list=True)
    return Rays(_BINS, both, spacing_of(spacing, 3))


def _binned_forces(
    backend: Backend, pairs: Sequence[tuple[Crop, Crop]], rays: Rays, n_jobs: int | None
) -> np.ndarray:
    """Return (pairs, bins, 4): the total of the forces nearest to each bin's direction, and their vector sum."""
    from scipy.spatial import KDTree

    nearest_bin = KDTree(_BINS)

    def compute(a: Crop, b: Crop, caps: Array | None) -> np.ndarray:
        correlator = Correlator(backend, a.values[None], b.values[None], a.layout_against(b), n_jobs)
        directions, forces = _aimed_forces(correlator, rays, caps)
        sums = np.zeros((len(_BINS), 4))
        np.add.at(
            sums, nearest_bin.query(directions)[1], forces[:, None] * np.insert(directions, 0, 1, axis=1)
        )
        return sums

    results = map_pieces(backend, compute, pairs, rays, n_jobs)
    sums = np.zeros((len(pairs), len(_BINS), 4))
    for number, result in enumerate(results):
        if result is not None:
            sums[number] = result
    return sums


def _aimed_forces(correlator: Correlator, rays: Rays, caps: Array | None) -> tuple[np.ndarray, np.ndarray]:
    """Return directions that cover all of one pair's forces, and the force within each one's solid angle."""
    sizes = [
        float(masks.sum(dtype=np.float64)) * math.prod(rays.spacing) for masks in (correlator.a, correlator.b)
    ]
    for count in _RAY_COUNTS:
        directions, solid_angle = _cone(correlator.layout, rays.spacing, count)
        forces, volumes = (
            to_host(correlator.histograms(replace(rays, directions=directions), caps))[0] * solid_angle
        )
        if forces.max() == math.inf:
            raise ValueError(
                "Objects that overlap (force ≥ 1) or touch (force ≥ 2) attract without bound: use force='hybrid'."
            )
        if math.isclose(volumes.sum(), math.prod(sizes), rel_tol=_VOLUME_TOLERANCE):
            break
    return directions, forces


def _cone(layout: PairLayout, spacing: tuple[float, ...], count: int) -> tuple[np.ndarray, float]:
    """Return evenly spread directions in a cone around all offsets of a layout, and the solid angle of each."""
    ends = np.array([np.subtract(layout.low, 1), np.add(layout.high, 1)]) * np.divide(spacing, max(spacing))
    center = ends.mean(axis=0)
    corners = np.stack(np.meshgrid(*ends.T), axis=-1).reshape(-1, 3)
    if (corners @ center).min() <= 0:  # no cone narrower than a half-space holds the box
        half = cap_directions(count * _SPHERE_FACTOR // 2, 1.0)
        return np.vstack([half, -half]), 2 * math.pi / len(half)
    axis = center / np.linalg.norm(center)
    depth = 2 * math.sin(_angles(corners, axis).max() / 2) ** 2
    # The first column of Q is the axis or its opposite, and the others complete it to an orthonormal basis.
    basis = np.linalg.qr(axis[:, None], mode="complete").Q.T
    basis[0] = axis
    return cap_directions(count, depth) @ basis, 2 * math.pi * depth / count
