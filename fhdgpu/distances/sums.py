"""Whole distances by a `DistanceFormula`: the χ² or L1 of its spans, plus the distance of its signed columns."""

from ..runtime import Array, Backend
from .ops import DistanceFormula
from .ops.exact import distances, gathered_distances
from .ops.pruning import Nearest, Pairs
from .ops.signed import add_signed


def all_distances(backend: Backend, x: Array, y: Array, formula: DistanceFormula) -> Array:
    """Return the (len(x), len(y)) distances between all rows of two matrices of one float type."""
    shape = len(x), len(y)
    table = distances(backend, x, y, formula) if len(formula.weights) else backend.xp.zeros(shape, x.dtype)
    if formula.signed:
        add_signed(backend, x, y, None, formula.signed, table)
    return table


def listed_distances(
    backend: Backend, x: Array, y: Array, pairs: Pairs, formula: DistanceFormula, nearest: Nearest
) -> Array:
    """Return the distance of each pair. Those that can enter a heap in `nearest` equal `all_distances` to the bit."""
    if len(formula.weights):
        listed = gathered_distances(backend, x, y, pairs, formula, nearest)
    else:
        listed = backend.xp.zeros(len(pairs.rows), x.dtype)
    if formula.signed:
        add_signed(backend, x, y, pairs, formula.signed, listed)
    return listed
