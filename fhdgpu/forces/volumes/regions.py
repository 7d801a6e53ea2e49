"""Measuring pairs of volumes on the host: forces, gaps, overlap, contact and enclosure."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...runtime import count_threads, map_threads, offsets_of
from ..laws import Forces
from ..soft.correlation import facing_parts
from ..soft.crops import Crop, boxes_of
from ..soft.rays import PairLayout, Rays
from .directions import BINS, N_SUMS, bin_cube

_UNBOUNDED = (
    "Objects that overlap (force ≥ 1) or touch (force ≥ 2) attract without bound: use force='hybrid'."
)
_BATCHES_PER_THREAD = 16
# These are the axis and the step to each of a voxel's six neighbors.
_FACES = [
    (axis, tuple(sign * (axis == other) for other in range(3))) for axis in range(3) for sign in (-1, 1)
]
# Enclosure is sampled at this many points of an object, along this many lines in a plane, in this many parallel slabs.
_N_POINTS = 512
_N_LINES = 12
_N_SLABS = 6
_KEPT_SAMPLES = 4096
_STEP = 0.7  # A line is followed in steps of this many voxels.
# The multiples of these numbers, modulo 1, spread evenly over four dimensions (Roberts's sequence).
_SEQUENCE = np.arange(1, _N_POINTS + 1)[:, None] * 1.1673039782614187 ** -np.arange(1.0, 5) % 1


class _Sample(NamedTuple):
    """An object, with the points that stand for it when enclosure is measured."""

    crop: Crop
    volume: float
    points: np.ndarray  # (`_N_POINTS`, 3), in voxels
    axes: np.ndarray  # (3, 3): the principal axes as rows, the longest first


def _size(mask: np.ndarray) -> float:
    """Return the sum of a mask's memberships."""
    return float(np.count_nonzero(mask) if mask.dtype == bool else mask.sum())


