"""Reading COCO's datasets and results, with the dialects that CVAT and Segment Anything (SAM) write."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from ...forces.frames import Frames
from ...forces.regions import run_lengths_of
from ...forces.regions.boxes import corners_of_annotation, rotation_of
from ...forces.regions.geometries import has_segmentation, read_geometry
from ...forces.regions.run_lengths import read_runs
from ...text_tables import cell_text
from ..scenes import Scene
from .columns import id_array, own_ids, text_array
from .options import ReadOptions


@dataclass(frozen=True, kw_only=True)
class CocoScene(Scene):
    """The scene of one image of a COCO file."""

    category_ids: list[Any]  # each object's, as the file gives it


def is_dataset(content: Any) -> bool:
    """Return whether `content` is a whole COCO file that has been loaded."""
    return isinstance(content, Mapping) and isinstance(content.get("annotations"), list)


def spans_images(objects: Any) -> bool:
    """Return whether `objects` is a list of annotations or results that belong to several images."""
    is_records = isinstance(objects, list) and all(isinstance(item, Mapping) for item in objects)
    return is_records and len({cell_text(item.get("image_id")) for item in objects}) > 1


def read(content: Mapping, name: str, options: ReadOptions) -> list[Scene]:
    """Return a scene for each image of a loaded dataset. Images without annotations come last."""
    annotations = [entry if isinstance(entry, Mapping) else {} for entry in content["annotations"]]
    if any("segments_info" in annotation for annotation in annotations):
        raise ValueError(f"{name} is in COCO's panoptic format. Pass its PNG files, which hold the objects.")
    categories = {key: entry.get("name") for key, entry in _records(content, "categories", name).items()}
    images = _records(content, "images", name)
    only_id = None
    if not any("image_id" in annotation for annotation in annotations) and len(images) <= 1:
        # SAM writes a file for each image, and describes that under `image` if at all.
        image = content.get("image")
        image = image if isinstance(image, Mapping) else next(iter(images.values()), {})
        only_id = image.get("image_id", image.get("id", 0))
        images = {cell_text(only_id): {"file_name": name, **image, "id": only_id}}

    by_image = defaultdict(list)
    homeless = []
    for id, annotation in zip(own_ids(annotations), annotations, strict=True):
        image_id = annotation.get("image_id", only_id)
        if not isinstance(image_id, int | float | str):
            homeless.append((f"{name}: annotation {id}", "it has no `image_id`"))
            continue
        category = cell_text(annotation.get("category_id"))
        label = categories.get(category) or annotation.get("label", category or None)
        by_image[cell_text(image_id)].append({**annotation, "id": id, "label": label})
        images.setdefault(cell_text(image_id), {"id": image_id, "file_name": annotation.get("file_name")})

    keys = list(by_image | images)
    image_ids = id_array([images[key]["id"] for key in keys])
    image_names = text_array([images[key].get("file_name") or key for key in keys])
    scenes = []
    for key, image_name, image_id in zip(keys, image_names, image_ids, strict=True):
        constants = {"image": image_name, "image_id": image_id}
        if options.wants(constants):
            scenes.append(_scene(by_image[key], constants, name, options))
    if not scenes:  # A table without rows still needs its columns.
        constants = {"image": pa.scalar(None, pa.string()), "image_id": pa.scalar(None, image_ids.type)}
        scenes.append(_scene([], constants, name, options))
    scenes[0].skipped.extend(homeless)
    return scenes


def _scene(annotations: list[dict], constants: dict, name: str, options: ReadOptions) -> Scene:
    """Return the scene of those of an image's annotations that can be read. Each has an `id` and a `label`."""
    shapes, kept, skipped = [], [], []
    for annotation in annotations:
        try:
            shapes.append(_read_shape(annotation, options.kind == "boxes"))
            kept.append(annotation)
        except ValueError as error:
            skipped.append((f"{name}: annotation {annotation['id']}", str(error)))
    if all(isinstance(shape, np.ndarray) for shape in shapes):
        frames = Frames.of(np.reshape(shapes, (-1, 4)), "boxes")
    else:
        shapes = [shapely.box(*shape) if isinstance(shape, np.ndarray) else shape for shape in shapes]
        frames = Frames.of(shapes, "polygons", one_frame=True)
    return CocoScene(
        objects=frames,
        ids=id_array([annotation["id"] for annotation in kept]),
        labels=text_array([annotation["label"] for annotation in kept]),
        category_ids=[annotation.get("category_id") for annotation in kept],
        y_up=bool(options.y_up),
        name=f"{name}: image {constants['image_id']}",
        constants=constants,
        skipped=skipped,
    )


def _read_shape(annotation: Mapping, as_box: bool) -> Any:
    """Return an annotation's checked shape: the corners of an upright box, run lengths, or a shapely geometry."""
    if as_box or not has_segmentation(annotation):
        if not rotation_of(annotation):
            return corners_of_annotation(annotation)
        annotation = {**annotation, "segmentation": None}
    encodings = run_lengths_of(annotation)
    if encodings is None:
        return read_geometry(annotation)
    read_runs(encodings)  # The runs are not kept, since they take many times the memory of their encoding.
    return annotation


def _records(content: Mapping, key: str, name: str) -> dict[str, dict]:
    """Return one of a file's lists of dictionaries, by the `id` that each must have."""
    try:
        return {cell_text(record["id"]): record for record in content.get(key) or []}
    except (LookupError, TypeError):
        raise ValueError(f"{name}: `{key}` must be a list of records, each with an `id`.") from None
