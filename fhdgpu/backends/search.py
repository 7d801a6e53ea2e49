"""The arguments of the search operations, and the constants that the CPU and CUDA versions share.

A *row* is a stored vector. A *pose* is a rotation or mirror image of a query. A *posed query* is a query in one pose,
and has the number `query · n_poses + pose`. A *point* is a short projection of a vector; `search/projection.py`
explains why the distance between two points is a lower bound on that between their vectors.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .arrays import namespace
from .data import Array
from .distances import FeatureMap

#: A point's leading coordinates, its *head*, are compared for every row by a matrix product. The rest, its *tail*, is
#: read only while the row is not ruled out, `TAIL_STEP` coordinates at a time.
HEAD_SIZE = 128
TAIL_STEP = 128
#: Coordinates are clipped to this size, and a row's are rounded to integers. Both int16 and float16 hold those exactly.
GREATEST_COORDINATE = 2047
#: Values are capped at this before they are projected, so that nothing overflows. That never raises their χ².
GREATEST_PROJECTED = 1e30
#: Rounding a query's weighted head a changes 2 a·b by up to Σ |b|. Float32 arithmetic adds less than a tenth of that.
HEAD_SLACK = 1.1

#: Rounding lifts a lower bound over its distance by less than this factor, plus the query's margin.
BOUND_SLACK = 1 + 1e-3
#: The smallest margin. It keeps a threshold above the numbers that a GPU flushes to zero.
LEAST_MARGIN = 1e-25

#: The key of a slot in a heap that no row has taken.
NO_KEY = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Nearest:
    """Each query's k nearest rows so far on the device, as a max-heap with the farthest in column 0."""

    distances: Array  # (queries, k) float64
    keys: Array  # (queries, k) int64: `id · n_poses + pose`, so that ties go to the lower id
    margins: Array  # (queries,) float64: the absolute rounding error to allow for in a lower bound
    n_poses: int

    @property
    def thresholds(self) -> Array:
        """Return each query's *threshold*: a row whose lower bound exceeds it cannot enter the heap.

        It is the k-th distance so far, plus as much as rounding can lift a bound over its distance.
        """
        return self.distances[:, 0] * BOUND_SLACK + (self.margins + LEAST_MARGIN)


class NeighborArrays(NamedTuple):
    """The result of a search, on the device. Each array is (queries, k), nearest first."""

    distances: Array  # `inf` where no row was found
    ids: Array  # int64; −1 where no row was found
    angles: Array  # float64, in degrees
    mirrored: Array  # bool


class Pairs(NamedTuple):
    """A list of pairs of a query and a row, as two int64 arrays on the device."""

    queries: Array
    rows: Array
    #: If a GPU has listed the pairs, this (1,) array there says how many leading entries are in use.
    length: Array | None = None
    #: If the CPU has listed them, a lower bound on the distance of each.
    bounds: Array | None = None

    def trimmed(self) -> "Pairs":
        """Return the list without unused entries. That makes the host wait for the GPU."""
        return self if self.length is None else self.take(slice(int(self.length[0])))

    def take(self, chosen: Array | slice) -> "Pairs":
        """Return the pairs that a slice or an array of positions selects."""
        bounds = None if self.bounds is None else self.bounds[chosen]
        return Pairs(self.queries[chosen], self.rows[chosen], bounds=bounds)

    def where(self, is_chosen: Array) -> "Pairs":
        """Return the pairs for which the booleans are true."""
        return self.take(namespace(is_chosen).flatnonzero(is_chosen))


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


class QueryPoints(NamedTuple):
    """The points of some queries. A query has one for each of its *variants*, such as its poses."""

    points: Array  # (queries · variants, coordinates) float32, with each query's variants together
    heads: Array  # (queries · variants, HEAD_SIZE): their heads times `weights`, rounded to 16-bit integers
    weights: (
        np.ndarray
    )  # (coordinates,) float32 from 0 to 1: the factor on each coordinate's squared difference
    unit: float  # as in `Axes`, for distances by those weights

    @property
    def rounding(self) -> float:
        """Return how far rounding a row's coordinates can move its point."""
        return 0.5 * len(self.weights) ** 0.5


class RowPoints(NamedTuple):
    """The points of some rows, as int16. A GPU may hold the heads as float16."""

    heads: Array  # (rows, HEAD_SIZE)
    tails: Array  # (rows, a multiple of TAIL_STEP)
