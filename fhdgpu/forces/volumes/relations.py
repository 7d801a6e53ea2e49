"""This module finds directional relations between volumes: the main direction, its strength, and degrees of truth."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...runtime import (
    Array,
    Backend,
    as_array,
    convert_like,
    on_gpu_of,
    on_gpu_of_arguments,
    to_host,
    use_device,
)
from ..laws import Forces, forces_of
from ..soft.crops import Crop
from ..soft.pairs import Correlator, sum_over_subpairs
from ..soft.rays import PairLayout, Rays, spacing_of
from .directions import cap_directions, sphere_directions, unit_vectors
from .objects import label_crops, unordered_pairs, volume_pairs

_BINS = sphere_directions(256)
# Each bin has four sums: its total force, and the three components of its force vectors' sum.
_FORCE = 0
_VECTOR = slice(1, 4)
_N_SUMS = 4
# Rays are added until those of the force r = −2 account for the product of the objects' volumes, as they must.
_RAY_COUNTS = (1024, 8192, 32_768)
_SPHERE_FACTOR = 4  # the whole sphere gets this many times the rays of a cone
_VOLUME_TOLERANCE = 0.02
_MIN_STRENGTH = 1e-9  # a shorter mean of unit vectors is rounding


class VolumeRelation:
    """Hold where one volume, the argument, lies relative to another, the referent.

    `relate_volumes` and `pairwise_volume_relations` return one. For many pairs, every attribute has their leading axes,
    and indexing the relation gives some of its pairs. Vectors are in the order of the array's axes, count toward higher
    indices, and are physical if a spacing was given.

    Parameters
    ----------
    histogram : array_like of shape (..., 256)
        Force histograms that you already have, from `volume_force_histogram` with its default directions.

    Attributes
    ----------
    direction : array of shape (..., 3)
        The unit vector of the forces' mean, or zeros if an object is empty or the forces cancel.
    strength : float
        The length of that mean: 1 when all forces agree, and 0 when they cancel, as for an object around another.
    histogram : array of shape (..., 256)
        The mean force around each of `sphere_directions(256)`. No force falls between these bins.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> a, b = np.zeros((2, 30, 4, 4), bool)
    >>> a[26:] = True
    >>> b[:4] = True
    >>> relation = fhdgpu.relate_volumes(a, b)
    >>> int(relation.direction.argmax()), round(relation.strength, 1), relation.histogram.shape
    (0, 1.0, (256,))
    """

    _sums: np.ndarray  # (..., bins, _N_SUMS), on the host
    _template_array: Any  # an empty array of the kind that the attributes are

    def __init__(self, histogram: Any) -> None:
        """Take each bin's force as pointing exactly in the bin's direction."""
        with on_gpu_of(histogram):
            values = to_host(as_array(histogram))
            self._template_array = _empty_like(histogram)
        if values.shape[-1:] != (len(_BINS),) or not ((values >= 0) & (values < math.inf)).all():
            raise ValueError(f"histogram must have {len(_BINS)} finite bins that are not negative.")
        forces = values[..., None].astype(float) * (4 * math.pi / len(_BINS))
        self._sums = np.concatenate([forces, forces * _BINS], axis=-1)

    @classmethod
    def _of(cls, sums: np.ndarray, template_array: Any) -> "VolumeRelation":
        """Return the relation with these sums, whose attributes are arrays of the kind of `template_array`."""
        relation = cls.__new__(cls)
        relation._sums = sums
        relation._template_array = template_array
        return relation

    def _output(self, values: np.ndarray) -> Any:
        """Return values from the host as the caller's kind of array, or one as a Python number."""
        if values.ndim == 0:
            return float(values)
        return convert_like(np.ascontiguousarray(values), self._template_array)

    @property
    def histogram(self) -> Any:
        """The mean force around each of `sphere_directions(256)`."""
        return self._output(self._sums[..., _FORCE] * (len(_BINS) / (4 * math.pi)))

    @property
    def _mean(self) -> np.ndarray:
        """Return the (..., 3) mean of the forces' unit vectors, weighted by the forces."""
        totals = self._sums.sum(axis=-2)
        return _ratio(totals[..., _VECTOR], totals[..., _FORCE, None])

    @property
    def direction(self) -> Any:
        """The unit vector of the forces' mean, or zeros if there is none."""
        mean = self._mean
        length = np.linalg.norm(mean, axis=-1, keepdims=True)
        return self._output(_ratio(mean, length * (length > _MIN_STRENGTH)))

    @property
    def strength(self) -> Any:
        """How well the forces agree on that direction, from 0 to 1."""
        return self._output(np.minimum(np.linalg.norm(self._mean, axis=-1), 1))

    def degree(self, vector: Any) -> Any:
        """Return the degree to which the argument lies in the direction of a vector.

        This extends Matsakis and Wendling's scheme to space. Forces more than a right angle away contradict the
        claim, and cancel the least favorable of the others. The degree is the fraction of all forces that is left,
        lowered linearly to 0 as their mean moves a right angle away from the vector.

        Parameters
        ----------
        vector : array_like of shape (3,)
            The direction, of any length, in the order of the array's axes.

        Returns
        -------
        float or array of float
            The degree of truth for each pair, from 0 to 1.
        """
        wanted = unit_vectors(vector, "vector")
        if wanted.ndim != 1:
            raise ValueError(f"vector must be one vector of three numbers, not of shape {wanted.shape}.")
        forces = self._sums[..., _FORCE]
        vectors = self._sums[..., _VECTOR]
        # A bin's arm is its angle from the plane perpendicular to the vector, and is negative if it contradicts.
        arms = math.pi / 2 - _angles(vectors, wanted)
        # Add up the moments from the least favorable bin on. Force is kept once that balance is positive.
        order = np.argsort(arms, axis=-1)
        sorted_balance = np.take_along_axis(forces * arms, order, -1).cumsum(-1)
        balance = np.empty_like(forces)
        np.put_along_axis(balance, order, sorted_balance, -1)
        kept = np.clip(_ratio(balance, forces * np.maximum(arms, 0)), 0, 1)
        effective_fraction = _ratio((kept * forces).sum(axis=-1), forces.sum(axis=-1))
        deviation = _angles((kept[..., None] * vectors).sum(axis=-2), wanted)
        return self._output(np.clip(effective_fraction * (1 - deviation * 2 / math.pi), 0, 1))

    def __getitem__(self, index: Any) -> "VolumeRelation":
        """Return the relation of the pairs that a NumPy index selects."""
        numbers = np.arange(math.prod(self._sums.shape[:-2])).reshape(self._sums.shape[:-2])[index]
        return self._of(self._sums.reshape(-1, *self._sums.shape[-2:])[numbers], self._template_array)

    def __repr__(self) -> str:
        if self._sums.ndim > 2:
            return f"<VolumeRelation of shape {self._sums.shape[:-2]}>"
        direction = ", ".join(f"{part:z.2f}" for part in self._of(self._sums, None).direction)
        return f"<VolumeRelation toward ({direction}), strength {self.strength:.2f}>"


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return the quotient of two arrays, with 0 where the denominator is 0."""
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
    a, b : array_like of shape (..., D, H, W)
        The argument and the referent, whose leading axes broadcast. Booleans and integers are inside where they are
        not zero. Floats in [0, 1] are memberships.
    force : float or "hybrid"
        The exponent r of the force 1 / distanceʳ, as in `volume_force_histogram`. A force that overlap or contact
        would make infinite is refused.
    spacing : float or three floats, optional
        The size of a voxel along each axis. Directions are then physical.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Returns
    -------
    VolumeRelation
        It has no gradient. For training, use `relation_loss`.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> a, b = np.zeros((2, 20, 4, 60), bool)
    >>> a[:2, :, :4] = True
    >>> b[10:12, :, 50:54] = True
    >>> relation = fhdgpu.relate_volumes(a, b, spacing=(5, 1, 1))
    >>> relation
    <VolumeRelation toward (-0.70, 0.00, -0.71), strength 1.00>
    >>> round(relation.degree([-1, 0, 0]), 1)
    0.5
    """
    rays = _rays(force, spacing)
    volumes = volume_pairs(a, b)
    stacks = volumes.stacks()
    pairs = [(stacks[0].crop(i), stacks[-1].crop(j)) for i, j in volumes.indices().tolist()]
    with use_device(device, volumes.template_array) as backend:
        sums = _binned_forces(backend, pairs, rays, n_jobs)
        sums = sums.reshape(*volumes.leading, len(_BINS), _N_SUMS)
        return VolumeRelation._of(sums, _empty_like(volumes.template_array))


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
    labels : array_like of shape (D, H, W)
        The label volume, in which each object has its own positive integer and the background has 0.
    ids : sequence of int, optional
        The labels to pair, in the order of the result's rows. By default row i is label i + 1, up to the highest.
    force : float or "hybrid"
        The exponent r of the force 1 / distanceʳ, as in `relate_volumes`.
    spacing : float or three floats, optional
        The size of a voxel along each axis. Directions are then physical.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Returns
    -------
    VolumeRelation
        Its shape is (K, K), and `[i, j]` is object i relative to object j. The diagonal has no direction.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> labels = np.zeros((12, 4, 4), np.uint8)
    >>> labels[:2] = 1
    >>> labels[10:] = 2
    >>> fhdgpu.pairwise_volume_relations(labels).degree([1, 0, 0]).round(2)
    array([[0., 0.],
           [1., 0.]])
    """
    rays = _rays(force, spacing)
    crops = label_crops(labels, ids)
    first, second = unordered_pairs(crops, with_self=False)[0].T
    with use_device(device, labels) as backend:
        pairs = [(crops[i], crops[j]) for i, j in zip(first, second, strict=True)]
        sums = _binned_forces(backend, pairs, rays, n_jobs)
        table = np.zeros((len(crops), len(crops), *sums.shape[1:]))
        table[first, second] = sums
        # Swapping a pair moves each force to the opposite bin, and reverses its vector.
        swapped = np.roll(sums, len(_BINS) // 2, axis=1)
        swapped[..., _VECTOR] *= -1
        table[second, first] = swapped
        return VolumeRelation._of(table, _empty_like(labels))


def _empty_like(array: Any) -> Any:
    """Return an empty array of the caller's kind and device, so that a result need not keep their volume alive."""
    return convert_like(np.empty(0), array)


