"""Cutting single objects out of masks and label maps."""

import numpy as np

from ..data import Batch
from .boxes import bounding_boxes
from .jit import jit, readonly


def crop(values: np.ndarray, windows: np.ndarray) -> Batch:
    shapes = windows[:, 2:4]
    fuzzy = values.dtype.kind == "f"
    crops = Batch.of(np.empty(shapes[:, 0] @ shapes[:, 1], np.float64 if fuzzy else np.uint8), shapes)
    _crop(readonly(values), windows, fuzzy, crops.offsets, crops.values)
    return crops


def crop_to_boxes(values: np.ndarray, masks: Batch) -> tuple[Batch, np.ndarray]:
    boxes = bounding_boxes(masks)
    pitches = masks.shapes[:, 1]
    windows = np.empty((len(masks), 5), np.int64)
    windows[:, 0] = masks.offsets[:-1] + boxes[:, 0] * pitches + boxes[:, 1]
    windows[:, 1] = pitches
    windows[:, 2:4] = boxes[:, 2:]
    windows[:, 4] = -1
    return crop(values, windows), boxes


@jit
def _crop(values: np.ndarray, windows: np.ndarray, fuzzy: bool, offsets: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(windows)):
        width, label = windows[i, 3], windows[i, 4]
        for y in range(windows[i, 2]):
            source, row = values[windows[i, 0] + y * windows[i, 1] :], out[offsets[i] + y * width :]
            for x in range(width):
                row[x] = source[x] if fuzzy else source[x] != 0 if label < 0 else source[x] == label


def overlaps(objects: Batch, pairs: np.ndarray) -> np.ndarray:
    out = np.zeros((len(pairs), 3))
    _overlap(objects.values, objects.offsets, objects.shapes, pairs, np.zeros(len(objects)), out)
    return out


@jit
def _overlap(
    values: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    pairs: np.ndarray,
    areas: np.ndarray,
    out: np.ndarray,
) -> None:
    for pair in range(len(pairs)):
        for side in range(2):
            i = pairs[pair, side]
            if areas[i] == 0:
                pixels, area = values[offsets[i] : offsets[i + 1]], 0
                for p in range(len(pixels)):
                    area += pixels[p]
                areas[i] = area
            out[pair, side] = areas[i]
        a, b, a_y, a_x, b_y, b_x = (
            pairs[pair, 0],
            pairs[pair, 1],
            pairs[pair, 2],
            pairs[pair, 3],
            pairs[pair, 4],
            pairs[pair, 5],
        )
        left, right, common = max(a_x, b_x), min(a_x + shapes[a, 1], b_x + shapes[b, 1]), 0
        for y in range(max(a_y, b_y), min(a_y + shapes[a, 0], b_y + shapes[b, 0])):
            first = values[offsets[a] + (y - a_y) * shapes[a, 1] + left - a_x :]
            second = values[offsets[b] + (y - b_y) * shapes[b, 1] + left - b_x :]
            for x in range(right - left):
                common += min(first[x], second[x])
        out[pair, 2] = common
