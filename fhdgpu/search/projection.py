"""The lower bound that exact search prunes by: a projection of vectors to short *points*.

A vector's χ² features have squared Euclidean distances within a known factor of χ². Projecting them on orthonormal
axes can only shorten those distances. So the squared distance between two points, divided by that factor, is at most
χ² between their vectors. That holds for any vectors and any axes, so a projection stays valid as a store grows. The
axes are the principal ones of a sample only to make the bound tight. Clipping the coordinates also shortens distances,
and lets a row's be rounded to 16-bit integers. A search allows for that rounding.

Signed columns compare by their squared differences already. Their features are the values themselves, less an offset.

Each axis lies within one *group* of columns that always have the same weight. A search's weights therefore apply to
the coordinates as they do to the columns.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..distances import Comparator, Metric, float_type, on_device
from ..runtime import Array, Backend
from .blocks import sample_ids
from .ops import HEAD_STEP
from .ops.features import features_of
from .ops.near_pairs import QueryPoints
from .ops.project import FEATURE_MAP, GREATEST_COORDINATE, GREATEST_PROJECTED, Axes, SignedMap, project

#: The most coordinates for the columns that compare by χ². Tuned for a search among 100,000 default descriptors.
_MAX_COORDINATES = 512
#: Signed columns get a coordinate each, up to this many, since they may vary equally in all directions.
_MAX_SIGNED_COORDINATES = 2048
#: A group may get this many times its share of the coordinates, by its share of the variance.
_SPARE_AXES = 1.25
#: The fraction of the sample's points that have no coordinate clipped. Outliers must not make all others tiny.
_UNCLIPPED_FRACTION = 0.99
#: The rows of the sample that stand in for queries, to choose the size of the heads.
_N_PROBES = 64
#: A row that its head does not rule out takes as long as this many coordinates of a head, on a CPU.
_COORDINATES_PER_TAIL = 3500
#: Rotating signed rows to their principal axes must promise this factor. It takes as long as over 1,000 queries, and
#: queries unlike the rows gain about half as much as the probes do.
_MIN_ROTATION_GAIN = 3
#: The posed queries that are held in every order of their layers at once.
_REORDERED_ROWS = 16
_KEPT_FIELDS = ("weights", "order", "center", "unit", "head_size", "are_columns")


def group_edges(metric: Metric, width: int) -> np.ndarray:
    """Return the column at which each group starts, and then the width. Neither `alpha` nor `weights` splits one."""
    return np.array(sorted({0, width, *itertools.accumulate(span.size for span in metric.layout.spans)}))


def count_coordinates(metric: Metric, width: int) -> int:
    """Return the number of coordinates in the points of vectors of this width."""
    n_unsigned = metric.signed_columns(width).start
    count = min(n_unsigned // 4, _MAX_COORDINATES) + min(width - n_unsigned, _MAX_SIGNED_COORDINATES)
    return max(math.ceil(count / HEAD_STEP), 1) * HEAD_STEP


def fit_axes(sample: np.ndarray, metric: Metric) -> Axes:
    """Return the axes along which the weighted features of the (n, width) sample vary most, in that order."""
    width = sample.shape[1]
    edges = group_edges(metric, width)
    n_coordinates = count_coordinates(metric, width)
    signed = _fit_signed_map(sample[:, metric.signed_columns(width)])
    groups = features_of(sample, edges, signed)

    # A group's gain turns its features into ones whose squared distances are at most its share of the distance.
    weights = Comparator(metric, width).formula.column_weights()[edges[:-1]]
    is_signed = edges[:-1] >= width - len(signed.offsets)
    gains = np.sqrt(weights) * np.where(is_signed, signed.spread, (1 + FEATURE_MAP.error) ** -0.5)
    # Features are measured in `magnitude`, so that their products neither overflow nor underflow.
    greatest_root = max(math.sqrt(min(np.abs(sample).max(), GREATEST_PROJECTED)), 1e-12)
    magnitude = (gains * np.where(is_signed, 1, greatest_root)).max() or 1.0
    gains /= magnitude
    means = [features.mean(axis=0) for features in groups]
    for features, mean, gain in zip(groups, means, gains.tolist(), strict=True):
        features -= mean
        features *= gain

    spreads = np.array([np.vdot(features, features) for features in groups], float)
    counts = np.minimum(np.ceil(_SPARE_AXES * n_coordinates * spreads / (spreads.sum() or 1)), n_coordinates)
    matrices, coordinates = map(list, zip(*map(_principal_axes, groups, counts.astype(int)), strict=True))
    # If there are too few axes, the last group gets some of zeros.
    n_missing = max(n_coordinates - sum(map(len, matrices)), 0)
    matrices[-1] = np.pad(matrices[-1], ((0, n_missing), (0, 0), (0, 0)))
    points = np.pad(np.hstack(coordinates), ((0, 0), (0, n_missing)))

    # Keep the axes of the greatest variance in any group.
    best = np.argsort(-points.var(axis=0), kind="stable")[:n_coordinates]
    head_size, cost = _best_head_size(points.take(best, axis=1))
    are_columns = bool(is_signed.all() and width <= n_coordinates < _MIN_ROTATION_GAIN * cost)
    if are_columns:
        # The columns themselves serve as axes, which spares a matrix product for every row.
        matrices = [np.eye(n_coordinates, width, dtype=np.float32)[:, None]]
        points = np.pad(groups[0][:, 0], ((0, 0), (0, n_coordinates - width)))
        best = np.arange(n_coordinates)
        head_size = n_coordinates

    # Scale the axes so that points fill the integers' range. The least extent keeps the rounding errors of the
    # features far below one step.
    is_kept = np.isin(np.arange(points.shape[1]), best)
    least_extent = max(1e-3, gains[is_signed].sum() / 8)
    extent = max(np.quantile(np.abs(points).max(axis=1), _UNCLIPPED_FRACTION), least_extent)
    step = float(extent) / GREATEST_COORDINATE
    is_kept_by_group = np.split(is_kept, np.cumsum(list(map(len, matrices))))
    kept = tuple(
        matrix[chosen] * (gain / step)
        for matrix, chosen, gain in zip(matrices, is_kept_by_group, gains.tolist(), strict=False)
    )
    order = (np.cumsum(is_kept) - 1)[best]
    center = np.concatenate(list(map(np.tensordot, kept, means)))[order]
    return Axes(signed, edges, kept, weights, order, center, float(step * magnitude), head_size, are_columns)


def _fit_signed_map(values: np.ndarray) -> SignedMap:
    """Return the map for signed columns like those of this sample. A few outliers do not change it."""
    middle = min(len(values), _N_PROBES) // 2
    offsets = np.sort(values[sample_ids(len(values), _N_PROBES)], axis=0)[middle]
    spread = np.quantile(np.abs(values - offsets).max(axis=1, initial=0), _UNCLIPPED_FRACTION)
    return SignedMap(offsets.copy(), max(float(spread), 1e-30))


def _best_head_size(points: np.ndarray) -> tuple[int, float]:
    """Return the size of heads with which a search among the sample's (n, coordinates) points is fastest.

    With it comes the time for a pair of a query and a row, in that of one coordinate of a head.
    """
    probes = sample_ids(len(points), _N_PROBES)
    steps = points.reshape(len(points), -1, HEAD_STEP).swapaxes(0, 1)
    norms = np.square(steps).sum(axis=2)
    # These are the (sizes, probes, n) squared distances between heads of each size.
    squares = np.cumsum(norms[:, probes, None] + norms[:, None] - 2 * steps[:, probes] @ steps.mT, axis=0)
    squares[:, np.arange(len(probes)), probes] = np.inf
    passed = (squares <= squares[-1].min(axis=1, keepdims=True)).mean(axis=(1, 2))
    sizes = HEAD_STEP * np.arange(1, len(steps) + 1)
    costs = sizes + _COORDINATES_PER_TAIL * passed
    return int(sizes[costs.argmin()]), costs.min()


def _principal_axes(features: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` orthonormal axes of centered (n, features, columns) data, and its coordinates on them.

    It is one step of subspace iteration. scikit-learn's PCA takes several times as long, mostly to be imported.
    """
    points = features.reshape(len(features), -1)
    count = min(count, *points.shape)
    start = points[np.linspace(0, len(points) - 1, count).astype(int)]
    basis = np.linalg.qr(points.T @ (points @ start.T)).Q
    coordinates = points @ basis
    rotation = np.linalg.eigh((coordinates.T @ coordinates).astype(np.float64)).eigenvectors.astype(
        np.float32
    )
    return (basis @ rotation).T.reshape(count, *features.shape[1:]), coordinates @ rotation


