"""Reading polygons as people have them: vertex arrays, COCO segmentations, and anything with `__geo_interface__`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from shapely import affinity
from shapely.errors import ShapelyError

from .base import check_coordinates, read_coordinates
from .boxes import corners_of_annotation, rotation_of
from .run_lengths import ColumnRuns, read_runs, run_lengths_of

_EXPECTED = "a (V, 2) array of x, y, a COCO segmentation, or a geometry"
_MIN_VERTICES = 3
_GEOJSON_KEYS = {"coordinates", "geometry", "geometries"}


def describes_itself(item: Any) -> bool:
    """Return whether `item` is a geometry or a dictionary, which no array of coordinates or pixels can be."""
    return isinstance(item, Mapping | shapely.Geometry) or hasattr(type(item), "__geo_interface__")


def is_geographic(item: Any) -> bool:
    """Return whether `item` follows GeoJSON, in which y points up."""
    if isinstance(item, Mapping):
        return "type" in item and not _GEOJSON_KEYS.isdisjoint(item)
    return describes_itself(item)


def read_geometries(items: Sequence[Any], names: Sequence[str]) -> np.ndarray:
    """Return a valid shapely geometry for each item, in its own coordinates. Errors call the items by their `names`."""
    geometries = np.empty(len(items), object)
    for index, (item, name) in enumerate(zip(items, names, strict=True)):
        try:
            geometries[index] = _read_geometry(item)
        except ValueError as error:
            raise ValueError(f"{name}: {error}.") from None
    for index in np.flatnonzero(~shapely.is_valid(geometries)).tolist():
        geometries[index] = _repair(geometries[index])
    return geometries


def _read_geometry(item: Any) -> shapely.Geometry:
    """Return one object, in any of the accepted forms, as a shapely geometry that may not be valid yet."""
    if item is None:
        return shapely.Polygon()
    if is_geographic(item):
        return _read_geographic(item)
    encoding = run_lengths_of(item)
    if encoding is not None:
        return _polygon_of_runs(read_runs(encoding))
    if not isinstance(item, Mapping):
        return _read_rings(item)
    if has_segmentation(item):
        return _read_rings(item["segmentation"])
    box = shapely.box(*corners_of_annotation(item))
    if not rotation_of(item):
        return box
    # Since y points down, shapely's counter-clockwise angle turns the box clockwise in the image.
    angle = read_coordinates([rotation_of(item)], "a box whose `rotation` is in degrees")
    return affinity.rotate(box, angle.item(0))


def has_segmentation(annotation: Mapping) -> bool:
    """Return whether a COCO annotation has more than a box. Tools write a missing one as null, {}, [] or [[]].

    A polygon of fewer than three points counts as missing too.
    """
    segmentation = annotation.get("segmentation")
    if isinstance(segmentation, list):
        return any(not isinstance(part, list) or _is_long_enough(part) for part in segmentation)
    return bool(segmentation) if isinstance(segmentation, Mapping | str) else segmentation is not None


def _is_long_enough(part: list) -> bool:
    """Return whether a part of a segmentation has the numbers of three points, or is not a list of numbers at all."""
    return len(part) >= 2 * _MIN_VERTICES or any(isinstance(item, list) for item in part)


def _read_geographic(item: Any) -> shapely.Geometry:
    """Return a shapely geometry, a GeoJSON geometry or feature, or an object with `__geo_interface__`, in shapely."""
    if not isinstance(item, shapely.Geometry):
        geojson = item if isinstance(item, Mapping) else item.__geo_interface__
        geojson = geojson.get("geometry", geojson)
        if geojson is None:
            return shapely.Polygon()
        try:
            with np.errstate(invalid="ignore"):
                item = shapely.geometry.shape(geojson)
        except (ShapelyError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"it is not a GeoJSON geometry ({error})") from None
    check_coordinates(shapely.get_coordinates(item))
    return item


def _read_rings(item: Any) -> shapely.Geometry:
    """Return the geometry of one ring of vertices, or of a list of rings whose union is the object.

    A ring is a (V, 2) array, a (V, 1, 2) contour from OpenCV, or a flat list x, y, x, y and so on from COCO.
    """
    if isinstance(item, list | tuple) and item and _is_ring(item[0]):
        rings = [read_coordinates(ring, _EXPECTED) for ring in item]
    else:
        rings = [read_coordinates(item, _EXPECTED)]
    for ring in rings:
        is_vertices = ring.shape[1:] in ((2,), (1, 2))
        is_flat = ring.size == 0 or ring.shape[:-1] in ((), (1,))
        if ring.size % 2 or not (is_vertices or is_flat):
            raise ValueError(f"it must be {_EXPECTED}, not an array of shape {ring.shape}")
    # COCO has stray parts of one or two points beside real ones. They have no area.
    parts = [shapely.polygons(ring.reshape(-1, 2)) for ring in rings if ring.size >= 2 * _MIN_VERTICES]
    # An array of one or two vertices, as a detector may give, is an empty object. Such a list is a mistake.
    if not parts and any(ring.size for ring in rings) and getattr(item, "ndim", 0) < 2:
        raise ValueError(f"a polygon needs at least {_MIN_VERTICES} vertices")
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)


def _is_ring(first: Any) -> bool:
    """Return whether the first element of a list is a whole ring, rather than a vertex or a coordinate.

    A vertex is two numbers, or OpenCV's (1, 2) array of them, and a coordinate has no axes.
    """
    if isinstance(first, list | tuple):
        return len(first) != 2 and not (len(first) == 1 and np.shape(first) == (1, 2))
    return tuple(getattr(first, "shape", ())) not in ((), (2,), (1, 2))


def _polygon_of_runs(runs: ColumnRuns) -> shapely.Geometry:
    """Return the polygon that covers exactly the pixels of some vertical runs."""
    boxes = shapely.box(runs.columns, runs.tops, runs.columns + runs.widths, runs.bottoms)
    # The runs of every other column are apart, and so are those of the rest, so one union of the two joins all.
    ranks = np.unique(runs.columns, return_inverse=True)[1]
    halves = [shapely.MultiPolygon(boxes[ranks % 2 == parity].tolist()) for parity in (0, 1)]
    return shapely.simplify(shapely.union(*halves), tolerance=0, preserve_topology=False)


def _repair(geometry: shapely.Geometry) -> shapely.Geometry:
    """Return the union of a geometry's parts, each filled by the even-odd rule."""
    parts = simple_parts(shapely.make_valid(shapely.get_parts(geometry)))
    return shapely.union_all(parts[shapely.area(parts) > 0])


def simple_parts(geometries: Any) -> np.ndarray:
    """Return the points, lines and polygons that make up some geometries, however deeply they are nested."""
    parts = shapely.get_parts(geometries)
    # The types after POLYGON are the multi-part ones and collections.
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts = shapely.get_parts(parts)
    return parts
