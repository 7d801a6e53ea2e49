"""Short forms of vectors whose distance is never more than the vectors' own.

Merging columns never raises χ² or L1. Nor does sorting a set of columns in both vectors, and what is
sorted no longer depends on any turn or matching that would only permute that set.

An *outline* is the same in every pose, and short enough to scan for all rows. A *sketch* keeps coarse
directions, and is compared pose by pose with the rows that the outline lets through. For layers that
can be matched, there is one more of each that is the same under every matching.
"""

import functools
from dataclasses import dataclass

import numpy as np

from ..backends import Array, Backend, offsets_of
from ..distances import Grid, Metric, modes_of

#: Raised whenever summaries change. Those that a store keeps from another version are made anew.
VERSION = 1

# Columns, tuned for the time of a search among a million real descriptors.
_OUTLINE_FORCES, _OUTLINE_OTHER = 64, 32
_SKETCH_FORCES, _SKETCH_OTHER = 200, 120
_SHARE_BESIDE_GRIDS = 4  # Force histograms get this many times fewer where grids need columns too.


@dataclass(frozen=True, eq=False)
class Merging:
    """Groups of columns, with an even number of groups for each of the metric's `runs`."""

    columns: np.ndarray
    starts: np.ndarray
    ends: tuple[int, ...]
    per_histogram: int


@functools.lru_cache(maxsize=32)
def _merging(metric: Metric, width: int, per_histogram: int, n_other: int, is_outline: bool) -> Merging:
    n = metric.n_directions
    directed = np.arange(metric.n_histograms * n)
    by_histogram = directed // max(n, 1) * per_histogram + directed % max(n, 1) * per_histogram // max(n, 1)
    n_shape = metric.n_shapes * per_histogram
    parts = [by_histogram[by_histogram < n_shape], by_histogram[by_histogram >= n_shape] - n_shape]
    parts += [_coarse_groups(grid, grid.outline if is_outline else grid.sketch) for grid in metric.grids]
    parts.append(_grid_groups(metric.other or (width,), n_other))
    ends = offsets_of([(part.max(initial=-1) + 2) // 2 * 2 for part in parts])
    groups = np.concatenate([part + first for part, first in zip(parts, ends, strict=False)])
    starts = offsets_of(np.bincount(groups, minlength=ends[-1]))
    columns = np.argsort(groups, kind="stable").copy()
    columns.flags.writeable = starts.flags.writeable = False  # so that a GPU keeps its copies
    return Merging(columns, starts, tuple(ends[1:].tolist()), per_histogram)


def _grid_groups(shape: tuple[int, ...], most: int) -> np.ndarray:
    """For each bin of a grid, its cell in a coarser grid of at most `most` cells."""
    if 0 in shape:
        return np.zeros(0, np.int64)
    sizes, cells = np.array(shape), np.ones(len(shape), np.int64)
    while True:
        finer = cells + (np.arange(len(shape)) == (sizes / cells).argmax())
        if finer.prod() > most or (finer > sizes).any():
            break
        cells = finer
    return _coarse_groups(Grid("", shape), tuple(cells))


def _coarse_groups(grid: Grid, cells: tuple[int, ...]) -> np.ndarray:
    """For each bin of a grid, its cell in a grid of the shape `cells`. Opposite angles share a cell."""
    cells = tuple(map(min, cells, grid.shape)) or (1,) * len(grid.shape)
    along = [_even_groups(size, count) for size, count in zip(grid.shape, cells, strict=True)]
    if grid.oriented:
        angles = np.arange(grid.shape[-2])
        along[-2] = _even_groups(len(angles) // 2 + 1, cells[-2])[np.minimum(angles, len(angles) - angles)]
    return np.ravel_multi_index(np.ix_(*along), cells).ravel()


def _even_groups(size: int, count: int) -> np.ndarray:
    return (2 * np.arange(size) + 1) * count // (2 * size)


def outline_merging(metric: Metric, width: int) -> Merging:
    most = _OUTLINE_FORCES // (_SHARE_BESIDE_GRIDS if metric.grids else 1)
    ranks = min(max(most // max(metric.n_histograms, 1), 1), 4, max(metric.n_directions, 1))
    return _merging(metric, width, ranks, _OUTLINE_OTHER, is_outline=True)


def sketch_merging(metric: Metric, width: int) -> Merging:
    # An even divisor, so that half a turn moves whole groups.
    most = _SKETCH_FORCES // (_SHARE_BESIDE_GRIDS if metric.grids else 1)
    most = max(most // max(metric.n_histograms, 1), 2)
    count = max(count for count in range(2, most + 1, 2) if metric.n_directions % count == 0)
    n_other = _SKETCH_OTHER if metric.n_histograms else max(width // 6, _SKETCH_OTHER)
    return _merging(metric, width, count, n_other, is_outline=False)


def outlines(backend: Backend, rows: Array, metric: Metric) -> Array:
    """Each histogram's bins go by rank: the sum of its least, of its next, and so on."""
    merging = outline_merging(metric, rows.shape[1])
    has_ranks = merging.per_histogram > 1 or any(grid.directed for grid in metric.grids)
    n_ranked = metric.n_directed // metric.n_directions if has_ranks else 0
    return backend.merge_columns(rows, merging.columns, merging.starts, (n_ranked, metric.n_directions))


def sketches(backend: Backend, rows: Array, metric: Metric) -> Array:
    merging = sketch_merging(metric, rows.shape[1])
    return backend.merge_columns(rows, merging.columns, merging.starts)


def unmatched(backend: Backend, summary: Array, metric: Metric, merging: Merging, directed: bool) -> Array:
    """Each column sorted across the layers. A matching can also turn a pair's `directed` groups by half."""
    xp, summary, size = backend.xp, summary.copy(), merging.per_histogram
    n_pairs = metric.n_histograms - metric.n_shapes
    halves = 2 if directed else 1
    for first, count, columns in (
        (0, metric.n_shapes, size),
        (merging.ends[0], n_pairs * halves, size // halves),
    ):
        part = summary[:, first : first + count * columns]
        part[...] = xp.sort(part.reshape(len(part), count, columns), axis=1).reshape(part.shape)
    return summary


def summarize(backend: Backend, rows: Array, metric: Metric) -> dict[str, Array]:
    """Every summary of `rows`, each a float32 matrix."""
    summaries = {"outline": outlines(backend, rows, metric), "sketch": sketches(backend, rows, metric)}
    if metric.n_histograms:
        summaries["mode"] = modes_of(backend, rows, metric).astype(np.float32)[:, None]
    if metric.matchable:
        for name, merging in ("outline", outline_merging), ("sketch", sketch_merging):
            summaries[f"unmatched {name}"] = unmatched(
                backend, summaries[name], metric, merging(metric, rows.shape[1]), name == "sketch"
            )
    return summaries
