"""Short forms of vectors whose distance is never more than the vectors' own.

Merging columns never raises χ² or L1. Nor does sorting a set of columns in both vectors, and what is
sorted no longer depends on any turn or matching that would only permute that set.

An *outline* is the same in every pose, and short enough to scan for all rows. A *sketch* keeps coarse
directions, and is compared pose by pose with the rows that the outline lets through. For layers that
can be matched, there is one more of each that is the same under every matching. Vectors with grids
lose much by forgetting the pose, so they also have an *upright outline*, for searches without an invariance.
"""

import functools
from dataclasses import dataclass

import numpy as np

from ..backends import Array, Backend, offsets_of
from ..distances import HistogramGrid, Metric, SummaryCells, modes_of

#: Raised whenever summaries change. Those that a store keeps from another version are made anew.
VERSION = 1

# Columns, tuned for the time of a search among a million real descriptors.
_OUTLINE_FORCES, _OUTLINE_OTHER = 64, 32
_SKETCH_FORCES, _SKETCH_OTHER = 200, 120
# Beside grids, which need most of the columns: groups of channels, of their histograms, and of directions.
_SHAPE_CELLS = SummaryCells(outline=(1, 1, 2), upright_outline=(1, 2, 1), sketch=(1, 2, 1))
_SPATIAL_CELLS = SummaryCells(outline=(2, 1, 3), upright_outline=(1, 1, 4), sketch=(2, 1, 8))


@dataclass(frozen=True, eq=False)
class Merging:
    """Groups of columns, with an even number of groups for each of the metric's `runs`."""

    columns: np.ndarray
    starts: np.ndarray
    ends: tuple[int, ...]
    per_histogram: int = 0  # the groups of each force histogram, in a metric without grids


def _merging_of(runs: list[np.ndarray], per_histogram: int = 0) -> Merging:
    """Return the merging for runs that hold each of their columns' group."""
    ends = offsets_of([(run.max(initial=-1) + 2) // 2 * 2 for run in runs])
    groups = np.concatenate([run + first for run, first in zip(runs, ends, strict=False)])
    starts = offsets_of(np.bincount(groups, minlength=ends[-1]))
    columns = np.argsort(groups, kind="stable").copy()
    columns.flags.writeable = starts.flags.writeable = False  # so that a GPU keeps its copies
    return Merging(columns, starts, tuple(ends[1:].tolist()), per_histogram)


@functools.lru_cache(maxsize=32)
def _merging(metric: Metric, width: int, per_histogram: int, n_other: int) -> Merging:
    n = metric.n_directions
    directed = np.arange(metric.n_directed)
    by_histogram = directed // max(n, 1) * per_histogram + directed % max(n, 1) * per_histogram // max(n, 1)
    n_shape = metric.n_shapes * per_histogram
    shapes, spatial = by_histogram[by_histogram < n_shape], by_histogram[by_histogram >= n_shape] - n_shape
    return _merging_of([shapes, spatial, _other_groups(metric.other or (width,), n_other)], per_histogram)


@functools.lru_cache(maxsize=32)
def _merging_of_grids(metric: Metric, summary: str) -> Merging:
    """Return the merging that the grids ask for. `summary` is a field of `SummaryCells`."""
    n_pairs = metric.n_layers * (metric.n_layers - 1) // 2
    grids = [
        HistogramGrid("", (metric.n_channels, metric.n_layers, metric.n_directions), _SHAPE_CELLS),
        HistogramGrid("", (metric.n_channels, n_pairs, metric.n_directions), _SPATIAL_CELLS),
        *metric.grids,
    ]
    runs = [_grid_groups(grid, summary) for grid in grids]
    return _merging_of([*runs, _other_groups(metric.other or (0,), _OUTLINE_OTHER)])


def _other_groups(shape: tuple[int, ...], most: int) -> np.ndarray:
    """For each bin of a grid, its cell in a coarser grid of at most `most` cells."""
    if 0 in shape:
        return np.zeros(0, np.int64)
    sizes, cells = np.array(shape), np.ones(len(shape), np.int64)
    while True:
        finer = cells + (np.arange(len(shape)) == (sizes / cells).argmax())
        if finer.prod() > most or (finer > sizes).any():
            break
        cells = finer
    counts = tuple(cells.tolist())
    return np.ravel_multi_index(np.ix_(*map(_even_groups, shape, counts)), counts).ravel()


def _grid_groups(grid: HistogramGrid, summary: str) -> np.ndarray:
    """For each bin of a grid, its cell in that summary."""
    if not grid.size:
        return np.zeros(0, np.int64)
    cells = tuple(map(min, getattr(grid.cells, summary), grid.shape))
    along = list(np.ix_(*map(_even_groups, grid.shape, cells)))
    if grid.period:
        n_angles, n_directions = grid.shape[-2:]
        angles = np.arange(n_angles)[:, None]
        if summary == "outline":
            # A reflection swaps opposite angles, so they share a cell.
            along[-2] = _even_groups(n_angles // 2 + 1, cells[-2])[np.minimum(angles, n_angles - angles)]
        else:
            # Bins go by their angle in the image, so that a straight edge stays in one cell.
            turn = n_angles * n_directions
            absolute = angles * n_directions + np.arange(n_directions) * n_angles * (360 // grid.period)
            along[-2] = absolute % turn * cells[-2] // turn
    return np.ravel_multi_index(tuple(along), cells).ravel()


def _even_groups(size: int, count: int) -> np.ndarray:
    return (2 * np.arange(size) + 1) * count // (2 * size)


def outline_merging(metric: Metric, width: int, upright: bool = False) -> Merging:
    if metric.grids:
        return _merging_of_grids(metric, "upright_outline" if upright else "outline")
    ranks = min(max(_OUTLINE_FORCES // max(metric.n_histograms, 1), 1), 4, max(metric.n_directions, 1))
    return _merging(metric, width, ranks, _OUTLINE_OTHER)


def sketch_merging(metric: Metric, width: int) -> Merging:
    if metric.grids:
        return _merging_of_grids(metric, "sketch")
    # An even divisor, so that half a turn moves whole groups.
    most = max(_SKETCH_FORCES // max(metric.n_histograms, 1), 2)
    count = max(count for count in range(2, most + 1, 2) if metric.n_directions % count == 0)
    n_other = _SKETCH_OTHER if metric.n_histograms else max(width // 6, _SKETCH_OTHER)
    return _merging(metric, width, count, n_other)


def outlines(backend: Backend, rows: Array, metric: Metric, upright: bool = False) -> Array:
    """Unless `upright`, each histogram's bins go by rank: the sum of its least, of its next, and so on."""
    merging = outline_merging(metric, rows.shape[1], upright)
    has_ranks = not upright if metric.grids else merging.per_histogram > 1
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
    if metric.grids:
        summaries["upright outline"] = outlines(backend, rows, metric, upright=True)
    if metric.matchable:
        for name, merging in ("outline", outline_merging), ("sketch", sketch_merging):
            summaries[f"unmatched {name}"] = unmatched(
                backend, summaries[name], metric, merging(metric, rows.shape[1]), name == "sketch"
            )
    return summaries
