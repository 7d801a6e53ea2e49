"""Masks and label maps. A pixel is a filled rectangle."""

import functools

import numpy as np

from ...backends import Array, Backend, Batch, Lines, to_host
from ...backends.relations import Moment
from ..cropping import CroppedObjects
from ..laws import Forces
from ..lines import lines_of
from ..pairs import pair_histograms, place_pairs
from .base import Regions

_ANY_LABEL = -1


class RasterRegions(Regions):
    """Cropped masks, with a pixel's height and width in `spacing`.

    Forces use the memberships of a soft mask. All else takes it as the pixels of at least half its highest membership,
    so that a faint background does not make every object touch every other.
    """

    def __init__(self, backend: Backend, shapes: CroppedObjects, spacing: tuple[float, ...]) -> None:
        top, left, height, width = shapes.boxes.T
        scale = spacing[1], spacing[0]
        super().__init__(backend, np.column_stack([left, -(top + height), left + width, -top]) * (scale * 2))
        self.shapes = shapes
        self.spacing = spacing

    @functools.cached_property
    def _crisp(self) -> CroppedObjects:
        crops = self.shapes.crops
        if crops.values.dtype.kind != "f":
            return self.shapes
        crisp = crops.with_values(self.backend.xp.empty(crops.n_pixels, np.uint8))
        for number in np.flatnonzero(~self.is_empty).tolist():
            crisp[number][...] = crops[number] >= crops[number].max() / 2
        return CroppedObjects(crisp, self.shapes.boxes)

    @functools.cached_property
    def _moments(self) -> np.ndarray:
        return to_host(self.backend.moments(self._crisp.crops))

    @functools.cached_property
    def areas(self) -> np.ndarray:
        return self._moments[:, Moment.AREA] * self.spacing[0] * self.spacing[1]

    @functools.cached_property
    def centroids(self) -> np.ndarray:
        x = self.bounds[:, 0] + self._moments[:, Moment.COLUMN] * self.spacing[1]
        y = self.bounds[:, 3] - self._moments[:, Moment.ROW] * self.spacing[0]
        return np.column_stack([x, y])

    def _place(self, shapes: CroppedObjects, pairs: np.ndarray) -> tuple[CroppedObjects, np.ndarray]:
        """Return `place_pairs` with its shapes. An operation costs all its objects, so unused ones are left out."""
        if len(self) > 2 and len(used := np.unique(pairs)) < len(self) / 2:
            crops: Batch = shapes.crops
            sides = crops.shapes[used]
            labels = np.full(len(used), _ANY_LABEL)
            windows = np.column_stack([crops.offsets[used], sides[:, 1], sides, labels])
            shapes = CroppedObjects(self.backend.crop(crops.values, windows), shapes.boxes[used])
            pairs = used.searchsorted(pairs)
        return shapes, place_pairs(shapes, pairs[:, 0], pairs[:, 1])

    def intersections(self, pairs: np.ndarray) -> np.ndarray:
        areas = np.zeros(len(pairs))
        if (may_overlap := self.bounds_overlap(pairs)).any():
            shapes, placed = self._place(self._crisp, pairs[may_overlap])
            areas[may_overlap] = to_host(self.backend.overlaps(shapes.crops, placed))[:, 2]
        return areas * self.spacing[0] * self.spacing[1]

    def distances(self, pairs: np.ndarray) -> np.ndarray:
        shapes, placed = self._place(self._crisp, pairs)
        return to_host(self.backend.gaps(shapes.crops, placed, self.spacing))

    def enclosure(self, pairs: np.ndarray, n_families: int) -> np.ndarray:
        shapes, placed = self._place(self._crisp, pairs)
        counts = to_host(self.backend.raster_enclosure(shapes.crops, placed, lines_of(2 * n_families)))
        return counts / self._moments[pairs[:, 0], Moment.AREA, None, None]

    def histograms(
        self,
        pairs: np.ndarray,
        lines: Lines,
        forces: Forces,
        n_jobs: int | None,
        intersections: np.ndarray | None = None,
    ) -> Array:
        shapes, placed = self._place(self.shapes, pairs)
        histograms = pair_histograms(self.backend, shapes, placed, lines, forces, n_jobs, self.spacing)
        # Square pixels have landed already. Soft masks do not land, since their histograms must stay continuous.
        if self.spacing[0] != self.spacing[1] and shapes.crops.values.dtype.kind != "f":
            return self.land_missed(histograms, pairs, forces)
        return histograms
