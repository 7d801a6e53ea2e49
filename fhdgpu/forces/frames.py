"""The `objects` of a pairwise call: one frame or many, of any kind."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backends import Array, Backend, PairCells, as_array, like, namespace, offsets_of
from .outlines import read_boxes, read_polygons, shapes_of_boxes, shapes_of_polygons
from .shapes import Shapes, check_count, shapes_of_labels, shapes_of_masks

# For each kind, how deeply one frame nests, and what it is.
_KINDS = {
    "masks": (3, "a (K, H, W) stack of masks"),
    "labels": (2, "an (H, W) label map"),
    "boxes": (2, "a (K, 4) array of x1, y1, x2, y2"),
    "polygons": (3, "a list of (V, 2) arrays of x, y"),
}


def _depth(data: Any) -> int:
    if isinstance(data, list | tuple):
        return 1 + max(map(_depth, data), default=0)
    return getattr(data, "ndim", 0)


def _first_array(data: Any) -> Any:
    """The array that says what kind of array to return, and where."""
    if not isinstance(data, list | tuple):
        return data
    return next((found for found in map(_first_array, data) if hasattr(found, "ndim")), None)


def _stacked(frame: Any) -> Array:
    if not isinstance(frame, list | tuple):
        return as_array(frame)
    masks = [as_array(mask) for mask in frame]
    if len({mask.shape for mask in masks}) > 1:
        raise ValueError("objects: the masks of one frame must all have one shape.")
    if any(mask.dtype.kind == "f" for mask in masks):  # stacking would turn a crisp 255 into a membership
        masks = [mask if mask.dtype.kind == "f" else mask != 0 for mask in masks]
    return namespace(masks[0]).stack(masks) if masks else np.zeros((0, 1, 1), bool)


@dataclass(frozen=True)
class Frames:
    kind: str
    frames: list[Any]
    many: bool
    regular: bool  # many frames in one array, so their results stack too
    model: Any  # the caller's array

    @classmethod
    def of(cls, objects: Any, kind: str) -> "Frames":
        if kind not in _KINDS:
            raise ValueError(f"kind must be one of {', '.join(map(repr, _KINDS))}, not {kind!r}.")
        (depth, what), found = _KINDS[kind], _depth(objects)
        is_list = isinstance(objects, list | tuple)
        if is_list and found == 2 and kind != "labels" and all(np.shape(frame) == (0,) for frame in objects):
            found = depth + 1  # frames that are all empty
        if kind == "masks" and not is_list and found == 4 and objects.shape[1] == 1 < len(objects):
            raise ValueError(
                f"objects has shape {tuple(objects.shape)}. For the masks of one frame pass `objects[:, 0]`; "
                "for frames of one mask each, `list(objects)`."
            )
        if found not in (depth, depth + 1) and not (found == 1 and kind != "labels" and not len(objects)):
            raise ValueError(
                f"With kind={kind!r}, objects must be {what}, or a list of those for many frames; "
                f"it has {found} dimensions. The kinds are {', '.join(map(repr, _KINDS))}."
            )
        many = found > depth
        regular = many and not is_list and kind != "labels"
        return cls(kind, list(objects) if many else [objects], many, regular, _first_array(objects))

    def seconds(self, n_directions: int) -> float:
        """Roughly what one CPU core needs; a label map is taken to hold ten objects."""
        counts = [10 if self.kind == "labels" else len(frame) for frame in self.frames]
        return sum(count**2 for count in counts) * n_directions * 2e-7

    def shapes(self, backend: Backend) -> tuple[Shapes, list[int]]:
        """Every frame's objects, and how many each frame has."""
        names = [f"objects[{i}]" if self.many else "objects" for i in range(len(self.frames))]
        if self.kind == "labels":
            return shapes_of_labels(backend, self._checked(as_array, 2), names)
        counts = [len(frame) for frame in self.frames]
        check_count(max(counts), self.kind)
        if self.kind == "boxes":
            return shapes_of_boxes(
                backend, np.concatenate([read_boxes(frame) for frame in self.frames])
            ), counts
        if self.kind == "polygons":
            polygons = [polygon for frame in self.frames for polygon in read_polygons(frame)]
            return shapes_of_polygons(backend, polygons), counts
        if self.regular:
            return shapes_of_masks(backend, [as_array(self.model)], ["objects"]), counts
        stacks = self._checked(lambda frame: _stacked(frame if len(frame) else []), 3)
        return shapes_of_masks(backend, stacks, names), counts

    def _checked(self, read: Callable[[Any], Array], ndim: int) -> list[Array]:
        arrays = [read(frame) for frame in self.frames]
        if any(array.ndim != ndim for array in arrays):
            raise ValueError(f"objects: every frame must be {_KINDS[self.kind][1]}.")
        return arrays

    def split(self, cells: Array, counts: list[int]) -> Any:
        """Every frame's K² rows, as the caller's (K, K, ...) array or arrays."""
        if self.regular:
            return like(cells.reshape(len(counts), counts[0], counts[0], *cells.shape[1:]), self.model)
        cells, ends = like(cells, self.model), offsets_of(np.square(counts)).tolist()
        tables = [cells[ends[i] : ends[i + 1]].reshape(k, k, *cells.shape[1:]) for i, k in enumerate(counts)]
        return tables if self.many else tables[0]


def frame_pairs(counts: list[int], with_self: bool) -> tuple[np.ndarray, np.ndarray, PairCells]:
    """For each pair i ≤ j of each frame: both objects' numbers, and the cells of [i, j] and of [j, i]."""
    firsts, cells = offsets_of(counts), offsets_of(np.square(counts))
    triangles, parts = {count: np.triu_indices(count, 0 if with_self else 1) for count in set(counts)}, []
    for frame, count in enumerate(counts):
        i, j = triangles[count]
        parts.append(
            [firsts[frame] + i, firsts[frame] + j, cells[frame] + i * count + j, cells[frame] + j * count + i]
        )
    a, b, upper, lower = np.hstack(parts)
    return a, b, PairCells(upper, lower, int(cells[-1]))
