"""What every kind of region can measure."""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ...backends import Array, Backend, Lines, as_array, to_host
from ...backends.pairs import SQUARED_DIAMETER_PER_AREA
from ...backends.relations import Bins, point_histograms
from ..laws import Forces

#: How far from the origin a coordinate may be. Products of four such lengths are far from overflowing.
MAX_COORDINATE = 1e15


@functools.lru_cache(maxsize=32)
def unit_vectors(n_directions: int) -> np.ndarray:
    """Return the (n, 2) cosines and sines of the bins. Those on an axis are exactly on it."""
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
    """The objects of one or more frames, in a plane where y points up.

    Methods take `pairs`, the (pairs, 2) int64 numbers of an argument and a referent, neither of them empty. All
    results but histograms are on the host.

    Attributes
    ----------
    bounds : (objects, 4) float64
        Each object's least x and y, then its greatest.
    """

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

    @property
    @abstractmethod
    def areas(self) -> np.ndarray:
        """Each object's area."""

    @property
    @abstractmethod
    def centroids(self) -> np.ndarray:
        """Each object's (x, y) center of mass."""

    @abstractmethod
    def intersections(self, pairs: np.ndarray) -> np.ndarray:
        """Return the area that each pair has in common."""

    @abstractmethod
    def distances(self, pairs: np.ndarray) -> np.ndarray:
        """Return the gap between each pair's nearest points."""

    @abstractmethod
    def histograms(
        self,
        pairs: np.ndarray,
        lines: Lines,
        forces: Forces,
        n_jobs: int | None,
        intersections: np.ndarray | None = None,
    ) -> Array:
        """Return the (pairs, forces, directions) force histograms, on the device.

        Pass the pairs' `intersections` if they are known, and always from a worker thread.
        """

    def may_enclose(self, pairs: np.ndarray) -> np.ndarray:
        """Return False for each pair whose referent is sure not to lie on both sides of any point outside it."""
        return self.bounds_overlap(pairs)

    def enclosure(self, pairs: np.ndarray, n_families: int) -> np.ndarray:
        """Return the (pairs, families, `Enclosure`) shares of each argument, for evenly spread families of lines."""
        raise NotImplementedError

    def bounds_overlap(self, pairs: np.ndarray) -> np.ndarray:
        """Return whether each pair's bounding boxes have some area in common."""
        across, up = self.bound_overlaps(pairs)
        return (across > 0) & (up > 0)

    def bound_overlaps(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how far each pair's bounding boxes overlap along x and along y. A gap is negative."""
        a, b = pairs.T
        left, bottom, right, top = self.bounds.T
        across = np.minimum(right[a], right[b]) - np.maximum(left[a], left[b])
        up = np.minimum(top[a], top[b]) - np.maximum(bottom[a], bottom[b])
        return across, up

    def point_histograms(self, pairs: np.ndarray, n_directions: int, forces: Forces) -> np.ndarray:
        """Return the histograms that the pairs would have if each object were a point at its centroid."""
        a, b = pairs.T
        offsets = self.centroids[a] - self.centroids[b]
        return point_histograms(
            self.areas[a] * self.areas[b], offsets, np.array(forces.exponents), n_directions
        )

    def land_missed(self, histograms: Array, pairs: np.ndarray, forces: Forces) -> Array:
        """Give each pair whose bins are all zero its `point_histograms`, in place. Return the histograms."""
        missed = np.flatnonzero(to_host(histograms[:, 0].max(axis=1)) == 0)
        if len(missed):
            landed = self.point_histograms(pairs[missed], histograms.shape[-1], forces)
            histograms[self.backend.to_device(missed)] = self.backend.to_device(landed)
        return histograms


class CoordinateRegions(Regions):
    """Regions that are given by coordinates, and so have no pixels."""

    def histograms(
        self,
        pairs: np.ndarray,
        lines: Lines,
        forces: Forces,
        n_jobs: int | None,
        intersections: np.ndarray | None = None,
    ) -> Array:
        backend = self.backend
        bins = Bins(unit_vectors(lines.n_directions), np.array(forces.exponents), np.array(forces.hybrid))
        if intersections is None:
            is_needed = any(forces.hybrid) or forces.can_diverge
            intersections = self.intersections(pairs) if is_needed else np.zeros(len(pairs))
        histograms = self._forces(pairs, bins, self._caps(pairs, forces, intersections), n_jobs)

        if forces.can_diverge and len(overlapping := np.flatnonzero(intersections)):
            for force in np.flatnonzero((bins.exponents >= 1) & ~bins.hybrid).tolist():
                histograms[backend.to_device(overlapping), force] = np.inf
        return self.land_missed(histograms, pairs, forces)

    def _caps(self, pairs: np.ndarray, forces: Forces, intersections: np.ndarray) -> np.ndarray:
        """Return the distance within which each pair's hybrid force is constant."""
        if not any(forces.hybrid):
            return np.zeros(len(pairs))
        smaller = np.sqrt(self.areas[pairs].min(axis=1) * SQUARED_DIAMETER_PER_AREA)
        overlap = np.sqrt(intersections * SQUARED_DIAMETER_PER_AREA)
        return np.maximum(forces.size_fraction * smaller, forces.overlap_fraction * overlap)

    @abstractmethod
    def _forces(self, pairs: np.ndarray, bins: Bins, caps: np.ndarray, n_jobs: int | None) -> Array:
        """Return the backend's histograms, in which overlap may be finite and small objects may be missed."""
