"""Distances between all rows of two matrices, or between chosen pairs of their rows."""

from fhdgpu.runtime import Array, Backend, operation

from .. import DistanceFormula
from ..pruning import Nearest, Pairs


@operation
def distances(backend: Backend, x: Array, y: Array, formula: DistanceFormula) -> Array:
    """Return the (len(x), len(y)) distances between all rows of two matrices of one float type.

    `formula` chooses the measure, and gives each span of columns a weight. Its `added` formula is left out.
    """


@operation
def gathered_distances(
    backend: Backend, x: Array, y: Array, pairs: Pairs, formula: DistanceFormula, nearest: Nearest
) -> Array:
    """Return the distance from `x[pairs.queries[p]]` to `y[pairs.rows[p]]` for each p.

    `x` has equally many rows for each query of `nearest`. A distance that can enter its query's heap has the
    same bits as from `distances`. The others may differ from those by rounding.
    """
