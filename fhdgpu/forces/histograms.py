"""The public force histograms: of two masks, and of all pairs of masks, regions, boxes or polygons of a frame."""

import math
from typing import Any

import numpy as np

from ..runtime import Backend, convert_like, needs_pytorch, on_gpu_of, use_device
from .cropping import CroppedObjects, check_sides, crop_masks
from .frames import Frames, frame_pairs
from .ops.both_orders import both_orders
from .pairs import HistogramSettings, pair_histograms, place_pairs
from .regions import looks_like_boxes
from .regions.systems import chosen_crs
from .soft.broadcasting import BroadcastPairs
from .soft.crops import MaskStack
from .soft.pairs import stack_histograms
from .soft.tensors import (
    call_with_tensors,
    in_tensor_precision,
    pairwise_tensor_histograms,
    tensor_histograms,
)

# Roughly what one CPU core needs for crisp masks, for each direction and each pixel of their height and width.
_SECONDS_PER_SIDE_PIXEL = 3e-9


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
    """Compute the force histogram of two masks: how strongly `a` lies in each direction of `b`.

    Crisp masks are counted exactly along digital lines. Soft masks, unequal spacing and tensors that need a gradient
    are computed by cross-correlation. That is differentiable in both masks, works under autocast, `torch.compile` and
    `torch.func`, and never makes the host wait for such tensors.

    Parameters
    ----------
    a : array of shape (..., H, W)
        The argument: the object whose position is described. Booleans and integers are inside where they are not
        zero. Floats in [0, 1] are memberships. Leading axes broadcast with those of `b`, so a third axis is a batch;
        for volumes, see `volume_force_histogram`.
    b : array of shape (..., H, W), optional
        The referent: the object from which `a` is seen. Without it, `a` is related to itself, which describes its
        shape.
    n_directions : int, default 180
        Any even number of direction bins. Bin k of n is the direction 360° · k / n: bin 0 is "a is to the right of
        b", and bin n / 4 is "a is above b".
    force : float, "hybrid", or a list of those, default 0
        The exponent r of the force 1 / distanceʳ. Overlap gives `inf` for r ≥ 1, and contact for r ≥ 2. `"hybrid"`
        is r = 2 capped at short range, and is always finite.
    spacing : float or two floats, optional
        A pixel's height and width. Directions and distances are then physical.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default "auto"
        Where to compute. Tensors that need a gradient stay on their own device.
    n_jobs : int, optional
        The number of CPU threads; all cores by default.

    Returns
    -------
    array of shape (..., n_directions)
        The histograms, with the shape (..., forces, n_directions) for a list of forces. They are the same kind of
        array as `a`, on its device. They are float64, but float32 for tensors of narrower floats.

    See Also
    --------
    pairwise_force_histograms : All pairs of a frame, also of boxes and polygons.
    relate : The same relation as degrees and words.

    References
    ----------
    Matsakis and Wendling's force histograms, as used in Clément, Garnier, Kurtz and Wendling, *Color Object
    Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    One square is above another, so all of the force is in the bin for 90°.

    >>> import numpy as np
    >>> import fhdgpu
    >>> a, b = np.zeros((2, 30, 10), bool)
    >>> a[:10] = True
    >>> b[20:] = True
    >>> fhdgpu.force_histogram(a, b, n_directions=4).tolist()
    [0.0, 1000.0, 0.0, 0.0]
    >>> fhdgpu.force_histogram(a, b, force=[0, 2, "hybrid"]).shape
    (3, 180)
    """
    if needs_pytorch(a, b):
        return call_with_tensors(_histograms_of_tensors, a, b, n_directions, force, spacing)
    with on_gpu_of(a, b):
        return histograms_of_masks(a, b, HistogramSettings.of(n_directions, force, spacing, n_jobs), device)


def _histograms_of_tensors(a: Any, b: Any, n_directions: int, force: Any, spacing: Any) -> Any:
    """Return `force_histogram` by PyTorch's own operations, which carry a gradient."""
    return tensor_histograms(a, b, HistogramSettings.of(n_directions, force, spacing).rays)


