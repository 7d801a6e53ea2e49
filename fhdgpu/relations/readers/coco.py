"""Reading COCO's datasets and results."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ...forces.frames import Frames
from ...forces.regions.boxes import corners_of_annotation
from ..scenes import Scene
from .columns import id_array, id_text, own_ids, text_array
from .options import ReadOptions


def is_dataset(content: Any) -> bool:
    """Return whether `content` is a whole COCO file that has been loaded."""
    return isinstance(content, Mapping) and isinstance(content.get("annotations"), list)


def read(content: Any, name: str, options: ReadOptions) -> list[Scene]:
    """Return one scene for each annotated image of a loaded COCO file. `name` stands for the file in error messages."""
    if isinstance(content, list):  # COCO's results format
        content = {"annotations": content}
    annotations = _records(content, "annotations", ("image_id",), name)
    file_names = {
        id_text(image["id"]): image.get("file_name") for image in _records(content, "images", ("id",), name)
    }
    categories = {
        id_text(entry["id"]): entry.get("name") for entry in _records(content, "categories", ("id",), name)
    }
    if any("segments_info" in annotation for annotation in annotations):
        raise ValueError(
            f"{name} is in COCO's panoptic format, whose objects are in its PNG files. Pass those."
        )

    ids = id_array(own_ids(annotations))
    image_ids = id_array([annotation["image_id"] for annotation in annotations])
    category_ids = [annotation.get("category_id") for annotation in annotations]
    category_keys = [None if id is None else id_text(id) for id in category_ids]
    # A category that the file does not name goes by its id.
    class_labels = text_array([None if key is None else categories.get(key) or key for key in category_keys])
    numbers_by_image = defaultdict(list)
    for number, annotation in enumerate(annotations):
        numbers_by_image[id_text(annotation["image_id"])].append(number)

    scenes = []
    # A file without annotations gives one empty scene, so that its table still has columns.
    for key, numbers in (numbers_by_image or {"": []}).items():
        in_image = [annotations[number] for number in numbers]
        rows = np.array(numbers, np.int64)
        scene_ids = ids.take(rows)
        object_names = [f"{name}: annotation {id}" for id in scene_ids.to_pylist()]
        frames = Frames.of(in_image, "boxes" if options.kind == "boxes" else "polygons", one_frame=True)
        if frames.kind == "boxes":
            frames = Frames.of(list(map(_box_corners, in_image, object_names)), "boxes", one_frame=True)
        constants = {
            "image": text_array([file_names.get(key) or key])[0],
            "image_id": image_ids[numbers[0]] if numbers else pa.scalar(None, image_ids.type),
        }
        scenes.append(
            Scene(
                objects=frames,
                ids=scene_ids,
                labels=class_labels.take(rows),
                coordinates=options.plane(),
                name=f"{name}: image {key}",
                constants=constants,
            )
        )
    return scenes


def _box_corners(annotation: dict, name: str) -> list[float]:
    """Return x1, y1, x2, y2 of a COCO annotation's box. An error message starts with the annotation's `name`."""
    try:
        return corners_of_annotation(annotation).tolist()
    except ValueError as error:
        raise ValueError(f"{name}: {error}.") from None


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
