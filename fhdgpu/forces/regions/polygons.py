"""Measuring polygons with any number of parts and holes.

GEOS, through shapely, gives areas and gaps on the host. The backend integrates forces along lines.
"""

import functools

import numpy as np
import shapely

from ...runtime import Array, Backend, offsets_of, run, to_host
from ..ops import Bins
from ..ops.polygons import CONTACT_FRACTION, POLYGON_LINES, Polygons, polygon_enclosure, polygon_forces
from .base import CoordinateRegions, unit_vectors
from .geometries import simple_parts

# Points and lines have no area to attract with, so they are widened by this fraction of the extent of their frame.
_WIDTH_PER_EXTENT = 1e-7
# Far from the origin, a shape narrower than this fraction of its coordinates would be lost to rounding.
_WIDTH_PER_COORDINATE = 1e-13
_POLYGON_TYPES = [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON]
# Handling this many vertices in one direction costs about one unit of a backend's budget.
_VERTICES_PER_COST = 16


def _as_polygons(geometries: np.ndarray, counts: list[int]) -> np.ndarray:
    """Return each geometry as a polygon: points and lines are widened, and collections become a union.

    `counts` has the number of geometries in each frame, whose extent sets the width.
    """
    polygons = geometries.copy()
    is_other = ~np.isin(shapely.get_type_id(geometries), _POLYGON_TYPES)
    offsets = offsets_of(counts)
    frames_with_others = np.unique(offsets.searchsorted(np.flatnonzero(is_other), "right") - 1)
    for frame in frames_with_others:
        in_frame = slice(offsets[frame], offsets[frame + 1])
        coordinates = shapely.get_coordinates(geometries[in_frame])
        extent = np.ptp(coordinates, axis=0).max() if len(coordinates) else 0
        farthest = np.abs(coordinates).max(initial=0)
        # If all of the frame is one point at the origin, any width will do.
        width = max(_WIDTH_PER_EXTENT * extent, _WIDTH_PER_COORDINATE * farthest) or 1
        for index in offsets[frame] + np.flatnonzero(is_other[in_frame]):
            parts = simple_parts(geometries[index])
            # Points have the dimension 0, and lines 1.
            is_thin = shapely.get_dimensions(parts) < 2
            parts[is_thin] = shapely.buffer(parts[is_thin], width, quad_segs=1)
            polygons[index] = shapely.union_all(parts) if len(parts) else shapely.Polygon()
    return polygons


