"""Reading and measuring axis-aligned boxes, for which every measure has a closed form."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import Array, Backend, to_host
from ..ops import Bins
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
    is_reversed = (boxes[:, 2:] < boxes[:, :2]).any(axis=1)
    if is_reversed.any():
        raise ValueError(
            f"{name}: box {is_reversed.argmax()} ends before it starts. Boxes are x1, y1, x2, y2; "
            "for x, y, width, height, add the first two to the last two."
        )
    return boxes


def corners_of_annotation(annotation: Any) -> np.ndarray:
    """Return x1, y1, x2, y2 for the `bbox` of a COCO annotation, before any rotation.

    A box that was drawn from its lower right corner has a negative width and height.
    """
    expected = "a COCO annotation with a `bbox` of x, y, width and height"
    if not isinstance(annotation, Mapping) or annotation.get("bbox") is None:
        raise ValueError(f"it must be {expected}")
    box = read_coordinates(annotation["bbox"], expected)
    if not box.size:
        raise ValueError("it is empty: it has neither a box nor a segmentation")
    if box.shape == (5,):
        raise ValueError(
            "its `bbox` has five numbers, as a rotated box has. Programs disagree on their order and on the "
            "angle's unit, so give its four corners as a `segmentation`"
        )
    if box.shape != (4,):
        raise ValueError(f"it must be {expected}, not of shape {box.shape}")
    start, end = box[:2], box[:2] + box[2:]
    return np.concatenate([np.minimum(start, end), np.maximum(start, end)])


def rotation_of(annotation: Mapping) -> Any:
    """Return the degrees by which CVAT turns an annotation's box clockwise about its center, or 0."""
    attributes = annotation.get("attributes")
    return (isinstance(attributes, Mapping) and attributes.get("rotation")) or 0


def looks_like_boxes(*arrays: Array) -> bool:
    """Return whether arrays that were passed as masks are rows of x1, y1, x2, y2 instead.

    Rows of four numbers are taken as boxes if each has an area, or if each array is one row with values above 1.
    They must also hold two different values besides zero, which a crisp mask does not.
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
    """Axis-aligned boxes, from (K, 4) corners x1, y1, x2, y2.

    Their x and y are multiplied by the two factors of `scale`. A negative factor mirrors its axis.
    """

    def __init__(self, backend: Backend, corners: np.ndarray, scale: tuple[float, float]) -> None:
        scaled = corners.reshape(-1, 2, 2) * scale
        super().__init__(backend, np.sort(scaled, axis=1).reshape(-1, 4))
        self.areas = (self.bounds[:, 2:] - self.bounds[:, :2]).prod(axis=1)
        self.centroids = (self.bounds[:, :2] + self.bounds[:, 2:]) / 2

    def intersections(self, pairs: np.ndarray) -> np.ndarray:
        """Return the area that each pair of boxes has in common."""
        along_x, along_y = self._overlap_lengths(pairs)
        return np.maximum(along_x, 0) * np.maximum(along_y, 0)

    def distances(self, pairs: np.ndarray) -> np.ndarray:
        """Return the gap between each pair of boxes, from their gaps along x and along y."""
        along_x, along_y = self._overlap_lengths(pairs)
        return np.hypot(np.minimum(along_x, 0), np.minimum(along_y, 0))

    def may_enclose(self, pairs: np.ndarray) -> np.ndarray:
        """Return False for every pair: a box is convex, so it is never on both sides of a point outside it."""
        return np.zeros(len(pairs), bool)

    def _integrate_forces(self, pairs: np.ndarray, bins: Bins, caps: np.ndarray, n_jobs: int | None) -> Array:
        """Return the pairs' histograms in closed form. That is too quick to gain from threads."""
        from ..ops.box_forces import box_forces  # Numba is slow to load.

        return box_forces(self.bounds, pairs, bins, caps)
