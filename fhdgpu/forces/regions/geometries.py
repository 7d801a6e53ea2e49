"""Reading polygons as people have them: vertex arrays, COCO segmentations, and anything with `__geo_interface__`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from shapely import affinity
from shapely.errors import ShapelyError

from .base import MAX_COORDINATE, check_coordinates, read_coordinates
from .boxes import corners_of_annotation, rotation_of
from .run_lengths import ColumnRuns, read_runs, run_lengths_of

_EXPECTED = "a (V, 2) array of x, y, a COCO segmentation, or a geometry"
_MIN_VERTICES = 3
_GEOJSON_KEYS = {"coordinates", "geometry", "geometries"}
# A geometry of fewer vertices is never jagged enough to slow GEOS.
_MIN_JAGGED_VERTICES = 1000
# A line that is this many diagonals of its bounding box long may cross itself more often than it has vertices.
_JAGGED_LINE_DIAGONALS = 20


def describes_itself(item: Any) -> bool:
    """Return whether `item` is a geometry or a dictionary, which no array of coordinates or pixels can be."""
    return isinstance(item, Mapping | shapely.Geometry) or hasattr(type(item), "__geo_interface__")


def is_geographic(item: Any) -> bool:
    """Return whether `item` follows GeoJSON, in which y points up."""
    if isinstance(item, Mapping):
        return "type" in item and not _GEOJSON_KEYS.isdisjoint(item)
    return describes_itself(item)


def read_geometries(items: Sequence[Any], names: Sequence[str]) -> np.ndarray:
    """Return `read_geometry` of each item. Errors call the items by their `names`."""
    geometries = np.fromiter(items, object, len(items))
    # Shapely's own geometries need only a check of their coordinates, which is far quicker for all at once.
    is_read = shapely.is_geometry(geometries)
    is_read &= np.abs(shapely.get_coordinates(geometries[is_read])).max(initial=0) <= MAX_COORDINATE
    for index in np.flatnonzero(~is_read).tolist():
        try:
            geometries[index] = read_geometry(items[index])
        except ValueError as error:
            raise ValueError(f"{names[index]}: {error}.") from None
    return geometries


def read_geometry(item: Any) -> shapely.Geometry:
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
    return affinity.rotate(box, angle.item())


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
    try:
        with np.errstate(invalid="ignore"):
            item = _read_geojson(item)
    except (ShapelyError, AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"it is not a GeoJSON geometry ({error})") from None
    check_coordinates(shapely.get_coordinates(item))
    return item


def _read_geojson(item: Any) -> shapely.Geometry:
    """Return the geometry of a GeoJSON object.

    Unlike `shapely.geometry.shape`, this takes positions with a height and a measure, and rings and lines that
    simplification has left too short.
    """
    if isinstance(item, shapely.Geometry):
        return item
    geojson = getattr(item, "__geo_interface__", item)
    if not geojson:
        return shapely.Polygon()
    if "geometry" in geojson:
        return _read_geojson(geojson["geometry"])
    kind = geojson["type"].lower()
    if kind == "geometrycollection":
        return shapely.GeometryCollection([_read_geojson(member) for member in geojson["geometries"]])
    if not kind.startswith("multi"):
        return _read_part(kind, geojson["coordinates"])
    parts = [_read_part(kind.removeprefix("multi"), part) for part in geojson["coordinates"]]
    return shapely.MultiPolygon(parts) if kind == "multipolygon" else shapely.GeometryCollection(parts)


def _read_part(kind: str, coordinates: Any) -> shapely.Geometry:
    """Return a GeoJSON point, line or polygon. A line of one position is a point, and a short ring has no area."""
    if kind not in ("point", "linestring", "linearring", "polygon"):
        raise ValueError(f"there is no type {kind!r}")
    if coordinates is None or not len(coordinates):
        return shapely.Polygon()
    if kind == "polygon":
        shell, *holes = map(_read_positions, coordinates)
        holes = [hole for hole in holes if len(hole) >= _MIN_VERTICES]
        return shapely.Polygon(shell, holes) if len(shell) >= _MIN_VERTICES else shapely.Polygon()
    points = _read_positions([coordinates] if kind == "point" else coordinates)
    return shapely.linestrings(points) if len(points) > 1 else shapely.points(points[0])


def _read_positions(positions: Any) -> np.ndarray:
    """Return the (positions, 2) x and y of GeoJSON positions, each of which may have further numbers."""
    return np.array([(x, y) for x, y, *_ in positions], float)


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


def are_jagged(geometries: np.ndarray) -> np.ndarray:
    """Return whether each geometry is a polygon or a line whose many edges are longer than the room between them.

    GEOS takes quadratic time to validate, widen and intersect those, so they are measured along lines alone. For a
    polygon, the test is that the perimeter, in diagonals of the bounding box, exceeds the root of twice the number of
    vertices. A dense grid of squares stays under that, and real maps far under. A track of many laps is a jagged line.
    """
    left, bottom, right, top = shapely.bounds(geometries).T
    n_vertices = shapely.get_num_coordinates(geometries)
    is_line = shapely.get_dimensions(geometries) == 1
    n_diagonals = np.where(is_line, _JAGGED_LINE_DIAGONALS, np.sqrt(2 * n_vertices))
    is_long = shapely.length(geometries) > np.hypot(right - left, top - bottom) * n_diagonals
    return is_long & (n_vertices >= _MIN_JAGGED_VERTICES) & (is_line | are_polygons(geometries))


def are_polygons(geometries: np.ndarray) -> np.ndarray:
    """Return whether each geometry is a polygon of one or more parts."""
    types = shapely.get_type_id(geometries)
    return (types == shapely.GeometryType.POLYGON) | (types == shapely.GeometryType.MULTIPOLYGON)


def repair(geometry: shapely.Geometry) -> shapely.Geometry:
    """Return the union of a geometry's parts. Polygons are filled by the even-odd rule, and what collapses is dropped.

    A line of zero length becomes a point.
    """
    parts, _ = simple_parts(geometry)
    is_polygon = are_polygons(parts)
    filled, _ = simple_parts(shapely.make_valid(parts[is_polygon]))
    return shapely.union_all([*filled[shapely.area(filled) > 0], *shapely.make_valid(parts[~is_polygon])])


def simple_parts(geometries: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the points, lines and polygons that make up some geometries, and the index of each one's geometry."""
    parts, owners = shapely.get_parts(geometries, return_index=True)
    # The types after POLYGON are the multi-part ones and collections, which may be nested.
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts, parents = shapely.get_parts(parts, return_index=True)
        owners = owners[parents]
    return parts, owners


def outlines_of(geometries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (vertices, 2) points of some geometries, each one's successor, and the index of its geometry.

    An edge runs from each vertex to its *successor*. The last vertex of a ring or line is its own successor, and so
    is a lone point.
    """
    parts, owners = simple_parts(geometries)
    is_polygon = are_polygons(parts)
    parts[is_polygon] = shapely.boundary(parts[is_polygon])
    chains, part_of_chain = shapely.get_parts(parts, return_index=True)
    points, chain_of_point = shapely.get_coordinates(chains, return_index=True)
    successors = np.arange(len(points))
    successors[:-1] += chain_of_point[:-1] == chain_of_point[1:]
    return points, successors, owners[part_of_chain[chain_of_point]]
