"""The heaps and lists of pairs by which a search spares the distances that cannot change its result.

`fhdgpu.search.ops` defines the terms.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ...runtime import Array, namespace

#: Rounding lifts a lower bound over its distance by less than this factor, plus the query's margin.
BOUND_SLACK = 1 + 1e-3
#: The smallest margin. It keeps a threshold above the numbers that a GPU flushes to zero.
LEAST_MARGIN = 1e-25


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


def threshold_arguments(nearest: Nearest) -> tuple[Any, ...]:
    """Return the kernel arguments that `threshold_of` in pruning.cuh needs."""
    return nearest.distances, nearest.keys.shape[1], nearest.margins


def pair_arguments(pairs: Pairs) -> tuple[Any, ...]:
    """Return the kernel arguments for a list of pairs: its arrays, their size, its length, and whether it has one."""
    has_length = pairs.length is not None
    return pairs.queries, pairs.rows, len(pairs.rows), pairs.length if has_length else pairs.rows, has_length
