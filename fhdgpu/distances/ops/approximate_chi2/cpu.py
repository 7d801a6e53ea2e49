"""The CPU has no approximation that is faster than its exact χ²."""

import numpy as np

from .. import DistanceFormula
from ..exact.cpu import distances


def approximate_chi2(x: np.ndarray, y: np.ndarray, formula: DistanceFormula, rtol: float) -> np.ndarray:
    """Return the exact distances, since on a CPU they are faster than a matrix product of features."""
    return distances(x, y, formula)
