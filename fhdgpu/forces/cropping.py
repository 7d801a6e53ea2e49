"""Cropping the objects of masks and label maps to their bounding boxes."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..images import check_unit_range
from ..images.ops.boxes import BoxField, label_boxes
from ..runtime import MAX_SIDE, Array, Backend, Batch, offsets_of, on_gpu_of, run
from .ops.crops import crop, crop_to_boxes
from .soft.crops import MEMBERSHIP_ADVICE

#: The most objects in one frame, which is one image's objects. Their pairs' histograms take 6 GB at 180 directions.
MAX_OBJECTS = 2048
#: The columns of a table of bounding boxes that hold the top and left, and those that hold the height and width.
BOX_CORNER = slice(BoxField.TOP, BoxField.LEFT + 1)
BOX_SHAPE = slice(BoxField.HEIGHT, BoxField.WIDTH + 1)
# Cropping this many pixels costs about one unit of a backend's budget.
_PIXELS_PER_COST = 32
# For stacks of up to this many pixels, copying them into one array is quicker than a call for each.
_MAX_JOINED_PIXELS = 1 << 17


class CroppedObjects(NamedTuple):
    """Objects that are each cropped to their bounding box, with where those boxes were."""

    crops: Batch  # uint8 zeros and ones, or float64 memberships; an empty object has no pixels
    boxes: np.ndarray  # (objects, `BoxField`) int64, in the object's frame; on the host


def check_sides(raster: Array, name: str) -> None:
    """Raise a ValueError if a raster is higher or wider than the backends can count along."""
    if max(raster.shape[-2:]) > MAX_SIDE:
        raise ValueError(f"{name} has shape {raster.shape}; its sides can be at most {MAX_SIDE} pixels.")


def check_count(count: int, what: str) -> None:
    """Raise a ValueError if a frame has too many objects to pair them all. `what` says what they are."""
    if count > MAX_OBJECTS:
        raise ValueError(
            f"objects has {count} {what} in one frame; at most {MAX_OBJECTS} can all be paired. "
            "`relation_table` takes any number if the pairs are limited."
        )


def crop_masks(backend: Backend, stacks: Sequence[Array], names: Sequence[str]) -> CroppedObjects:
    """Check and crop every mask of every (..., H, W) stack, in order. Errors call the stacks by their `names`."""
    for stack, name in zip(stacks, names, strict=True):
        if stack.dtype.kind not in "biuf":
            raise ValueError(f"{name} has type {stack.dtype}; it must hold booleans, integers or floats.")
        check_sides(stack, name)
    if len(stacks) == 2 and _are_worth_joining(*stacks):
        joined = backend.join(stacks).reshape(2, *stacks[0].shape)
        return _crop_batch(backend, joined, names[0])

    batches = []
    for stack, name in zip(stacks, names, strict=True):
        batches += _crop_in_batches(backend, stack, name)
    if len(batches) == 1:
        return batches[0]
    boxes = np.concatenate([batch.boxes for batch in batches])
    values = backend.join([batch.crops.values for batch in batches])
    return CroppedObjects(Batch.of(values, boxes[:, BOX_SHAPE]), boxes)


def _are_worth_joining(a: Array, b: Array) -> bool:
    """Return whether two stacks are small and alike. Floats are kept apart, so that an error can name its stack."""
    return a.size <= _MAX_JOINED_PIXELS and a.shape == b.shape and a.dtype == b.dtype and a.dtype.kind != "f"


def _crop_in_batches(backend: Backend, stack: Array, name: str) -> list[CroppedObjects]:
    """Crop a stack of masks a few at a time, so that only the crops need to fit on the device at once."""
    if stack.ndim == 2 or stack.size <= backend.BUDGET:
        return [_crop_batch(backend, stack, name)]

    def crop(batch: slice) -> list[CroppedObjects]:
        masks = stack[batch]
        if len(masks) == 1:  # It may be a stack itself, and still too large.
            return _crop_in_batches(backend, masks[0], name)
        return [_crop_batch(backend, masks, name)]

    costs = np.full(len(stack), stack[0].size // _PIXELS_PER_COST + 1)
    return [objects for results in run(backend, crop, costs, n_jobs=1) for objects in results]


@functools.lru_cache(maxsize=16)
def _stack_layout(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the `offsets` and `shapes` of a `Batch` that holds a (..., H, W) stack. They must not be changed."""
    *leading, height, width = shape
    count = math.prod(leading)
    return np.arange(count + 1) * (height * width), np.full((count, 2), (height, width))


