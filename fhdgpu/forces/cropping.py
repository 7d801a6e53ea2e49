"""Objects cropped to their boxes, from masks and label maps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..backends import MAX_SIDE, Array, Backend, Batch, offsets_of, on_gpu_of, run
from ..images import check_unit_range
from .soft.crops import MEMBERSHIP_ADVICE

#: The most objects in one frame. Their pairs' histograms take 6 GB at 180 directions.
MAX_OBJECTS = 2048
_CROPPED_PIXELS = 32  # about as much work as one pixel in the driver's unit


@dataclass(frozen=True)
class CroppedObjects:
    crops: Batch  # uint8 zeros and ones, or float64 memberships; an empty object has no pixels
    boxes: np.ndarray  # (objects, 4) int64: top, left, height and width in the object's frame


def crop_masks(backend: Backend, stacks: Sequence[Array], names: Sequence[str]) -> CroppedObjects:
    """Every mask of every (..., H, W) stack, in order."""
    parts = [part for pair in zip(stacks, names, strict=True) for part in _crop_in_pieces(backend, *pair)]
    if len(parts) == 1:
        return parts[0]
    boxes = np.concatenate([part.boxes for part in parts])
    return CroppedObjects(Batch.of(backend.join([part.crops.values for part in parts]), boxes[:, 2:]), boxes)


def check_sides(raster: Array, name: str) -> None:
    if max(raster.shape[-2:]) > MAX_SIDE:
        raise ValueError(f"{name} has shape {raster.shape}; its sides can be at most {MAX_SIDE} pixels.")


def _crop_in_pieces(backend: Backend, stack: Array, name: str) -> list[CroppedObjects]:
    """Only the crops need to fit the device all at once."""
    if stack.dtype.kind not in "biuf":
        raise ValueError(f"{name} has type {stack.dtype}; it must hold booleans, integers or floats.")
    check_sides(stack, name)
    if stack.ndim == 2 or stack.size <= backend.BUDGET:
        return [_crop_batch(backend, stack, name)]

    def crop(piece: slice) -> list[CroppedObjects]:
        part = stack[piece]
        return (
            _crop_in_pieces(backend, part[0], name) if len(part) == 1 else [_crop_batch(backend, part, name)]
        )

    costs = np.full(len(stack), stack[0].size // _CROPPED_PIXELS + 1)
    return [shapes for done in run(backend, crop, costs, 1) for shapes in done]


def _crop_batch(backend: Backend, stack: Array, name: str) -> CroppedObjects:
    height, width = stack.shape[-2:]
    count = math.prod(stack.shape[:-2])
    values = backend.to_device(stack).reshape(-1)
    inside = (values if values.dtype.itemsize == 1 else values != 0).view(np.uint8)
    frames = Batch(inside, np.arange(count + 1) * (height * width), np.full((count, 2), (height, width)))
    if values.dtype.kind == "f":
        # NaN is not zero, so whatever is wrong lies inside a box.
        values = values if values.dtype.itemsize in (4, 8) else values.astype(float)
        crops, boxes = backend.crop_to_boxes(values, frames)
        if not bool(((crops.values == 0) | (crops.values == 1)).all()):
            return CroppedObjects(
                crops.with_values(check_unit_range(crops.values, name, MEMBERSHIP_ADVICE)), boxes
            )
        return CroppedObjects(crops.with_values(crops.values.astype(np.uint8)), boxes)
    return CroppedObjects(*backend.crop_to_boxes(inside, frames))


def check_count(count: int, what: str) -> None:
    if count > MAX_OBJECTS:
        raise ValueError(
            f"objects has {count} {what} in one frame; at most {MAX_OBJECTS} can all be paired. "
            "`relation_table` takes any number if the pairs are limited."
        )


def crop_label_maps(
    backend: Backend, maps: Sequence[Array], names: Sequence[str]
) -> tuple[CroppedObjects, list[int]]:
    """The objects 1 to K of each label map, K being its highest label; and each K."""
    counts = []
    for labels, name in zip(maps, names, strict=True):
        with on_gpu_of(labels):
            if labels.dtype.kind not in "biu" or (labels.size and int(labels.min()) < 0):
                raise ValueError(f"{name} must hold integer labels: 0 for the background, and 1 to K.")
            check_sides(labels, name)
            counts.append(int(labels.max()) if labels.size else 0)
        check_count(
            counts[-1], "labels (number them from 1, as `skimage.segmentation.relabel_sequential` does)"
        )
    flat = backend.join([labels.reshape(-1) for labels in maps]).astype(np.int32, copy=False)
    return crop_labels(backend, Batch.of(flat, [labels.shape for labels in maps]), counts), counts


def crop_labels(backend: Backend, labels: Batch, counts: Sequence[int]) -> CroppedObjects:
    """The objects 1 to `counts[i]` of each int32 label map."""
    firsts = offsets_of(counts)
    boxes = backend.label_boxes(labels, firsts)
    frames = np.repeat(np.arange(len(labels)), counts)
    widths = labels.shapes[frames, 1]
    starts = labels.offsets[frames] + boxes[:, 0] * widths + boxes[:, 1]
    windows = np.column_stack([starts, widths, boxes[:, 2:], np.arange(len(boxes)) - firsts[frames] + 1])
    return CroppedObjects(backend.crop(labels.values, windows), boxes)
