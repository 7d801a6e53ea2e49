"""Distances from groups of regions to the views, by the Compass features that come from histogram counts."""

import numpy as np

from ...backends import Array, Backend, to_host

#: The width of the rows that `Backend.byte_distances` takes. Shorter rows are padded with zeros.
ROW_BYTES = 192


class GroupScorer:
    """Computes L1 distances, scaled to run from 0 to 1, between groups' histograms and the views' on a device.

    Parameters
    ----------
    backend : Backend
    columns : 1-D array
        The columns of `RegionCounts.describe` that take part.
    views : (views, ROW_BYTES) uint8
        Those columns for every view.
    prototypes : (prototypes, ROW_BYTES) uint8
        An even sample of `views`.
    """

    def __init__(
        self, backend: Backend, columns: np.ndarray, views: np.ndarray, prototypes: np.ndarray
    ) -> None:
        self._backend = backend
        self._scale = 1 / (255 * len(columns))
        self._columns = backend.to_device(columns)
        self._views = backend.to_device(views)
        self._prototypes = backend.to_device(prototypes)

    def _padded(self, histograms: Array) -> Array:
        """Return the columns that take part, as rows of `ROW_BYTES`."""
        padded = self._backend.xp.zeros((len(histograms), ROW_BYTES), np.uint8)
        padded[:, : len(self._columns)] = histograms[:, self._columns]
        return padded

    def nearest_distances(self, histograms: Array) -> np.ndarray:
        """Return each group's distance from the nearest prototype, in host memory."""
        padded = self._padded(histograms)
        batch_size = max(self._backend.BUDGET // 4 // len(self._prototypes), 1)
        nearest = [np.zeros(0)]
        for first in range(0, len(padded), batch_size):
            distances = self._backend.byte_distances(padded[first : first + batch_size], self._prototypes)
            nearest.append(to_host(distances.min(axis=1)))
        return np.concatenate(nearest) * self._scale

    def all_distances(self, histograms: Array) -> np.ndarray:
        """Return the (groups, views) distances, in host memory."""
        return to_host(self._backend.byte_distances(self._padded(histograms), self._views)) * self._scale
