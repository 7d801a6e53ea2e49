"""The `objects` of a pairwise call: one frame or many, of any kind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from ..backends import Array, Backend, PairCells, as_array, convert_like, namespace, offsets_of, on_gpu_of
from .cropping import check_count, crop_label_maps, crop_masks
from .regions import (
    BoxRegions,
    PolygonRegions,
    RasterRegions,
    Regions,
    crop_run_lengths,
    describes_itself,
    looks_like_boxes,
    read_boxes,
    read_geometries,
    run_lengths_of,
)
from .regions.geometries import has_segmentation, is_geographic

# For each kind, how deeply one frame nests, and what it is.
_KINDS = {
    "masks": (3, "a (K, H, W) stack of masks"),
    "labels": (2, "an (H, W) label map"),
    "boxes": (2, "a (K, 4) array of x1, y1, x2, y2"),
    "polygons": (3, "a list of (V, 2) arrays of x, y, of COCO segmentations or of geometries"),
    "multipolygons": (4, "a list of objects, each a list of (V, 2) arrays of x, y"),
}
# Roughly what one CPU core needs for one direction of one ordered pair.
_SECONDS = {"boxes": 3e-9, "polygons": 1e-7, "multipolygons": 1e-7, "masks": 2e-7, "labels": 2e-7}
# No image is this many times as high as wide, and at the same time narrower than `_NARROW` pixels.
_ELONGATED = 4
_NARROW = 64


def features_of(objects: Any) -> Any:
    """Return a GeoDataFrame, a GeoJSON FeatureCollection or an array of geometries as a list, and all else as it is."""
    if hasattr(objects, "columns") and hasattr(objects, "geometry"):
        objects = objects.geometry
    dtype = getattr(objects, "dtype", None)
    if getattr(dtype, "kind", None) == "O" and objects.ndim == 1:
        return list(objects)
    described = objects if isinstance(objects, Mapping) else getattr(objects, "__geo_interface__", None)
    if described is not None and described.get("type") == "FeatureCollection":
        return list(described["features"])
    return objects


def _depth(data: Any, kind: str) -> int:
    """Return how deeply `data` nests. A geometry or a dictionary counts as one object of this kind."""
    if isinstance(data, list | tuple):
        if data and isinstance(data[0], Number):
            return 1
        return 1 + max((_depth(item, kind) for item in data), default=0)
    if data is None or describes_itself(data):
        return _KINDS[kind][0] - 1
    is_contour = kind.endswith("polygons") and tuple(getattr(data, "shape", ()))[1:] == (1, 2)  # as OpenCV's
    return getattr(data, "ndim", 0) - is_contour


def _first_array(data: Any) -> Any:
    """Return the array that says what kind of array to return, and where."""
    if not isinstance(data, list | tuple):
        return data
    if data and isinstance(data[0], Number):
        return None
    return next((found for found in map(_first_array, data) if hasattr(found, "ndim")), None)


def _stacked(frame: Any) -> Array:
    if not isinstance(frame, list | tuple):
        return as_array(frame)
    masks = [as_array(mask) for mask in frame]
    if len({mask.shape for mask in masks}) > 1:
        raise ValueError("objects: the masks of one frame must all have one shape.")
    if not masks:
        return np.zeros((0, 1, 1), bool)
    with on_gpu_of(masks[0]):
        masks = [convert_like(mask, masks[0]) for mask in masks]
        if any(mask.dtype.kind == "f" for mask in masks):  # stacking would turn a crisp 255 into a membership
            masks = [mask if mask.dtype.kind == "f" else mask != 0 for mask in masks]
        return namespace(masks[0]).stack(masks)


def _objects_first(stack: Any) -> Any:
    """Return pycocotools' (H, W, K) stack, which is in Fortran order, as (K, H, W). Refuse what may be such a stack."""
    if getattr(stack, "ndim", 0) != 3:
        return stack
    first, second, last = stack.shape
    if isinstance(stack, np.ndarray) and stack.flags.f_contiguous and last < min(first, second):
        return np.moveaxis(stack, 2, 0)
    if last < _NARROW <= min(first, second) and _ELONGATED * last <= min(first, second):
        raise ValueError(
            f"objects has shape {tuple(stack.shape)}, which looks like (H, W, K). Put the objects first with "
            "`np.moveaxis(objects, 2, 0)`, or pass `list(objects)` if the masks really are that narrow."
        )
    return stack


