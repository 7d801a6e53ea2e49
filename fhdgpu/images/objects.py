"""Finding the object in each image of a batch, and cutting it out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..runtime import Backend, Batch
from .ops.boxes import bounding_boxes
from .ops.find_objects import BackgroundSearch, Finding, Keep, ReportField, find_objects
from .ops.resample import resample
from .stacks import PackedImages, Source

#: The values of the `object` setting, and which connected components each keeps.
OBJECTS = {"auto": Keep.ALL, "central": Keep.CENTRAL, "largest": Keep.LARGEST, "whole": Keep.ALL}

#: A box (top, left, height, width) is at least this, so that an image without an object keeps one pixel.
_SMALLEST_BOX = np.array([0, 0, 1, 1])


@dataclass(frozen=True)
class Objects:
    """Objects cropped to their bounding boxes and scaled down. An image without one is a single outside pixel."""

    pixels: Batch  # (pixels, 4) uint8: RGB and 255 inside, zeros outside
    boxes: np.ndarray  # (images, 4) top, left, height and width in the image; zeros if there is none
    sources: np.ndarray  # (images,) uint8: how each was found, a `Source`
    flags: np.ndarray  # (images,) uint8: a sum of `ObjectFlag` values
    frames: Batch | None = None  # if asked for: the `pixels` that `object="whole"` would give


class ObjectLocations(NamedTuple):
    """The fields of `Objects` that are known before the objects are cut out."""

    boxes: np.ndarray
    sources: np.ndarray
    flags: np.ndarray


def check_object_settings(object: str, max_side: int | None) -> None:
    """Raise ValueError unless `object` is one of `OBJECTS`, and `max_side` is a positive integer or None."""
    if object not in OBJECTS:
        raise ValueError(f"object must be one of {', '.join(map(repr, OBJECTS))}, not {object!r}.")
    if max_side is not None and not (isinstance(max_side, int | np.integer) and max_side > 0):
        raise ValueError(f"max_side must be a positive integer or None, not {max_side!r}.")


def cut_out_objects(backend: Backend, images: PackedImages, object: str, max_side: int | None) -> Objects:
    """Find each image's object, crop it to its bounding box, and scale it down to `max_side`."""
    locations = mask_objects(backend, images, object)
    boxes = np.maximum(locations.boxes, _SMALLEST_BOX)
    shapes = boxes[:, 2:]
    if max_side is not None and shapes.max() > max_side:
        # Each shape is multiplied by max_side over its longest side, if that is less than 1, and rounded.
        longest = np.maximum(shapes.max(axis=1, keepdims=True), max_side)
        shapes = np.maximum((shapes * max_side + longest // 2) // longest, 1)
    return Objects(resample(backend, images.pixels, images.masks, boxes, shapes), *locations)


def mask_objects(
    backend: Backend, images: PackedImages, object: str, with_specks: bool = False
) -> ObjectLocations:
    """Overwrite the masks of the images that came without one, so that they are non-zero on the object.

    `with_specks` makes `object="auto"` keep even the smallest components.
    """
    # NumPy is slow to take an enum's member as an operand, so their values are used.
    sources = images.sources
    if object == "whole":
        return ObjectLocations(
            bounding_boxes(backend, images.masks), sources, np.zeros(len(sources), np.uint8)
        )
    keep = Keep.WITH_SPECKS if with_specks and object == "auto" else OBJECTS[object]

    def search(is_searched: np.ndarray, how: BackgroundSearch) -> np.ndarray:
        """Search some of the images for their background, and return the reports on all."""
        searches = np.where(is_searched, how.value, BackgroundSearch.MASK_GIVEN.value).astype(np.uint8)
        return find_objects(backend, images.pixels, images.masks, searches, keep)

    reports = search(sources == Source.WHOLE.value, BackgroundSearch.INSIDE_FRAME)
    if not reports[:, ReportField.HEIGHT].all():
        # With nothing inside it, what looked like a frame is a narrow margin around the object.
        is_margin = (reports[:, ReportField.HEIGHT] == 0) & (reports[:, ReportField.FRAMED] == 1)
        if is_margin.any():
            reports[is_margin] = search(is_margin, BackgroundSearch.AT_BORDER)[is_margin]
    has_background = reports[:, ReportField.FINDING] > Finding.WHOLE.value
    return ObjectLocations(
        boxes=reports[:, ReportField.TOP : ReportField.WIDTH + 1].copy(),
        sources=np.where(has_background, Source.BACKGROUND.value, sources),
        flags=reports[:, ReportField.FLAGS].astype(np.uint8),
    )
