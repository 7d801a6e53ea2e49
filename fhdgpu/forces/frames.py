"""Reading the `objects` argument of a pairwise call: one frame or many, of any kind.

A *frame* is the objects of one image, among which all pairs are formed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import shapely

from ..runtime import Array, Backend, as_array, convert_like, namespace, offsets_of, on_gpu_of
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
from .regions.boxes import rotation_of
from .regions.detections import shapes_of_detections
from .regions.geometries import has_segmentation, is_geographic
from .regions.systems import crs_of, points_up, read_crs


class _FrameKind(NamedTuple):
    """What one value of the `kind` argument stands for."""

    depth: int  # how many axes, or levels of nested lists, one frame has
    description: str  # of one frame, for error messages


_KINDS = {
    "masks": _FrameKind(depth=3, description="a (K, H, W) stack of masks"),
    "labels": _FrameKind(depth=2, description="an (H, W) label map"),
    "boxes": _FrameKind(depth=2, description="a (K, 4) array of x1, y1, x2, y2"),
    "polygons": _FrameKind(
        depth=3, description="a list of (V, 2) arrays of x, y, of COCO segmentations or of geometries"
    ),
    "multipolygons": _FrameKind(
        depth=4, description="a list of objects, each a list of (V, 2) arrays of x, y"
    ),
}
_KIND_NAMES = ", ".join(map(repr, _KINDS))
# No image is this many times as high as wide, and at the same time narrower than `_NARROW_PIXELS`.
_ELONGATION = 4
_NARROW_PIXELS = 64
# Roughly what one CPU core needs for one direction of one ordered pair of crisp masks.
_SECONDS_PER_PAIR = 2e-7
#: The rows of `frame_pairs` for an object with itself, and for a pair with an empty object.
ITSELF = -2
EMPTY = -1


def features_of(objects: Any) -> Any:
    """Return a GeoDataFrame, a GeoJSON FeatureCollection or an array of geometries as a list, and all else as it is."""
    if hasattr(objects, "columns") and hasattr(objects, "geometry"):
        objects = objects.geometry
    if isinstance(objects, shapely.Geometry):  # Its `__geo_interface__` is slow to make.
        return objects
    dtype = getattr(objects, "dtype", None)
    if getattr(dtype, "kind", None) == "O" and objects.ndim == 1:
        return list(objects)
    geojson = objects if isinstance(objects, Mapping) else getattr(objects, "__geo_interface__", None)
    if geojson is not None and geojson.get("type") == "FeatureCollection":
        return list(geojson["features"])
    return objects


def _nesting_depth(data: Any, kind: str) -> int:
    """Return the levels of nested lists plus the axes of `data`. A geometry or a dictionary counts as one object."""
    if isinstance(data, list | tuple):
        if data and isinstance(data[0], Number):
            return 1
        return 1 + max((_nesting_depth(item, kind) for item in data), default=0)
    if data is None or describes_itself(data):
        return _KINDS[kind].depth - 1
    if kind.endswith("polygons") and tuple(getattr(data, "shape", ()))[1:] == (1, 2):
        return 2  # OpenCV's contours are (V, 1, 2).
    return getattr(data, "ndim", 0)


def _is_empty_frame(frame: Any) -> bool:
    """Return whether `frame` is an empty list, or an empty array of one axis."""
    if isinstance(frame, list | tuple):
        return not frame
    return tuple(getattr(frame, "shape", ())) == (0,)


def _holds_many_frames(objects: Any, kind: str, one_frame: bool) -> bool:
    """Return whether `objects` nests one level deeper than a frame does. Raise a ValueError if it fits neither.

    A *frame* is the objects of one image. `one_frame` says that the caller accepts only one. Depth counts levels of
    lists plus array axes, so a list of empty lists has the depth 2, and a list of objects with several rings each
    has 4.
    """
    frame_depth = _KINDS[kind].depth
    depth = _nesting_depth(objects, kind)
    if isinstance(objects, list | tuple):
        if depth == 2 and kind != "labels" and all(map(_is_empty_frame, objects)):
            return not one_frame
        # A polygon may be a flat list of numbers, or have several parts. Each is checked as it is read.
        if kind.endswith("polygons") and (depth < frame_depth or (one_frame and depth == 4)):
            return False
    if depth == frame_depth or (depth == 1 and kind != "labels" and not len(objects)):
        return False
    if depth == frame_depth + 1 and not one_frame:
        return True
    alternative = "" if one_frame else ", or a list of those for many frames"
    raise ValueError(
        f"With kind={kind!r}, objects must be {_KINDS[kind].description}{alternative}; "
        f"it has {depth} dimensions. For other objects, pass kind= with one of {_KIND_NAMES}."
    )


def _first_array(data: Any) -> Any:
    """Return the first array within nested lists, or None if they hold only numbers. Anything else is returned."""
    if not isinstance(data, list | tuple):
        return data
    if data and isinstance(data[0], Number):
        return None
    return next((found for found in map(_first_array, data) if hasattr(found, "ndim")), None)


def _stack_masks(frame: Any) -> Array:
    """Return one frame of masks, which is an array or a list of them, as a (K, H, W) array."""
    if not len(frame):
        return np.zeros((0, 1, 1), bool)
    if not isinstance(frame, list | tuple):
        return as_array(frame)
    masks = [as_array(mask) for mask in frame]
    if len({mask.shape for mask in masks}) > 1:
        raise ValueError("objects: the masks of one frame must all have one shape.")
    with on_gpu_of(masks[0]):
        masks = [convert_like(mask, masks[0]) for mask in masks]
        # Floats are degrees of membership from 0 to 1, so stacking must not turn an integer 255 into a float.
        if any(mask.dtype.kind == "f" for mask in masks):
            masks = [mask if mask.dtype.kind == "f" else mask != 0 for mask in masks]
        return namespace(masks[0]).stack(masks)


def _move_objects_first(stack: Any) -> Any:
    """Return pycocotools' (H, W, K) stack, which is in Fortran order, as (K, H, W); and any other frame as it is.

    Raise a ValueError for any other stack whose shape or order suggests that its objects come last.
    """
    if getattr(stack, "ndim", 0) != 3:
        return stack
    first_axis, middle_axis, last_axis = stack.shape
    shorter_side = min(first_axis, middle_axis)
    is_fortran = isinstance(stack, np.ndarray) and stack.flags.f_contiguous
    if is_fortran and last_axis < shorter_side:
        return np.moveaxis(stack, 2, 0)
    is_too_flat = first_axis < _NARROW_PIXELS and _ELONGATION * first_axis <= min(middle_axis, last_axis)
    may_be_last = is_fortran and not stack.flags.c_contiguous and not is_too_flat
    if may_be_last and stack.dtype == np.uint8:  # This is exactly what `decode` returns.
        return np.moveaxis(stack, 2, 0)
    if may_be_last or (
        last_axis < _NARROW_PIXELS <= shorter_side and _ELONGATION * last_axis <= shorter_side
    ):
        raise ValueError(
            f"objects has shape {tuple(stack.shape)}, which looks like (H, W, K). Put the objects first with "
            "`np.moveaxis(objects, 2, 0)`, or pass `list(objects)` if they are first already."
        )
    return stack


def _check_mask_array(objects: Any) -> None:
    """Raise a ValueError for a (K, 1, H, W) array, which could be one frame or K frames."""
    shape = tuple(getattr(objects, "shape", ()))
    if len(shape) == 4 and shape[0] > 1 and shape[1] == 1:
        raise ValueError(
            f"objects has shape {shape}. For the masks of one frame pass `objects[:, 0]`; "
            "for frames of one mask each, `list(objects)`."
        )


def kind_of(objects: list[Any]) -> str:
    """Return "boxes" or "masks" for some objects or stacks of them, each an array or nested lists of numbers.

    Raise a ValueError for those that are probably vertices.
    """
    try:
        arrays = [as_array(given) for given in objects]
    except ValueError:
        raise ValueError("An object is a ragged list. For polygons, pass kind='polygons'.") from None
    if any(array.shape == (4,) for array in arrays) or looks_like_boxes(*arrays):
        return "boxes"
    for array in arrays:
        is_narrow = array.ndim >= 2 and (array.shape[-1] == 2 or array.shape[:-1] == (1,))
        if is_narrow and array.dtype.kind in "iuf" and array.size and _has_several_values_over_one(array):
            raise ValueError(
                f"An array of shape {array.shape} with these values looks like vertices, not like a mask. "
                "Pass kind='polygons', or kind='masks'."
            )
    return "masks"


def _has_several_values_over_one(array: Array) -> bool:
    """Return whether an array has two different non-zero values, the higher over 1. A mask has not; coordinates do."""
    with on_gpu_of(array):
        highest = array.max()
        return bool(highest > 1) and bool(((array != 0) & (array != highest)).any())


def _arrays_in(data: Any) -> list[Any]:
    """Return the arrays within nested lists. Lists of numbers count as arrays, up to two levels deep."""
    if not isinstance(data, list | tuple):
        return [data] if hasattr(data, "ndim") else []
    if data and _first_array(data) is None and _nesting_depth(data, "masks") <= 2:
        return [data]
    return [array for item in data for array in _arrays_in(item)]


def _kind_of_frames(objects: Any) -> str:
    """Return "boxes" for one frame of boxes, and else "masks". Raise a ValueError if the shape could mean either."""
    if _nesting_depth(objects, "masks") == 2:
        rows = objects if isinstance(objects, list | tuple) else [objects]
        return "boxes" if all(np.shape(row)[-1:] == (4,) for row in rows) else "masks"
    arrays = _arrays_in(objects)
    if arrays and kind_of(arrays) == "boxes":
        raise ValueError(
            "objects has rows that look like boxes. Pass kind='boxes' for frames of boxes, or kind='masks' for "
            "masks that are four pixels wide."
        )
    stack = as_array(objects) if getattr(objects, "ndim", 0) == 3 else None
    if stack is not None and stack.dtype.kind in "iu" and stack.size and _has_several_values_over_one(stack):
        raise ValueError(
            "objects is an integer stack with several nonzero values. Pass kind='labels' if they are labels, or "
            "kind='masks' if each plane is one object."
        )
    return "masks"


def _kind_of_dictionaries(items: list[Any], given_kind: str) -> str:
    """Return "boxes" or "polygons" for objects that include geometries or COCO's dictionaries.

    COCO annotations are boxes if the caller asked for that, or if none has a segmentation, unless one is rotated.
    """
    if any(map(is_geographic, items)):
        return "polygons"
    are_annotations = all(isinstance(item, Mapping) and "counts" not in item for item in items)
    if are_annotations and (given_kind == "boxes" or not any(map(has_segmentation, items))):
        return "polygons" if any(map(rotation_of, items)) else "boxes"
    return "polygons"


@dataclass(frozen=True)
class Frames:
    """A checked `objects` argument, split into frames whose objects have not been read yet."""

    kind: str
    frames: list[Any]
    many: bool  # whether the caller gave a list or an array of frames, rather than one frame
    regular: bool  # whether that was one array, so that the frames' results make one array too
    template_array: Any  # the caller's array whose kind and device the results take, if there is one
    crs: Any = None  # the `pyproj.CRS` of a map, or None for a plane

    @classmethod
    def of(cls, objects: Any, kind: str | None, one_frame: bool = False, crs: Any = None) -> "Frames":
        """Check `objects`, and infer their kind if it is None.

        With `one_frame`, lists of polygons are the parts of objects, and never frames. `crs` is a result of
        `chosen_crs`.
        """
        if kind is not None and kind not in _KINDS:
            raise ValueError(f"kind must be one of {_KIND_NAMES}, not {kind!r}.")
        system = read_crs(crs)
        if crs is None:
            system = crs_of(list(objects) if isinstance(objects, list | tuple) else [objects])
        # supervision has None for the masks of a frame in which nothing was detected.
        objects = [] if objects is None else features_of(shapes_of_detections(objects, kind == "boxes"))
        if describes_itself(objects):
            raise ValueError("objects must be a list of objects, not a single geometry or dictionary.")
        is_list = isinstance(objects, list | tuple)
        if is_list:
            objects = [features_of(shapes_of_detections(item, kind == "boxes")) for item in objects]
        kind = kind or _kind_of_frames(objects)
        if kind == "masks":
            _check_mask_array(objects)

        many = _holds_many_frames(objects, kind, one_frame)
        frames = list(objects) if many else [objects]
        items = [item for frame in frames if isinstance(frame, list | tuple) for item in frame]
        if any(map(describes_itself, items)):
            kind = _kind_of_dictionaries(items, kind)
        regular = many and not is_list and kind != "labels"  # Label maps differ in their number of objects.
        if kind == "masks" and not regular:
            frames = list(map(_move_objects_first, frames))
        if system is not None and len(objects) and not kind.endswith("polygons"):
            raise ValueError(f"crs is for geometries and polygons, not for {kind}.")
        return cls(kind, frames, many, regular, _first_array(objects), system)

    def seconds(self, n_directions: int) -> float:
        """Return `use_device`'s `seconds` for all pairs. Only crisp masks are known to gain, so for others it is 0.

        Frames in a list each need launches and a wait of their own, so there it is the time of an average frame.
        """
        dtype = getattr(self.template_array, "dtype", "")  # NumPy's or PyTorch's
        if self.kind != "masks" or "float" in str(dtype):
            return 0.0
        seconds = sum(len(frame) ** 2 for frame in self.frames) * n_directions * _SECONDS_PER_PAIR
        return seconds if self.regular else seconds / len(self.frames)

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
        """Read the objects of all frames as one `Regions`. Return that, and how many objects each frame has.

        By default y points up for geometries, and down for all else. Errors call polygons by their `object_names`.
        """
        names = [f"objects[{i}]" if self.many else "objects" for i in range(len(self.frames))]
        if self.kind in ("labels", "masks"):
            check_y_is_down(y_up)
        if self.kind == "labels":
            label_maps = self._check_axes([as_array(frame) for frame in self.frames])
            objects, counts = crop_label_maps(backend, label_maps, names)
            return RasterRegions(backend, objects, spacing), counts

        counts = [len(frame) for frame in self.frames]
        if self.kind == "masks":
            if self.regular:
                objects = crop_masks(backend, [as_array(self.template_array)], ["objects"])
            else:
                objects = crop_masks(backend, self._check_axes(list(map(_stack_masks, self.frames))), names)
            return RasterRegions(backend, objects, spacing), counts
        if self.kind == "boxes":
            corners = np.concatenate(list(map(read_boxes, self.frames, names)))
            return BoxRegions(backend, corners, scale_of(spacing, y_up)), counts

        items = [item for frame in self.frames for item in frame]
        if object_names is None:
            object_names = []
            for name, count in zip(names, counts, strict=True):
                object_names += [f"{name}[{i}]" for i in range(count)]
        # If all objects are run-length encoded, they stay masks. Among polygons, they become polygons.
        encodings = list(map(run_lengths_of, items))
        if items and None not in encodings and not y_up:
            crops = crop_run_lengths(backend, encodings, object_names)
            if crops is not None:
                return RasterRegions(backend, crops, spacing), counts
        geometries = read_geometries(items, object_names)
        if self.crs is not None:
            from .regions.geographic import GeographicRegions  # It imports pyproj.

            return GeographicRegions(backend, geometries, counts, self.crs), counts
        y_up = points_up(items) if y_up is None else y_up
        return PolygonRegions(backend, geometries, counts, scale_of(spacing, y_up)), counts

    def _check_axes(self, arrays: list[Array]) -> list[Array]:
        """Return the frames' arrays, or raise a ValueError if one has the wrong number of axes for their kind."""
        expected = _KINDS[self.kind]
        if any(array.ndim != expected.depth for array in arrays):
            raise ValueError(f"objects: every frame must be {expected.description}.")
        return arrays

    def split(self, cells: Array, counts: list[int]) -> Any:
        """Reshape each frame's K² rows of `cells` to (K, K, ...): one array, a stack or a list, as the frames came."""
        cell_shape = cells.shape[1:]
        if self.regular:
            return cells.reshape(len(counts), counts[0], counts[0], *cell_shape)
        offsets = offsets_of(np.square(counts)).tolist()
        tables = [
            cells[offsets[frame] : offsets[frame + 1]].reshape(count, count, *cell_shape)
            for frame, count in enumerate(counts)
        ]
        return tables if self.many else tables[0]


