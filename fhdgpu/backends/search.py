"""The arguments of the search operations, and the constants and steps that the CPU and CUDA versions share."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from .arrays import namespace
from .data import Array

Value = TypeVar("Value")

#: The fast χ² formula can overflow unnoticed on values over this.
LARGEST_TRUSTED = 1e18
#: A float32 χ² from the fast formula is good to 1e-5 if it is at least this much for each column.
MIN_TRUSTED_PER_COLUMN = 1e-7


@dataclass(frozen=True)
class Stages(Generic[Value]):
    """One value for each stage of a search. The coarse and fine summaries give lower bounds on the exact distance."""

    coarse: Value
    fine: Value
    exact: Value


class ScanQueries(NamedTuple):
    """The queries of a scan, on the device."""

    matrices: Stages[
        Array
    ]  # float32; the coarse one has a row for each query, the others one for each of its poses
    min_trusted: Array  # (queries · poses,) from `min_trusted_distances`


class ScanRows(NamedTuple):
    """The summaries and vectors of one block of an index, on the device."""

    matrices: Stages[Array]  # float32
    first_id: int
    ids: Array | None  # (rows,) int64 with −1 for deleted rows; None if ids count up from `first_id`


class NeighborArrays(NamedTuple):
    """The result of a search, on the device. Each array is (queries, k), nearest first."""

    distances: Array  # `inf` where no row was found
    ids: Array  # int64; −1 where no row was found
    angles: Array  # float64, in degrees
    mirrored: Array  # bool


def sort_runs(rows: Array, count: int, length: int) -> Array:
    """Return a copy of `rows` in which each of the first `count` runs of `length` columns is sorted."""
    xp = namespace(rows)
    n_sorted = count * length
    runs = xp.sort(rows[:, :n_sorted].reshape(-1, length), axis=1)
    return xp.concatenate([runs.reshape(len(rows), n_sorted), rows[:, n_sorted:]], axis=1)
