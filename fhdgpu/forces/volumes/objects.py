"""Checking and cropping the objects of a call on volumes: two stacks, or the labels of one volume."""

import math
from collections.abc import Container
from typing import Any

import numpy as np

from ...runtime import as_array, to_host
from ..frames import frame_pairs
from ..soft.broadcasting import BroadcastPairs
from ..soft.crops import Crop

#: One volume has at most this many voxels, as in a cube of side 1,290.
MAX_VOXELS = 2**31
#: At most this many objects of a label volume are paired. Their pairs' histograms take 2 GB at 256 directions.
MAX_LABELS = 1024
# Up to this label, every number gets a bounding box. Beyond it, sorting the voxels' labels is cheaper.
_MAX_DENSE_LABEL = 1 << 20
# Labels up to 2,500 that are scaled to 16 bits, as NIfTI writers do to floats, move by less than this.
_LABEL_TOLERANCE = 0.02
_EMPTY = Crop(np.zeros((0, 0, 0), bool), (0, 0, 0))


def _check_size(shape: tuple[int, ...], name: str) -> None:
    """Raise a ValueError if the volumes on the last three axes of this shape have too many voxels."""
    if math.prod(shape[-3:]) > MAX_VOXELS:
        raise ValueError(
            f"{name} is too large: its shape is {shape}, and a volume can have at most 2³¹ voxels. "
            "Crop it, or subsample it and multiply `spacing` by the same step."
        )


def volume_pairs(a: Any, b: Any) -> BroadcastPairs:
    """Return the pairs that broadcasting makes of two (..., D, H, W) stacks of volumes, once their size is checked."""
    volumes = BroadcastPairs(a, b, n_axes=3)
    # Broadcasting has checked that `b`'s volumes have the same size.
    _check_size(volumes.arrays[0].shape, "a")
    return volumes


def host_crop(crop: Crop) -> Crop:
    """Return a crop as `VolumeRegions` takes it."""
    values = to_host(crop.values)
    return Crop(np.ascontiguousarray(values, bool if values.dtype == bool else float), crop.origin)


def crisp_crop(crop: Crop) -> Crop:
    """Return the voxels that have at least half of a crop's highest membership."""
    return host_crop(Crop(crop.values >= crop.values.max(initial=0) / 2, crop.origin).tight())


def label_crops(labels: Any, ids: Any) -> list[Crop]:
    """Return the cropped objects of a label volume: those in `ids`, or all from 1 to the highest label.

    A label that is absent gives a crop without voxels.
    """
    volume = to_host(as_array(labels))
    if volume.ndim != 3:
        raise ValueError(f"labels must be one (D, H, W) volume, not of shape {volume.shape}.")
    volume = integer_labels(volume, "labels")
    chosen = _chosen_labels(ids, int(volume.max(initial=0)))
    crops = crops_by_label(volume, set(chosen))
    return [crops.get(label, _EMPTY) for label in chosen]


def crops_by_label(volume: np.ndarray, chosen: Container[int] | None = None) -> dict[int, Crop]:
    """Return the crop of each label, or of each chosen one, that a volume from `integer_labels` holds, in order."""
    from scipy import ndimage

    numbered = volume
    labels: Any = range(1, int(volume.max(initial=0)) + 1)
    if len(labels) > _MAX_DENSE_LABEL:
        labels = np.unique(volume[volume > 0])
        numbered = labels.searchsorted(volume, "right")
    # The search is quickest in memory order, and NIfTI readers give Fortran's.
    order = np.argsort(-np.abs(numbered.strides))
    boxes = ndimage.find_objects(numbered.transpose(order), len(labels)) if len(labels) else []
    crops = {}
    for label, box in zip(map(int, labels), boxes, strict=True):
        if box is not None and (chosen is None or label in chosen):
            box = tuple(box[axis] for axis in np.argsort(order))
            crops[label] = Crop(np.ascontiguousarray(volume[box] == label), tuple(side.start for side in box))
    return crops


def integer_labels(volume: np.ndarray, name: str) -> np.ndarray:
    """Check a label volume, and return it as integers. Errors call it `name`.

    Floats such as 7.0 are accepted, and so are those such as 6.9999998, which NIfTI's scaling produces.
    """
    _check_size(volume.shape, name)
    complaint = (
        f"{name} must be a segmentation, of integers: 0 for the background, and positive ones for objects."
    )
    if volume.dtype.kind not in "biuf":
        raise ValueError(complaint)
    highest = volume.max(initial=0).item()
    if not -_LABEL_TOLERANCE <= volume.min(initial=0).item() <= highest < 2**63:
        raise ValueError(complaint)
    if volume.dtype.kind != "f":
        return volume.view(np.uint8) if volume.dtype == bool else volume
    integers = np.empty_like(volume, np.min_scalar_type(round(highest)))
    axis = int(np.argmax(np.abs(volume.strides)))
    for plane, rounded in zip(np.moveaxis(volume, axis, 0), np.moveaxis(integers, axis, 0), strict=True):
        rounded[...] = np.rint(plane)
        if np.abs(plane - rounded).max(initial=0) > _LABEL_TOLERANCE:
            raise ValueError(f"{complaint} It has fractions, as probabilities and interpolated labels do.")
    return integers


def _chosen_labels(ids: Any, highest: int) -> list[int]:
    """Check the `ids` argument and return its labels, or all from 1 to `highest` if it is None."""
    if ids is None:
        if highest > MAX_LABELS:
            raise ValueError(
                f"The highest label is {highest}, and at most {MAX_LABELS} objects can be paired. "
                "Choose them with `ids`, such as `ids=numpy.unique(labels)[1:]`."
            )
        return list(range(1, highest + 1))
    chosen = to_host(as_array(ids))
    are_integers = chosen.dtype.kind in "iuf" and np.isfinite(chosen).all() and not (chosen % 1).any()
    if chosen.ndim != 1 or not are_integers or (chosen < 1).any() or len(chosen) > MAX_LABELS:
        raise ValueError(f"ids must be a list of at most {MAX_LABELS} labels, each an integer from 1.")
    return [int(label) for label in chosen]


def unordered_pairs(crops: list[Crop], with_self: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the (pairs, 2) numbers of the crops that are not empty, and their table's rows, as `frame_pairs` does."""
    return frame_pairs([len(crops)], with_self, np.array([not crop.values.size for crop in crops], bool))
