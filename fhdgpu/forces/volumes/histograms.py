"""Force histograms of volumes."""

from typing import Any

import numpy as np

from ...backends import convert_like, needs_pytorch, on_gpu_of, on_gpu_of_arguments, use_device
from ..laws import forces_of
from ..soft.pairs import crop_histograms, stack_histograms
from ..soft.rays import Rays, spacing_of
from ..soft.tensors import call_with_tensors, in_tensor_precision, tensor_histograms
from .directions import directions_of
from .objects import VolumePairs, label_crops, pairs_seconds


def volume_force_histogram(
    a: Any,
    b: Any = None,
    *,
    directions: Any = 256,
    force: Any = 0.0,
    spacing: Any = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Compute the force with which the volume `a` lies in each direction of the volume `b`.

    Each bin is the force along exactly its direction, with voxels taken as filled boxes. So two objects that are
    small beside their distance can fall between all directions; `relate_volumes` aims at them instead. Time follows
    the objects' bounding boxes, and boxes too large for memory are done in pieces.

    Parameters
    ----------
    a, b : (..., D, H, W) arrays
        The argument and the referent; leading axes broadcast. Booleans and integers are inside where non-zero.
        Floats in [0, 1] are memberships. Without `b`, `a` is related to itself.
    directions : int or (n, 3) array
        A count, for `sphere_directions(n)`; or vectors of any length, in the order of the array's axes.
    force : float, "hybrid", or a list of those
        r, for the force 1 / distanceʳ. Overlap gives `inf` for r ≥ 1, and a shared face for r ≥ 2; `"hybrid"` is
        r = 2 capped at short range, and always finite.
    spacing : float or three floats, optional
        The size of a voxel along each axis. Directions and distances are then physical.
    device, n_jobs
        As in `force_histogram`.

    Returns
    -------
    (..., n), or (..., forces, n) for a list of forces
        Of the kind and type that `force_histogram` gives, and differentiable like it.

    Examples
    --------
    >>> a, b = np.zeros((2, 12, 4, 4), bool)
    >>> a[:4], b[8:] = True, True
    >>> volume_force_histogram(a, b, directions=[[-1, 0, 0], [1, 0, 0]]).round(6)
    array([256.,   0.])
    """
    if needs_pytorch(a, b):
        return call_with_tensors(_of_tensors, a, b, directions, force, spacing)
    rays = _rays(directions, force, spacing)
    with on_gpu_of(a, b):
        volumes = VolumePairs(a, b)
        with use_device(device, volumes.template, volumes.seconds()) as backend:
            histograms = stack_histograms(backend, volumes.stacks, volumes.pairs, rays, n_jobs)
            histograms = histograms.reshape(volumes.leading + rays.result_shape)
            return convert_like(in_tensor_precision(histograms, [a, b]), volumes.template)


def _rays(directions: Any, force: Any, spacing: Any) -> Rays:
    return Rays(directions_of(directions), forces_of(force), spacing_of(spacing, 3))


def _of_tensors(a: Any, b: Any, directions: Any, force: Any, spacing: Any) -> Any:
    return tensor_histograms(a, b, _rays(directions, force, spacing))


@on_gpu_of_arguments
def pairwise_volume_force_histograms(
    labels: Any,
    *,
    ids: Any = None,
    directions: Any = 256,
    force: Any = 0.0,
    spacing: Any = None,
    with_self: bool = False,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Compute the force histogram of every object of a label volume relative to every other.

    Parameters
    ----------
    labels : (D, H, W) array of whole numbers
        0 is the background.
    ids : sequence of int, optional
        The labels to pair, in the order of the result's rows. By default row i is label i + 1, up to the highest.
        A label that is absent gives zeros.
    with_self : bool
        Put each object's histogram with itself on the diagonal, which is otherwise zero.
    directions, force, spacing, device, n_jobs
        As in `volume_force_histogram`.

    Returns
    -------
    (K, K, n) float64, or (K, K, forces, n)
        `[i, j]` is object i relative to object j.

    Examples
    --------
    >>> labels = np.zeros((12, 4, 4), np.uint8)
    >>> labels[:4], labels[8:] = 5, 17
    >>> pairwise_volume_force_histograms(labels, ids=[5, 17], directions=[[-1, 0, 0]])[..., 0].round(6)
    array([[  0., 256.],
           [  0.,   0.]])
    """
    rays = _rays(directions, force, spacing)
    crops = label_crops(labels, ids)
    count, n = len(crops), len(rays.directions)
    # One correlation serves both orders of a pair, the second through the opposite directions.
    is_paired = n % 2 == 0 and np.array_equal(rays.directions[n // 2 :], -rays.directions[: n // 2])
    both_ways = (
        rays if is_paired else Rays(np.vstack([rays.directions, -rays.directions]), rays.forces, rays.spacing)
    )
    present = np.flatnonzero([crop.values.size for crop in crops])
    pairs = present[np.column_stack(np.triu_indices(len(present), 0 if with_self else 1))]
    with use_device(device, labels, pairs_seconds(crops)) as backend:
        xp = backend.xp
        histograms = crop_histograms(backend, crops, pairs, both_ways, n_jobs)
        table = xp.zeros((count, count, len(rays.forces), n))
        first, second = (backend.to_device(numbers) for numbers in pairs.T)
        table[second, first] = xp.roll(histograms, histograms.shape[-1] // 2, axis=-1)[..., :n]
        table[first, second] = histograms[..., :n]
        return convert_like(table.reshape(count, count, *rays.result_shape), labels)
