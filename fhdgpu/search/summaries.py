"""Summaries: short forms of vectors whose distance is a lower bound on the distance of the vectors themselves.

Adding columns together never raises χ² or L1. Nor does sorting a set of columns in both vectors, and once they are
sorted, they no longer depend on a rotation or matching that would only permute that set.

- The *coarse* summary is the same in every pose, and short enough to compare for all rows.
- The *fine* summary keeps groups of directions. It is compared pose by pose for the rows that pass the coarse bound.
- Vectors with histogram grids lose much by forgetting the pose, so they also have an *upright* coarse summary, for
  searches without an invariance.
- Layers that can be matched also have *unmatched* coarse and fine summaries, which ignore the order of the layers.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from ..backends import Array, Backend, DistanceFormula, offsets_of
from ..distances import Comparator, HistogramGrid, Metric, SummaryCells, modes_of

#: Raised whenever summaries change. Those that a store keeps from another version are computed again.
VERSION = 1

# The summaries' names, which are also those of their columns in a store's shards.
COARSE = "outline"
UPRIGHT_COARSE = "upright outline"
UNMATCHED_COARSE = "unmatched outline"
FINE = "sketch"
UNMATCHED_FINE = "unmatched sketch"
MODE = "mode"  # not a bound: the row's strongest direction, for `invariance="mode"`

# The most columns that a summary spends on force histograms, and on the columns without a direction. These and the
# cells below were tuned for the time of a search among a million real descriptors.
_COARSE_FORCE_COLUMNS = 64
_COARSE_OTHER_COLUMNS = 32
_FINE_FORCE_COLUMNS = 200
_FINE_OTHER_COLUMNS = 120
_MAX_COARSE_RANK_GROUPS = 4
# In a vector with grids, which need most of the columns, the force histograms are merged as grids too. Their axes
# are the channel, the histogram within the channel, and the direction.
_SHAPE_CELLS = SummaryCells(coarse=(1, 1, 2), upright_coarse=(1, 2, 1), fine=(1, 2, 1))
_SPATIAL_CELLS = SummaryCells(coarse=(2, 1, 3), upright_coarse=(1, 1, 4), fine=(2, 1, 8))


@dataclass(frozen=True, eq=False)
class Merging:
    """The groups of a vector's columns that are added up to give each column of a summary."""

    columns: np.ndarray  # all of the vector's columns, ordered by group
    starts: np.ndarray  # where each group starts in `columns`, and where the last one ends
    ends: tuple[int, ...]  # where each of the metric's `spans` ends in the summary; always at an even column
    groups_per_histogram: int = 0  # of each force histogram; 0 for a metric with grids


def _merging_of(span_groups: list[np.ndarray], groups_per_histogram: int = 0) -> Merging:
    """Return the `Merging` that says which columns of a vector are added up into each column of a summary.

    A span is a run of the vector's columns that share one weight in the distance. `span_groups` has an array for each
    span, in order, with a group number for each of its columns. Numbers start from 0 in every span, and each group
    becomes one column of the summary. `groups_per_histogram` is only recorded in the result.
    """
    n_groups = [groups.max(initial=-1) + 1 for groups in span_groups]
    # The fast χ² formula takes columns in pairs, so a span with an odd number of groups gets an empty one.
    bounds = offsets_of([count + count % 2 for count in n_groups])
    groups = np.concatenate([groups + first for groups, first in zip(span_groups, bounds, strict=False)])
    starts = offsets_of(np.bincount(groups, minlength=bounds[-1]))
    columns = np.argsort(groups, kind="stable").copy()
    # A GPU keeps its copies of read-only arrays that own their memory.
    columns.flags.writeable = False
    starts.flags.writeable = False
    return Merging(columns, starts, tuple(bounds[1:].tolist()), groups_per_histogram)


@functools.lru_cache(maxsize=32)
def _merging_without_grids(
    metric: Metric, width: int, groups_per_histogram: int, max_other_groups: int
) -> Merging:
    """Return which columns are added up to summarize a vector that holds only force histograms and other columns.

    The vector has `width` columns: shape histograms, spatial histograms, and then the other columns, which have no
    direction. Each histogram is cut into `groups_per_histogram` nearly equal groups of consecutive bins, and the
    other columns into at most `max_other_groups`. Each group's sum is one column of the summary.
    """
    n_directions = max(metric.n_directions, 1)
    histograms, bins = np.divmod(np.arange(metric.n_directed), n_directions)
    groups = histograms * groups_per_histogram + bins * groups_per_histogram // n_directions
    is_shape = histograms < metric.n_shapes
    shape_groups = groups[is_shape]
    spatial_groups = groups[~is_shape] - metric.n_shapes * groups_per_histogram
    # A metric without a shape for its other columns describes plain vectors, whose whole width is one axis.
    other_groups = _other_groups(metric.other or (width,), max_other_groups)
    return _merging_of([shape_groups, spatial_groups, other_groups], groups_per_histogram)