def arrays_of(axes: Axes) -> dict[str, np.ndarray]:
    """Return the arrays from which `axes_of` makes these axes again."""
    matrices = {f"group {number}": matrix for number, matrix in enumerate(axes.matrices)}
    signed = {name: np.asarray(value) for name, value in axes.signed._asdict().items()}
    return {name: np.asarray(getattr(axes, name)) for name in _KEPT_FIELDS} | matrices | signed


def axes_of(arrays: Mapping[str, np.ndarray], metric: Metric, width: int) -> Axes:
    """Return the axes that gave these arrays. Raise KeyError or ValueError if they do not fit the vectors."""
    edges = group_edges(metric, width)
    matrices = tuple(arrays[f"group {number}"] for number in range(len(edges) - 1))
    fields: list[Any] = [arrays[name] if arrays[name].ndim else arrays[name].item() for name in _KEPT_FIELDS]
    axes = Axes(SignedMap(arrays["offsets"], float(arrays["spread"])), edges, matrices, *fields)
    has_right_shapes = [matrix.shape[2] for matrix in matrices] == np.diff(edges).tolist()
    if not (
        has_right_shapes and sum(map(len, matrices)) == len(axes.order) == count_coordinates(metric, width)
    ):
        raise ValueError("The axes do not fit the vectors.")
    return axes