def _check_masks(objects: Any) -> None:
    """Refuse an array that is probably not what `kind="masks"` takes it for."""
    if not hasattr(objects, "shape"):
        return
    shape = tuple(objects.shape)
    if len(shape) == 4 and shape[1] == 1 < shape[0]:
        raise ValueError(
            f"objects has shape {shape}. For the masks of one frame pass `objects[:, 0]`; "
            "for frames of one mask each, `list(objects)`."
        )
    if isinstance(objects, np.ndarray) and looks_like_boxes(objects):
        raise ValueError(f"objects has shape {shape}, and its rows look like boxes. Pass kind='boxes'.")


def _kind_of_dictionaries(items: list[Any], kind: str) -> str:
    """Return the kind for objects among which are geometries or COCO's dictionaries, which say what they are."""
    if any(map(is_geographic, items)):
        return "polygons"
    are_annotations = all(isinstance(item, Mapping) and "counts" not in item for item in items)
    if are_annotations and (kind == "boxes" or not any(map(has_segmentation, items))):
        return "boxes"
    return "polygons"


@dataclass(frozen=True)
class Frames:
    """A checked `objects` argument."""

    kind: str
    frames: list[Any]
    many: bool
    regular: bool  # many frames in one array, so their results stack too
    template_array: Any  # the caller's array

    @classmethod
    def of(cls, objects: Any, kind: str, one_frame: bool = False) -> "Frames":
        """Check `objects`. With `one_frame`, lists of polygons are the parts of objects, and never frames."""
        if kind not in _KINDS:
            raise ValueError(f"kind must be one of {', '.join(map(repr, _KINDS))}, not {kind!r}.")
        objects = features_of(objects)
        if describes_itself(objects):
            raise ValueError("objects must be a list of objects, not a single geometry or dictionary.")
        is_list = isinstance(objects, list | tuple)
        if is_list:
            objects = [features_of(item) for item in objects]
        elif kind == "masks":
            _check_masks(objects)

        depth, what = _KINDS[kind]
        found = _depth(objects, kind)
        if is_list and found == 2 and kind != "labels" and all(_is_nothing(frame) for frame in objects):
            found = depth + (not one_frame)  # frames that are all empty
        elif kind.endswith("polygons") and is_list and (found < depth or (one_frame and found == 4)):
            found = depth  # Each object is checked as it is read.
        allowed = (depth,) if one_frame else (depth, depth + 1)
        if found not in allowed and not (found == 1 and kind != "labels" and not len(objects)):
            raise ValueError(
                f"With kind={kind!r}, objects must be {what}"
                f"{'' if one_frame else ', or a list of those for many frames'}; "
                f"it has {found} dimensions. The kinds are {', '.join(map(repr, _KINDS))}."
            )
        many = found > depth
        frames = list(objects) if many else [objects]
        items = [item for frame in frames if isinstance(frame, list | tuple) for item in frame]
        if any(map(describes_itself, items)):
            kind = _kind_of_dictionaries(items, kind)
        regular = many and not is_list and kind != "labels"
        if kind == "masks" and not regular:
            frames = list(map(_objects_first, frames))
        return cls(kind, frames, many, regular, _first_array(objects))

    def seconds(self, n_directions: int) -> float:
        """Return roughly what one CPU core needs for all pairs. A label map is taken to hold ten objects."""
        counts = [10 if self.kind == "labels" else len(frame) for frame in self.frames]
        return sum(count**2 for count in counts) * n_directions * _SECONDS[self.kind]

    def check_counts(self) -> None:
        """Refuse a frame with more objects than can all be paired. Label maps are checked as they are read."""
        if self.kind != "labels":
            check_count(max(map(len, self.frames), default=0), self.kind)

    def regions(
        self,
        backend: Backend,
        spacing: tuple[float, ...],
        y_up: bool | None = None,
        object_names: list[str] | None = None,
    ) -> tuple[Regions, list[int]]:
        """Return every frame's objects, and how many each frame has.

        By default y points up for geometries, and down for all else. Errors call polygons by their `object_names`.
        """
        names = [f"objects[{i}]" if self.many else "objects" for i in range(len(self.frames))]
        if self.kind in ("labels", "masks"):
            check_y_is_down(y_up)
        if self.kind == "labels":
            shapes, counts = crop_label_maps(backend, self._checked(as_array, 2), names)
            return RasterRegions(backend, shapes, spacing), counts
        counts = [len(frame) for frame in self.frames]
        if self.kind == "masks":
            if self.regular:
                stacks, names = [as_array(self.template_array)], ["objects"]
            else:
                stacks = self._checked(lambda frame: _stacked(frame if len(frame) else []), 3)
            return RasterRegions(backend, crop_masks(backend, stacks, names), spacing), counts
        if self.kind == "boxes":
            corners = np.concatenate(list(map(read_boxes, self.frames, names)))
            return BoxRegions(backend, corners, scale_of(spacing, y_up)), counts

        items = [item for frame in self.frames for item in frame]
        if object_names is None:
            object_names = [
                f"{name}[{i}]" for name, count in zip(names, counts, strict=True) for i in range(count)
            ]
        encodings = list(map(run_lengths_of, items))
        if items and None not in encodings and not y_up:
            return RasterRegions(backend, crop_run_lengths(backend, encodings, object_names), spacing), counts
        if y_up is None:
            y_up = any(map(is_geographic, items))
        geometries = read_geometries(items, object_names)
        return PolygonRegions(backend, geometries, counts, scale_of(spacing, y_up)), counts

    def _checked(self, read: Callable[[Any], Array], ndim: int) -> list[Array]:
        arrays = [read(frame) for frame in self.frames]
        if any(array.ndim != ndim for array in arrays):
            raise ValueError(f"objects: every frame must be {_KINDS[self.kind][1]}.")
        return arrays

    def split(self, cells: Array, counts: list[int]) -> Any:
        """Return every frame's K² rows as a (K, K, ...) array: one, a stack or a list, as the frames were given."""
        if self.regular:
            return cells.reshape(len(counts), counts[0], counts[0], *cells.shape[1:])
        ends = offsets_of(np.square(counts)).tolist()
        tables = [cells[ends[i] : ends[i + 1]].reshape(k, k, *cells.shape[1:]) for i, k in enumerate(counts)]
        return tables if self.many else tables[0]


