"""Measuring polygons with any number of parts and holes.

GEOS, through shapely, repairs and intersects them. Forces and enclosure are integrated along lines.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import shapely

from ...runtime import Array, Backend, offsets_of, run, use_device
from ..ops import CONTACT_FRACTION, POLYGON_LINES, Bins, Polygons
from .base import CoordinateRegions, unit_vectors
from .geometries import are_jagged, are_polygons, outlines_of, repair, simple_parts

# Points and lines have no area to attract with, so they are widened by this fraction of their frame's largest object.
_WIDTH_PER_EXTENT = 1e-7
# Far from the origin, a shape narrower than this fraction of its coordinates would be lost to rounding.
_WIDTH_PER_COORDINATE = 1e-13
# Handling this many vertices in one direction costs about one unit of a backend's budget.
_VERTICES_PER_COST = 16
# The areas of jagged polygons are averaged over lines in this many directions.
_AREA_FAMILIES = 17


def _as_polygons(geometries: np.ndarray, counts: list[int], is_jagged: np.ndarray) -> np.ndarray:
    """Return each geometry as a polygon: points and lines are widened, and collections become a union.

    `counts` has the number of geometries in each frame.
    """
    bounds = np.nan_to_num(shapely.bounds(geometries))
    extents = (bounds[:, 2:] - bounds[:, :2]).max(axis=1)
    needed = np.maximum(_WIDTH_PER_EXTENT * extents, _WIDTH_PER_COORDINATE * np.abs(bounds).max(axis=1))
    frames = np.repeat(np.arange(len(counts)), counts)
    widths = np.zeros(len(counts))
    np.maximum.at(widths, frames, needed)
    widths[widths == 0] = 1  # If all of the frame is one point at the origin, any width will do.

    polygons = geometries.copy()
    is_thin = shapely.get_dimensions(geometries) < 2
    for index in np.flatnonzero(is_thin & is_jagged):
        polygons[index] = _widen_edges(geometries[index], widths[frames[index]])
    is_thin &= ~is_jagged
    polygons[is_thin] = shapely.buffer(geometries[is_thin], widths[frames[is_thin]], quad_segs=1)
    for index in np.flatnonzero(~are_polygons(polygons)):
        parts, _ = simple_parts(geometries[index])
        is_thin = ~are_polygons(parts)
        parts[is_thin] = shapely.buffer(parts[is_thin], widths[frames[index]], quad_segs=1)
        polygons[index] = shapely.union_all(parts)
    return polygons


def _widen_edges(line: shapely.Geometry, width: float) -> shapely.Geometry:
    """Return a rectangle around each distinct edge of a line. Their overlaps have almost no area."""
    points, successors, _ = outlines_of(np.array([line]))
    edges = shapely.normalize(shapely.linestrings(np.stack([points, points[successors]], axis=1)))
    rectangles = shapely.buffer(list(dict.fromkeys(edges)), width, cap_style="flat")
    return shapely.multipolygons(rectangles[~shapely.is_empty(rectangles)])


class PolygonRegions(CoordinateRegions):
    """Shapely geometries, whose x and y are multiplied by the two factors of `scale`. Invalid ones are repaired.

    `counts` has the number of geometries in each frame. Gaps are measured between the geometries themselves, and
    everything else on `polygons`, in which points and lines have a small width.
    """

    def __init__(
        self, backend: Backend, geometries: np.ndarray, counts: list[int], scale: tuple[float, float]
    ) -> None:
        self._is_jagged = are_jagged(geometries)
        valid = geometries.copy()
        checked = np.flatnonzero(~self._is_jagged)
        for index in checked[~shapely.is_valid(geometries[checked])]:
            valid[index] = repair(geometries[index])
        self._geometries = shapely.transform(valid, lambda points: points * scale)
        self.polygons = shapely.orient_polygons(_as_polygons(self._geometries, counts, self._is_jagged))
        shapely.prepare(self._geometries)
        shapely.prepare(self.polygons)
        super().__init__(backend, np.nan_to_num(shapely.bounds(self.polygons)).reshape(-1, 4))
        self._centers = (self.bounds[:, :2] + self.bounds[:, 2:]) / 2
        self.centroids = self._centers.copy()
        has_area = ~self.is_empty
        self.centroids[has_area] = shapely.get_coordinates(shapely.centroid(self.polygons[has_area]))
        self._n_vertices = shapely.get_num_coordinates(self.polygons)

        points, successors, owners = outlines_of(self.polygons)
        starts = offsets_of(self._n_vertices)
        extents = np.hstack([self._centers, self.bounds[:, 2:] - self._centers])
        self._rings = Polygons(points - self._centers[owners], successors - starts[owners], starts, extents)
        self.areas = shapely.area(self.polygons)
        for index in np.flatnonzero(self._is_jagged).tolist():  # They have not been repaired.
            self.areas[index] = self._estimate_common_area(index, index)

    def _estimate_common_area(self, a: int, b: int) -> float:
        """Return the area that two polygons have in common, as evenly spaced lines see it."""
        from ..ops.polygon_lines import estimate_common_area  # Numba is slow to load.

        return estimate_common_area(self._rings, a, b, unit_vectors(2 * _AREA_FAMILIES)[:_AREA_FAMILIES])

    def _areas_of(self, geometries: np.ndarray, wholes: np.ndarray) -> np.ndarray:
        """Return the areas of geometries that are each cut from the polygon of an index in `wholes`."""
        return shapely.area(geometries)

    def _larger_first(self, pairs: np.ndarray) -> np.ndarray:
        """Return (2, pairs) indices, the polygon with more vertices first: GEOS indexes a predicate's first one."""
        n_vertices = self._n_vertices[pairs]
        return np.where(n_vertices[:, 0] >= n_vertices[:, 1], pairs.T, pairs.T[::-1])

    def intersections(self, pairs: np.ndarray) -> np.ndarray:
        """Return the area that each pair of polygons has in common."""
        rows = np.flatnonzero(self.bounds_overlap(pairs))
        small, large = np.take_along_axis(pairs, self.areas[pairs].argsort(axis=1), axis=1).T
        is_jagged = self._is_jagged[pairs[rows]].any(axis=1)
        areas = np.zeros(len(pairs))
        for row in rows[is_jagged]:
            # If the small polygon is within the other, both estimates use the same lines, and their ratio is 1.
            common, whole = (self._estimate_common_area(small[row], b) for b in (large[row], small[row]))
            areas[row] = self.areas[small[row]] * common / (whole or 1)
        rows = rows[~is_jagged]
        rows = rows[shapely.intersects(*self.polygons[self._larger_first(pairs[rows])])]
        areas[rows] = self.areas[small[rows]]
        rows = rows[~shapely.covers(self.polygons[large[rows]], self.polygons[small[rows]])]
        areas[rows] = self._areas_of(shapely.intersection(*self.polygons[pairs[rows].T]), small[rows])
        # Polygons that share an edge may overlap by a sliver of rounding.
        areas[areas < CONTACT_FRACTION * self.areas[pairs].min(axis=1)] = 0
        return areas

    def distances(self, pairs: np.ndarray) -> np.ndarray:
        """Return the gap between each pair's nearest points, which is 0 if they touch or overlap."""
        from ..ops.box_trees import find_nearest

        # GEOS's own search for the nearest points takes quadratic time on jagged outlines.
        apart = ~shapely.intersects(*self._geometries[self._larger_first(pairs)])
        distances = np.zeros(len(pairs))
        distances[apart] = find_nearest(self._edge_trees, pairs[apart]).distances
        return distances

    @functools.cached_property
    def _edge_trees(self) -> Any:
        """The `BoxTrees` of the geometries' edges."""
        from ..ops.box_trees import edge_trees

        points, successors, _ = outlines_of(self._geometries)
        return edge_trees(points, successors, offsets_of(shapely.get_num_coordinates(self._geometries)))

    @functools.cached_property
    def _hulls(self) -> np.ndarray:
        """Each polygon's convex hull, prepared for predicates."""
        hulls = shapely.convex_hull(self.polygons)
        shapely.prepare(hulls)
        return hulls

    def _are_concave(self, indices: np.ndarray) -> np.ndarray:
        """Return whether each of these polygons is smaller than its convex hull."""
        hull_areas = shapely.area(self._hulls[indices])
        return shapely.area(self.polygons[indices]) < hull_areas * (1 - CONTACT_FRACTION)

    def may_enclose(self, pairs: np.ndarray) -> np.ndarray:
        """Return, for each pair, whether the referent is concave and the argument reaches into its convex hull."""
        is_possible = self.bounds_overlap(pairs)
        if is_possible.any():
            a, b = pairs[is_possible].T
            is_possible[is_possible] = self._are_concave(b) & shapely.intersects(
                self._hulls[b], self.polygons[a]
            )
        return is_possible

    def enclosure(self, pairs: np.ndarray, n_families: int) -> np.ndarray:
        """Return the (pairs, families, `Enclosure`) fractions of each argument's area, along evenly spaced lines."""
        from ..ops.polygon_lines import polygon_enclosure

        directions = unit_vectors(2 * n_families)[:n_families]

        def compute(batch: slice) -> Array:
            return polygon_enclosure(*self._place(pairs[batch]), directions)

        return self._in_batches(compute, pairs, n_families, n_jobs=1)

    def _integrate_forces(self, pairs: np.ndarray, bins: Bins, caps: np.ndarray, n_jobs: int | None) -> Array:
        """Return the pairs' histograms along evenly spaced lines."""
        from ..ops.polygon_lines import polygon_forces

        def compute(batch: slice) -> Array:
            return polygon_forces(*self._place(pairs[batch]), bins, caps[batch])

        return self._in_batches(compute, pairs, len(bins.directions), n_jobs)

    def _place(self, pairs: np.ndarray) -> tuple[Polygons, np.ndarray]:
        """Return polygons among which each pair shares a plane, and the pairs' indices there."""
        return self._rings, pairs

    def _in_batches(
        self, compute: Callable[[slice], Array], pairs: np.ndarray, n_directions: int, n_jobs: int | None
    ) -> Array:
        """Return the joined results of `compute` on batches of the pairs."""
        if not len(pairs):
            return compute(slice(0))
        # A direction costs the vertices of both polygons, and the two crossings of each with every line.
        n_points = self._n_vertices[pairs].sum(axis=1) + 4 * POLYGON_LINES
        with use_device("cpu") as host:
            return host.join(run(host, compute, n_points * n_directions // _VERTICES_PER_COST, n_jobs))
