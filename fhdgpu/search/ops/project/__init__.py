"""Projecting vectors to the points whose distances bound theirs from below."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fhdgpu.distances.ops.chi2_features import FeatureMap
from fhdgpu.runtime import Array, Backend, operation

#: Coordinates are clipped to this size, and a row's are rounded to integers. Both int16 and float16 hold those exactly.
GREATEST_COORDINATE = 2047
#: Values are capped at this before they are projected, so that nothing overflows. That never raises their χ².
GREATEST_PROJECTED = 1e30


@dataclass(frozen=True, eq=False)
class Axes:
    """Orthogonal axes in the space of a feature map, each within one group of a vector's columns, on the host."""

    feature_map: FeatureMap
    edges: np.ndarray  # (groups + 1,) int64: group g is the columns from edges[g] to edges[g + 1]
    matrices: tuple[np.ndarray, ...]  # for each group, (its axes, features of a value, its columns) float32
    order: np.ndarray  # (coordinates,) int64: the axis of each coordinate, counted through all groups
    center: np.ndarray  # (coordinates,) float32: subtracted from every point
    unit: float  # a distance of 1 between two points means a χ² of at least the square of this

    @cached_property
    def dense(self) -> np.ndarray:
        """Return the axes as the rows of one (coordinates, features of a vector) matrix, for a single product."""
        groups = [
            np.pad(matrix, ((0, 0), (0, 0), (start, self.edges[-1] - stop)))
            for matrix, start, stop in zip(self.matrices, self.edges, self.edges[1:], strict=False)
        ]
        dense = np.concatenate(groups).reshape(len(self.order), -1).take(self.order, axis=0)
        dense.flags.writeable = False  # A GPU keeps its copy of a read-only array that owns its memory.
        return dense


@operation
def project(backend: Backend, rows: Array, axes: Axes, weights: np.ndarray) -> tuple[Array, Array]:
    """Return the (rows, coordinates) float32 *points* of float32 rows, and their weighted heads.

    A point is the coordinates of a row's features on the axes, centered and clipped. A weighted head is its
    first `HEAD_SIZE` coordinates times their `weights`, rounded to integers of the type `SIZES.head_type`.
    """
