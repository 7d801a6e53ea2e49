"""Listing the pairs of a query and a row that a lower bound does not rule out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fhdgpu.distances.ops.pruning import Nearest, Pairs
from fhdgpu.runtime import Array, Backend, operation

#: The coordinates of a tail that are added to a bound before it is checked again.
TAIL_STEP = 128
#: Rounding a query's weighted head a changes 2 a·b by up to Σ |b|. Float32 arithmetic adds less than a tenth of that.
HEAD_SLACK = 1.1


class QueryPoints(NamedTuple):
    """The points of some queries. A query has one for each of its *variants*, such as its poses."""

    points: Array  # (queries · variants, coordinates) float32, with each query's variants together
    heads: Array  # (queries · variants, head size): their heads times `weights`, rounded to 16-bit integers
    weights: np.ndarray  # (coordinates,) float32 from 0 to 1: a factor on each squared difference
    unit: float  # as in `Axes`, for distances by those weights
    power: int  # a bound is this power of the distance between points, in `unit`s: 1 for Euclidean distances, else 2

    @property
    def rounding(self) -> float:
        """Return how far rounding a row's coordinates can move its point."""
        return 0.5 * len(self.weights) ** 0.5


class RowPoints(NamedTuple):
    """The points of some rows, as int16. A GPU may hold the heads as float16."""

    heads: Array  # (rows, head size)
    tails: Array  # (rows, a multiple of TAIL_STEP)


class ScannedRows(NamedTuple):
    """The points of consecutive rows on any device, as in `RowPoints`, and what `head_norms` gives for them."""

    heads: Array
    tails: Array
    norms: Array


@operation
def head_norms(backend: Backend, heads: Array, weights: np.ndarray) -> Array:
    """Return Σ (weight · b² − `HEAD_SLACK` · |b|) over the coordinates b of each row's head, as float32."""


@operation
def near_pairs(
    backend: Backend, nearest: Nearest, queries: QueryPoints, parts: Sequence[ScannedRows], first_row: int
) -> Pairs:
    """List, once each and in any order, the pairs of a query and a row that a lower bound does not rule out.

    The bound is the least weighted squared distance between the row's point and one of the query's, less what
    rounding can have added. It rules the row out if it is over the query's threshold in `nearest`. Rows
    are numbered from `first_row`, through all the parts.
    """
