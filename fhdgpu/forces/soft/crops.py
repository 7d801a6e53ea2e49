"""NumPy and CuPy masks of any dimension, cut down to their bounding boxes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...backends import Array, namespace, on_gpu_of, to_host
from ...images import check_unit_range
from .rays import PairLayout

#: What to tell a caller whose floats are not memberships.
MEMBERSHIP_ADVICE = "Floats are memberships: pass probabilities, not logits, or `mask > 0` for a crisp mask."
#: The most points of one transform. In float32, its arrays take 1 GB.
MAX_POINTS = 1 << 26
#: Up to this many points, a pair is never cut into pieces.
FEW_POINTS = 1 << 22
#: The most points of all transforms of one pair: several minutes on one core.
MAX_PAIR_POINTS = 1 << 35


def bounding_boxes(masks: Array) -> np.ndarray:
    """Return the (masks, 2, axes) starts and stops of each mask's non-zero values; zeros if there are none."""
    count, *shape = masks.shape
    boxes = np.zeros((count, 2, len(shape)), np.int64)
    if not masks.size:
        return boxes
    with on_gpu_of(masks):
        corners = (masks[(slice(None), *[end] * len(shape))] for end in (0, -1))
        if all(bool(corner.all()) for corner in corners):  # as in every softmax output
            boxes[:, 1] = shape
            return boxes
        inside = masks if masks.dtype == bool else masks != 0
        for axis, side in enumerate(shape):
            is_used = to_host(inside.any(axis=tuple(range(2, inside.ndim))))
            boxes[:, 0, axis] = is_used.argmax(axis=1)
            boxes[:, 1, axis] = (side - is_used[:, ::-1].argmax(axis=1)) * is_used.any(axis=1)
            inside = inside.any(axis=1)
    return boxes


def enclosing_box(boxes: np.ndarray) -> np.ndarray:
    """Return the (2, axes) box around all boxes that are not empty."""
    if len(boxes) == 1:
        return boxes[0]
    full = boxes[boxes[:, 1, 0] > boxes[:, 0, 0]]
    if not len(full):
        return np.zeros(boxes.shape[1:], np.int64)
    return np.stack([full[:, 0].min(axis=0), full[:, 1].max(axis=0)])


def slices_of(box: np.ndarray) -> tuple[slice, ...]:
    """Return the index that selects a (2, axes) box."""
    return tuple(map(slice, *box.tolist()))


@dataclass(frozen=True, eq=False)
class Crop:
    """One object within its bounding box."""

    values: Array  # booleans or memberships
    origin: tuple[int, ...]  # where its first pixel is in the frame

    def layout_against(self, referent: "Crop") -> PairLayout:
        offset = tuple(own - other for own, other in zip(self.origin, referent.origin, strict=True))
        return PairLayout(self.values.shape, referent.values.shape, offset)

    @cached_property
    def halves(self) -> list["Crop"]:
        """The two halves along the longest axis, each cut down to its own bounding box."""
        shape = self.values.shape
        axis = int(np.argmax(shape))
        halves = []
        for start, stop in (0, shape[axis] // 2), (shape[axis] // 2, shape[axis]):
            half = self.values[(*[slice(None)] * axis, slice(start, stop))]
            box = bounding_boxes(half[None])[0]
            origin = box[0] + self.origin
            origin[axis] += start
            if box[1].all():
                halves.append(Crop(half[slices_of(box)], tuple(origin.tolist())))
        return halves


def split_pair(a: Crop, b: Crop) -> list[tuple[Crop, Crop]]:
    """Return pairs of pieces that each fit in memory, and whose histograms add up to those of `a` and `b`.

    A pair that would take too long is refused.
    """
    pieces = []
    n_points = 0
    for piece in _pieces(a, b) if a.values.size and b.values.size else ():
        pieces.append(piece)
        n_points += _n_points(piece)
        if n_points > MAX_PAIR_POINTS:
            raise ValueError(
                f"Objects whose bounding boxes measure {a.values.shape} and {b.values.shape} are too large to "
                "correlate. Subsample them, as in `mask[::2, ::2, ::2]`, and multiply `spacing` by the same step."
            )
    return pieces


def _n_points(pair: tuple[Crop, Crop]) -> int:
    return pair[0].layout_against(pair[1]).n_points


def _pieces(a: Crop, b: Crop) -> Iterator[tuple[Crop, Crop]]:
    """Halve an object while the pair is too large, or while that halves the work, as with a stray voxel."""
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
                yield from _pieces(*pair)
            return
    yield a, b


@dataclass(frozen=True, eq=False)
class MaskStack:
    """Masks of one frame, all cut down to the one window that holds every object."""

    values: Array  # (masks, *window) booleans or memberships, wherever the caller's array is
    origin: tuple[int, ...]  # where the window's first pixel is in the frame
    boxes: np.ndarray  # (masks, 2, axes): each object's start and stop in the frame
    is_soft: np.ndarray  # (masks,) bool: the mask has a value between 0 and 1

    @classmethod
    def of(cls, masks: Array, n_axes: int, name: str) -> "MaskStack":
        """Check an argument whose last `n_axes` axes are one mask, and flatten the others."""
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
                is_soft = _are_soft(values)
            if values.dtype != bool and not is_soft.any():
                values = values != 0
        return cls(values, tuple(window[0].tolist()), boxes, is_soft)

    def crop(self, number: int) -> Crop:
        """Return a view of one object."""
        start, stop = self.boxes[number]
        box = np.maximum(np.stack([start, stop]) - self.origin, 0)
        return Crop(self.values[(number, *slices_of(box))], tuple(start.tolist()))


def _are_soft(masks: Array) -> np.ndarray:
    """Tell for each mask whether it has a value between 0 and 1. For a softmax output, the first pixel tells."""
    is_cheap_to_read = isinstance(masks, np.ndarray) and len(masks) == 1
    if is_cheap_to_read and 0 < float(masks[(0,) * masks.ndim]) < 1:
        return np.ones(1, bool)
    return to_host(((masks > 0) & (masks < 1)).any(axis=tuple(range(1, masks.ndim))))


def paste_crops(crops: list[Crop], boxes: np.ndarray) -> MaskStack:
    """Return crops of one type, with these boxes, as a stack."""
    window = enclosing_box(boxes)
    template = crops[0].values
    values = namespace(template).zeros((len(crops), *(window[1] - window[0]).tolist()), template.dtype)
    for number, crop in enumerate(crops):
        if crop.values.size:
            values[(number, *slices_of(boxes[number] - window[0]))] = crop.values
    return MaskStack(values, tuple(window[0].tolist()), boxes, np.full(len(crops), template.dtype != bool))