@functools.lru_cache(maxsize=32)
def _merging_with_grids(metric: Metric, summary: str) -> Merging:
    """Return which columns are added up to summarize a vector that holds histogram grids.

    A summary is a short form of the vector whose distances are lower bounds on the true ones. A grid is a histogram
    with several axes. Its `cells` give, for each kind of summary, the number of groups into which the bins along each
    axis are added up. `summary` is that kind: "coarse", "upright_coarse" or "fine".
    """
    n_pairs = metric.n_layers * (metric.n_layers - 1) // 2
    # The vector starts with the shape histogram of each layer and the spatial histogram of each pair of layers. They
    # are treated as two more grids. Their part's name is left empty, since nothing here reads it.
    grids = [
        HistogramGrid("", (metric.n_channels, metric.n_layers, metric.n_directions), _SHAPE_CELLS),
        HistogramGrid("", (metric.n_channels, n_pairs, metric.n_directions), _SPATIAL_CELLS),
        *metric.grids,
    ]
    # For each grid, the group that each of its bins is added to.
    span_groups = [_grid_groups(grid, summary) for grid in grids]
    # The vector ends with columns that have no direction, of the shape `metric.other`. (0,) stands for none.
    return _merging_of([*span_groups, _other_groups(metric.other or (0,), _COARSE_OTHER_COLUMNS)])


def _other_groups(shape: tuple[int, ...], max_cells: int) -> np.ndarray:
    """Return, for each bin of a grid in C order, its cell in a coarser grid of at most `max_cells` cells.

    `shape` is that of the columns at the end of a vector, which no rotation or mirroring moves. A cell is a box of
    neighboring bins that a summary adds up. Cells are numbered in C order too.
    """
    if 0 in shape:
        return np.zeros(0, np.int64)
    sizes = np.array(shape)
    cells = np.ones(len(shape), np.int64)
    while True:
        # Add a cell along the axis whose cells are the longest, for as long as that is allowed.
        finer = cells.copy()
        finer[(sizes / cells).argmax()] += 1
        if finer.prod() > max_cells or (finer > sizes).any():
            break
        cells = finer
    counts = tuple(cells.tolist())
    return np.ravel_multi_index(np.ix_(*map(_equal_groups, shape, counts)), counts).ravel()


