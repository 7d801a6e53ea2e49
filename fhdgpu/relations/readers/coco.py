"""Reading COCO's datasets and results, with the dialects that CVAT and Segment Anything (SAM) write."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...forces.frames import Frames
from ...forces.regions import read_geometries, run_lengths_of
from ...forces.regions.boxes import corners_of_annotation, rotation_of
from ...forces.regions.geometries import has_segmentation
from ...forces.regions.run_lengths import read_runs
from ..scenes import Scene
from .columns import id_array, id_text, own_ids, text_array
from .options import ReadOptions


@dataclass(frozen=True, kw_only=True)
class CocoScene(Scene):
    """The scene of one image of a COCO file."""

    category_ids: list[Any]  # each object's, as the file gives it


def is_dataset(content: Any) -> bool:
    """Return whether `content` is a whole COCO file that has been loaded."""
    return isinstance(content, Mapping) and isinstance(content.get("annotations"), list)


def read(content: Any, name: str, options: ReadOptions) -> list[Scene]:
    """Return a scene for each image of a loaded dataset or list of results. Images without annotations come last."""
    if isinstance(content, list):
        content = {"annotations": content}
    annotations = [entry if isinstance(entry, Mapping) else {} for entry in content["annotations"]]
    if any("segments_info" in annotation for annotation in annotations):
        raise ValueError(
            f"{name} is in COCO's panoptic format, whose objects are in its PNG files. Pass those."
        )
    categories = {id_text(entry["id"]): entry.get("name") for entry in _records(content, "categories", name)}
    images = {id_text(image["id"]): image for image in _records(content, "images", name)}
    only_id = None
    if not any("image_id" in annotation for annotation in annotations) and len(images) <= 1:
        # SAM writes a file for each image, and describes that under `image` if at all.
        image = (
            content["image"] if isinstance(content.get("image"), Mapping) else next(iter(images.values()), {})
        )
        only_id = image.get("image_id", image.get("id", 0))
        images = {id_text(only_id): {"file_name": name, **image, "id": only_id}}

    numbers_by_image = defaultdict(list)
    homeless = []
    ids = id_array(own_ids(annotations))
    for number, annotation in enumerate(annotations):
        image_id = annotation.get("image_id", only_id)
        if not isinstance(image_id, int | float | str):
            homeless.append((f"{name}: annotation {ids[number]}", "it has no `image_id`"))
            continue
        key = id_text(image_id)
        numbers_by_image[key].append(number)
        if key not in images:
            images[key] = {"id": image_id, "file_name": annotation.get("file_name")}

    keys = list(dict.fromkeys([*numbers_by_image, *images]))
    image_ids = id_array([images[key]["id"] for key in keys])
    image_names = text_array([images[key].get("file_name") or key for key in keys])
    scenes: list[Scene] = []
    for key, image_name, image_id in zip(keys, image_names, image_ids, strict=True):
        constants = {"image": image_name, "image_id": image_id}
        if options.wants(constants):
            numbers = numbers_by_image[key]
            fields = _read_objects(annotations, numbers, ids, categories, name, options)
            scenes.append(CocoScene(**fields, name=f"{name}: image {key}", constants=constants))
    if not scenes:  # A table without rows still needs its columns.
        constants = {"image": pa.scalar(None, pa.string()), "image_id": pa.scalar(None, image_ids.type)}
        scenes.append(
            CocoScene(**_read_objects([], [], ids, {}, name, options), name=name, constants=constants)
        )
    scenes[0].skipped.extend(homeless)
    return scenes


def _read_objects(
    annotations: list[Mapping],
    numbers: list[int],
    ids: pa.Array,
    categories: dict,
    name: str,
    options: ReadOptions,
) -> dict[str, Any]:
    """Return the fields of the `CocoScene` that holds those of the annotations at `numbers` that can be read."""
    shapes = {}
    skipped = []
    for number in numbers:
        try:
            shapes[number] = _read_shape(annotations[number], options.kind == "boxes")
        except ValueError as error:
            skipped.append((f"{name}: annotation {ids[number]}", str(error).removeprefix(": ").rstrip(".")))
    if all(isinstance(shape, np.ndarray) for shape in shapes.values()):
        frames = Frames.of(np.array(list(shapes.values())).reshape(-1, 4), "boxes")
    else:
        items = [
            {"bbox": annotations[number]["bbox"]} if isinstance(shape, np.ndarray) else shape
            for number, shape in shapes.items()
        ]
        frames = Frames.of(items, "polygons", one_frame=True)
    kept = [annotations[number] for number in shapes]
    return {
        "objects": frames,
        "ids": ids.take(np.array(list(shapes), np.int64)),
        "labels": text_array([_label_of(annotation, categories) for annotation in kept]),
        "category_ids": [annotation.get("category_id") for annotation in kept],
        "y_up": bool(options.y_up),
        "skipped": skipped,
    }


def _read_shape(annotation: Mapping, as_box: bool) -> Any:
    """Return an annotation's checked shape: the corners of an upright box, run lengths, or a shapely geometry."""
    if as_box or not has_segmentation(annotation):
        if not rotation_of(annotation):
            return corners_of_annotation(annotation)
        annotation = {**annotation, "segmentation": None}
    encodings = run_lengths_of(annotation)
    if encodings is None:
        return read_geometries([annotation], [""])[0]
    read_runs(encodings)  # The runs are not kept, since they take many times the memory of their encoding.
    return annotation


def _label_of(annotation: Mapping, categories: dict[str, Any]) -> Any:
    """Return the name of an annotation's category, or its own `label`. A category without a name goes by its id."""
    category_id = annotation.get("category_id")
    key = None if category_id is None else id_text(category_id)
    return (key and categories.get(key)) or annotation.get("label", key)


def _records(content: Mapping, key: str, name: str) -> list[dict]:
    """Return one of a file's lists of dictionaries, each of which must have an `id`."""
    records = content.get(key) or []
    if not isinstance(records, list):
        raise ValueError(f"{name}: `{key}` must be a list.")
    for number, record in enumerate(records):
        if not isinstance(record, dict) or not isinstance(record.get("id"), int | float | str):
            raise ValueError(f"{name}: entry {number} of `{key}` has no `id`.")
    return records
