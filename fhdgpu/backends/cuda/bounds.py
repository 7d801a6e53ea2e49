"""Summaries of rows, and pruning a search by the lower bounds that they give."""

from typing import Any

import cupy
import numpy as np

from ..data import Array, DistanceFormula, Nearest
from ..search import sort_runs
from .distances import launch_teams, launch_tiles
from .launch import FULL_GRID_BLOCKS, THREADS, c_type, count_blocks, launch

# The list of `near_pairs` first gets room for this many pairs plus an eighth of all.
_MIN_CAPACITY = 1 << 22
# Sorting by ranks takes time in the square of a histogram's length, so longer ones go to CuPy's sort.
_MAX_RANKED_BINS = 512


def merge_columns(
    rows: Array, columns: np.ndarray, starts: np.ndarray, sorted_runs: tuple[int, int] = (0, 0)
) -> Array:
    """Return float32 summaries whose column g is the sum of each row's `columns[starts[g] : starts[g + 1]]`.

    `sorted_runs` is a count and a length: that many leading histograms of each row are first sorted.
    """
    n_histograms, n_bins = sorted_runs
    if n_histograms and n_bins > _MAX_RANKED_BINS:
        return merge_columns(sort_runs(rows, n_histograms, n_bins), columns, starts)
    n_rows, width = rows.shape
    n_groups = len(starts) - 1
    summaries = cupy.empty((n_rows, n_groups), np.float32)
    arguments = (rows, n_rows, width, columns, starts, n_groups, summaries)
    if n_histograms:
        n_blocks = min(n_rows, FULL_GRID_BLOCKS)
        sorting = (n_histograms, n_bins, cupy.empty((n_blocks, width), rows.dtype))
        launch("bounds.merge_sorted", n_blocks, THREADS, *arguments, *sorting, REAL=c_type(rows))
    else:
        launch("bounds.merge_columns", count_blocks(summaries.size), THREADS, *arguments, REAL=c_type(rows))
    return summaries


def threshold_arguments(nearest: Nearest) -> tuple[Any, ...]:
    """Return the kernel arguments that `pruning_threshold` in pruning.cuh needs."""
    return nearest.distances, nearest.keys.shape[1], nearest.margins


def list_near_pairs(
    nearest: Nearest, x: Array, y: Array, first: int, formula: DistanceFormula, pairs: Array, n_pairs: Array
) -> None:
    """Append the pairs of `near_pairs` to the (2, capacity) list `pairs`, and add their number to `n_pairs[0]`."""
    output = (pairs, pairs.shape[1], n_pairs)
    launch_tiles("near_pairs.near_pairs", x, y, formula, *threshold_arguments(nearest), first, *output)


def near_pairs(
    nearest: Nearest, x: Array, y: Array, first: int, formula: DistanceFormula
) -> tuple[Array, Array]:
    """Return each i and `first` + j for which the bound between `x[i]` and `y[j]` does not rule the row out."""

    def find(capacity: int) -> tuple[Array, int]:
        """Return a list with this capacity, and the number of pairs, which may exceed it."""
        pairs = cupy.empty((2, capacity), np.int64)
        n_pairs = cupy.zeros(1, np.int64)
        list_near_pairs(nearest, x, y, first, formula, pairs, n_pairs)
        return pairs, int(n_pairs.get()[0])

    # Bounds let few pairs through, except in a search's first, small tiles. If they overflow the list, try again.
    n_all_pairs = len(x) * len(y)
    pairs, n_pairs = find(min(n_all_pairs, _MIN_CAPACITY + n_all_pairs // 8))
    if n_pairs > pairs.shape[1]:
        pairs, n_pairs = find(n_pairs)
    return pairs[0, :n_pairs], pairs[1, :n_pairs]


def near_among(
    nearest: Nearest, x: Array, y: Array, posed: Array, j: Array, formula: DistanceFormula
) -> Array:
    """Return each position p for which the bound between `x[posed[p]]` and `y[j[p]]` does not rule the row out."""
    candidates = cupy.empty(len(j), np.int64)
    n_candidates = cupy.zeros(1, np.int64)
    arguments = (*threshold_arguments(nearest), nearest.n_poses, candidates, n_candidates)
    launch_teams("gathered.near_among", x, y, posed, j, formula, *arguments)
    return candidates[: int(n_candidates.get()[0])]