def histograms_of_masks(a: Any, b: Any, settings: HistogramSettings, device: str = "auto") -> Any:
    """Return `force_histogram` for settings that are already checked, without a gradient.

    A *soft* mask has values strictly between 0 and 1, and is correlated rather than counted along lines.
    """
    lines, forces, _, n_jobs = settings
    masks = MaskPairs(a, b)
    n_directions = lines.n_directions
    with use_device(device, masks.template_array, masks.seconds(n_directions)) as backend:
        soft_pairs = masks.all_soft()
        if soft_pairs:
            histograms = stack_histograms(backend, *soft_pairs, settings.rays, n_jobs)
        else:
            histograms = pair_histograms(backend, *masks.place(backend), settings)
        shape = (len(forces), n_directions) if forces.is_list else (n_directions,)
        histograms = histograms.reshape(masks.leading + shape)
        if masks.has_floats:
            histograms = in_tensor_precision(histograms, [a, b])
        return convert_like(histograms, masks.template_array)


class MaskPairs(BroadcastPairs):
    """The masks `a` and `b` of a call, checked, and paired by broadcasting their leading axes.

    Attributes
    ----------
    has_floats : bool
        Whether either holds floats, and so may be soft.
    """

    def __init__(self, a: Any, b: Any) -> None:
        super().__init__(a, b, n_axes=2)
        argument, referent = self.arrays[0], self.arrays[-1]
        if argument.shape == (1, 4) == referent.shape and looks_like_boxes(*self.arrays):
            raise ValueError(
                "a and b look like boxes, not like masks. Pass boxes to `relate`, or to `pairwise_force_histograms`; "
                "pass a mask of one row as booleans."
            )
        self.has_floats = argument.dtype.kind == "f" or referent.dtype.kind == "f"

    def seconds(self, n_directions: int) -> float:
        """Return `use_device`'s `seconds` for all pairs. It is 0 for soft masks, whose launches grow with the pairs."""
        if self.has_floats:
            return 0.0
        height, width = self.arrays[0].shape[-2:]
        return math.prod(self.leading) * (height + width) * n_directions * _SECONDS_PER_SIDE_PIXEL

    def all_soft(self) -> tuple[list[MaskStack], np.ndarray] | None:
        """Return the stacks and the pairs' indices in them if every pair has a soft mask, and otherwise None.

        Such masks are correlated where they are, which saves cropping a copy of them.
        """
        if not self.has_floats:
            return None
        check_sides(self.arrays[0], "a")
        stacks = self.stacks()
        indices = self.indices()
        has_soft = stacks[0].is_soft[indices[:, 0]] | stacks[-1].is_soft[indices[:, 1]]
        return (stacks, indices) if has_soft.all() else None

    def place(self, backend: Backend) -> tuple[CroppedObjects, np.ndarray]:
        """Crop the masks of `a` and then those of `b`. Return them, and the pairs as `place_pairs` gives them."""
        objects = crop_masks(backend, self.arrays, "ab"[: len(self.arrays)])
        first_referent = len(objects.boxes) - math.prod(self.arrays[-1].shape[:-2])
        indices = np.array([[0, first_referent]])
        if self.leading:
            indices = indices + self.indices()
        return objects, place_pairs(objects, indices)


