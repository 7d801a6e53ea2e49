"""The operations that compute distances between rows.

χ² is computed by the first of three formulas that is accurate to 1e-5 for the pair. Each device makes that choice from
the two rows alone, so a pair's distance does not depend on its batch.

1. The *reciprocal* formula uses (x − y)² / (x + y) = x + y − 4 / (1/x + 1/y). A row's reciprocals and its *total*,
   the weighted sum of its values, are computed once, and four terms share one division. The subtraction cancels
   for rows that are near each other.
2. The *fast* formula computes the terms directly in float32. It fails near 0 and for huge values.
3. The *plain* formula computes them directly in float64. Rows of float64 always take it.

The last two are called the *direct* formulas. L1 is summed in float32, and in float64 only where that overflows.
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


class SignedColumns(NamedTuple):
    """The last columns of rows, whose distance is a weighted sum of squared differences, or the root of that."""

    start: int
    stop: int
    weight: float
    takes_root: bool


@dataclass(frozen=True, eq=False)
class DistanceFormula:
    """A distance between rows: a weighted sum of χ² or L1 over spans of columns, plus that of any signed columns.

    Its arrays are on the host.
    """

    chi2: bool
    edges: np.ndarray  # (spans + 1,) int64: span i is the columns from edges[i] to edges[i + 1]
    weights: np.ndarray  # (spans,) float64
    signed: SignedColumns | None = None  # they follow the spans

    @property
    def width(self) -> int:
        """Return the number of columns in a row."""
        return self.signed.stop if self.signed else int(self.edges[-1])

    def within(self, columns: slice) -> "DistanceFormula":
        """Return the formula for rows that are cut to these columns, which hold all the signed ones or none."""
        edges = np.clip(self.edges, columns.start, columns.stop) - columns.start
        signed = None
        if self.signed and columns.stop > self.signed.start:
            signed = self.signed._replace(start=int(edges[-1]), stop=columns.stop - columns.start)
        return DistanceFormula(self.chi2, np.unique(edges), self.weights[np.diff(edges) > 0], signed)

    def column_weights(self) -> np.ndarray:
        """Return the (columns,) float64 weight of each column."""
        weights = np.append(self.weights, self.signed.weight if self.signed else 0)
        return np.repeat(weights, np.diff(self.edges, append=self.width))

    @cached_property
    def min_trusted(self) -> float:
        """Return the least distance that the float32 formulas get right. L1 is accurate at any size."""
        weighted_columns = self.weights @ (np.diff(self.edges) + _MAX_PADDING)
        return float(weighted_columns) * _MIN_TRUSTED_PER_COLUMN if self.chi2 else 0.0