def _grid_groups(grid: HistogramGrid, summary: str) -> np.ndarray:
    """Return, for each bin of a histogram grid in C order, the number of the cell that a summary adds it to.

    A cell is a box of neighboring bins. `summary` is "coarse", "upright_coarse" or "fine", and picks from
    `grid.cells` the number of cells along each axis. `grid.period` is the range in degrees of the grid's relative
    angles, or 0 if it has none.
    """
    if not grid.size:
        return np.zeros(0, np.int64)
    cells = tuple(map(min, getattr(grid.cells, summary), grid.shape))
    cell_along_axis = list(np.ix_(*map(_equal_groups, grid.shape, cells)))
    if grid.period:
        # The last axis but one holds angles that are measured from the direction on the last axis.
        n_angles, n_directions = grid.shape[-2:]
        n_angle_cells = cells[-2]
        angles = np.arange(n_angles)[:, None]
        if summary == "coarse":
            # Mirroring negates an angle, so opposite angles must share a cell.
            magnitudes = np.minimum(angles, n_angles - angles)
            cell_along_axis[-2] = _equal_groups(n_angles // 2 + 1, n_angle_cells)[magnitudes]
        else:
            # Bins are grouped by their angle in the image, so that a straight edge stays in one cell.
            # Angles are counted in steps of period / (n_angles · n_directions), so that they stay integers.
            steps_per_period = n_angles * n_directions
            direction_steps = np.arange(n_directions) * n_angles * (360 // grid.period)
            absolute_steps = (angles * n_directions + direction_steps) % steps_per_period
            cell_along_axis[-2] = absolute_steps * n_angle_cells // steps_per_period
    return np.ravel_multi_index(tuple(cell_along_axis), cells).ravel()


def _equal_groups(size: int, count: int) -> np.ndarray:
    """Return the group of each of `size` consecutive bins, by its center, when they are cut into `count` groups."""
    return (2 * np.arange(size) + 1) * count // (2 * size)


def coarse_merging(metric: Metric, width: int, upright: bool = False) -> Merging:
    """Return the merging of the coarse summary, or of the upright coarse summary of a metric with grids.

    A merging says which of a vector's `width` columns are added up into each column of a summary. The coarse summary
    is the shortest, and gives a search its first lower bound. The upright one holds only for images that are compared
    without rotation or mirroring.
    """
    if metric.grids:
        return _merging_with_grids(metric, "upright_coarse" if upright else "coarse")
    affordable = max(_COARSE_FORCE_COLUMNS // max(metric.n_histograms, 1), 1)
    groups_per_histogram = min(affordable, _MAX_COARSE_RANK_GROUPS, max(metric.n_directions, 1))
    return _merging_without_grids(metric, width, groups_per_histogram, _COARSE_OTHER_COLUMNS)


def fine_merging(metric: Metric, width: int) -> Merging:
    """Return which of a vector's `width` columns are added up into each column of its fine summary.

    The fine summary gives a search its second, tighter lower bound. It keeps groups of neighboring directions apart.
    """
    if metric.grids:
        return _merging_with_grids(metric, "fine")
    # The number of groups is an even divisor of the directions, so that a rotation by 180° moves whole groups.
    affordable = max(_FINE_FORCE_COLUMNS // max(metric.n_histograms, 1), 2)
    groups_per_histogram = max(
        count for count in range(2, affordable + 1, 2) if metric.n_directions % count == 0
    )
    # A vector without force histograms has only these columns to be bounded by, so a wide one keeps one in six.
    n_other = _FINE_OTHER_COLUMNS if metric.n_histograms else max(width // 6, _FINE_OTHER_COLUMNS)
    return _merging_without_grids(metric, width, groups_per_histogram, n_other)


def fine_formula(comparator: Comparator) -> DistanceFormula:
    """Return the formula for the comparator's distance between fine summaries."""
    return comparator.formula_for(*fine_merging(comparator.metric, comparator.width).ends)


def coarse_summaries(backend: Backend, rows: Array, metric: Metric, upright: bool = False) -> Array:
    """Return the rows' coarse summaries.

    Unless `upright`, the bins of each directed histogram are sorted before they are merged, so that the groups hold
    its least bins, its next bins and so on, whatever the pose.
    """
    merging = coarse_merging(metric, rows.shape[1], upright)
    # A histogram that becomes a single sum needs no sorting.
    needs_sorting = not upright if metric.grids else merging.groups_per_histogram > 1
    # The directed histograms are the leading columns, `n_directions` for each.
    n_sorted = metric.n_directed // metric.n_directions if needs_sorting else 0
    return backend.merge_columns(rows, merging.columns, merging.starts, (n_sorted, metric.n_directions))


def fine_summaries(backend: Backend, rows: Array, metric: Metric) -> Array:
    """Return the float32 fine summaries of (n, width) vectors: sums of groups of columns, for lower bounds."""
    merging = fine_merging(metric, rows.shape[1])
    return backend.merge_columns(rows, merging.columns, merging.starts)


def unmatched(backend: Backend, summary: Array, metric: Metric, merging: Merging, is_directed: bool) -> Array:
    """Return a copy of coarse or fine summaries that is the same for every order of the layers.

    Each group is sorted across the shape histograms, and across the spatial histograms. Swapping two layers rotates
    their spatial histogram by 180°, so if the groups are directions (`is_directed`), each half counts as a histogram.
    """
    summary = summary.copy()

    def sort_across(first_column: int, n_histograms: int, n_groups: int) -> None:
        span = summary[:, first_column : first_column + n_histograms * n_groups]
        histograms = span.reshape(len(span), n_histograms, n_groups)
        span[...] = backend.xp.sort(histograms, axis=1).reshape(span.shape)

    n_pairs = metric.n_histograms - metric.n_shapes
    n_halves = 2 if is_directed else 1
    # A summary starts with the shape histograms' groups. The spatial histograms' follow from `merging.ends[0]` on.
    sort_across(0, metric.n_shapes, merging.groups_per_histogram)
    sort_across(merging.ends[0], n_pairs * n_halves, merging.groups_per_histogram // n_halves)
    return summary


@functools.lru_cache(maxsize=8)
def matching_columns(n_layers: int, n_bins: int) -> np.ndarray:
    """Return a (n_layers!, width) table that reorders the columns of an FHD as each order of its layers would.

    It also applies to a fine summary, which is laid out like an FHD with fewer bins in each histogram.
    """
    pairs = list(itertools.combinations(range(n_layers), 2))
    bins = np.arange(n_bins)
    table = []
    for order in itertools.permutations(range(n_layers)):
        histograms = [layer * n_bins + bins for layer in order]
        for first, second in itertools.combinations(order, 2):
            # Only the pair in increasing order is stored. The other order is that histogram rotated by 180°.
            start = (n_layers + pairs.index((min(first, second), max(first, second)))) * n_bins
            shift = n_bins // 2 if first > second else 0
            histograms.append(start + (bins + shift) % n_bins)
        table.append(np.concatenate(histograms))
    return np.array(table)


def summarize(backend: Backend, rows: Array, metric: Metric) -> dict[str, Array]:
    """Return every summary that a search of these rows can need, by name. Each is a float32 matrix.

    A summary is a short form of each of the (n, width) rows, whose distances are lower bounds on the true ones.
    """
    width = rows.shape[1]
    coarse = coarse_summaries(backend, rows, metric)
    fine = fine_summaries(backend, rows, metric)
    summaries = {COARSE: coarse, FINE: fine}
    if metric.n_histograms:
        summaries[MODE] = modes_of(backend, rows, metric).astype(np.float32)[:, None]
    if metric.grids:
        summaries[UPRIGHT_COARSE] = coarse_summaries(backend, rows, metric, upright=True)
    if metric.matchable:
        summaries[UNMATCHED_COARSE] = unmatched(
            backend, coarse, metric, coarse_merging(metric, width), is_directed=False
        )
        summaries[UNMATCHED_FINE] = unmatched(
            backend, fine, metric, fine_merging(metric, width), is_directed=True
        )
    return summaries
