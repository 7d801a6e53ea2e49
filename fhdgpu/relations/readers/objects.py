"""Reading a scene from objects in memory: arrays, lists, dictionaries and data frames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...forces.frames import Frames, features_of
from ...forces.regions import run_lengths_of
from ...forces.regions.detections import are_detections, is_supervision
from ...forces.regions.geometries import is_geographic
from ...forces.regions.systems import crs_of
from ..scenes import Scene
from .columns import id_array, own_ids, text_array, with_distinct_ids
from .label_images import scene_of_label_map
from .options import ReadOptions
from .scans import scene_of_volume


def scene_of(objects: Any, options: ReadOptions, ids: Sequence[Any] | None = None) -> Scene:
    """Return the scene for the arguments of `relation_table`. Without `ids`, the objects' own are used."""
    labels = None
    crs = crs_of([objects]) if options.crs is None else options.crs
    if are_detections(objects):
        labels = [found.label for found in objects]
    elif isinstance(objects, list) and any(isinstance(item, Mapping) and "label" in item for item in objects):
        labels = [item.get("label") if isinstance(item, Mapping) else None for item in objects]
    elif is_supervision(objects):
        labels = objects.data.get("class_name", objects.class_id)
        ids = objects.tracker_id if ids is None else ids
    elif _is_keyed_by_id(objects):
        ids = list(objects) if ids is None else ids
        objects = list(objects.values())
    elif ids is None and _has_pandas_index(objects) and options.kind != "labels":
        ids = objects.index.tolist()
        objects = features_of(objects)
        objects = objects if isinstance(objects, list) else objects.to_numpy()
    if options.kind == "labels" and getattr(objects, "ndim", None) == 3:
        scene = scene_of_volume(objects, options)
    else:
        scene = _planar_scene(Frames.of(objects, options.kind, one_frame=True, crs=crs), options)
    given = scene.ids if ids is None else id_array(ids)
    if len(given) != len(scene.ids):
        raise ValueError(f"ids has {len(given)} entries, but there are {len(scene.ids)} objects.")
    return with_distinct_ids(
        [replace(scene, ids=given, labels=scene.labels if labels is None else text_array(labels))]
    )[0]


def _planar_scene(frames: Frames, options: ReadOptions) -> Scene:
    """Return the scene of one frame."""
    items = frames.frames[0]
    if frames.kind == "labels":
        return scene_of_label_map(items, options)
    return Scene(objects=frames, ids=id_array(own_ids(items)), y_up=options.y_up)


def _has_pandas_index(objects: Any) -> bool:
    """Return whether `objects` is a data frame or a series. A list's `index` is only a method."""
    return hasattr(getattr(objects, "index", None), "tolist")


def _is_keyed_by_id(objects: Any) -> bool:
    """Return whether `objects` is a dictionary from ids to objects, rather than GeoJSON or a run-length encoding."""
    if not isinstance(objects, Mapping):
        return False
    is_collection = isinstance(objects.get("type"), str) and "features" in objects
    return not (is_collection or is_geographic(objects) or run_lengths_of(objects))
