"""Force histograms of masks, label maps, boxes and polygons."""

import math
from typing import Any

import numpy as np

from ..backends import Backend, Lines, as_array, convert_like, gpu_of, needs_pytorch, on_gpu_of, use_device
from .cropping import CroppedObjects, check_sides, crop_masks
from .frames import Frames, frame_pairs
from .laws import Forces, forces_of
from .lines import lines_of
from .pairs import pair_histograms, place_pairs
from .regions import RasterRegions, looks_like_boxes
from .soft.broadcasting import broadcast_pairs, leading_shape
from .soft.crops import MaskStack
from .soft.pairs import SECONDS_PER_POINT, stack_histograms
from .soft.rays import Rays, circle_directions, spacing_of
from .soft.tensors import (
    call_with_tensors,
    in_tensor_precision,
    pairwise_tensor_histograms,
    tensor_histograms,
)


def force_histogram(
    a: Any,
    b: Any = None,
    *,
    n_directions: int = 180,
    force: Any = 0.0,
    spacing: Any = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Compute the force with which `a` lies in each direction of `b`.

    Crisp masks are counted exactly along digital lines. Soft masks, unequal spacing and tensors that need a gradient
    go by cross-correlation. That is differentiable in both masks, works under autocast, `torch.compile` and
    `torch.func`, and never makes the host wait for such tensors.

    Parameters
    ----------
    a, b : (..., H, W) arrays
        The argument and the referent; leading axes broadcast. A third axis is therefore a batch: for volumes, see
        `volume_force_histogram`. Booleans and integers are inside where non-zero. Floats in [0, 1] are memberships.
        Without `b`, `a` is related to itself.
    n_directions : int
        Any even number. Bin k is the direction 360° · k / n: bin 0 is "a to the right of b", and
        bin n / 4 is "a above b".
    force : float, "hybrid", or a list of those
        r, for the force 1 / distanceʳ. Overlap gives `inf` for r ≥ 1, and contact for r ≥ 2;
        `"hybrid"` is r = 2 capped at short range, and always finite.
    spacing : float or two floats, optional
        A pixel's height and width. Directions and distances are then physical.
    device : "auto", "cpu", "cuda" or "cuda:N"
        Tensors that need a gradient stay on their own device.
    n_jobs : int, optional
        CPU threads; all cores by default.

    Returns
    -------
    (..., n_directions), or (..., forces, n_directions) for a list of forces
        The same kind of array as `a`, on its device. It is float64, but float32 for tensors of floats
        narrower than that.

    Examples
    --------
    >>> a, b = np.zeros((2, 30, 10), bool)
    >>> a[:10], b[20:] = True, True
    >>> force_histogram(a, b, n_directions=4)
    array([   0., 1000.,    0.,    0.])
    """
    if needs_pytorch(a, b):
        return call_with_tensors(_of_tensors, a, b, n_directions, force, spacing)
    with on_gpu_of(a, b):
        return histograms_of_masks(a, b, lines_of(n_directions), forces_of(force), device, n_jobs, spacing)


def _rays(n_directions: Any, force: Any, spacing: Any) -> Rays:
    return Rays(
        circle_directions(lines_of(n_directions).n_directions), forces_of(force), spacing_of(spacing, 2)
    )


def _of_tensors(a: Any, b: Any, n_directions: int, force: Any, spacing: Any) -> Any:
    return tensor_histograms(a, b, _rays(n_directions, force, spacing))


def histograms_of_masks(
    a: Any,
    b: Any,
    lines: Lines,
    forces: Forces,
    device: str = "auto",
    n_jobs: int | None = None,
    spacing: Any = None,
) -> Any:
    """Return `force_histogram` for checked lines and forces, without a gradient."""
    steps = spacing_of(spacing, 2)
    masks = MaskPairs(a, b)
    with use_device(device, masks.template_array, masks.seconds(lines.n_directions)) as backend:
        if soft := masks.all_soft():
            rays = Rays(circle_directions(lines.n_directions), forces, steps)
            histograms = stack_histograms(backend, *soft, rays, n_jobs)
        elif steps[0] == steps[1]:
            histograms = pair_histograms(backend, *masks.place(backend), lines, forces, n_jobs, steps)
        else:
            shapes, pairs = masks.place(backend)
            histograms = RasterRegions(backend, shapes, steps).histograms(pairs[:, :2], lines, forces, n_jobs)
        histograms = histograms.reshape(masks.leading + _result_shape(lines, forces))
        return convert_like(in_tensor_precision(histograms, [a, b]), masks.template_array)


class MaskPairs:
    """The arguments `a` and `b`, checked and broadcast."""

    def __init__(self, a: Any, b: Any) -> None:
        self.template_array = b if gpu_of(a) is None and gpu_of(b) is not None else a
        self.stacks = [as_array(a)] if b is None or b is a else [as_array(a), as_array(b)]
        self.leading = leading_shape(self.stacks[0].shape, self.stacks[-1].shape, 2)
        if all(stack.shape == (1, 4) for stack in self.stacks) and looks_like_boxes(*self.stacks):
            raise ValueError(
                "a and b look like boxes, not like masks. Pass boxes to `relate`, or to `pairwise_force_histograms` "
                "with kind='boxes'; pass a mask of one row as booleans."
            )
        self.has_floats = any(stack.dtype.kind == "f" for stack in self.stacks)

    def seconds(self, n_directions: int) -> float:
        """Estimate what one CPU core needs: crisp masks cost their outline, and memberships four times their area."""
        height, width = self.stacks[0].shape[-2:]
        transforms = 4 * height * width * SECONDS_PER_POINT if self.has_floats else 0
        return math.prod(self.leading) * ((height + width) * n_directions * 3e-9 + transforms)

    def _pairs(self) -> np.ndarray:
        return broadcast_pairs(self.stacks[0].shape[:-2], self.stacks[-1].shape[:-2], self.leading)

    def all_soft(self) -> tuple[list[MaskStack], np.ndarray] | None:
        """Return the stacks and their pairs if every pair has a soft mask."""
        if not self.has_floats:
            return None
        check_sides(self.stacks[0], "a")
        stacks = [MaskStack.of(stack, 2, name) for stack, name in zip(self.stacks, "ab", strict=False)]
        pairs = self._pairs()
        has_soft = stacks[0].is_soft[pairs[:, 0]] | stacks[-1].is_soft[pairs[:, 1]]
        return (stacks, pairs) if has_soft.all() else None

    def place(self, backend: Backend) -> tuple[CroppedObjects, np.ndarray]:
        """Return every mask as a shape, and the pairs as `place_pairs` gives them."""
        shapes = crop_masks(backend, self.stacks, "ab"[: len(self.stacks)])
        a, b = self._pairs().T
        first_referent = len(shapes.boxes) - math.prod(self.stacks[-1].shape[:-2])
        return shapes, place_pairs(shapes, a, b + first_referent)


def _result_shape(lines: Lines, forces: Forces) -> tuple[int, ...]:
    return (len(forces), lines.n_directions) if forces.is_list else (lines.n_directions,)


def pairwise_force_histograms(
    objects: Any,
    *,
    kind: str = "masks",
    n_directions: int = 180,
    force: Any = 0.0,
    spacing: Any = None,
    y_up: bool | None = None,
    with_self: bool = False,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Compute the force histogram of every object of a frame relative to every other.

    Parameters
    ----------
    objects : one frame, or a list or an array of frames
        K may be 0, and differ between frames. COCO annotations, GeoJSON features, data frames of geometries and
        anything with `__geo_interface__` need no `kind`.
    kind : str
        What a frame is. `"masks"`: a (K, H, W) stack, which may overlap. `"labels"`: an (H, W) map with 0 for the
        background and 1 to K; a third axis counts frames, so for a volume see `pairwise_volume_force_histograms`.
        `"boxes"`: (K, 4) x1, y1, x2, y2 in any unit. `"polygons"`: a list of (V, 2) arrays of x, y, or of COCO
        segmentations. `"multipolygons"`: a list of objects, each a list of (V, 2) parts.
    y_up : bool, optional
        Whether y points up, as on a map. By default it does for objects with `__geo_interface__`, and for GeoJSON.
    with_self : bool
        Put each object's histogram with itself on the diagonal, which is otherwise zero.
    n_directions, force, spacing, device, n_jobs
        As in `force_histogram`. Like it, this is differentiable in masks.

    Returns
    -------
    (K, K, n_directions), or (K, K, forces, n_directions); a list of them for a list of frames
        `[i, j]` is object i relative to object j.

    Examples
    --------
    >>> boxes = [[0, 0, 10, 10], [0, 20, 10, 30]]
    >>> pairwise_force_histograms(boxes, kind="boxes", n_directions=4)[0, 1]
    array([   0., 1000.,    0.,    0.])
    """
    if kind == "masks" and needs_pytorch(objects):
        return call_with_tensors(_pairwise_of_tensors, objects, n_directions, force, spacing, with_self)
    with on_gpu_of(objects):
        return _pairwise_of_arrays(
            Frames.of(objects, kind), _rays(n_directions, force, spacing), y_up, with_self, device, n_jobs
        )


def _pairwise_of_arrays(
    frames: Frames, rays: Rays, y_up: bool | None, with_self: bool, device: str, n_jobs: int | None
) -> Any:
    if not frames.frames:
        return []
    frames.check_counts()
    lines = lines_of(len(rays.directions))
    with use_device(device, frames.template_array, frames.seconds(lines.n_directions)) as backend:
        regions, counts = frames.regions(backend, rays.spacing, y_up)
        pairs, cells = frame_pairs(counts, with_self, regions.is_empty)
        histograms = regions.histograms(pairs, lines, rays.forces, n_jobs)
        table = backend.both_orders(histograms.reshape(len(pairs), *rays.result_shape), cells)
        table = in_tensor_precision(table, [frames.template_array] if frames.kind == "masks" else [])
        return frames.split(convert_like(table, frames.template_array), counts)


def _pairwise_of_tensors(objects: Any, n_directions: int, force: Any, spacing: Any, with_self: bool) -> Any:
    rays = _rays(n_directions, force, spacing)
    frames = Frames.of(objects, "masks")
    frames.check_counts()
    if frames.regular or not frames.many:
        return pairwise_tensor_histograms([objects], rays, with_self)[0]
    return pairwise_tensor_histograms(frames.frames, rays, with_self)
