"""Polygons with any number of parts and holes. GEOS measures areas and gaps, and the backend follows lines."""

import functools

import numpy as np
import shapely

from ...backends import Array, Backend, offsets_of, run, to_host
from ...backends.relations import CONTACT_FRACTION, POLYGON_LINES, Bins, Polygons
from .base import CoordinateRegions, unit_vectors
from .geometries import simple_parts

# Points and lines have no area to attract with, so they are widened by this share of the extent of their frame.
_WIDENING = 1e-7
_AREAL_TYPES = [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON]
_VERTICES_PER_PIXEL = (
    16  # Handling this many vertices in one direction costs about a pixel in the driver's unit.
)


def _with_area(geometries: np.ndarray, counts: list[int]) -> np.ndarray:
    """Return polygons only: points and lines are widened, and collections become the union of their parts."""
    areal = geometries.copy()
    is_other = ~np.isin(shapely.get_type_id(geometries), _AREAL_TYPES)
    firsts = offsets_of(counts)
    for frame in np.unique(firsts.searchsorted(np.flatnonzero(is_other), "right") - 1):
        own = slice(firsts[frame], firsts[frame + 1])
        coordinates = shapely.get_coordinates(geometries[own])
        extent = np.ptp(coordinates, axis=0).max() if len(coordinates) else 0
        # Far from the origin, a narrower outline would be lost to rounding.
        width = max(_WIDENING * extent, 1e-13 * np.abs(coordinates).max(initial=0)) or 1
        for number in firsts[frame] + np.flatnonzero(is_other[own]):
            parts = simple_parts(geometries[number])
            is_thin = shapely.get_dimensions(parts) < 2
            parts[is_thin] = shapely.buffer(parts[is_thin], width, quad_segs=1)
            areal[number] = shapely.union_all(parts) if len(parts) else shapely.Polygon()
    return areal


class PolygonRegions(CoordinateRegions):
    """Valid shapely geometries, whose x and y are multiplied by `scale`. Each frame has its count of them."""

    def __init__(
        self, backend: Backend, geometries: np.ndarray, counts: list[int], scale: tuple[float, float]
    ) -> None:
        self._geometries = shapely.transform(geometries, lambda points: points * scale)
        self.polygons = shapely.orient_polygons(_with_area(self._geometries, counts))
        shapely.prepare(self._geometries)
        shapely.prepare(self.polygons)
        super().__init__(backend, np.nan_to_num(shapely.bounds(self.polygons)).reshape(-1, 4))
        self._areas = shapely.area(self.polygons)
        self._centers = (self.bounds[:, :2] + self.bounds[:, 2:]) / 2
        self._centroids = self._centers.copy()
        self._centroids[~self.is_empty] = shapely.get_coordinates(
            shapely.centroid(self.polygons[~self.is_empty])
        )
        self._n_vertices = shapely.get_num_coordinates(self.polygons)
        self._on_device = self._send()

    def _send(self) -> Polygons:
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

    @property
    def areas(self) -> np.ndarray:
        return self._areas

    @property
    def centroids(self) -> np.ndarray:
        return self._centroids

    def _larger_first(self, pairs: np.ndarray) -> np.ndarray:
        """Return the pairs as two rows. GEOS indexes a predicate's first geometry, so that is the longer one."""
        n_vertices = self._n_vertices[pairs]
        return np.where(n_vertices[:, 0] >= n_vertices[:, 1], pairs.T, pairs.T[::-1])

    def intersections(self, pairs: np.ndarray) -> np.ndarray:
        candidates = np.flatnonzero(self.bounds_overlap(pairs))
        first, second = self.polygons[self._larger_first(pairs[candidates])]
        meet = shapely.intersects(first, second)
        areas = np.zeros(len(pairs))
        areas[candidates[meet]] = shapely.area(shapely.intersection(first[meet], second[meet]))
        # Outlines that share an edge may overlap by a sliver of rounding.
        areas[areas < CONTACT_FRACTION * self.areas[pairs].min(axis=1)] = 0
        return areas

    def distances(self, pairs: np.ndarray) -> np.ndarray:
        first, second = self._geometries[self._larger_first(pairs)]
        apart = ~shapely.intersects(first, second)
        distances = np.zeros(len(pairs))
        # Unlike `shapely.distance`, this uses the index of a prepared geometry.
        distances[apart] = shapely.length(shapely.shortest_line(first[apart], second[apart]))
        return distances

    @functools.cached_property
    def _hulls(self) -> np.ndarray:
        hulls = shapely.convex_hull(self.polygons)
        shapely.prepare(hulls)
        return hulls

    def may_enclose(self, pairs: np.ndarray) -> np.ndarray:
        found = self.bounds_overlap(pairs)
        if found.any():
            a, b = pairs[found].T
            is_concave = self.areas[b] < shapely.area(self._hulls[b]) * (1 - CONTACT_FRACTION)
            found[found] = is_concave & shapely.intersects(self._hulls[b], self.polygons[a])
        return found

    def enclosure(self, pairs: np.ndarray, n_families: int) -> np.ndarray:
        directions = unit_vectors(2 * n_families)[:n_families]
        return to_host(self.backend.polygon_enclosure(self._on_device, pairs, directions))

    def _forces(self, pairs: np.ndarray, bins: Bins, caps: np.ndarray, n_jobs: int | None) -> Array:
        def compute(piece: slice) -> Array:
            return self.backend.polygon_forces(self._on_device, pairs[piece], bins, caps[piece])

        work = self._n_vertices[pairs].sum(axis=1) + 4 * POLYGON_LINES
        costs = work * len(bins.directions) // _VERTICES_PER_PIXEL
        return self.backend.join(run(self.backend, compute, costs, n_jobs) or [compute(slice(0))])
