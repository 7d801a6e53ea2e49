"""Cropping NumPy and CuPy masks of any dimension to their bounding boxes, and splitting oversized pairs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...images import check_unit_range
from ...runtime import Array, namespace, on_gpu_of, to_host
from .rays import PairLayout

#: This ends the error message for floats that are not memberships.
MEMBERSHIP_ADVICE = "Floats are memberships: pass probabilities, not logits, or `mask > 0` for a crisp mask."
#: One transform has at most this many points. In float32, its arrays take 1 GB.
MAX_POINTS = 1 << 26
#: Up to this many points, a pair is never split.
FEW_POINTS = 1 << 22
#: All transforms of one pair have at most this many points, which take several minutes on one core.
MAX_PAIR_POINTS = 1 << 35


def bounding_boxes(masks: Array) -> np.ndarray:
    """Return the (masks, 2, axes) starts and stops of each mask's non-zero values; zeros if there are none."""
    count, *shape = masks.shape
    boxes = np.zeros((count, 2, len(shape)), np.int64)
    if not masks.size:
        return boxes
    with on_gpu_of(masks):
        inside = masks if masks.dtype == bool else masks != 0
        # Each round finds the extent along the first remaining axis, and then reduces that axis away.
        for axis, side in enumerate(shape):
            is_used = to_host(inside.any(axis=tuple(range(2, inside.ndim))))
            boxes[:, 0, axis] = is_used.argmax(axis=1)
            boxes[:, 1, axis] = (side - is_used[:, ::-1].argmax(axis=1)) * is_used.any(axis=1)
            inside = inside.any(axis=1)
    return boxes


def enclosing_box(boxes: np.ndarray) -> np.ndarray:
    """Return the (2, axes) start and stop of the box around all (boxes, 2, axes) boxes that are not empty."""
    starts = boxes[:, 0]
    stops = boxes[:, 1]
    is_present = stops[:, 0] > starts[:, 0]
    if not is_present.any():
        return np.zeros(boxes.shape[1:], np.int64)
    return np.stack([starts[is_present].min(axis=0), stops[is_present].max(axis=0)])


def slices_of(box: np.ndarray) -> tuple[slice, ...]:
    """Return the index that selects a (2, axes) box."""
    return tuple(map(slice, *box.tolist()))


@dataclass(frozen=True, eq=False)
class Crop:
    """A crop holds one object's pixels within its bounding box."""

    values: Array  # booleans or memberships
    origin: tuple[int, ...]  # where its first pixel is in the frame

    def layout_against(self, referent: "Crop") -> PairLayout:
        """Return the layout of the correlation in which this crop is the argument."""
        offset = tuple(own - other for own, other in zip(self.origin, referent.origin, strict=True))
        return PairLayout(self.values.shape, referent.values.shape, offset)

    def tight(self) -> "Crop":
        """Return a view that is cropped to the bounding box of the values that are not zero."""
        box = bounding_boxes(self.values[None])[0]
        return Crop(self.values[slices_of(box)], tuple((box[0] + self.origin).tolist()))

    @cached_property
    def halves(self) -> list["Crop"]:
        """Return the halves along the longest axis, each cropped to its own bounding box. Empty ones are left out."""
        axis = int(np.argmax(self.values.shape))
        first, second = namespace(self.values).array_split(self.values, 2, axis)
        middle = tuple(start + first.shape[axis] * (own == axis) for own, start in enumerate(self.origin))
        halves = Crop(first, self.origin).tight(), Crop(second, middle).tight()
        return [half for half in halves if half.values.size]


def boxes_of(crops: list[Crop], n_axes: int) -> np.ndarray:
    """Return the (crops, 2, axes) starts and stops of crops in their frame."""
    starts_and_shapes = np.array([(crop.origin, crop.values.shape) for crop in crops], np.int64)
    return starts_and_shapes.reshape(-1, 2, n_axes).cumsum(axis=1)