class PolygonRegions(CoordinateRegions):
    """Valid shapely geometries, whose x and y are multiplied by the two factors of `scale`.

    `counts` has the number of geometries in each frame. Gaps are measured between the geometries themselves, and
    everything else on `polygons`, in which points and lines have a small width.
    """

    def __init__(
        self, backend: Backend, geometries: np.ndarray, counts: list[int], scale: tuple[float, float]
    ) -> None:
        self._geometries = shapely.transform(geometries, lambda points: points * scale)
        self.polygons = shapely.orient_polygons(_as_polygons(self._geometries, counts))
        shapely.prepare(self._geometries)
        shapely.prepare(self.polygons)
        super().__init__(backend, np.nan_to_num(shapely.bounds(self.polygons)).reshape(-1, 4))
        self.areas = shapely.area(self.polygons)
        self._centers = (self.bounds[:, :2] + self.bounds[:, 2:]) / 2
        self.centroids = self._centers.copy()
        has_area = ~self.is_empty
        self.centroids[has_area] = shapely.get_coordinates(shapely.centroid(self.polygons[has_area]))
        self._n_vertices = shapely.get_num_coordinates(self.polygons)
        self._on_device = self._send_to_device()

    def _send_to_device(self) -> Polygons:
        """Flatten the rings of all polygons into the backend's lists of vertices and edges.

        Vertices are relative to the center of their polygon's bounding box. Each vertex's edge runs to its
        *successor*, an index within the polygon. A polygon's *extent* is that center, its half width and its half
        height.
        """
        parts, owner_of_part = shapely.get_parts(self.polygons, return_index=True)
        rings, part_of_ring = shapely.get_rings(parts, return_index=True)
        points, ring_of_point = shapely.get_coordinates(rings, return_index=True)
        owners = owner_of_part[part_of_ring[ring_of_point]]
        starts = offsets_of(self._n_vertices)
        # A ring's last point repeats its first. It is its own successor, which makes an edge that nothing crosses.
        successors = np.arange(len(points)) - starts[owners]
        successors[:-1] += ring_of_point[:-1] == ring_of_point[1:]
        extents = np.hstack([self._centers, self.bounds[:, 2:] - self._centers])
        arrays = points - self._centers[owners], successors, starts, extents
        return Polygons(*map(self.backend.to_device, arrays))

    def _larger_first(self, pairs: np.ndarray) -> np.ndarray:
        """Return (2, pairs) indices, the polygon with more vertices first: GEOS indexes a predicate's first one."""
        n_vertices = self._n_vertices[pairs]
        return np.where(n_vertices[:, 0] >= n_vertices[:, 1], pairs.T, pairs.T[::-1])

    def intersections(self, pairs: np.ndarray) -> np.ndarray:
        """Return the area that each pair of polygons has in common."""
        candidates = np.flatnonzero(self.bounds_overlap(pairs))
        first, second = self.polygons[self._larger_first(pairs[candidates])]
        meet = shapely.intersects(first, second)
        areas = np.zeros(len(pairs))
        areas[candidates[meet]] = shapely.area(shapely.intersection(first[meet], second[meet]))
        # Polygons that share an edge may overlap by a sliver of rounding.
        areas[areas < CONTACT_FRACTION * self.areas[pairs].min(axis=1)] = 0
        return areas

    def distances(self, pairs: np.ndarray) -> np.ndarray:
        """Return the gap between each pair's nearest points, which is 0 if they touch or overlap."""
        first, second = self._geometries[self._larger_first(pairs)]
        apart = ~shapely.intersects(first, second)
        distances = np.zeros(len(pairs))
        # Unlike `shapely.distance`, this uses the index of a prepared geometry.
        distances[apart] = shapely.length(shapely.shortest_line(first[apart], second[apart]))
        return distances

    @functools.cached_property
    def _hulls(self) -> np.ndarray:
        """Each polygon's convex hull, prepared for predicates."""
        hulls = shapely.convex_hull(self.polygons)
        shapely.prepare(hulls)
        return hulls

    def may_enclose(self, pairs: np.ndarray) -> np.ndarray:
        """Return, for each pair, whether the referent is concave and the argument reaches into its convex hull."""
        is_possible = self.bounds_overlap(pairs)
        if is_possible.any():
            a, b = pairs[is_possible].T
            is_concave = self.areas[b] < shapely.area(self._hulls[b]) * (1 - CONTACT_FRACTION)
            is_possible[is_possible] = is_concave & shapely.intersects(self._hulls[b], self.polygons[a])
        return is_possible

    def enclosure(self, pairs: np.ndarray, n_families: int) -> np.ndarray:
        """Return the (pairs, families, `Enclosure`) fractions of each argument's area, along evenly spaced lines."""
        directions = unit_vectors(2 * n_families)[:n_families]
        return to_host(polygon_enclosure(self.backend, self._on_device, pairs, directions))

    def _integrate_forces(self, pairs: np.ndarray, bins: Bins, caps: np.ndarray, n_jobs: int | None) -> Array:
        """Return the pairs' histograms along evenly spaced lines, in batches."""

        def compute(batch: slice) -> Array:
            return polygon_forces(self.backend, self._on_device, pairs[batch], bins, caps[batch])

        if not len(pairs):
            return compute(slice(0))
        # A direction costs the vertices of both polygons, and the two crossings of each with every line.
        n_points = self._n_vertices[pairs].sum(axis=1) + 4 * POLYGON_LINES
        costs = n_points * len(bins.directions) // _VERTICES_PER_COST
        return self.backend.join(run(self.backend, compute, costs, n_jobs))
