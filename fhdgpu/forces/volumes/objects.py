"""This module checks and crops the objects of a call on volumes: two stacks, or the labels of one volume."""

import math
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
_MAX_LABEL = 2**24  # the largest integer that float32 holds exactly, and far above any atlas's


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
    _check_size(
        volumes.arrays[0].shape, "a"
    )  # Broadcasting has checked that `b`'s volumes have the same size.
    return volumes


def label_crops(labels: Any, ids: Any) -> list[Crop]:
    """Return the cropped objects of a label volume, on the host: those in `ids`, or all from 1 to the highest label.

    A label that is absent gives a crop without voxels.
    """
    from scipy import ndimage

    volume = to_host(as_array(labels))
    if volume.ndim != 3:
        raise ValueError(f"labels must be one (D, H, W) volume, not of shape {volume.shape}.")
    _check_size(volume.shape, "labels")
    volume, highest = _integer_labels(volume)
    chosen = _chosen_labels(ids, highest)
    # The search is quickest in memory order, and NIfTI readers give Fortran's.
    is_reversed = volume.flags.f_contiguous
    boxes = ndimage.find_objects(volume.T if is_reversed else volume, highest) if highest else []
    crops = []
    for label in chosen:
        box = boxes[label - 1] if label <= highest else None
        if box is None:
            crops.append(Crop(np.zeros((0, 0, 0), bool), (0, 0, 0)))
            continue
        box = box[::-1] if is_reversed else box
        crops.append(Crop(np.ascontiguousarray(volume[box] == label), tuple(side.start for side in box)))
    return crops


def _integer_labels(volume: np.ndarray) -> tuple[np.ndarray, int]:
    """Return a label volume as integers, and its highest label. Floats such as 7.0, as from NIfTI, are accepted."""
    complaint = f"labels must hold integers: 0 for the background, and up to {_MAX_LABEL} for objects."
    if volume.dtype.kind not in "biuf":
        raise ValueError(complaint)
    highest = volume.max(initial=0).item()
    if not 0 <= volume.min(initial=0).item() <= highest <= _MAX_LABEL:
        raise ValueError(complaint)
    if volume.dtype.kind in "iu":
        return volume, int(highest)
    integers = volume.astype(np.min_scalar_type(int(highest)))
    if not np.array_equal(integers, volume):
        raise ValueError(complaint)
    return integers, int(highest)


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
