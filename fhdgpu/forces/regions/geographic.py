"""Measuring geometries on a globe, each pair in a projection of its own."""

from typing import Any

import numpy as np
import shapely

from ...runtime import Backend, offsets_of
from ..ops import CONTACT_FRACTION, Polygons
from .globe import Globe, Outlines, expand, unit
from .polygons import PolygonRegions

# Edges are cut into pieces of this many degrees for directions and areas, and of fewer for lines and nearest points.
_STEP = 1.0
_FINE_STEP = 0.25
# A line of fewer degrees, a tenth of a millimeter, is like a point.
_SHORTEST_LINE = 1e-9


class GeographicRegions(PolygonRegions):
    """Shapely geometries in a geographic or projected `pyproj.CRS`. Lengths are in meters, and north is up.

    Whether objects touch, and where they overlap, is decided in their own coordinates, so shared borders stay shared.
    Distances are geodesics. Directions and enclosure are measured in the azimuthal equidistant projection around the
    point halfway between a pair's centroids, so that the two orders of a pair are opposite.

    No plane holds all objects. `bounds` and `centroids` are those of a view of the globe from afar, in which no two
    objects are further apart than they really are. `polygons` are in the geometries' own coordinates.
    """

    is_map = True

    def __init__(self, backend: Backend, geometries: np.ndarray, counts: list[int], crs: Any) -> None:
        self._globe = Globe(crs)
        super().__init__(backend, self._globe.cut_at_antimeridian(geometries), counts, (1, 1))
        self._own_sizes = (self.bounds[:, 2:] - self.bounds[:, :2]).max(axis=1)
        self._fine_outlines = Outlines(self._globe, self._geometries, _FINE_STEP)
        # A line's polygon is far narrower than its edges bend, so the line is widened anew on the globe.
        is_long = shapely.length(self._geometries) > _SHORTEST_LINE * self._globe.degree
        self._is_line = is_line = is_long & (shapely.area(self._geometries) == 0)
        shapes = np.where(is_line, self._geometries, self.polygons)
        self._outlines = Outlines(self._globe, shapes, np.where(is_line, _FINE_STEP, _STEP))
        widths = np.zeros(len(shapes))
        widths[is_line] = self._half_widths(self.polygons[is_line])
        self._outlines.widen(widths)
        self._n_vertices = np.diff(self._outlines.starts)
        self.areas, self._middles, self._radii = self._outlines.moments()
        self.diameters = 2 * self._globe.radius * self._radii
        view = _axes_at(unit(self._middles.sum(axis=0)))[:2]
        self.centroids = self._globe.radius * self._middles @ view.T
        self.bounds = np.tile(self.centroids, 2) + np.outer(self.diameters / 2, [-1, -1, 1, 1])

    def _half_widths(self, strips: np.ndarray) -> np.ndarray:
        """Return half the width of long, thin polygons, in meters as at the equator."""
        meters_per_unit = np.radians(self._globe.radius) / self._globe.degree
        return shapely.area(strips) / shapely.length(strips) * meters_per_unit

    def _areas_of(self, geometries: np.ndarray, wholes: np.ndarray) -> np.ndarray:
        """Return the square meters of geometries that are each cut from the polygon of an index in `wholes`."""
        parts, owners = shapely.get_parts(geometries, return_index=True)
        has_area = shapely.area(parts) > 0
        parts, owners = parts[has_area], owners[has_area]
        outlines = Outlines(self._globe, shapely.orient_polygons(parts), _STEP)
        as_strips = self._half_widths(parts) * outlines.perimeters()
        areas = np.where(self._is_line[wholes[owners]], as_strips, outlines.moments()[0])
        return np.bincount(owners, areas, len(geometries))

    def center_distances(self, pairs: np.ndarray) -> np.ndarray:
        """Return the length of the chord between each pair's centroids."""
        a, b = pairs.T
        return self._globe.radius * np.linalg.norm(self._middles[a] - self._middles[b], axis=1)

    def bounds_overlap(self, pairs: np.ndarray) -> np.ndarray:
        """Return whether the balls that hold each pair's objects overlap."""
        return self.center_distances(pairs) < self.diameters[pairs].sum(axis=1) / 2

    def may_enclose(self, pairs: np.ndarray) -> np.ndarray:
        """Return whether each pair is near, and the referent is concave on its own map or goes halfway around it."""
        is_possible = self.bounds_overlap(pairs)
        b = pairs[is_possible, 1]
        is_possible[is_possible] = self._are_concave(b) | (self._own_sizes[b] > 180 * self._globe.degree)
        return is_possible

    def distances(self, pairs: np.ndarray) -> np.ndarray:
        """Return the length of the geodesic between each pair's nearest points, which is 0 if they touch."""
        is_touching = self.bounds_overlap(pairs)
        near = self._larger_first(pairs[is_touching])
        tolerances = CONTACT_FRACTION * self._own_sizes[near].sum(axis=0)
        is_touching[is_touching] = shapely.dwithin(*self._geometries[near], tolerances)
        _, longitudes, latitudes = self._fine_outlines.nearest_points(pairs[~is_touching])
        distances = np.zeros(len(pairs))
        distances[~is_touching] = self._globe.geodesics(longitudes, latitudes)[2]
        return distances

    def _centroid_offsets(self, pairs: np.ndarray) -> np.ndarray:
        """Return how far east and north each argument's centroid is from its referent's, in the pair's projection."""
        axes, lengths = self._pair_axes(pairs)
        a, b = pairs.T
        return lengths[:, None] * unit(np.vecdot(axes[:, :2], (self._middles[a] - self._middles[b])[:, None]))

    def _pair_axes(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (pairs, 3, 3) axes halfway along the geodesic between each pair's centroids, and its length."""
        *halfway, lengths = self._globe.geodesics(*self._globe.degrees_of_vectors(self._middles[pairs]))
        return _axes_at(self._globe.vectors(*halfway)), lengths

    def _place(self, pairs: np.ndarray) -> tuple[Polygons, np.ndarray]:
        """Return a projected copy of both polygons of each pair, and the pairs' indices there."""
        outlines = self._outlines
        objects = pairs.ravel()
        counts = self._n_vertices[objects] + 1
        starts = offsets_of(counts)
        copy, sources = expand(counts)
        firsts = outlines.starts[objects][copy]
        sources += firsts

        # A projected edge strays from the true one by up to 120 m, which could put a small neighbor on its wrong side.
        # So each copy's spare, last vertex splits an edge at the true point that is nearest to the other polygon.
        edges, *nearest = outlines.nearest_points(pairs)
        spares = starts[1:] - 1
        sources[spares] = edges.ravel()
        vectors = outlines.vectors[sources]
        is_split = ~self._is_line[objects]  # One side of a line cannot move without the other.
        vectors[spares[is_split]] = self._globe.vectors(*nearest).reshape(-1, 3)[is_split]
        successors = outlines.successors[sources] - firsts
        successors[starts[:-1] + edges.ravel() - outlines.starts[objects]] = counts - 1

        axes = np.repeat(self._pair_axes(pairs)[0], counts[::2] + counts[1::2], axis=0)
        east, north, up = np.einsum("vij,vj->iv", axes, vectors)
        sines = np.maximum(np.sqrt(east**2 + north**2), np.finfo(float).eps)
        scales = self._globe.radius * np.arctan2(sines, up) / sines
        points = np.column_stack([east * scales, north * scales])
        lower, upper = np.minimum.reduceat(points, starts[:-1]), np.maximum.reduceat(points, starts[:-1])
        centers = (lower + upper) / 2
        points -= centers[copy]
        copies = Polygons(points, successors, starts, np.hstack([centers, upper - centers]))
        return copies, np.arange(len(objects)).reshape(-1, 2)


def _axes_at(vectors: np.ndarray) -> np.ndarray:
    """Return the (..., 3, 3) unit vectors that point east, north and up at the places of (..., 3) unit vectors."""
    longitudes = np.arctan2(vectors[..., 1], vectors[..., 0])
    east = np.stack([-np.sin(longitudes), np.cos(longitudes), np.zeros_like(longitudes)], axis=-1)
    return np.stack([east, np.cross(vectors, east), vectors], axis=-2)
