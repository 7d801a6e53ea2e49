"""Measuring the objects of masks and label maps, in which a pixel is a filled rectangle."""

import functools

import numpy as np

from ...runtime import Array, Backend, to_host
from ..cropping import CroppedObjects
from ..lines import lines_of
from ..ops.crops import ANY_LABEL, crop
from ..ops.enlacement import raster_enclosure
from ..ops.gaps import gaps
from ..ops.moments import Moment, overlap_moments
from ..pairs import HistogramSettings, object_moments, pair_histograms, place_pairs
from .base import Regions


class RasterRegions(Regions):
    """Cropped masks, with a pixel's height and width in `spacing`.

    Forces use the memberships of a soft mask. Every other measure takes it as the pixels of at least half its highest
    membership, so that a faint background does not make every object touch every other.
    """

    def __init__(self, backend: Backend, objects: CroppedObjects, spacing: tuple[float, ...]) -> None:
        top, left, height, width = objects.boxes.T
        pixel_height, pixel_width = spacing
        # Bounds are left, bottom, right and top with y up, and rows count downward.
        bounds_in_pixels = np.column_stack([left, -(top + height), left + width, -top])
        super().__init__(backend, bounds_in_pixels * (pixel_width, pixel_height, pixel_width, pixel_height))
        self.objects = objects
        self.spacing = spacing

    @functools.cached_property
    def _crisp(self) -> CroppedObjects:
        """The objects as *crisp* masks, which are uint8 zeros and ones, in the same bounding boxes.

        Float crops are *soft*: each pixel has a membership from 0 to 1. Such an object keeps the pixels that have at
        least half of its own highest membership. Other crops are crisp already.
        """
        crops = self.objects.crops
        if crops.values.dtype.kind != "f":
            return self.objects
        # This batch has the crops' shapes over one new flat array, of which `crisp[index]` is a 2-D view. An empty
        # object has no pixels, so skipping it leaves nothing unwritten.
        crisp = crops.with_values(self.backend.xp.empty(crops.n_pixels, np.uint8))
        for index in np.flatnonzero(~self.is_empty).tolist():
            crisp[index][...] = crops[index] >= crops[index].max() / 2
        return CroppedObjects(crisp, self.objects.boxes)

    @functools.cached_property
    def _moments(self) -> np.ndarray:
        """The (objects, `Moment`) areas and centroids in pixels, on the host."""
        return to_host(object_moments(self.backend, self._crisp))

    @functools.cached_property
    def areas(self) -> np.ndarray:  # type: ignore[override]
        """Each object's number of pixels, times a pixel's area."""
        return self._moments[:, Moment.AREA] * self.spacing[0] * self.spacing[1]

    @functools.cached_property
    def centroids(self) -> np.ndarray:  # type: ignore[override]
        """Each object's (x, y) center of mass."""
        left, _, _, top = self.bounds.T
        pixel_height, pixel_width = self.spacing
        x = left + self._moments[:, Moment.COLUMN] * pixel_width
        y = top - self._moments[:, Moment.ROW] * pixel_height
        return np.column_stack([x, y])

    def _place(self, objects: CroppedObjects, pairs: np.ndarray) -> tuple[CroppedObjects, np.ndarray]:
        """Return a batch that holds the pairs' objects, and the pairs as `place_pairs` gives them for that batch.

        An operation spends time on every object of its batch, so if most are unused, the others are copied out.
        """
        if len(self) > 2:
            used = np.unique(pairs)
            if len(used) < len(self) / 2:
                objects = self._copy_out(objects, used)
                pairs = used.searchsorted(pairs)
        return objects, place_pairs(objects, pairs)

    def _copy_out(self, objects: CroppedObjects, indices: np.ndarray) -> CroppedObjects:
        """Return a new batch with only the objects at these indices."""
        crops = objects.crops
        heights, widths = crops.shapes[indices].T
        labels = np.full(len(indices), ANY_LABEL)
        # A window is its first pixel, the length of the source's rows, its height and width, and the label to select.
        windows = np.column_stack([crops.offsets[indices], widths, heights, widths, labels])
        return CroppedObjects(crop(self.backend, crops.values, windows), objects.boxes[indices])

    def intersections(self, pairs: np.ndarray) -> np.ndarray:
        """Return the area of the pixels that each pair has in common."""
        n_pixels = np.zeros(len(pairs))
        may_overlap = self.bounds_overlap(pairs)
        if may_overlap.any():
            objects, placed = self._place(self._crisp, pairs[may_overlap])
            moments = to_host(overlap_moments(self.backend, objects.crops, placed))
            n_pixels[may_overlap] = moments[:, Moment.AREA]
        return n_pixels * self.spacing[0] * self.spacing[1]

    def distances(self, pairs: np.ndarray) -> np.ndarray:
        """Return the gap between the edges of each pair's nearest pixels."""
        objects, placed = self._place(self._crisp, pairs)
        return to_host(gaps(self.backend, objects.crops, placed, self.spacing))

    def enclosure(self, pairs: np.ndarray, n_families: int) -> np.ndarray:
        """Return the (pairs, families, `Enclosure`) fractions of each argument's pixels, along digital lines."""
        objects, placed = self._place(self._crisp, pairs)
        n_pixels = to_host(raster_enclosure(self.backend, objects.crops, placed, lines_of(2 * n_families)))
        return n_pixels / self._moments[pairs[:, 0], Moment.AREA, None, None]

    def histograms(
        self, pairs: np.ndarray, settings: HistogramSettings, intersections: np.ndarray | None = None
    ) -> Array:
        """Return the (pairs, forces, directions) force histograms on the device. Masks need no `intersections`."""
        objects, placed = self._place(self.objects, pairs)
        return pair_histograms(self.backend, objects, placed, settings)