class _Fan(NamedTuple):
    """A fan is a set of evenly spread rays along which one pair's forces are sampled."""

    directions: np.ndarray  # (rays, 3) unit vectors
    solid_angle: float  # that which each ray stands for
    bins: np.ndarray  # (rays,): the nearest of `_BINS`

    @classmethod
    def of(cls, directions: np.ndarray, solid_angle: float) -> "_Fan":
        """Return the fan of these directions, with each one's nearest bin."""
        _, bins = _bin_tree().query(directions)
        return cls(directions, solid_angle, bins)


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
    """Return (pairs, bins, `_N_SUMS`): the total and the vector sum of the forces nearest to each bin's direction."""

    def compute(a: Crop, b: Crop, caps: Array | None) -> np.ndarray:
        """Return the (bins, `_N_SUMS`) sums for one pair of crops."""
        fan, forces = _aimed_forces(Correlator.of_crops(backend, a, b, n_jobs), rays, caps)
        addends = np.empty((_N_SUMS, len(forces)))
        addends[_FORCE] = forces
        addends[_VECTOR] = fan.directions.T * forces
        return np.column_stack([np.bincount(fan.bins, addend, len(_BINS)) for addend in addends])

    results = sum_over_subpairs(backend, compute, pairs, rays, n_jobs)
    sums = np.zeros((len(pairs), len(_BINS), _N_SUMS))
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
            raise ValueError(
                "Objects that overlap (force ≥ 1) or touch (force ≥ 2) attract without bound: use force='hybrid'."
            )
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
    depth = (
        2 * math.sin(_angles(corners, axis).max() / 2) ** 2
    )  # one minus the cosine of the cone's half angle
    # The first column of Q is the axis or its opposite, and the others complete it to an orthonormal basis.
    basis = np.linalg.qr(axis[:, None], mode="complete").Q.T
    basis[0] = axis
    return _Fan.of(cap_directions(count, depth) @ basis, 2 * math.pi * depth / count)


@functools.cache
def _whole_sphere(count: int) -> _Fan:
    """Return an even number of rays that are spread evenly over the whole sphere."""
    half = cap_directions(count // 2, depth=1.0)  # one hemisphere
    return _Fan.of(np.vstack([half, -half]), 2 * math.pi / len(half))


@functools.cache
def _bin_tree() -> Any:
    """Return a k-d tree of the bins' directions."""
    from scipy.spatial import KDTree

    return KDTree(_BINS)