class VolumeRegions:
    """The objects of a volume, with the measures that relations need. They may overlap.

    As in `Regions`, methods take the (pairs, 2) indices of an argument and a referent, neither of which is empty.

    Attributes
    ----------
    crops : list of Crop
        Each object's C-contiguous boolean mask, on the host. For `force_sums`, it may hold float64 memberships.
    axes : (3, 3) float64
        Each column is the physical step from a voxel to the next along one axis. Vectors are in the order z, y, x.
    is_anatomical : bool
        Whether z, y and x point to a patient's head, front and right.
    """

    def __init__(
        self, crops: list[Crop], axes: np.ndarray, is_anatomical: bool = False, n_jobs: int | None = None
    ) -> None:
        self.crops = crops
        self.axes = axes
        self.is_anatomical = is_anatomical
        self.n_jobs = n_jobs
        self.spacing = np.linalg.norm(axes, axis=0)
        self._frame = np.ascontiguousarray(axes / self.spacing)
        self._voxel_volume = abs(np.linalg.det(axes))
        self.boxes = boxes_of(crops, 3)
        self._starts, self._stops = self.boxes.swapaxes(0, 1)
        shapes = self._stops - self._starts
        self.is_empty = ~shapes.all(axis=1)
        self.diameters = np.linalg.norm(shapes * self.spacing, axis=1)

    def __len__(self) -> int:
        return len(self.crops)

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """Each object's three lowest and three highest physical coordinates, or ones beyond them."""
        middles = (self._starts + self._stops) @ self.axes.T / 2
        halves = (self._stops - self._starts) @ np.abs(self.axes.T) / 2
        return np.hstack([middles - halves, middles + halves])

    @functools.cached_property
    def areas(self) -> np.ndarray:
        """Each object's volume."""
        return np.array([_size(crop.values) for crop in self.crops]) * self._voxel_volume

    @functools.cached_property
    def _forest(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes of all objects' k-d trees, and the row of each one's root."""
        from ..ops.voxel_trees import build_tree

        def build(crop: Crop) -> np.ndarray:
            return build_tree(crop.values, crop.origin, self.spacing)

        trees = list(map_threads(build, self.crops, self.n_jobs))
        return np.concatenate(trees), offsets_of([len(tree) for tree in trees])

    def _in_batches(self, function: Callable[[slice], Any], count: int) -> None:
        """Call a function on slices that cover `count` pairs, on threads."""
        step = max(1, count // (_BATCHES_PER_THREAD * count_threads(self.n_jobs)))
        batches = (slice(first, first + step) for first in range(0, count, step))
        list(map_threads(function, batches, self.n_jobs))

    def _box_gaps(self, pairs: np.ndarray) -> np.ndarray:
        """Return the voxels between each pair's bounding boxes along their widest gap. Overlap is negative."""
        return (self._starts[pairs].max(axis=1) - self._stops[pairs].min(axis=1)).max(axis=1)

    def distances(self, pairs: np.ndarray) -> np.ndarray:
        """Return the gap between the faces, edges or corners of each pair's nearest voxels."""
        from ..ops.voxel_trees import find_gaps

        nodes, roots = self._forest
        cosines = self._frame.T @ self._frame
        gaps = np.zeros(len(pairs))
        starts = roots[pairs]
        self._in_batches(lambda batch: find_gaps(nodes, starts[batch], cosines, gaps[batch]), len(pairs))
        return gaps

    def intersections(self, pairs: np.ndarray) -> np.ndarray:
        """Return the volume that each pair has in common."""
        counts = np.zeros(len(pairs))
        for row in np.flatnonzero(self._box_gaps(pairs) < 0):
            a, b = (self.crops[index] for index in pairs[row])
            in_a, in_b = facing_parts(a.values, b.values, a.layout_against(b), (0, 0, 0))
            counts[row] = _size(np.minimum(in_a, in_b))
        return counts * self._voxel_volume

    def contacts(self, pairs: np.ndarray) -> np.ndarray:
        """Return the area of the faces between voxels that are only in one object and voxels only in the other."""
        counts = np.zeros((len(pairs), 3))
        for row in np.flatnonzero(self._box_gaps(pairs) <= 0):
            a, b = (self.crops[index] for index in pairs[row])
            only_a, only_b, layout = a.values.astype(bool), b.values.astype(bool), a.layout_against(b)
            in_a, in_b = facing_parts(only_a, only_b, layout, (0, 0, 0))
            in_a[...], in_b[...] = in_a > in_b, in_b > in_a
            for axis, step in _FACES:
                counts[row, axis] += _size(np.logical_and(*facing_parts(only_a, only_b, layout, step)))
        return counts @ np.linalg.norm(np.cross(self.axes.T[[1, 2, 0]], self.axes.T[[2, 0, 1]]), axis=1)

    def force_sums(self, pairs: np.ndarray, forces: Forces) -> np.ndarray:
        """Return (pairs, bins, `N_SUMS`): the total and the vector sum of the forces nearest to each of `BINS`."""
        from ..ops.voxel_trees import sum_forces

        sums = np.zeros((len(pairs), len(BINS), N_SUMS))
        if not len(pairs):
            return sums
        # This raises for a scale that float64 cannot hold.
        layout = PairLayout.of_frame(tuple(self._stops.max(axis=0)))
        Rays(BINS, forces, tuple(self.spacing)).needs_double(layout)
        (exponent,) = forces.exponents
        caps = np.zeros(len(pairs))
        if forces.hybrid[0]:
            caps = forces.caps(self.areas[pairs].min(axis=1), self.intersections(pairs), 3)
        elif exponent >= 1:
            # The sum diverges for overlap from r = 1, for a shared face from r = 2, and for an edge from r = 3.
            meets = self.intersections(pairs).any() or (exponent >= 2 and self.contacts(pairs).any())
            if meets or (exponent >= 3 and not self.distances(pairs).all()):
                raise ValueError(_UNBOUNDED)
        nodes, roots = self._forest
        bins = bin_cube()

        def compute(batch: slice) -> None:
            sum_forces(nodes, roots[pairs[batch]], self._frame, exponent, caps[batch], bins, sums[batch])

        self._in_batches(compute, len(pairs))
        return sums

    def enclosure_degrees(self, pairs: np.ndarray) -> np.ndarray:
        """Return the (4, pairs) degrees `surrounded` and `between` of each pair, and then those of its reverse.

        A ring surrounds a rod that passes through it, however long the rod. So `surrounded` is that of images, in the
        cross-section where it is greatest. `between` is the greatest fraction of the whole argument that has the
        referent on both sides along parallel lines, less `surrounded`.
        """
        degrees = np.zeros((len(pairs), 4))
        rows = np.flatnonzero(self._box_gaps(pairs) < 0)
        sample = functools.lru_cache(maxsize=_KEPT_SAMPLES)(self._sample)

        def compute(batch: slice) -> None:
            for row in rows[batch]:
                a, b = map(sample, pairs[row])
                degrees[row] = *self._enclosure(a, b), *self._enclosure(b, a)

        self._in_batches(compute, len(rows))
        return degrees.T

    def _sample(self, index: int) -> _Sample:
        """Return evenly spread points of an object."""
        crop = self.crops[index]
        voxels = np.flatnonzero(crop.values)
        chosen = voxels[(_SEQUENCE[:, 0] * len(voxels)).astype(np.int64)]
        points = np.column_stack(np.unravel_index(chosen, crop.values.shape)) + _SEQUENCE[:, 1:] + crop.origin
        principal_axes = np.linalg.eigh(np.cov(self.axes @ points.T)).eigenvectors.T[::-1]
        return _Sample(crop, self.areas[index], points, principal_axes)

    def _enclosure(self, a: _Sample, b: _Sample) -> tuple[float, float]:
        """Return the degrees to which `a` is surrounded by `b`, and between its parts."""
        from ..ops.voxel_masks import count_hits

        # The sections are across the argument's length, and across each of the referent's principal axes.
        bases = np.array([a.axes, b.axes, b.axes[[1, 2, 0]], b.axes[[2, 0, 1]]])
        angles = np.arange(_N_LINES) * (math.pi / _N_LINES)
        lines = np.column_stack([np.cos(angles), np.sin(angles)]) @ bases[:, 1:]
        steps = np.linalg.solve(self.axes, lines.reshape(-1, 3).T).T
        steps = np.ascontiguousarray(steps * _STEP / np.abs(steps).max(axis=1, keepdims=True))
        counts = np.zeros((_N_POINTS, len(steps)), np.uint8)
        count_hits(b.crop.values, a.points - b.crop.origin, steps, counts)
        hits = counts.reshape(_N_POINTS, len(bases), _N_LINES).swapaxes(0, 1)
        if hits.max() < 2:
            return 0.0, 0.0

        # The slabs are level with the referent, and avoid the argument's ends: a ball in a dent is not surrounded.
        heights = bases[:, 0] @ self.axes @ a.points.T
        b_heights = bases[:, 0] @ self.axes @ b.points.T
        lengths = np.ptp(heights, axis=1)
        margins = np.minimum(lengths / 3, np.sqrt(a.volume / lengths / math.pi))
        bottoms = np.maximum(heights.min(axis=1) + margins, b_heights.min(axis=1))
        tops = np.minimum(heights.max(axis=1) - margins, b_heights.max(axis=1))
        edges = np.linspace(bottoms, tops, _N_SLABS + 1, axis=1)[..., None]
        in_slab = ((edges[:, :-1] <= heights[:, None]) & (heights[:, None] < edges[:, 1:])).astype(float)
        # Nor does a thin spur count: a section is taken to have at least half of the mean area.
        least_counts = _N_POINTS * (tops - bottoms) / _N_SLABS / lengths / 2
        weights = in_slab / np.maximum(in_slab.sum(axis=2), least_counts[:, None]).clip(1)[..., None]
        enlaced = weights @ (hits == 2)
        met = weights @ (hits > 0)
        surrounded = round(np.minimum(enlaced.mean(axis=2), met.min(axis=2)).max(), 9)
        return surrounded, max((hits == 2).mean(axis=1).max() - surrounded, 0)