def split_pair(a: Crop, b: Crop) -> list[tuple[Crop, Crop]]:
    """Return pairs of smaller crops that each fit in memory, and whose histograms add up to those of `a` and `b`.

    The list is empty if an object is. A pair that would take too long is refused with a ValueError.
    """
    if not (a.values.size and b.values.size):
        return []
    subpairs = []
    n_points = 0
    for subpair in _halve_recursively(a, b):
        subpairs.append(subpair)
        n_points += _n_points(subpair)
        if n_points > MAX_PAIR_POINTS:
            raise ValueError(
                f"Objects whose bounding boxes measure {a.values.shape} and {b.values.shape} are too large to "
                "correlate. Subsample them, as in `mask[::2, ::2, ::2]`, and multiply `spacing` by the same step."
            )
    return subpairs


def _n_points(pair: tuple[Crop, Crop]) -> int:
    """Return the number of points in the transforms that correlate a pair of crops."""
    a, b = pair
    return a.layout_against(b).n_points


def _halve_recursively(a: Crop, b: Crop) -> Iterator[tuple[Crop, Crop]]:
    """Yield subpairs, halving an object while the pair is too large or while that halves the work.

    The second happens when a stray voxel makes a bounding box mostly empty.
    """
    n_points = _n_points((a, b))
    if n_points > FEW_POINTS:
        choices = []
        if a.values.size > 1:
            choices.append([(half, b) for half in a.halves])
        if b.values.size > 1:
            choices.append([(a, half) for half in b.halves])
        best = min(choices, key=lambda pairs: sum(map(_n_points, pairs)))
        if n_points > MAX_POINTS or 2 * sum(map(_n_points, best)) <= n_points:
            for pair in best:
                yield from _halve_recursively(*pair)
            return
    yield a, b


@dataclass(frozen=True, eq=False)
class MaskStack:
    """A stack holds masks of one frame, all cropped to the one window that holds every object."""

    values: Array  # (masks, *window) booleans or memberships, wherever the caller's array is
    origin: tuple[int, ...]  # where the window's first pixel is in the frame
    boxes: np.ndarray  # (masks, 2, axes): each object's start and stop in the frame
    is_soft: np.ndarray  # (masks,) bool: the mask has a value between 0 and 1

    @classmethod
    def of(cls, masks: Array, n_axes: int, name: str) -> "MaskStack":
        """Check and crop an array whose last `n_axes` axes are one mask, and flatten its other axes.

        `name` stands for the array in error messages.
        """
        if masks.dtype.kind not in "biuf":
            raise ValueError(f"{name} has type {masks.dtype}; it must hold booleans, integers or floats.")
        with on_gpu_of(masks):
            masks = masks.reshape(math.prod(masks.shape[:-n_axes]), *masks.shape[-n_axes:])
            boxes = bounding_boxes(masks)
            window = enclosing_box(boxes)
            values = masks[(slice(None), *slices_of(window))]
            is_soft = np.zeros(len(masks), bool)
            if values.dtype.kind == "f" and values.size:
                # NaN is not zero, so whatever is wrong lies inside the window.
                values = check_unit_range(values, name, MEMBERSHIP_ADVICE)
                is_soft = to_host(((values > 0) & (values < 1)).any(axis=tuple(range(1, values.ndim))))
            if values.dtype != bool and not is_soft.any():
                values = values != 0
        return cls(values, tuple(window[0].tolist()), boxes, is_soft)

    def crop(self, number: int) -> Crop:
        """Return a view of one object, cropped to its own bounding box."""
        start, stop = self.boxes[number]
        box = np.maximum(np.stack([start, stop]) - self.origin, 0)
        return Crop(self.values[(number, *slices_of(box))], tuple(start.tolist()))


def paste_crops(crops: list[Crop], boxes: np.ndarray) -> MaskStack:
    """Return a stack that holds crops of one type, each at its own one of the (crops, 2, axes) bounding boxes."""
    start, stop = enclosing_box(boxes)
    first = crops[0].values
    values = namespace(first).zeros((len(crops), *(stop - start).tolist()), first.dtype)
    for number, crop in enumerate(crops):
        if crop.values.size:
            values[(number, *slices_of(boxes[number] - start))] = crop.values
    return MaskStack(values, tuple(start.tolist()), boxes, np.full(len(crops), first.dtype != bool))