def _is_nothing(frame: Any) -> bool:
    return len(frame) == 0 if isinstance(frame, list | tuple) else tuple(getattr(frame, "shape", ())) == (0,)


def scale_of(spacing: tuple[float, ...], y_up: bool | None) -> tuple[float, float]:
    """Return the factors for x and y that take a caller's coordinates to the plane of `Regions`."""
    return spacing[1], spacing[0] if y_up else -spacing[0]


def check_y_is_down(y_up: bool | None) -> None:
    """Refuse `y_up` for rasters, whose first row is always the top."""
    if y_up:
        raise ValueError(
            "`y_up=True` is for boxes and polygons. The first row of a mask or label map is its top."
        )


def frame_pairs(counts: list[int], with_self: bool, is_empty: np.ndarray) -> tuple[np.ndarray, PairCells]:
    """Return each frame's pairs i ≤ j of objects that are not empty, and the cells of [i, j] and of [j, i]."""
    firsts = offsets_of(counts)
    cells = offsets_of(np.square(counts))
    triangles: dict[int, tuple[np.ndarray, ...]] = {}
    parts = []
    for frame, count in enumerate(counts):
        present = np.flatnonzero(~is_empty[firsts[frame] : firsts[frame + 1]])
        if len(present) not in triangles:
            triangles[len(present)] = np.triu_indices(len(present), 0 if with_self else 1)
        i, j = (present[positions] for positions in triangles[len(present)])
        parts.append(
            [firsts[frame] + i, firsts[frame] + j, cells[frame] + i * count + j, cells[frame] + j * count + i]
        )
    a, b, upper, lower = np.hstack(parts)
    return np.column_stack([a, b]), PairCells(upper, lower, int(cells[-1]))