def project_batches(
    backend: Backend, axes: Axes, vectors: Array, weights: np.ndarray
) -> Iterator[tuple[Array, Array]]:
    """Yield what `project` does for consecutive batches of vectors, which may be of any type and on any device."""
    # A batch stays in a CPU's cache, and has enough rows for a matrix product to be fast.
    batch_size = max(backend.BUDGET // 2 // max(vectors.shape[1], 2048), 1)
    dtype = float_type(vectors, axes.signed.offsets)
    for first in range(0, len(vectors), batch_size):
        yield project(backend, on_device(backend, vectors[first : first + batch_size], dtype), axes, weights)


def coordinate_weights(axes: Axes, comparator: Comparator) -> np.ndarray:
    """Return the float32 weight of each coordinate: that of its group, as a fraction of the greatest."""
    weights = _group_weights(axes, comparator)
    fractions = weights / (weights.max() or 1)
    return np.repeat(fractions, list(map(len, axes.matrices)))[axes.order].astype(np.float32)


def _group_weights(axes: Axes, comparator: Comparator) -> np.ndarray:
    """Return the weight of each group in a search, relative to the weight that its axes hold already."""
    return comparator.formula.column_weights()[axes.edges[:-1]] / np.where(axes.weights, axes.weights, 1)


def count_variants(comparator: Comparator) -> int:
    """Return how many points a query has: one for each pose and, under a matching, each order of its layers."""
    return comparator.n_poses * (
        1 if comparator.matching == "aligned" else math.factorial(comparator.metric.layout.n_layers)
    )


def query_points(backend: Backend, axes: Axes, comparator: Comparator, queries: Array) -> QueryPoints:
    """Return the points of the queries in every variant. A query's distance from a row is that of one variant."""
    posed = comparator.in_every_pose(backend, queries)
    weights = coordinate_weights(axes, comparator)
    variants: Iterable[Array] = [posed]
    if comparator.matching != "aligned":
        layout = comparator.metric.layout
        orders = backend.table(_layer_orders(layout.n_layers, layout.n_directions))
        pieces = (posed[first : first + _REORDERED_ROWS] for first in range(0, len(posed), _REORDERED_ROWS))
        variants = (backend.xp.take(piece, orders, axis=1).reshape(-1, posed.shape[1]) for piece in pieces)
    head_weights = weights[: axes.head_size]
    batches = [batch for rows in variants for batch in project_batches(backend, axes, rows, head_weights)]
    points, heads = map(backend.join, zip(*batches, strict=True))
    unit = axes.unit * math.sqrt(_group_weights(axes, comparator).max() or 1)
    return QueryPoints(points, heads, weights, unit, 1 if comparator.metric.distance == "euclidean" else 2)


@functools.lru_cache(maxsize=8)
def _layer_orders(n_layers: int, n_bins: int) -> np.ndarray:
    """Return, for each order of an FHD's layers, the columns that the reordered vector takes its values from."""
    pairs = list(itertools.combinations(range(n_layers), 2))
    bins = np.arange(n_bins)
    orders = []
    for order in itertools.permutations(range(n_layers)):
        histograms = [layer * n_bins + bins for layer in order]
        for first, second in itertools.combinations(order, 2):
            # Only the pair in increasing order is stored. The other order is that histogram rotated by 180°.
            start = (n_layers + pairs.index((min(first, second), max(first, second)))) * n_bins
            shift = n_bins // 2 if first > second else 0
            histograms.append(start + (bins + shift) % n_bins)
        orders.append(np.concatenate(histograms))
    table = np.array(orders)
    table.flags.writeable = False  # A GPU keeps its copy of a read-only array that owns its memory.
    return table