def pairwise_force_histograms(
    objects: Any,
    *,
    kind: str | None = None,
    n_directions: int = 180,
    force: Any = 0.0,
    spacing: Any = None,
    y_up: bool | None = None,
    crs: Any = None,
    with_self: bool = False,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Compute the force histogram of every object of a frame relative to every other.

    A *frame* is one image's K objects. Boxes and polygons are computed from their coordinates, without pixels. For
    masks, the result is differentiable, as that of `force_histogram` is.

    Parameters
    ----------
    objects : array or list
        One frame, or a list or an array of frames. K may be 0, and may differ between frames.
    kind : {"masks", "labels", "boxes", "polygons", "multipolygons"}, optional
        What one frame is. Masks, one frame of boxes, COCO annotations, GeoJSON features, data frames of geometries
        and anything with `__geo_interface__` need no kind. Label maps, vertices and several frames of boxes do.

        - `"masks"`: a (K, H, W) stack of masks, which may overlap.
        - `"labels"`: an (H, W) label map, with 0 for the background and 1 to K for the objects. A third axis counts
          frames; for a volume, see `pairwise_volume_force_histograms`.
        - `"boxes"`: a (K, 4) array of x1, y1, x2, y2, in any unit.
        - `"polygons"`: a list of (V, 2) arrays of x, y, or of COCO segmentations.
        - `"multipolygons"`: a list of objects, each a list of (V, 2) arrays.
    n_directions : int, default 180
        Any even number of direction bins, counter-clockwise from "to the right".
    force : float, "hybrid", or a list of those, default 0
        The exponent r of the force 1 / distanceʳ, as in `force_histogram`.
    spacing : float or two floats, optional
        A pixel's height and width, or the lengths of one unit of y and of x.
    y_up : bool, optional
        Whether y points up, as on a map. By default it does for objects with `__geo_interface__`, and for GeoJSON.
    crs : str or pyproj.CRS, optional
        The coordinate system of geometries on a map, such as "EPSG:4326" for longitude and latitude, or "planar". By
        default it is that of a GeoSeries or of GeoJSON, and bare geometries are planar. On a map, lengths are meters.
    with_self : bool, default False
        Whether to put each object's histogram with itself on the diagonal, which is otherwise zero.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default "auto"
        Where to compute. Tensors that need a gradient stay on their own device.
    n_jobs : int, optional
        The number of CPU threads; all cores by default.

    Returns
    -------
    array of shape (K, K, n_directions)
        `[i, j]` is the histogram of object i relative to object j. A list of forces gives the shape
        (K, K, forces, n_directions). A list of frames gives a list of such arrays, and an array of masks, boxes or
        polygons with an axis for frames gives one array with that axis.

    See Also
    --------
    force_histogram : One pair of masks, or chosen pairs.
    pairwise_relations : The same relations as degrees and words.

    References
    ----------
    Matsakis and Wendling's force histograms, as used in Clément, Garnier, Kurtz and Wendling, *Color Object
    Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    In image coordinates y points down, so the first box is above the second, and the second below the first.

    >>> import fhdgpu
    >>> boxes = [[0, 0, 10, 10], [0, 20, 10, 30]]
    >>> table = fhdgpu.pairwise_force_histograms(boxes, n_directions=4)
    >>> table[0, 1].round().tolist()
    [0.0, 1000.0, 0.0, 0.0]
    >>> table[1, 0].round().tolist()
    [0.0, 0.0, 0.0, 1000.0]
    """
    # A tensor with two axes cannot be a frame of masks, but may be one of boxes.
    if kind in (None, "masks") and getattr(objects, "ndim", None) != 2 and needs_pytorch(objects):
        return call_with_tensors(_pairwise_of_tensors, objects, n_directions, force, spacing, with_self)
    with on_gpu_of(objects):
        settings = HistogramSettings.of(n_directions, force, spacing, n_jobs)
        return _pairwise_of_arrays(
            Frames.of(objects, kind, crs=chosen_crs(crs, y_up, spacing)), settings, y_up, with_self, device
        )


def _pairwise_of_arrays(
    frames: Frames, settings: HistogramSettings, y_up: bool | None, with_self: bool, device: str
) -> Any:
    """Return `pairwise_force_histograms` without a gradient. Each pair is computed once, and serves both orders."""
    if not frames.frames:
        return []
    frames.check_counts()
    with use_device(device, frames.template_array, frames.seconds(settings.lines.n_directions)) as backend:
        regions, counts = frames.regions(backend, settings.spacing, y_up)
        pairs, rows = frame_pairs(counts, with_self, regions.is_empty)
        histograms = regions.histograms(pairs, settings).reshape(len(pairs), *settings.rays.result_shape)
        table = both_orders(backend, histograms, rows)
        if frames.kind == "masks":
            table = in_tensor_precision(table, [frames.template_array])
        return frames.split(convert_like(table, frames.template_array), counts)


def _pairwise_of_tensors(objects: Any, n_directions: int, force: Any, spacing: Any, with_self: bool) -> Any:
    """Return `pairwise_force_histograms` of masks by PyTorch's own operations, which carry a gradient."""
    rays = HistogramSettings.of(n_directions, force, spacing).rays
    frames = Frames.of(objects, "masks")
    frames.check_counts()
    if frames.regular or not frames.many:
        return pairwise_tensor_histograms([objects], rays, with_self)[0]
    return pairwise_tensor_histograms(frames.frames, rays, with_self)
