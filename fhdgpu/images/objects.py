"""Finding the object in each image of a batch, and cutting it out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..backends import Backend, Batch, Finding, Keep
from ..backends.backgrounds import BackgroundSearch, ReportField
from .stacks import PackedImages, Source

#: The values of the `object` setting.
OBJECTS = {"auto": Keep.ALL, "central": Keep.CENTRAL, "largest": Keep.LARGEST, "whole": Keep.ALL}


@dataclass(frozen=True)
class Objects:
    """Objects cropped to their boxes and scaled down. An image without one is a single outside pixel."""

    pixels: Batch  # (pixels, 4) uint8: RGB and 255 inside, zeros outside
    boxes: np.ndarray  # (images, 4) top, left, height and width in the image; zeros if there is none
    sources: np.ndarray  # (images,) uint8: how each was found, a `Source`
    flags: np.ndarray  # (images,) uint8: a sum of `ObjectFlag` values


class Located(NamedTuple):
    """The fields of `Objects` that are known before the objects are cut out."""

    boxes: np.ndarray
    sources: np.ndarray
    flags: np.ndarray


def check_object_settings(object: str, max_side: int | None) -> None:
    if object not in OBJECTS:
        raise ValueError(f"object must be one of {', '.join(map(repr, OBJECTS))}, not {object!r}.")
    if max_side is not None and not (isinstance(max_side, int | np.integer) and max_side > 0):
        raise ValueError(f"max_side must be a positive integer or None, not {max_side!r}.")


def cut_out_objects(backend: Backend, pictures: PackedImages, object: str, max_side: int | None) -> Objects:
    """Find each image's object, crop it to its bounding box, and scale it down to `max_side`."""
    located = mask_objects(backend, pictures, object)
    crops = np.maximum(located.boxes, (0, 0, 1, 1))
    shapes = crops[:, 2:]
    if max_side is not None:
        longest = np.maximum(shapes.max(axis=1, keepdims=True), max_side)
        shapes = np.maximum((shapes * max_side + longest // 2) // longest, 1)
    return Objects(backend.resample(pictures.pixels, pictures.masks, crops, shapes), *located)


def mask_objects(backend: Backend, pictures: PackedImages, object: str, with_specks: bool = False) -> Located:
    """Overwrite the masks of the images that came without one, so that they are non-zero on the object."""
    sources = pictures.sources
    if object == "whole":
        return Located(backend.bounding_boxes(pictures.masks), sources, np.zeros(len(sources), np.uint8))
    keep = Keep.WITH_SPECKS if with_specks and object == "auto" else OBJECTS[object]
    searches = np.where(
        sources == Source.WHOLE,
        np.uint8(BackgroundSearch.INSIDE_FRAME),
        np.uint8(BackgroundSearch.MASK_GIVEN),
    )
    reports = backend.find_objects(pictures.pixels, pictures.masks, searches, keep)
    # With nothing inside it, what looked like a frame is a narrow margin around the object.
    is_margin = (reports[:, ReportField.HEIGHT] == 0) & (reports[:, ReportField.FRAMED] == 1)
    if is_margin.any():
        searches = np.where(
            is_margin, np.uint8(BackgroundSearch.AT_BORDER), np.uint8(BackgroundSearch.MASK_GIVEN)
        )
        again = backend.find_objects(pictures.pixels, pictures.masks, searches, keep)
        reports[is_margin] = again[is_margin]
    removed = reports[:, ReportField.FINDING] > Finding.WHOLE
    return Located(
        boxes=reports[:, ReportField.TOP : ReportField.WIDTH + 1].copy(),
        sources=np.where(removed, np.uint8(Source.BACKGROUND), sources),
        flags=reports[:, ReportField.FLAGS].astype(np.uint8),
    )
