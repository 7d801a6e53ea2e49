"""The outlines and areas of geometries on the globe of a coordinate reference system.

A place is a unit vector from the globe's center, so the antimeridian and the poles are like anywhere else. On that
sphere, angles are the ellipsoid's, and lengths are within 0.4% of it.
"""

import functools
import math
from typing import Any

import numpy as np
import pyproj
import shapely

from ...runtime import offsets_of
from .geometries import are_polygons, outlines_of, repair, simple_parts
from .systems import MAX_LATITUDE, MAX_LONGITUDE

# An edge that would span this many degrees of longitude, but not all 360, goes the short way, across the antimeridian.
_JUMP_DEGREES = 270
_ROUNDING_DEGREES = 1e-6
# An object is *vast* if it reaches 80° from its middle. It may then cover the opposite point of the globe.
_VAST_COSINE = math.cos(math.radians(80))
_ROUNDING_STERADIANS = 1e-10
# A line is not cut into more pieces than a parallel needs.
_MAX_DEGREES_PER_EDGE = 360


class Globe:
    """The ellipsoid of a geographic or projected `pyproj.CRS`, and the way from its coordinates to places on it."""

    def __init__(self, crs: Any) -> None:
        self._crs = crs
        self.geod = crs.get_geod()
        #: The polar radius in meters, with which no length on the sphere exceeds the true one.
        self.radius = self.geod.b
        unit = crs.axis_info[0].unit_conversion_factor  # in radians or meters
        #: The length of a degree in the system's unit.
        self.degree = math.radians(1 if crs.is_geographic else self.geod.a) / unit
        # The datum stays, so this needs no grids. One transformer serves all pairs.
        degrees = pyproj.crs.GeographicCRS(datum=crs.geodetic_crs.datum)
        self._transformer = pyproj.Transformer.from_crs(crs, degrees, always_xy=True)

    def degrees(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the longitudes and latitudes of (..., 2) coordinates."""
        # pyproj takes lists as they are, but mistakes an array of one number for a scalar.
        longitudes, latitudes = self._transformer.transform(*points.reshape(-1, 2).T.tolist())
        is_outside = ~((np.abs(longitudes) <= MAX_LONGITUDE) & (np.abs(latitudes) <= MAX_LATITUDE))
        if is_outside.any():
            x, y = points.reshape(-1, 2)[is_outside.argmax()]
            raise ValueError(
                f"The point ({x:g}, {y:g}) is off the map of {self._crs.name}, where x comes first. "
                "Set crs (--crs) to the right system, or to planar."
            )
        shape = points.shape[:-1]
        return np.reshape(longitudes, shape), np.clip(latitudes, -90, 90).reshape(shape)

    def vectors(self, longitudes: np.ndarray, latitudes: np.ndarray) -> np.ndarray:
        """Return the (..., 3) unit vectors of places."""
        longitudes, latitudes = np.radians(longitudes), np.radians(latitudes)
        cosines = np.cos(latitudes)
        heights = (1 - self.geod.es) * np.sin(latitudes)
        return unit(np.stack([cosines * np.cos(longitudes), cosines * np.sin(longitudes), heights], axis=-1))

    def degrees_of_vectors(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the longitudes and latitudes of (..., 3) vectors."""
        x, y, z = np.moveaxis(vectors, -1, 0)
        return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, (1 - self.geod.es) * np.hypot(x, y)))

    def geodesics(self, longitudes: np.ndarray, latitudes: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the longitude and latitude halfway between (pairs, 2) places, and their distance in meters."""
        start, end = np.stack([longitudes.T, latitudes.T], axis=1).tolist()
        azimuths, _, lengths = self.geod.inv(*start, *end)
        *halfway, _ = self.geod.fwd(*start, azimuths, [length / 2 for length in lengths])
        return tuple(np.array([*halfway, lengths]))

    def cut_at_antimeridian(self, geometries: np.ndarray) -> np.ndarray:
        """Return geometries with longitudes within ±180°, in parts where they cross that line, as GeoJSON asks."""
        if not self._crs.is_geographic:
            return geometries
        points, successors, owners = outlines_of(geometries)
        self.degrees(points)  # It refuses what is off the map, before that is cut into countless pieces.
        longitudes, latitudes = points.T / self.degree
        is_beyond = np.abs(longitudes) > 180 + _ROUNDING_DEGREES
        crosses = is_beyond | (_jumps(longitudes, latitudes, successors) != 0)
        cut = geometries.copy()
        for index in np.unique(owners[crosses]):
            parts, _ = simple_parts(shapely.transform(geometries[index], lambda points: points / self.degree))
            whole = shapely.union_all([_cut_part(part) for part in parts[~shapely.is_empty(parts)]])
            cut[index] = shapely.transform(whole, lambda points: points * self.degree)
        return cut


def unit(vectors: np.ndarray) -> np.ndarray:
    """Return (..., 3) vectors scaled to length 1. A zero vector stays."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.finfo(float).tiny)


def expand(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the group of each item, and its number within that group, for groups of these sizes."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - offsets_of(counts)[groups]


def _jumps(longitudes: np.ndarray, latitudes: np.ndarray, successors: np.ndarray) -> np.ndarray:
    """Return 1 for each edge that crosses the antimeridian eastward, −1 for westward, and otherwise 0."""
    spans = longitudes[successors] - longitudes
    is_on_pole = np.minimum(np.abs(latitudes), np.abs(latitudes[successors])) > 90 - _ROUNDING_DEGREES
    is_jump = (np.abs(spans) >= _JUMP_DEGREES) & (np.abs(spans) < 360 - _ROUNDING_DEGREES) & ~is_on_pole
    return np.where(is_jump, -np.sign(spans), 0).astype(np.int64)


def _cut_part(part: shapely.Geometry) -> shapely.Geometry:
    """Return a point, line or polygon in degrees, cut at the antimeridian."""
    if not are_polygons(part):
        return _cut_chain(part, is_filled=False)
    shell, *holes = (_cut_chain(ring, is_filled=True) for ring in shapely.get_rings(part))
    return shapely.difference(shell, shapely.union_all(holes)) if holes else shell


def _cut_chain(chain: shapely.Geometry, is_filled: bool) -> shapely.Geometry:
    """Return a point, a line or the inside of a ring, in pieces that are moved to within ±180°."""
    points, successors, _ = outlines_of(np.array([chain]))
    turns = np.cumsum(_jumps(points[:, 0], points[:, 1], successors))
    points[1:, 0] += 360 * turns[:-1]
    if is_filled and turns[-1]:  # The ring goes around the nearer pole.
        pole = math.copysign(90, points[:, 1].mean())
        points = np.vstack([points, (points[-1, 0], pole), (points[0, 0], pole)])
    shape = repair(shapely.Polygon(points) if is_filled else shapely.set_coordinates(chain, points))
    first, last = math.floor(points[:, 0].min() / 360 + 0.5), math.ceil(points[:, 0].max() / 360 - 0.5)
    shifts = range(360 * first, 360 * max(first, last) + 1, 360)
    pieces = [shape & shapely.box(shift - 180, -91, shift + 180, 91) for shift in shifts]
    return shapely.union_all(list(map(shapely.affinity.translate, pieces, np.negative(shifts))))


class Outlines:
    """The edges of geometries on a globe, in pieces of at most `step` degrees, so that they follow its curves.

    There is one `step` for all geometries, or one for each. An edge is straight in the geometries' own coordinates, as
    GeoJSON says and as maps draw it.

    Attributes
    ----------
    points : (vertices, 2) float64
        The vertices in the geometries' coordinates.
    vectors : (vertices, 3) float64
        The same as unit vectors.
    successors : (vertices,) int64
        The index of the vertex at which each vertex's edge ends.
    owners : (vertices,) int64
        The geometry of each vertex.
    starts : (geometries + 1,) int64
        Each geometry's first vertex.
    """

    def __init__(self, globe: Globe, geometries: np.ndarray, step: float | np.ndarray) -> None:
        self._globe = globe
        points, successors, owners = outlines_of(geometries)
        edges = points[successors] - points
        degrees = np.minimum(np.hypot(*edges.T) / globe.degree, _MAX_DEGREES_PER_EDGE)
        n_pieces = np.maximum(np.ceil(degrees / np.broadcast_to(step, len(geometries))[owners]), 1).astype(
            np.int64
        )
        edge, piece = expand(n_pieces)
        self.points = points[edge] + (piece / n_pieces[edge])[:, None] * edges[edge]
        self.vectors = globe.vectors(*globe.degrees(self.points))
        self.successors = np.arange(len(edge)) + (successors[edge] != edge)
        self.owners = owners[edge]
        self.starts = offsets_of(np.bincount(self.owners, minlength=len(geometries)))

    def widen(self, widths: np.ndarray) -> None:
        """Replace each distinct edge of a line with a rectangle that reaches so many meters to either side.

        `widths` has an entry for each geometry. Those with 0 stay as they are.
        """
        ends = self.vectors[self.successors]
        sides = unit(np.cross(self.vectors, ends - self.vectors)) * widths[self.owners, None]
        counts = np.where(widths[self.owners] > 0, 0, 1)
        edges = np.flatnonzero(sides.any(axis=1))
        middles = np.column_stack([self.owners, self.vectors + ends])[edges]
        counts[edges[np.unique(middles, axis=0, return_index=True)[1]]] = 4

        # The corners 0 and 1 are to the right of the edge's start and end, and 2 and 3 to the left on the way back.
        edge, corners = expand(counts)
        sources = np.where((corners == 1) | (corners == 2), self.successors[edge], edge)
        signs = np.where(corners < 2, -1, 1)[:, None]
        self.vectors = self.vectors[sources] + signs * sides[edge] / self._globe.radius
        self.points = self.points[sources]
        self.successors = np.arange(len(edge)) + np.where(corners == 3, -3, self.successors[edge] != edge)
        self.owners = self.owners[edge]
        self.starts = offsets_of(counts)[self.starts]

    def perimeters(self) -> np.ndarray:
        """Return the length of each geometry's edges in meters."""
        chords = np.linalg.norm(self.vectors[self.successors] - self.vectors, axis=1)
        return self._reduce(np.add, chords) * self._globe.radius

    def _reduce(self, function: Any, values: np.ndarray) -> np.ndarray:
        """Reduce the values of each geometry's vertices by a NumPy function. An empty geometry gets zeros."""
        has_vertices = np.diff(self.starts) > 0
        results = np.zeros((len(has_vertices), *values.shape[1:]), values.dtype)
        results[has_vertices] = function.reduceat(values, self.starts[:-1][has_vertices])
        return results

    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each polygon's area in square meters, its centroid, and the radius of a ball there that holds it.

        The last two are on the unit sphere. Rings must be oriented, with holes against their shells.
        """
        # Each edge makes a spherical triangle with its polygon's middle (Van Oosterom and Strackee, 1983).
        middles = unit(self._reduce(np.add, self.vectors))
        a, b, c = middles[self.owners], self.vectors, self.vectors[self.successors]
        volumes = np.vecdot(a, np.cross(b - a, c - a))
        triangles = 2 * np.arctan2(volumes, 1 + np.vecdot(a, b) + np.vecdot(b, c) + np.vecdot(c, a))
        signed = self._reduce(np.add, triangles)
        is_vast = self._reduce(np.logical_or, np.vecdot(a, b) < _VAST_COSINE)
        # If a polygon covers the point opposite its middle, the triangles lack one whole sphere.
        areas = np.where(is_vast, (signed - _ROUNDING_STERADIANS) % (4 * np.pi), np.abs(signed))
        areas = np.maximum(areas, np.finfo(float).eps ** 2)

        offsets = self._reduce(np.add, triangles[:, None] * (b + c - 2 * a) / 3)
        centroids = unit(middles * signed[:, None] + offsets) * np.where(is_vast, 1, np.sign(signed))[:, None]
        centroids[signed == 0] = middles[signed == 0]
        radii = self._reduce(np.maximum, np.linalg.norm(b - centroids[self.owners], axis=1))
        # An edge bulges by under 1% of the radius.
        return areas * self._globe.radius**2, centroids, np.where(is_vast, 2, 1.01 * radii)

    @functools.cached_property
    def _trees(self) -> Any:
        """The `BoxTrees` of the edges, as chords of the unit sphere."""
        from ..ops.box_trees import edge_trees  # Numba is slow to load.

        return edge_trees(self.vectors, self.successors, self.starts)

    def nearest_points(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the edge, longitude and latitude at which each geometry is nearest to the other of its pair.

        All are (pairs, 2). The result has no meaning for outlines that cross.
        """
        from ..ops.box_trees import find_nearest

        _, edges, fractions = find_nearest(self._trees, pairs)
        firsts, lasts = self.points[edges], self.points[self.successors[edges]]
        return edges, *self._globe.degrees(firsts + fractions[..., None] * (lasts - firsts))
