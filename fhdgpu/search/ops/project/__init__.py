"""Projecting vectors to the points whose distances bound theirs from below."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fhdgpu.distances.ops.chi2_features import FeatureMap
from fhdgpu.runtime import Array, Backend, operation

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
    """Orthogonal axes in the space of a feature map, each within one group of a vector's columns, on the host."""

    feature_map: FeatureMap
    signed: SignedMap  # the signed columns are the last group
    edges: np.ndarray  # (groups + 1,) int64: group g is the columns from edges[g] to edges[g + 1]
    weights: np.ndarray  # (groups,) float64: the metric's weight on each group, which its axes hold
    matrices: tuple[np.ndarray, ...]  # for each group, (its axes, features of a value, its columns) float32
    order: np.ndarray  # (coordinates,) int64: the axis of each coordinate, counted through all groups
    center: np.ndarray  # (coordinates,) float32: subtracted from every point
    unit: float  # a distance of 1 between two points means a χ² or sum of squares of at least the square of this
    head_size: int

    @cached_property
    def column_scale(self) -> float:
        """Return the factor by which the axes scale signed columns, if that is all that they do, and else 0."""
        if len(self.signed.offsets) < self.edges[-1] or len(self.order) < self.edges[-1]:
            return 0
        scale = float(self.dense[0, 0])
        return scale if np.array_equal(self.dense, scale * np.eye(*self.dense.shape)) else 0

    @cached_property
    def dense(self) -> np.ndarray:
        """Return the axes as the rows of one (coordinates, features of a vector) matrix, for a single product."""
        n_unsigned = self.edges[-1] - len(self.signed.offsets)
        n_features = self.feature_map.size * n_unsigned
        groups = []
        for matrix, start, stop in zip(self.matrices, self.edges, self.edges[1:], strict=False):
            if start < n_unsigned:
                wide = np.pad(matrix, ((0, 0), (0, 0), (start, n_unsigned - stop))).reshape(-1, n_features)
                groups.append(np.pad(wide, ((0, 0), (0, len(self.signed.offsets)))))
            else:
                groups.append(np.pad(matrix[:, 0], ((0, 0), (n_features, 0))))
        dense = np.concatenate(groups).take(self.order, axis=0)
        dense.flags.writeable = False  # A GPU keeps its copy of a read-only array that owns its memory.
        return dense


@operation
def project(backend: Backend, rows: Array, axes: Axes, weights: np.ndarray) -> tuple[Array, Array]:
    """Return the (rows, coordinates) float32 *points* of float rows, and their weighted heads.

    A point is the coordinates of a row's features on the axes, centered and clipped. A weighted head is its
    first `len(weights)` coordinates times their `weights`, rounded to integers of the type `SIZES.head_type`.
    """
