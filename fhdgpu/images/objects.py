"""Finding the object in each picture, and cutting it out."""

from dataclasses import dataclass

import numpy as np

from ..backends import Backend, Batch, Finding, Keep, to_host
from .pictures import Pictures, Source

#: The values of the `object` setting.
OBJECTS = {"auto": Keep.ALL, "central": Keep.CENTRAL, "largest": Keep.LARGEST, "whole": Keep.ALL}


@dataclass(frozen=True)
class Objects:
    """Objects cropped to their boxes and scaled down. A picture without one is a single outside pixel."""

    pixels: Batch  # (pixels, 4) uint8: RGB and 255 inside, zeros outside
    boxes: np.ndarray  # (images, 4) top, left, height and width in the picture; zeros if there is none
    sources: np.ndarray  # (images,) how each was found, a `Source`


def check_object_settings(object: str, max_side: int | None) -> None:
    if object not in OBJECTS:
        raise ValueError(f"object must be one of {', '.join(map(repr, OBJECTS))}, not {object!r}.")
    if max_side is not None and not (isinstance(max_side, int | np.integer) and max_side > 0):
        raise ValueError(f"max_side must be a positive integer or None, not {max_side!r}.")


def cut_out_objects(backend: Backend, pictures: Pictures, object: str, max_side: int | None) -> Objects:
    masks, boxes, sources = find_objects(backend, pictures, object)
    crops = np.maximum(boxes, (0, 0, 1, 1))
    shapes = crops[:, 2:]
    if max_side is not None:
        longest = np.maximum(shapes.max(axis=1, keepdims=True), max_side)
        shapes = np.maximum((shapes * max_side + longest // 2) // longest, 1)
    return Objects(backend.resample(pictures.pixels, masks, crops, shapes), boxes, sources)


def find_objects(backend: Backend, pictures: Pictures, object: str) -> tuple[Batch, np.ndarray, np.ndarray]:
    """Each object's mask (non-zero inside), its box and its `Source`."""
    masks, sources = pictures.masks, pictures.sources
    sought = sources == Source.WHOLE
    if object == "whole" or not sought.any():
        return masks, backend.bounding_boxes(masks), sources
    pixels, may_be_framed = pictures.pixels, np.ones(len(masks), bool)
    while True:
        models = backend.fit_backgrounds(pixels, may_be_framed)
        distances = backend.background_distances(pixels, models)
        findings, tolerances = backend.judge_backgrounds(
            pixels, distances, backend.histograms(distances), models
        )
        if not sought.all():
            findings *= backend.table(sought)
        backend.select_objects(distances, findings, tolerances, OBJECTS[object], masks)
        boxes = backend.bounding_boxes(masks)
        # With nothing inside it, what looked like a frame is a narrow margin around the object.
        empty = boxes[:, 2] == 0
        if not (empty.any() and to_host(models)[empty, 12].any()):
            break
        may_be_framed &= ~empty
    removed = to_host(findings) > Finding.WHOLE
    return masks, boxes, np.where(removed, np.uint8(Source.BACKGROUND), sources)
