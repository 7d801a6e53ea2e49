"""Force histograms of volumes, for given pairs or for all pairs of a label volume."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...runtime import convert_like, needs_pytorch, on_gpu_of, on_gpu_of_arguments, use_device
from ..laws import forces_of
from ..ops.both_orders import both_orders
from ..soft.pairs import crop_histograms, stack_histograms
from ..soft.rays import Rays, spacing_of
from ..soft.tensors import call_with_tensors, in_tensor_precision, tensor_histograms
from .directions import directions_of
from .objects import label_crops, unordered_pairs, volume_pairs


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

    Each bin is the force along exactly its direction, with voxels taken as filled boxes. Where `directions` is a
    count, objects so small and distant that they fall between all of them have their force shared among the nearest
    bins. The time depends on the objects' bounding boxes, and those that are too large for memory are split.

    Parameters
    ----------
    a : array_like of shape (..., D, H, W)
        The argument. Booleans and integers are inside where they are not zero. Floats in [0, 1] are memberships.
    b : array_like of shape (..., D, H, W), optional
        The referent, whose leading axes broadcast with those of `a`. By default `a` is related to itself.
    directions : int or array_like of shape (n, 3)
        A count, for `sphere_directions(n)`. Or vectors of any length, in the order of the array's axes.
    force : float, "hybrid", or a list of those
        The exponent r of the force 1 / distanceʳ. Overlap gives `inf` for r ≥ 1, and a shared face for r ≥ 2.
        "hybrid" is r = 2 capped at short range, and is always finite.
    spacing : float or three floats, optional
        The size of a voxel along each axis. Directions and distances are then physical.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N". Tensors that need a gradient stay on their own device.
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Returns
    -------
    array of shape (..., n), or (..., forces, n) for a list of forces
        The histograms have the kind and type that `force_histogram` gives, and are differentiable like those.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> a, b = np.zeros((2, 12, 4, 4), bool)
    >>> a[:4] = True
    >>> b[8:] = True
    >>> fhdgpu.volume_force_histogram(a, b, directions=[[-1, 0, 0], [1, 0, 0]]).round(6)
    array([256.,   0.])
    """
    if needs_pytorch(a, b):
        return call_with_tensors(_of_tensors, a, b, directions, force, spacing)
    rays = _rays(directions, force, spacing)
    with on_gpu_of(a, b):
        volumes = volume_pairs(a, b)
        stacks = volumes.stacks()
        with use_device(device, volumes.template_array) as backend:
            histograms = stack_histograms(backend, stacks, volumes.indices(), rays, n_jobs)
            histograms = histograms.reshape(volumes.leading + rays.result_shape)
            return convert_like(in_tensor_precision(histograms, [a, b]), volumes.template_array)


def _rays(directions: Any, force: Any, spacing: Any) -> Rays:
    """Check the arguments of these names, and return the rays that they ask for."""
    return Rays(directions_of(directions), forces_of(force), spacing_of(spacing, 3), np.isscalar(directions))


def _of_tensors(a: Any, b: Any, directions: Any, force: Any, spacing: Any) -> Any:
    """Return `volume_force_histogram` by PyTorch's operations, for volumes of which at least one is a tensor."""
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
    labels : array_like of shape (D, H, W)
        The label volume, in which each object has its own positive integer and the background has 0.
    ids : sequence of int, optional
        The labels to pair, in the order of the result's rows. By default row i is label i + 1, up to the highest.
        A label that is absent gives zeros.
    directions : int or array_like of shape (n, 3)
        A count, for `sphere_directions(n)`. Or vectors of any length, in the order of the array's axes.
    force : float, "hybrid", or a list of those
        The exponent r of the force 1 / distanceʳ, as in `volume_force_histogram`.
    spacing : float or three floats, optional
        The size of a voxel along each axis. Directions and distances are then physical.
    with_self : bool
        Whether to put each object's histogram with itself on the diagonal, which is otherwise zero.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Returns
    -------
    array of shape (K, K, n), or (K, K, forces, n) for a list of forces
        The float64 histograms. `[i, j]` is object i relative to object j.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> labels = np.zeros((12, 4, 4), np.uint8)
    >>> labels[:4] = 5
    >>> labels[8:] = 17
    >>> fhdgpu.pairwise_volume_force_histograms(labels, ids=[5, 17], directions=[[-1, 0, 0]])[..., 0].round(6)
    array([[  0., 256.],
           [  0.,   0.]])
    """
    rays = _rays(directions, force, spacing)
    crops = label_crops(labels, ids)
    count = len(crops)
    n_directions = len(rays.directions)
    pairs, rows = unordered_pairs(crops, with_self)
    # One correlation serves both orders of a pair, the second through the opposite directions. So the second half
    # of the rays must oppose the first. An odd number of bins cannot, and so gets a correlation for each order.
    both_ways = rays
    if not rays.are_bins:
        both_ways = replace(rays, directions=np.vstack([rays.directions, -rays.directions]))
    elif n_directions % 2:
        pairs = np.vstack([pairs, pairs[:, ::-1]])
    with use_device(device, labels) as backend:
        histograms = crop_histograms(backend, crops, pairs, both_ways, n_jobs)
        table = backend.to_device(both_orders(backend, histograms, rows)[..., :n_directions])
        return convert_like(table.reshape(count, count, *rays.result_shape), labels)
