"""This module reads the scenes of COCO files, GeoJSON files and label images."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image

from ..forces.frames import Frames
from ..forces.regions.boxes import corners_of_annotation
from ..images.conversion import upright
from ..images.files import ImageError, open_image
from .scenes import Scene, id_array, own_ids

_JSON_SUFFIXES = (".json", ".geojson")
# The properties that commonly say what a GeoJSON feature is, in order of preference.
_LABEL_PROPERTIES = ("name", "label", "class", "category")


def is_annotation_source(objects: Any) -> bool:
    """Return whether `objects` is a file's name, or a whole COCO file that has been loaded."""
    is_coco = isinstance(objects, Mapping) and isinstance(objects.get("annotations"), list)
    return is_coco or isinstance(objects, str | os.PathLike)


def read_scenes(source: Any, as_boxes: bool = False) -> list[Scene]:
    """Return the scenes of a file or of a loaded COCO dictionary. There is at least one, which may be empty.

    With `as_boxes`, COCO's boxes replace its segmentations.
    """
    if isinstance(source, Mapping):
        return _coco_scenes(source, "objects", as_boxes)
    name = os.fspath(source)
    if Path(source).suffix.lower() not in _JSON_SUFFIXES:
        image = pa.scalar(os.fsencode(name).decode(errors="backslashreplace"))
        return [Scene(Frames.of(read_label_image(source), "labels"), None, name, constants={"image": image})]
    try:
        content = json.loads(Path(source).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not JSON in UTF-8, UTF-16 or UTF-32: {error}.") from None
    if isinstance(content, list):  # COCO's results format
        content = {"annotations": content}
    if isinstance(content, dict) and content.get("type") == "FeatureCollection":
        return [_geojson_scene(content, name)]
    if not is_annotation_source(content) or not isinstance(content, dict):
        raise ValueError(f"{name} is neither a COCO file with `annotations` nor a GeoJSON FeatureCollection.")
    return _coco_scenes(content, name, as_boxes)


def _records(content: Mapping, key: str, required: tuple[str, ...], name: str) -> list[dict]:
    """Return one of a file's lists of dictionaries, each of which has a number or text under the `required` keys."""
    records = content.get(key) or []
    if not isinstance(records, list):
        raise ValueError(f"{name}: `{key}` must be a list.")
    for number, record in enumerate(records):
        if not isinstance(record, dict):
            raise ValueError(f"{name}: `{key}` must hold dictionaries, but entry {number} is not one.")
        for field in required:
            if not isinstance(record.get(field), int | float | str):
                raise ValueError(f"{name}: entry {number} of `{key}` has no `{field}`.")
    return records


def _id_text(id: Any) -> str:
    """Return one spelling for an id, since tools write 7 in one place and "7" or 7.0 in another."""
    return str(int(id) if isinstance(id, float) and id.is_integer() else id)


def _coco_scenes(content: Mapping, name: str, as_boxes: bool) -> list[Scene]:
    """Return one scene for each annotated image of a loaded COCO file. `name` stands for the file in error messages."""
    annotations = _records(content, "annotations", ("image_id",), name)
    file_names = {
        _id_text(image["id"]): image.get("file_name") for image in _records(content, "images", ("id",), name)
    }
    categories = {
        _id_text(entry["id"]): entry.get("name") for entry in _records(content, "categories", ("id",), name)
    }
    if any("segments_info" in annotation for annotation in annotations):
        raise ValueError(
            f"{name} is in COCO's panoptic format, whose objects are in its PNG files. Pass those."
        )

    ids = id_array(own_ids(annotations))
    image_ids = id_array([annotation["image_id"] for annotation in annotations])
    category_ids = [annotation.get("category_id") for annotation in annotations]
    category_keys = [None if id is None else _id_text(id) for id in category_ids]
    # A category that the file does not name goes by its id.
    class_labels = _text_array([None if key is None else categories.get(key) or key for key in category_keys])
    numbers_by_image = defaultdict(list)
    for number, annotation in enumerate(annotations):
        numbers_by_image[_id_text(annotation["image_id"])].append(number)

    scenes = []
    # A file without annotations gives one empty scene, so that its table still has columns.
    for key, numbers in (numbers_by_image or {"": []}).items():
        in_image = [annotations[number] for number in numbers]
        rows = np.array(numbers, np.int64)
        scene_ids = ids.take(rows)
        object_names = [f"{name}: annotation {id}" for id in scene_ids.to_pylist()]
        frames = Frames.of(in_image, "boxes" if as_boxes else "polygons", one_frame=True)
        if frames.kind == "boxes":
            frames = Frames.of(list(map(_box_corners, in_image, object_names)), "boxes", one_frame=True)
        constants = {
            "image": _text_array([file_names.get(key) or key])[0],
            "image_id": image_ids[numbers[0]] if numbers else pa.scalar(None, image_ids.type),
        }
        scenes.append(
            Scene(frames, scene_ids, f"{name}: image {key}", object_names, class_labels.take(rows), constants)
        )
    return scenes


def _box_corners(annotation: dict, name: str) -> list[float]:
    """Return x1, y1, x2, y2 of a COCO annotation's box. An error message starts with the annotation's `name`."""
    try:
        return corners_of_annotation(annotation).tolist()
    except ValueError as error:
        raise ValueError(f"{name}: {error}.") from None


def _text_array(values: list[Any]) -> pa.Array:
    """Return values as an Arrow array of strings. Half of a surrogate pair, which JSON allows, is escaped."""
    return pa.array(
        [None if value is None else str(value).encode(errors="backslashreplace") for value in values],
        pa.string(),
    )


def _geojson_scene(content: Mapping, name: str) -> Scene:
    """Return the scene of a loaded GeoJSON FeatureCollection. `name` stands for the file in error messages."""
    features = _records(content, "features", (), name)
    properties = []
    for number, feature in enumerate(features):
        if "geometry" not in feature or not isinstance(feature["geometry"], dict | None):
            raise ValueError(f"{name}: feature {number} has no `geometry`.")
        given = feature.get("properties")
        properties.append(
            {key.lower(): value for key, value in given.items()} if isinstance(given, dict) else {}
        )

    ids = own_ids(features)
    if isinstance(ids, range):  # GDAL and GeoPandas write an id column among the properties.
        ids = own_ids(properties)
    class_labels = None
    for key in _LABEL_PROPERTIES:
        if any(key in given for given in properties):
            class_labels = _text_array([given.get(key) for given in properties])
            break
    geometries = [{"type": "Feature", "geometry": feature["geometry"]} for feature in features]
    frames = Frames.of(geometries, "polygons", one_frame=True)
    object_names = [f"{name}: feature {id}" for id in ids]
    return Scene(frames, id_array(ids), name, object_names, class_labels)


def read_label_image(path: str | os.PathLike) -> np.ndarray:
    """Read an image in which each object has its own value, palette entry or color, and the background has 0.

    A color's label is R + 256 G + 256² B, as in COCO's panoptic format.
    """
    with open_image(path) as image:
        if image.format in ("JPEG", "MPO") or image.info.get("is_lossy", False):
            raise ImageError(
                "it is compressed with loss, which mixes labels. Save label images as PNG or TIFF"
            )
        label_map = _read_wide_tiff(path) if image.format == "TIFF" else None
        if label_map is None:
            label_map = _label_map_of_image(upright(image))
        if label_map.dtype.kind != "f":
            return label_map
        if not (np.isfinite(label_map) & (label_map == np.rint(label_map))).all():
            raise ImageError("it holds fractions, so it is not a label image")
        return label_map.astype(np.int64)


def _label_map_of_image(image: Image.Image) -> np.ndarray:
    """Return an image's gray levels, palette entries or packed colors as a label map. Transparent pixels get 0."""
    if len(image.getbands()) == 1:
        return np.asarray(image)
    red, green, blue, alpha = np.moveaxis(np.asarray(image.convert("RGBA")).astype(np.int32), 2, 0)
    is_gray = (red == green).all() and (red == blue).all()
    return (red if is_gray else red | green << 8 | blue << 16) * (alpha > 0)


def _read_wide_tiff(path: str | os.PathLike) -> np.ndarray | None:
    """Return a TIFF file's samples if they are wider than the 16 bits that Pillow holds exactly, or else None.

    A stack of planes is refused with an `ImageError`.
    """
    import tifffile  # It is slow to import, and annotation files never need it.

    with tifffile.TiffFile(path, _multifile=False) as tiff:
        series = tiff.series[0]
        sizes = zip(series.axes, series.shape, strict=True)
        n_planes = math.prod(size for axis, size in sizes if axis not in "YXS")
        if n_planes > 1:
            raise ImageError(
                f"it is a stack of {n_planes} planes. Save each plane as a label image of its own"
            )
        page = series.keyframe
        return page.asarray() if page.samplesperpixel == 1 and series.dtype.itemsize > 2 else None
