"""The objects of one frame, with their ids and names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from ..backends import Backend, Batch, as_array, to_host
from ..forces.cropping import CroppedObjects, check_sides, crop_labels
from ..forces.frames import Frames, check_y_is_down, features_of
from ..forces.regions import RasterRegions, Regions, run_lengths_of
from ..forces.regions.geometries import is_geographic

# Up to this label, every number gets a bounding box. Beyond it, sorting the pixels' labels is cheaper.
_DENSE_LABELS = 1 << 20


@dataclass(frozen=True)
class Scene:
    """One frame, as a table of relations needs it."""

    frames: Frames
    ids: pa.Array | None  # None for a label map, whose ids are its labels
    name: str = "objects"  # for errors
    object_names: list[str] | None = None  # for errors
    labels: pa.Array | None = None  # what each object is
    constants: dict[str, pa.Scalar] = field(default_factory=dict)  # columns that say which frame this is

    def own_ids(self) -> pa.Array:
        """Return the ids of a scene that is not a label map."""
        assert self.ids is not None
        return self.ids

    def regions(
        self, backend: Backend, spacing: tuple[float, ...], y_up: bool | None
    ) -> tuple[Regions, pa.Array]:
        """Return the objects and their ids."""
        if self.frames.kind != "labels":
            return self.frames.regions(backend, spacing, y_up, self.object_names)[0], self.own_ids()
        check_y_is_down(y_up)
        shapes, labels = _shapes_of_present_labels(backend, self.frames.frames[0], self.name)
        if self.ids is None:
            return RasterRegions(backend, shapes, spacing), pa.array(labels)
        _check_ids(self.ids, len(labels))
        return RasterRegions(backend, shapes, spacing), self.ids


def scene_of(objects: Any, kind: str, ids: Sequence[Any] | None) -> Scene:
    """Return the scene for the arguments of `relation_table`."""
    if _is_keyed_by_id(objects):
        ids = list(objects) if ids is None else ids
        objects = list(objects.values())
    elif ids is None and hasattr(getattr(objects, "index", None), "tolist") and kind != "labels":
        ids = objects.index.tolist()
        objects = features_of(objects)
        objects = objects if isinstance(objects, list) else objects.to_numpy()
    frames = Frames.of(objects, kind, one_frame=True)
    items = frames.frames[0]
    if frames.kind == "labels":
        return Scene(frames, None if ids is None else id_array(ids))
    found = id_array(own_ids(items) if ids is None else ids)
    _check_ids(found, len(items))
    return Scene(frames, found)


def _is_keyed_by_id(objects: Any) -> bool:
    if not isinstance(objects, Mapping):
        return False
    is_collection = isinstance(objects.get("type"), str) and "features" in objects
    return not (is_collection or is_geographic(objects) or run_lengths_of(objects))


def own_ids(items: Any) -> Sequence[Any]:
    """Return the `id` of each annotation or feature if all have one, or else positions."""
    if isinstance(items, list) and all(
        isinstance(item, Mapping) and item.get("id") is not None for item in items
    ):
        return [item["id"] for item in items] or range(0)
    return range(len(items))


def id_array(ids: Any) -> pa.Array:
    """Return ids as an Arrow array. Whole floats become integers, and ids of mixed types become text."""
    if isinstance(ids, range):
        return pa.array(np.arange(ids.start, ids.stop, ids.step))
    listed = ids.tolist() if hasattr(ids, "tolist") else list(ids)
    listed = [int(id) if isinstance(id, float) and id.is_integer() else id for id in listed]
    try:
        array = pa.array(listed, None if listed else pa.int64())
    except (pa.ArrowException, OverflowError):
        return pa.array(map(str, listed))
    return pa.array(map(str, listed)) if pa.types.is_nested(array.type) else array


def _check_ids(ids: pa.Array, n_objects: int) -> None:
    if len(ids) != n_objects:
        raise ValueError(f"ids has {len(ids)} entries, but there are {n_objects} objects.")


def _shapes_of_present_labels(backend: Backend, given: Any, name: str) -> tuple[CroppedObjects, np.ndarray]:
    """Return an object for each label that a map holds, however high, and those labels."""
    labels = as_array(given)
    if labels.dtype.kind not in "biu" or (labels.size and int(labels.min()) < 0):
        raise ValueError(
            f"{name} must hold integer labels: 0 for the background, and positive ones for objects."
        )
    check_sides(labels, name)
    highest = int(labels.max()) if labels.size else 0
    if highest <= _DENSE_LABELS:
        values = np.arange(1, highest + 1)
    else:
        labels = to_host(labels)
        values = np.unique(labels[labels > 0])
        labels = values.searchsorted(labels, "right")
    flat = backend.to_device(labels).reshape(-1).astype(np.int32, copy=False)
    shapes = crop_labels(backend, Batch.of(flat, [labels.shape]), [len(values)])
    is_present = shapes.boxes[:, 2] > 0
    boxes = shapes.boxes[is_present]
    return CroppedObjects(Batch.of(shapes.crops.values, boxes[:, 2:]), boxes), values[is_present].astype(
        np.int64
    )
