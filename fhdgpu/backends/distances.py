"""The definition of a distance between rows, and the constants that both devices use to compute it.

χ² is computed by the first of three formulas that is accurate to 1e-5 for the pair. Each device makes that choice from
the two rows alone, so a pair's distance does not depend on its batch.

1. The *reciprocal* formula uses (x − y)² / (x + y) = x + y − 4 / (1/x + 1/y). A row's reciprocals and its *total*,
   the weighted sum of its values, are computed once, and four terms share one division. The subtraction cancels
   for rows that are near each other.
2. The *fast* formula computes the terms directly in float32. It fails near 0 and for huge values.
3. The *plain* formula computes them directly in float64. Rows of float64 always take it.

L1 has only the last two, which are called the *direct* formulas.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

#: The most columns in a span. Their terms are summed in float32, so this limits the rounding error.
MAX_SPAN = 512

#: Added to each denominator of the fast formula, so that 0 / 0 gives 0. It changes a term by at most 4e-13.
NUDGE = 2.0**-42

#: A value's reciprocal is `RECIPROCAL_SCALE / max(value, LEAST_VALUE)`. For values up to `GREATEST_VALUE`, a product
#: of four sums of reciprocals then stays within float32's range. A row with a greater value gets an infinite total.
RECIPROCAL_SCALE = 2.0**-16
LEAST_VALUE = 2.0**-46
GREATEST_VALUE = 2.0**15
#: The reciprocal formula is off by up to 6e-7 of the two rows' totals, so it is trusted from this fraction of them on.
TRUSTED_FRACTION = 1 / 16

#: `NUDGE` and `LEAST_VALUE` are negligible in a distance of at least this much for each column.
_MIN_TRUSTED_PER_COLUMN = 1e-7
#: The most columns of zeros that a span is padded with.
_MAX_PADDING = 64


class FeatureMap(NamedTuple):
    """A homogeneous kernel map (Vedaldi and Zisserman, 2012), which turns χ² into a squared Euclidean distance.

    A value x gets two *features*, √(a x) · cos(ω ln x) and √(a x) · sin(ω ln x), for each frequency ω and its gain a.
    The squared distance between the features of x and y is then (x − y)² / (x + y) times a factor that depends only
    on ln(x / y), and lies within 1 ± `error`.
    """

    error: float
    frequencies: tuple[float, ...]
    gains: tuple[float, ...]

    @property
    def size(self) -> int:
        """Return the number of features for each value."""
        return 2 * len(self.frequencies)


#: From the smallest to the most accurate. A linear program over ln(x / y) gave each the least error for its size.
FEATURE_MAPS = (
    FeatureMap(0.092, (0.4972,), (0.913908,)),
    FeatureMap(0.015, (0.30162, 1.09056), (0.84271, 0.142563)),
    FeatureMap(0.0037, (0.23721, 0.76465, 1.54019), (0.748268, 0.213452, 0.034642)),
    FeatureMap(0.0012, (0.20174, 0.63499, 1.15212, 1.91841), (0.67669, 0.249078, 0.062594, 0.010504)),
)


def feature_map_within(rtol: float) -> FeatureMap | None:
    """Return the smallest feature map whose error is at most `rtol`, or None if there is none."""
    return next((feature_map for feature_map in FEATURE_MAPS if feature_map.error <= rtol), None)


@dataclass(frozen=True, eq=False)
class DistanceFormula:
    """A distance between rows: a weighted sum of χ² or L1 over spans of columns. Its arrays are on the host."""

    chi2: bool
    edges: np.ndarray  # (spans + 1,) int64: span i is the columns from edges[i] to edges[i + 1]
    weights: np.ndarray  # (spans,) float64

    def column_weights(self) -> np.ndarray:
        """Return the (columns,) float64 weight of each column."""
        return np.repeat(self.weights, np.diff(self.edges))

    @cached_property
    def min_trusted(self) -> float:
        """Return the least distance that the float32 formulas get right. L1 is accurate at any size."""
        weighted_columns = self.weights @ (np.diff(self.edges) + _MAX_PADDING)
        return float(weighted_columns) * _MIN_TRUSTED_PER_COLUMN if self.chi2 else 0.0
