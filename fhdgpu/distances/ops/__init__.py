"""The operations that compute distances between rows.

χ² is computed by the first of three formulas that is accurate to 1e-5 for the pair. Each device makes that choice from
the two rows alone, so a pair's distance does not depend on its batch.

1. The *reciprocal* formula uses (x − y)² / (x + y) = x + y − 4 / (1/x + 1/y). A row's reciprocals and its *total*,
   the weighted sum of its values, are computed once, and four terms share one division. The subtraction cancels
   for rows that are near each other.
2. The *fast* formula computes the terms directly in float32. It fails near 0 and for huge values.
3. The *plain* formula computes them directly in float64. Rows of float64 always take it.

The last two are called the *direct* formulas. The other measures have only those.
"""

import itertools
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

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

#: `NUDGE` and `LEAST_VALUE` are negligible in a χ² of at least this much for each column.
_MIN_TRUSTED_CHI2 = 1e-7
#: So is underflow in a sum of squares of at least this much for each column.
_MIN_TRUSTED_SQUARE = 1e-20
#: The most columns of zeros that a span is padded with.
_MAX_PADDING = 64


class Measure(IntEnum):
    """What a distance sums over the columns of two rows x and y."""

    CHI2 = 0  # (x − y)² / (x + y)
    L1 = 1  # |x − y|
    SQUARES = 2  # (x − y)²
    EUCLIDEAN = 3  # the same, but the distance is the root of the sum


@dataclass(frozen=True, eq=False)
class DistanceFormula:
    """A distance between rows: a weighted sum of one measure over spans of columns. Its arrays are on the host."""

    measure: Measure
    width: int  # of a row, which may have columns outside the spans
    edges: np.ndarray  # (spans + 1,) int64: span i is the columns from edges[i] to edges[i + 1]
    weights: np.ndarray  # (spans,) float64
    #: The formula of any columns after the spans. An operation leaves them out, and its caller adds their distance.
    added: "DistanceFormula | None" = None

    @classmethod
    def of(cls, measure: Measure, column_weights: np.ndarray, columns: slice) -> "DistanceFormula":
        """Return the formula for some of a row's columns. A span is a run of equal weights, cut to `MAX_SPAN`."""
        runs = columns.start + np.flatnonzero(np.diff(column_weights[columns], prepend=np.nan, append=np.nan))
        starts = [cut for start, stop in itertools.pairwise(runs) for cut in range(start, stop, MAX_SPAN)]
        return cls(measure, len(column_weights), np.array([*starts, columns.stop]), column_weights[starts])

    @property
    def chi2(self) -> bool:
        """Return whether the spans compare by χ²."""
        return self.measure == Measure.CHI2

    def within(self, columns: slice) -> "DistanceFormula":
        """Return the formula for only these columns, which all have one measure."""
        own = self.added if self.added and columns.start >= self.edges[-1] else self
        return self.of(own.measure, self.column_weights(), columns)

    def column_weights(self) -> np.ndarray:
        """Return the (columns,) float64 weight of each column in the spans, and in those of `added`."""
        weights = np.repeat(self.weights, np.diff(self.edges))
        return np.append(weights, self.added.column_weights()) if self.added else weights

    @cached_property
    def min_trusted(self) -> float:
        """Return the least weighted sum that the float32 formulas get right. L1 is accurate at any size."""
        per_column = {Measure.CHI2: _MIN_TRUSTED_CHI2, Measure.L1: 0}.get(self.measure, _MIN_TRUSTED_SQUARE)
        return float(self.weights @ (np.diff(self.edges) + _MAX_PADDING)) * per_column
