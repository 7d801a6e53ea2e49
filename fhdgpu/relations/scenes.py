"""This module defines a scene: the objects of one frame, with their ids and class labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from ..forces.cropping import CroppedObjects, crop_labels, highest_label
from ..forces.frames import Frames, check_y_is_down, features_of
from ..forces.regions import RasterRegions, Regions, run_lengths_of
from ..forces.regions.geometries import is_geographic
from ..runtime import Backend, Batch, as_array, to_host

# Up to this label, every number gets a bounding box. Beyond it, sorting the pixels' labels is cheaper.
_MAX_DENSE_LABEL = 1 << 20


@dataclass(frozen=True)
class Scene:
    """A scene holds the objects of one frame, with all that a table of their relations says about them."""

    frames: Frames  # It has exactly one frame.
    ids: pa.Array | None  # None for a label map whose labels serve as ids
    name: str = "objects"  # what error messages call the scene
    object_names: list[str] | None = None  # what error messages call each object
    labels: pa.Array | None = None  # each object's class label
    constants: dict[str, pa.Scalar] = field(
        default_factory=dict
    )  # the table's columns that identify the frame

    def own_ids(self) -> pa.Array:
        """Return the ids of a scene that is not a label map."""
        assert self.ids is not None
        return self.ids

    def regions(
        self, backend: Backend, spacing: tuple[float, ...], y_up: bool | None
    ) -> tuple[Regions, pa.Array]:
        """Return the objects as regions on a backend, and their ids.

        A label map gives only the labels that it holds.
        """
        if self.frames.kind != "labels":
            return self.frames.regions(backend, spacing, y_up, self.object_names)[0], self.own_ids()
        check_y_is_down(y_up)
        shapes, labels = _crop_present_labels(backend, self.frames.frames[0], self.name)
        if self.ids is None:
            return RasterRegions(backend, shapes, spacing), pa.array(labels)
        _check_ids(self.ids, len(labels))
        return RasterRegions(backend, shapes, spacing), self.ids


def scene_of(objects: Any, kind: str | None, ids: Sequence[Any] | None) -> Scene:
    """Return the scene for the arguments of `relation_table`. Without `ids`, the objects' own are used."""
    if _is_keyed_by_id(objects):
        ids = list(objects) if ids is None else ids
        objects = list(objects.values())
    elif ids is None and _has_pandas_index(objects) and kind != "labels":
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


def _has_pandas_index(objects: Any) -> bool:
    """Return whether `objects` is a data frame or a series. A list's `index` is only a method."""
    return hasattr(getattr(objects, "index", None), "tolist")


def _is_keyed_by_id(objects: Any) -> bool:
    """Return whether `objects` is a dictionary from ids to objects, rather than GeoJSON or a run-length encoding."""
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
    """Return ids as an Arrow array.

    Floats such as 7.0 become integers, and ids of mixed or nested types become text.
    """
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
    """Raise a ValueError unless there is one id for each object."""
    if len(ids) != n_objects:
        raise ValueError(f"ids has {len(ids)} entries, but there are {n_objects} objects.")


def _crop_present_labels(backend: Backend, given: Any, name: str) -> tuple[CroppedObjects, np.ndarray]:
    """Return a cropped mask for each label that a label map holds, however high, and those sorted labels."""
    label_map = as_array(given)
    highest = highest_label(label_map, name)
    if highest <= _MAX_DENSE_LABEL:
        labels = np.arange(1, highest + 1)
    else:
        label_map = to_host(label_map)
        labels = np.unique(label_map[label_map > 0])
        label_map = labels.searchsorted(label_map, "right")  # renumbered from 1
    flat = backend.to_device(label_map).reshape(-1).astype(np.int32, copy=False)
    objects = crop_labels(backend, Batch.of(flat, [label_map.shape]), [len(labels)])
    # An absent label has no pixels, so dropping its bounding box leaves the others' pixels in place.
    is_present = objects.crops.shapes[:, 0] > 0
    crops = Batch.of(objects.crops.values, objects.crops.shapes[is_present])
    return CroppedObjects(crops, objects.boxes[is_present]), labels[is_present].astype(np.int64)