def scale_of(spacing: tuple[float, ...], y_up: bool | None) -> tuple[float, float]:
    """Return the factors for x and y that take a caller's coordinates to the plane of `Regions`, where y is up."""
    unit_height, unit_width = spacing
    return unit_width, unit_height if y_up else -unit_height


def check_y_is_down(y_up: bool | None) -> None:
    """Refuse `y_up` for rasters, whose first row is always the top."""
    if y_up:
        raise ValueError(
            "`y_up=True` is for boxes and polygons. The first row of a mask or label map is its top."
        )


def frame_pairs(counts: list[int], with_self: bool, is_empty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (pairs, 2) indices i < j of the objects of each frame, and the row of each cell of its table.

    `counts` has each frame's number of objects, and objects are indexed across all frames. Those that are empty
    are left out. `with_self` adds the pairs i = j.

    A *frame* is one image's K objects. The frames' K × K tables are flattened and concatenated. For pair p, the cell
    [i, j] has the *row* p, and [j, i] has p plus the number of pairs. Other cells have `ITSELF` or `EMPTY`.
    """
    first_objects = offsets_of(counts)
    first_cells = offsets_of(np.square(counts))
    rows = np.full(first_cells[-1], EMPTY)
    triangles: dict[int, tuple[np.ndarray, ...]] = {}  # by the number of objects, which most frames share
    columns = []
    for count, first_object, first_cell in zip(counts, first_objects, first_cells, strict=False):
        rows[first_cell : first_cell + count * count : count + 1] = ITSELF
        present = np.flatnonzero(~is_empty[first_object : first_object + count])
        if len(present) not in triangles:
            triangles[len(present)] = np.triu_indices(len(present), k=0 if with_self else 1)
        i, j = (present[positions] for positions in triangles[len(present)])
        columns.append(
            [first_object + i, first_object + j, first_cell + i * count + j, first_cell + j * count + i]
        )
    arguments, referents, ahead, behind = np.hstack(columns)
    rows[behind] = np.arange(len(ahead)) + len(ahead)
    rows[ahead] = np.arange(
        len(ahead)
    )  # This comes last, because for an object with itself the two cells are one.
    return np.column_stack([arguments, referents]), rows