def _crop_batch(backend: Backend, stack: Array, name: str) -> CroppedObjects:
    """Crop all masks of a (..., H, W) stack at once. The crops are floats only if some mask is soft.

    A mask is *soft* if it holds floats strictly between 0 and 1. `name` is what errors call the stack.
    """
    values = backend.to_device(stack).reshape(-1)
    # A mask only needs to be non-zero inside, so one-byte values serve as they are.
    is_inside = values if values.dtype.itemsize == 1 else values != 0
    masks = Batch(is_inside.view(np.uint8), *_stack_layout(stack.shape))
    if values.dtype.kind != "f":
        return CroppedObjects(*crop_to_boxes(backend, masks.values, masks))

    # NaN is not zero, so any bad value lies within a bounding box, and only the crops need to be checked.
    if values.dtype.itemsize not in (4, 8):
        values = values.astype(float)
    crops, boxes = crop_to_boxes(backend, values, masks)
    if bool(((crops.values == 0) | (crops.values == 1)).all()):
        return CroppedObjects(crops.with_values(crops.values.astype(np.uint8)), boxes)
    return CroppedObjects(crops.with_values(check_unit_range(crops.values, name, MEMBERSHIP_ADVICE)), boxes)


def highest_label(label_map: Array, name: str) -> int:
    """Check a label map, and return its highest label. Errors call it `name`."""
    with on_gpu_of(label_map):
        if label_map.dtype.kind not in "biu" or (label_map.size and int(label_map.min()) < 0):
            raise ValueError(
                f"{name} must hold integer labels: 0 for the background, and positive ones for objects."
            )
        check_sides(label_map, name)
        return int(label_map.max()) if label_map.size else 0


def crop_label_maps(
    backend: Backend, label_maps: Sequence[Array], names: Sequence[str]
) -> tuple[CroppedObjects, list[int]]:
    """Check label maps, and crop the objects 1 to K of each, K being its highest label. Return them and each K."""
    counts = []
    for label_map, name in zip(label_maps, names, strict=True):
        count = highest_label(label_map, name)
        check_count(count, "labels (number them from 1, as `skimage.segmentation.relabel_sequential` does)")
        counts.append(count)
    values = backend.join([label_map.reshape(-1) for label_map in label_maps]).astype(np.int32, copy=False)
    batch = Batch.of(values, [label_map.shape for label_map in label_maps])
    return crop_labels(backend, batch, counts), counts


def crop_labels(backend: Backend, label_maps: Batch, counts: Sequence[int]) -> CroppedObjects:
    """Crop the objects 1 to `counts[i]` of each int32 label map i of a batch."""
    first_objects = offsets_of(counts)
    boxes = label_boxes(backend, label_maps, first_objects)
    map_of_object = np.repeat(np.arange(len(label_maps)), counts)
    pitches = label_maps.shapes[map_of_object, 1]
    starts = label_maps.offsets[map_of_object] + boxes[:, BoxField.TOP] * pitches + boxes[:, BoxField.LEFT]
    labels = np.arange(len(boxes)) - first_objects[map_of_object] + 1
    # A window is the index of its first pixel, the length of the map's rows, its height and width, and the label to
    # select.
    windows = np.column_stack([starts, pitches, boxes[:, BOX_SHAPE], labels])
    return CroppedObjects(crop(backend, label_maps.values, windows), boxes)
