"""The interface behind which boxes, polygons and masks are measured, and what the three have in common."""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ...runtime import Array, Backend, as_array, to_host
from ..laws import Forces
from ..ops import Bins
from ..ops.moments import point_histograms
from ..pairs import HistogramSettings

#: How far from the origin a coordinate may be. Products of four such lengths are far from overflowing.
MAX_COORDINATE = 1e15


@functools.lru_cache(maxsize=32)
def unit_vectors(n_directions: int) -> np.ndarray:
    """Return the (n, 2) cosines and sines of the direction bins. A direction along an axis is exactly along it."""
    angles = np.arange(n_directions) * (2 * np.pi / n_directions)
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    vectors[np.abs(vectors) < 1e-12] = 0
    vectors.flags.writeable = False  # so that a GPU keeps its copy
    return vectors


def read_coordinates(given: Any, expected: str) -> np.ndarray:
    """Return an array or nested lists of coordinates as float64 on the host. `expected` describes them for errors."""
    try:
        coordinates = to_host(as_array(given)).astype(float)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"it must be {expected}") from None
    check_coordinates(coordinates)
    return coordinates


def check_coordinates(coordinates: np.ndarray) -> None:
    """Raise a ValueError unless all coordinates are numbers of a usable size."""
    if not np.abs(coordinates).max(initial=0) <= MAX_COORDINATE:
        raise ValueError(f"it holds NaN, or a coordinate further than {MAX_COORDINATE:g} from 0")


class Regions(ABC):
    """The objects of one or more frames, in a plane where y points up, with the measures that relations need.

    Methods take `pairs`, the (pairs, 2) int64 indices of an argument and a referent, neither of which is empty.
    Histograms are returned on the device, and all other results on the host. Lengths are in physical units.

    Attributes
    ----------
    bounds : (objects, 4) float64
        Each object's bounding box: its left, bottom, right and top.
    areas : (objects,) float64
        Each object's area, without its holes.
    centroids : (objects, 2) float64
        Each object's (x, y) center of mass.
    """

    areas: np.ndarray
    centroids: np.ndarray
    is_map = False  # whether the objects are on a globe

    def __init__(self, backend: Backend, bounds: np.ndarray) -> None:
        self.backend = backend
        self.bounds = bounds

    def __len__(self) -> int:
        return len(self.bounds)

    @functools.cached_property
    def is_empty(self) -> np.ndarray:
        """Whether each object has no area."""
        left, bottom, right, top = self.bounds.T
        return (right <= left) | (top <= bottom)

    @functools.cached_property
    def diameters(self) -> np.ndarray:
        """The diagonal of each object's bounding box."""
        left, bottom, right, top = self.bounds.T
        return np.hypot(right - left, top - bottom)

    @abstractmethod
    def intersections(self, pairs: np.ndarray) -> np.ndarray:
        """Return the area that each pair has in common."""

    @abstractmethod
    def distances(self, pairs: np.ndarray) -> np.ndarray:
        """Return the gap between each pair's nearest points."""

    @abstractmethod
    def histograms(
        self, pairs: np.ndarray, settings: HistogramSettings, intersections: np.ndarray | None = None
    ) -> Array:
        """Return the (pairs, forces, directions) force histograms, on the device.

        Pass the pairs' `intersections` if they are known, and always from a worker thread.
        """

    def may_enclose(self, pairs: np.ndarray) -> np.ndarray:
        """Return, for each pair, whether the referent may lie on both sides of some point of the argument.

        This is a quick test that saves `enclosure` for the pairs that need it: only False is certain.
        """
        return self.bounds_overlap(pairs)

    def enclosure(self, pairs: np.ndarray, n_families: int) -> np.ndarray:
        """Return the (pairs, families, `Enclosure`) fractions of each argument's area that the referent encloses.

        The families of lines are spread evenly over 180°. Regions that never `may_enclose` need not define this.

        The last axis has the fraction that lies between the referent's first and last point on its line, and then
        the fraction whose line meets the referent at all.
        """
        raise NotImplementedError

    def bounds_overlap(self, pairs: np.ndarray) -> np.ndarray:
        """Return whether each pair's bounding boxes have some area in common."""
        along_x, along_y = self._overlap_lengths(pairs)
        return (along_x > 0) & (along_y > 0)

    def _overlap_lengths(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how far each pair's bounding boxes overlap along x and along y. A gap is negative."""
        a, b = pairs.T
        left, bottom, right, top = self.bounds.T
        along_x = np.minimum(right[a], right[b]) - np.maximum(left[a], left[b])
        along_y = np.minimum(top[a], top[b]) - np.maximum(bottom[a], bottom[b])
        return along_x, along_y

    def center_distances(self, pairs: np.ndarray) -> np.ndarray:
        """Return the distance between the centers of each pair's bounding boxes."""
        a, b = pairs.T
        x, y = (self.bounds[:, :2] + self.bounds[:, 2:]).T / 2
        return np.sqrt((x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2)

    def _centroid_offsets(self, pairs: np.ndarray) -> np.ndarray:
        """Return the (pairs, 2) x and y of each argument's centroid, from its referent's."""
        a, b = pairs.T
        return self.centroids[a] - self.centroids[b]

    def point_histograms(self, pairs: np.ndarray, n_directions: int, forces: Forces) -> np.ndarray:
        """Return the histograms that the pairs would have if each object were a point at its centroid."""
        a, b = pairs.T
        masses = self.areas[a] * self.areas[b]
        return point_histograms(masses, self._centroid_offsets(pairs), forces.exponent_array, n_directions)


class CoordinateRegions(Regions):
    """Regions that are given by coordinates, and so have no pixels: boxes and polygons.

    They are read, checked and intersected on the host, so their forces are integrated there too.
    """

    def histograms(
        self, pairs: np.ndarray, settings: HistogramSettings, intersections: np.ndarray | None = None
    ) -> Array:
        """Return the (pairs, forces, directions) force histograms on the device; `inf` where overlap diverges."""
        lines, forces, _, n_jobs = settings
        bins = Bins(unit_vectors(lines.n_directions), forces.exponent_array, np.array(forces.hybrid))
        if intersections is None:
            is_needed = any(forces.hybrid) or forces.can_diverge
            intersections = self.intersections(pairs) if is_needed else np.zeros(len(pairs))
        caps = np.zeros(len(pairs))
        if any(forces.hybrid):
            caps = forces.caps(self.areas[pairs].min(axis=1), intersections, 2)
        histograms = self._integrate_forces(pairs, bins, caps, n_jobs)

        # From r = 1 on, objects that overlap attract infinitely in every direction.
        if forces.can_diverge:
            histograms[np.ix_(intersections > 0, (bins.exponents >= 1) & ~bins.hybrid)] = np.inf
        # Small, distant objects can lie between two bins. All forces are zero in the same bins, so the first tells.
        is_missed = histograms[:, 0].max(axis=1) == 0
        if is_missed.any():
            histograms[is_missed] = self.point_histograms(pairs[is_missed], lines.n_directions, forces)
        return self.backend.to_device(histograms)

    @abstractmethod
    def _integrate_forces(self, pairs: np.ndarray, bins: Bins, caps: np.ndarray, n_jobs: int | None) -> Array:
        """Return the histograms on the host, before overlap and missed pairs are dealt with."""
