"""Axis-aligned boxes, for which everything has a closed form."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...backends import Array, Backend, to_host
from ...backends.relations import Bins
from .base import CoordinateRegions, read_coordinates

_EXPECTED = "a (K, 4) array of x1, y1, x2, y2"


def read_boxes(given: Any, name: str) -> np.ndarray:
    """Return (K, 4) float64 corners, from such an array or from COCO annotations. Errors name the argument `name`."""
    try:
        if isinstance(given, list | tuple) and given and isinstance(given[0], Mapping):
            return np.array([corners_of_annotation(annotation) for annotation in given])
        if isinstance(given, list | tuple) and given and hasattr(given[0], "ndim"):
            given = [read_coordinates(box, _EXPECTED) for box in given]  # Each may be on a GPU.
        boxes = read_coordinates(given, _EXPECTED)
    except ValueError as error:
        raise ValueError(f"{name}: {error}.") from None
    if not boxes.size:
        return np.empty((0, 4))
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise ValueError(f"{name} must be {_EXPECTED}, not an array of shape {boxes.shape}.")
    if (is_wrong := (boxes[:, 2:] < boxes[:, :2]).any(axis=1)).any():
        raise ValueError(
            f"{name}: box {is_wrong.argmax()} ends before it starts. Boxes are x1, y1, x2, y2; "
            "for x, y, width, height, add the first two to the last two."
        )
    return boxes


def corners_of_annotation(annotation: Any) -> np.ndarray:
    """Return x1, y1, x2, y2 for the `bbox` of a COCO annotation."""
    expected = "a COCO annotation with a `bbox` of x, y, width and height"
    if not isinstance(annotation, Mapping) or annotation.get("bbox") is None:
        raise ValueError(f"it must be {expected}")
    box = read_coordinates(annotation["bbox"], expected)
    if box.shape != (4,) or (box[2:] < 0).any():
        raise ValueError(f"it must be {expected}, not {box.tolist()}")
    return np.concatenate([box[:2], box[:2] + box[2:]])


def looks_like_boxes(*arrays: Array) -> bool:
    """Return whether arrays that were passed as masks are rows of x1, y1, x2, y2 instead.

    They are if every row has four numbers and is a box with an area, and they are not just zeros and one other value.
    """
    if not all(array.shape[-1:] == (4,) and array.dtype.kind in "iuf" for array in arrays):
        return False
    rows = np.concatenate([to_host(array).reshape(-1, 4) for array in arrays])
    rows = rows[rows.any(axis=1)]  # Batches of boxes are often padded with zeros.
    has_area = (rows[:, 2:] > rows[:, :2]).all(axis=1)
    are_single_rows = all(array.shape == (1, 4) for array in arrays)
    is_beyond_memberships = rows.max(initial=0) > 1
    are_boxes = has_area.all() or (are_single_rows and is_beyond_memberships)
    return bool(are_boxes and len(np.unique(rows[rows != 0])) > 1)


class BoxRegions(CoordinateRegions):
    """Boxes from (K, 4) corners, whose x and y are multiplied by `scale`. A negative factor flips its axis."""

    def __init__(self, backend: Backend, corners: np.ndarray, scale: tuple[float, float]) -> None:
        super().__init__(backend, np.sort(corners.reshape(-1, 2, 2) * scale, axis=1).reshape(-1, 4))
        self._corners = backend.to_device(self.bounds)

    @functools.cached_property
    def areas(self) -> np.ndarray:
        return (self.bounds[:, 2:] - self.bounds[:, :2]).prod(axis=1)

    @functools.cached_property
    def centroids(self) -> np.ndarray:
        return (self.bounds[:, :2] + self.bounds[:, 2:]) / 2

    def intersections(self, pairs: np.ndarray) -> np.ndarray:
        across, up = self.bound_overlaps(pairs)
        return np.maximum(across, 0) * np.maximum(up, 0)

    def distances(self, pairs: np.ndarray) -> np.ndarray:
        across, up = self.bound_overlaps(pairs)
        return np.hypot(np.minimum(across, 0), np.minimum(up, 0))

    def may_enclose(self, pairs: np.ndarray) -> np.ndarray:
        return np.zeros(len(pairs), bool)  # A box is convex.

    def _forces(self, pairs: np.ndarray, bins: Bins, caps: np.ndarray, n_jobs: int | None) -> Array:
        return self.backend.box_forces(self._corners, pairs, bins, caps)
