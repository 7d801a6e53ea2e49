"""The formats of the COCO data set: run-length masks, and annotations against which detections are judged."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from ..text_tables import clean_text

_MIN_IOU = 0.5


def run_lengths(mask: np.ndarray) -> dict[str, Any]:
    """Return an (H, W) bool mask in COCO's uncompressed run-length form, with the keys `size` and `counts`.

    Runs go down the columns. They alternate between outside and inside, starting with outside.
    """
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return {"size": list(mask.shape), "counts": np.diff(changes, prepend=0, append=mask.size).tolist()}


class TrueObject(NamedTuple):
    """An object that a scene is known to hold."""

    label: Any
    box: Sequence[float]  # left, top, width and height
    ignore: bool = False  # It counts neither as missed, nor a detection of it as right or false.


class Truth(NamedTuple):
    """The annotations of a COCO file."""

    category_ids: dict[str, Any]  # by name
    #: By the file's name: the parts of each path, and its id.
    images: dict[str, list[tuple[tuple[str, ...], Any]]]
    objects: dict[Any, list[TrueObject]]  # by the image's id

    @classmethod
    def read(cls, path: Path) -> "Truth":
        """Read a file of annotations. Raise ValueError if it is not in COCO's format."""
        images = defaultdict(list)
        objects = defaultdict(list)
        try:
            content = json.loads(path.read_bytes())
            names = {category["id"]: clean_text(str(category["name"])) for category in content["categories"]}
            for image in content["images"]:
                parts = PureWindowsPath(image["file_name"]).parts  # This splits at both kinds of slash.
                images[parts[-1]].append((parts, image["id"]))
            for one in content["annotations"]:
                box = np.asarray_chkfinite(one["bbox"], float).reshape(4).tolist()
                ignore = bool(one.get("iscrowd") or one.get("ignore"))
                objects[one["image_id"]].append(TrueObject(names[one["category_id"]], box, ignore))
        except (ValueError, LookupError, TypeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} does not hold COCO annotations: {cause}.") from None
        return cls({name: id for id, name in names.items()}, images, objects)

    def image_id(self, scene: str) -> Any:
        """Return the id of the image with a scene's file name or, among several, of the one whose folders agree."""
        own = PurePath(scene).parts
        named = self.images.get(own[-1], [])
        ids = [id for parts, id in named if len(named) == 1 or parts[-len(own) :] == own[-len(parts) :]]
        if len(ids) != 1:
            raise ValueError(f"`truth` has {'several images' if named else 'no image'} of this name")
        return ids[0]


def box_iou(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the intersection over union of two boxes, each left, top, width and height."""
    width = min(first[0] + first[2], second[0] + second[2]) - max(first[0], second[0])
    height = min(first[1] + first[3], second[1] + second[3]) - max(first[1], second[1])
    shared = max(width, 0) * max(height, 0)
    return shared / max(first[2] * first[3] + second[2] * second[3] - shared, 1e-9)


def judge(objects: Iterable[TrueObject], found: Iterable[Any]) -> list[bool | None]:
    """Return whether each detection is right, or None if it is of an ignored object. They come best first.

    A right detection has an object's `label`, and a `box` whose IoU with that object's is at least 0.5, one to one.
    """
    unmatched = list(objects)
    verdicts: list[bool | None] = []
    for detection in found:
        ious = [box_iou(one.box, detection.box) * (one.label == detection.label) for one in unmatched]
        if max(ious, default=0) < _MIN_IOU:
            verdicts.append(False)
        else:
            verdicts.append(None if unmatched.pop(int(np.argmax(ious))).ignore else True)
    return verdicts
