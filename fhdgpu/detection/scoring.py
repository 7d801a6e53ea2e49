"""Scoring groups of regions against the views, by the features that come from tallies."""

import numpy as np

from ..backends import Array, Backend, to_host

#: What `Backend.byte_distances` takes. Shorter rows are padded with zeros.
ROW_BYTES = 192


class Scorer:
    """Distances without shape, from `histogram_values` to the views, on a device."""

    def __init__(
        self, backend: Backend, columns: np.ndarray, rows: np.ndarray, prototypes: np.ndarray
    ) -> None:
        self._backend, self._scale = backend, 1 / (255 * len(columns))
        self._columns, self._rows, self._prototypes = map(backend.to_device, (columns, rows, prototypes))

    def _padded(self, values: Array) -> Array:
        padded = self._backend.xp.zeros((len(values), ROW_BYTES), np.uint8)
        padded[:, : len(self._columns)] = values[:, self._columns]
        return padded

    def least(self, values: Array) -> np.ndarray:
        """For each row, the distance to the nearest of an even sample of the views."""
        backend, padded = self._backend, self._padded(values)
        step = max(backend.BUDGET // 4 // len(self._prototypes), 1)
        pieces = (
            to_host(backend.byte_distances(padded[first : first + step], self._prototypes).min(axis=1))
            for first in range(0, len(padded), step)
        )
        return np.concatenate([np.zeros(0), *pieces]) * self._scale

    def every(self, values: Array) -> np.ndarray:
        """(rows, views)."""
        return to_host(self._backend.byte_distances(self._padded(values), self._rows)) * self._scale
