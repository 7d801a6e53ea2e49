"""Square roots of vectors, between which the squared Euclidean distance is close to χ²."""

from typing import NamedTuple

import numpy as np

from .ops import DistanceFormula

#: The fraction of a column's mean that is added under the root. A plain root is too steep near 0, where it counts a
#: difference half as much as χ² does elsewhere. This value was tuned for recall of the ten nearest by χ².
_OFFSET = 0.1


class RootMap(NamedTuple):
    """Maps a vector x to `scales · √(x + offsets)`. Both fields are (width,) float32."""

    offsets: np.ndarray
    scales: np.ndarray

    @classmethod
    def weighted(cls, formula: DistanceFormula, means: np.ndarray) -> "RootMap":
        """Return the map for vectors with these column means, weighted as the formula weights them."""
        weights = formula.column_weights()
        if not formula.chi2:
            # |x − y| is about (√x − √y) · 2√mean, so columns with large values must count for more.
            weights = weights * means
        # For x near y, the term (x − y)² / (x + y) of χ² is about 2 (√x − √y)², which explains the factor 2.
        return cls((_OFFSET * means).astype(np.float32), np.sqrt(2 * weights).astype(np.float32))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (n, width) float32 roots of vectors on the host."""
        roots = np.add(vectors, self.offsets, dtype=np.float32)
        np.sqrt(roots, out=roots)
        roots *= self.scales
        return roots
