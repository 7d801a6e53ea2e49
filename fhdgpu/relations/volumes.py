"""`relate_volumes` and `pairwise_volume_relations`, and the `VolumeRelation` that they return."""

import math
from typing import Any

import numpy as np

from ..forces import spacing_of
from ..forces.frames import EMPTY
from ..forces.soft.crops import Crop
from ..forces.volumes import VolumeRegions
from ..forces.volumes.directions import BINS, FORCE, unit_vectors
from ..forces.volumes.objects import crisp_crop, host_crop, label_crops, unordered_pairs, volume_pairs
from ..runtime import as_array, convert_like, on_gpu_of, on_gpu_of_arguments, to_host, use_device
from .degrees import volume_degrees
from .measures import COMPONENTS, GRID_SIDES, PairMeasures, add_shape_measures, one_force
from .relation import BaseRelation, measure_property


class VolumeRelation(BaseRelation):
    """Hold where one volume, the argument, lies relative to another, the referent.

    `relate_volumes` and `pairwise_volume_relations` return one. For many pairs, every attribute has their leading axes,
    and indexing the relation gives some of its pairs. Vectors are in the order of the array's axes, count toward higher
    indices, and are physical if a spacing was given.

    Parameters
    ----------
    histogram : array_like of shape (..., 256)
        Force histograms that you already have, from `volume_force_histogram` with its default directions. They
        say nothing of containment, enclosure or distance, so those attributes are then NaN.

    Attributes
    ----------
    direction : array of shape (..., 3)
        The unit vector of the forces' mean, or zeros if an object is empty or the forces cancel.
    strength : float
        The length of that mean: 1 when all forces agree, and 0 when they cancel, as for an object around another.
    histogram : array of shape (..., 256)
        The mean force around each of `sphere_directions(256)`. No force falls between these bins.
    main, phrase : str
        Words, as in `Relation`. The sides are "higher_x", "lower_x" and so on, where x is the last axis and z the
        first. For a patient's sides, give a scan's file to `relation_table`.
    inside, contains, overlap, surrounded, surrounds, between, distance, touching
        As in `Relation`. `surrounded` is taken in the cross-section where it is greatest.
    contact : float
        The area of the faces between voxels that are only in one object and voxels that are only in the other.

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
    >>> relation.main, relation.distance
    ('higher_z', 22.0)
    """

    _histograms: np.ndarray  # (pairs, bins, `N_SUMS`), on the host

    def __init__(self, histogram: Any) -> None:
        """Take each bin's force as pointing exactly in the bin's direction."""
        with on_gpu_of(histogram):
            values = to_host(as_array(histogram))
            self._template_array = convert_like(np.empty(0), histogram)
        if values.shape[-1:] != (len(BINS),) or not ((values >= 0) & (values < math.inf)).all():
            raise ValueError(f"histogram must have {len(BINS)} finite bins that are not negative.")
        forces = values.reshape(-1, len(BINS), 1).astype(float) * (4 * math.pi / len(BINS))
        self._histograms = np.concatenate([forces, forces * BINS], axis=-1)
        self._measures = PairMeasures.of_force_sums(self._histograms, GRID_SIDES).in_both_orders()
        self._rows = np.arange(len(forces)).reshape(values.shape[:-1])

    contact = measure_property("contact", "The area of the faces that the objects' voxels share.")

    @property
    def histogram(self) -> Any:
        """The mean force around each of `sphere_directions(256)`."""

        def histograms(used: np.ndarray) -> np.ndarray:
            means = self._histograms[used, :, FORCE] * (len(BINS) / (4 * math.pi))
            return np.stack([means, np.roll(means, len(BINS) // 2, axis=1)])

        return self._from_histograms(histograms, len(BINS))

    @property
    def direction(self) -> Any:
        """The unit vector of the forces' mean, or zeros if there is none."""
        components = [self._measures.arrays[name][self._rows] for name in reversed(COMPONENTS)]
        return self._output(np.stack(components, -1))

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
        return self._from_histograms(lambda used: volume_degrees(self._histograms[used], wanted))

    def __repr__(self) -> str:
        if self._rows.ndim:
            return f"<VolumeRelation of shape {self._rows.shape}>"
        direction = ", ".join(f"{part:z.2f}" for part in self.direction.tolist())
        return f"<VolumeRelation toward ({direction}), strength {self.strength:.2f}>"


@on_gpu_of_arguments
def relate_volumes(
    a: Any, b: Any, *, force: Any = 0.0, spacing: Any = None, device: str = "auto", n_jobs: int | None = None
) -> VolumeRelation:
    """Find where the volume `a` lies relative to the volume `b`.

    Parts that are far apart beside their size act as points. With the default force, directions are then within about
    0.3° of the exact ones, and most of a histogram's bins within 10%. Small, distant objects are as precise as others.

    Parameters
    ----------
    a, b : array_like of shape (..., D, H, W)
        The argument and the referent, whose leading axes broadcast. Booleans and integers are inside where they are
        not zero. Floats in [0, 1] are memberships; all measures but the forces take the voxels that have at least
        half of an object's highest.
    force : float or "hybrid"
        The exponent r of the force 1 / distanceʳ, as in `volume_force_histogram`. A force that overlap or contact
        would make infinite is refused.
    spacing : float or three floats, optional
        The size of a voxel along each axis. Directions are then physical.
    device : str
        "auto", "cpu", "cuda" or "cuda:N". The pairs are computed on the CPU in any case.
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
    volumes = volume_pairs(a, b)
    stacks = volumes.stacks()
    crops = [host_crop(stack.crop(number)) for stack in stacks for number in range(len(stack.boxes))]
    numbers = volumes.indices() + np.array([0, len(crops) - len(stacks[-1].boxes)])
    is_measurable = np.array([crop.values.size for crop in crops])[numbers].all(axis=1)
    rows = np.where(is_measurable, np.cumsum(is_measurable) - 1, EMPTY).reshape(volumes.leading)
    with use_device(device, volumes.template_array):
        return _relate(crops, numbers[is_measurable], rows, force, spacing, n_jobs, volumes.template_array)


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
        "auto", "cpu", "cuda" or "cuda:N". The pairs are computed on the CPU in any case.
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
    crops = label_crops(labels, ids)
    pairs, rows = unordered_pairs(crops, with_self=False)
    with use_device(device, labels):
        return _relate(crops, pairs, rows.reshape(len(crops), len(crops)), force, spacing, n_jobs, labels)


def _relate(
    crops: list[Crop], pairs: np.ndarray, rows: np.ndarray, force: Any, spacing: Any, n_jobs: Any, given: Any
) -> VolumeRelation:
    """Return the relation of the (pairs, 2) distinct pairs of crops, whose attributes are arrays like `given`."""
    regions = VolumeRegions(crops, np.diag(spacing_of(spacing, 3)), n_jobs=n_jobs)
    sums = regions.force_sums(pairs, one_force(force))
    if any(crop.values.dtype != bool for crop in crops):
        regions = VolumeRegions(list(map(crisp_crop, crops)), regions.axes, n_jobs=n_jobs)
    directions = PairMeasures.of_force_sums(sums, GRID_SIDES)
    measures = add_shape_measures(directions, regions, pairs, regions.intersections(pairs)).in_both_orders()
    # An empty array of the caller's kind does not keep their volume alive.
    return VolumeRelation._of(sums, measures, rows, template_array=convert_like(np.empty(0), given))
