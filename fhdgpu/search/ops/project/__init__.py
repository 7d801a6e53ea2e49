"""Projecting vectors to the points whose distances bound theirs from below."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fhdgpu.distances.ops.chi2_features import FEATURE_MAPS
from fhdgpu.runtime import Array, Backend, operation

#: The map with two features leaves half again as many rows to compare, and larger ones gain little.
FEATURE_MAP = FEATURE_MAPS[1]
#: Coordinates are clipped to this size, and a row's are rounded to integers. Both int16 and float16 hold those exactly.
GREATEST_COORDINATE = 2047
#: Values are capped at this before they are projected, so that nothing overflows. That never raises their χ².
GREATEST_PROJECTED = 1e30
#: A signed column's feature is clipped to this size, which limits the rounding error of a projection.
GREATEST_SIGNED_FEATURE = 4


class SignedMap(NamedTuple):
    """Maps a value x of a signed column to its one feature, `(x − offset) / spread`, which is then clipped."""

    offsets: np.ndarray  # (signed columns,) of the rows' own float type, so subtracting them is accurate
    spread: float


@dataclass(frozen=True, eq=False)
class Axes:
    """Orthogonal axes in the space of features, each within one group of a vector's columns, on the host."""

    signed: SignedMap  # the signed columns are the last group
    edges: np.ndarray  # (groups + 1,) int64: group g is the columns from edges[g] to edges[g + 1]
    matrices: tuple[np.ndarray, ...]  # for each group, (its axes, features of a value, its columns) float32
    weights: np.ndarray  # (groups,) float64: the metric's weight on each group, which its axes hold
    order: np.ndarray  # (coordinates,) int64: the axis of each coordinate, counted through all groups
    center: np.ndarray  # (coordinates,) float32: subtracted from every point
    unit: float  # a distance of 1 between two points means a χ² or sum of squares of at least the square of this
    head_size: int
    are_columns: (
        bool  # whether the axes only scale the columns, all by one factor, so that no product is needed
    )

    @cached_property
    def dense(self) -> np.ndarray:
        """Return the axes as the rows of one matrix, whose columns are each value's features in turn."""
        from scipy.linalg import block_diag

        blocks = [matrix.mT.reshape(len(matrix), math.prod(matrix.shape[1:])) for matrix in self.matrices]
        dense = block_diag(*blocks).take(self.order, axis=0)
        dense.flags.writeable = False  # A GPU keeps its copy of a read-only array that owns its memory.
        return dense


@operation
def project(backend: Backend, rows: Array, axes: Axes, weights: np.ndarray) -> tuple[Array, Array]:
    """Return the (rows, coordinates) float32 *points* of float rows, and their weighted heads.

    A point is the coordinates of a row's features on the axes, centered and clipped. A weighted head is its
    first `len(weights)` coordinates times their `weights`, rounded to integers of the type `SIZES.head_type`.
    """
