"""The lower bound that exact search prunes by: a projection of vectors to short *points*.

A vector's χ² features have squared Euclidean distances within a known factor of χ². Projecting them on orthonormal
axes can only shorten those distances. So the squared distance between two points, divided by that factor, is at most
χ² between their vectors. That holds for any vectors and any axes, so a projection stays valid as a store grows. The
axes are the principal ones of a sample only to make the bound tight. Clipping the coordinates also shortens distances,
and lets a row's be rounded to 16-bit integers. A search allows for that rounding.

Each axis lies within one *group* of columns that always have the same weight. A search's weights therefore apply to
the coordinates as they do to the columns.
"""

import functools
import itertools
import math
from collections.abc import Mapping

import numpy as np

from ..distances import Comparator, Metric, on_device
from ..distances.ops.chi2_features import FEATURE_MAPS, chi2_features
from ..runtime import Array, Backend, use_device
from .ops import HEAD_SIZE
from .ops.near_pairs import TAIL_STEP, QueryPoints
from .ops.project import GREATEST_COORDINATE, GREATEST_PROJECTED, Axes, project

#: The map with two features leaves half again as many rows to compare, and larger ones gain little.
FEATURE_MAP = FEATURE_MAPS[1]
#: The most coordinates of a point. Tuned for the time of a search among 100,000 default descriptors.
_MAX_COORDINATES = 512
#: A group may get this many times its share of the coordinates, by its share of the variance.
_SPARE_AXES = 1.25
#: The fraction of the sample's points that have no coordinate clipped. Outliers must not make all others tiny.
_UNCLIPPED_FRACTION = 0.99


def group_edges(metric: Metric, width: int) -> np.ndarray:
    """Return the column at which each group starts, and then the width. Neither `alpha` nor `weights` splits one."""
    edges = {0, metric.layout.spans[0].size, metric.layout.spans[0].size + metric.layout.spans[1].size, width}
    return np.array(sorted(edges | {part.stop for part in metric.parts.values()}))


def count_coordinates(width: int) -> int:
    """Return the number of coordinates in the points of vectors of this width."""
    n_steps = math.ceil(max(min(width // 4, _MAX_COORDINATES) - HEAD_SIZE, 0) / TAIL_STEP)
    return HEAD_SIZE + n_steps * TAIL_STEP


def fit_axes(sample: np.ndarray, metric: Metric) -> Axes:
    """Return the axes along which the features of the (n, width) sample vary most, in that order."""
    edges = group_edges(metric, sample.shape[1])
    n_coordinates = count_coordinates(sample.shape[1])
    values = np.minimum(sample, GREATEST_PROJECTED).astype(np.float32, copy=False)
    with use_device("cpu") as backend:
        groups = [
            chi2_features(backend, values[:, start:stop], FEATURE_MAP)
            for start, stop in itertools.pairwise(edges)
        ]
    # Features are measured in `magnitude`, so that their products neither overflow nor underflow.
    magnitude = max(math.sqrt(values.max()), 1e-12)
    means = [features.mean(axis=0) for features in groups]
    for features, mean in zip(groups, means, strict=True):
        features -= mean
        features /= magnitude

    spreads = np.array([np.vdot(features, features) for features in groups], float)
    counts = np.minimum(np.ceil(_SPARE_AXES * n_coordinates * spreads / (spreads.sum() or 1)), n_coordinates)
    matrices, coordinates = map(list, zip(*map(_principal_axes, groups, counts.astype(int)), strict=True))
    # If there are too few axes, the last group gets some of zeros.
    n_missing = max(n_coordinates - sum(map(len, matrices)), 0)
    matrices[-1] = np.pad(matrices[-1], ((0, n_missing), (0, 0), (0, 0)))
    points = np.pad(np.hstack(coordinates), ((0, 0), (0, n_missing)))

    # Keep the axes of the greatest variance in any group, and scale them so that points fill the integers' range.
    best = np.argsort(-points.var(axis=0), kind="stable")[:n_coordinates]
    is_kept = np.isin(np.arange(points.shape[1]), best)
    extent = magnitude * max(float(np.quantile(np.abs(points).max(axis=1), _UNCLIPPED_FRACTION)), 1e-3)
    step = extent / GREATEST_COORDINATE
    is_kept_by_group = np.split(is_kept, np.cumsum(list(map(len, matrices))))
    kept = tuple(matrix[chosen] / step for matrix, chosen in zip(matrices, is_kept_by_group, strict=False))
    order = (np.cumsum(is_kept) - 1)[best]
    center = np.concatenate(list(map(np.tensordot, kept, means)))[order]
    return Axes(FEATURE_MAP, edges, kept, order, center, step / math.sqrt(1 + FEATURE_MAP.error))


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
    return {"order": axes.order, "center": axes.center, "unit": np.array(axes.unit), **matrices}


def axes_of(arrays: Mapping[str, np.ndarray], metric: Metric, width: int) -> Axes:
    """Return the axes that gave these arrays. Raise KeyError or ValueError if they do not fit the vectors."""
    edges = group_edges(metric, width)
    matrices = tuple(arrays[f"group {number}"] for number in range(len(edges) - 1))
    has_right_shapes = [matrix.shape[1:] for matrix in matrices] == [
        (FEATURE_MAP.size, n) for n in np.diff(edges)
    ]
    if not (has_right_shapes and sum(map(len, matrices)) == len(arrays["order"]) == count_coordinates(width)):
        raise ValueError("The axes do not fit the vectors.")
    return Axes(FEATURE_MAP, edges, matrices, arrays["order"], arrays["center"], float(arrays["unit"]))


def points_of(backend: Backend, axes: Axes, vectors: Array, weights: np.ndarray) -> tuple[Array, Array]:
    """Return what `project` does for at least one vector of any type, on any device."""
    batch_size = max(backend.BUDGET // 2 // vectors.shape[1], 1)
    with np.errstate(over="ignore"):  # A value that is too great for float32 is capped anyway.
        batches = [
            project(
                backend, on_device(backend, vectors[first : first + batch_size], np.float32), axes, weights
            )
            for first in range(0, len(vectors), batch_size)
        ]
    points, heads = map(backend.join, zip(*batches, strict=True))
    return points, heads


def coordinate_weights(axes: Axes, comparator: Comparator) -> np.ndarray:
    """Return the float32 weight of each coordinate: that of its group's columns, as a fraction of the greatest."""
    group_weights = comparator.formula.column_weights()[axes.edges[:-1]] / _greatest_weight(comparator)
    return np.repeat(group_weights, list(map(len, axes.matrices)))[axes.order].astype(np.float32)


def _greatest_weight(comparator: Comparator) -> float:
    """Return the greatest weight of any column, or 1 if all are 0."""
    return float(comparator.formula.weights.max()) or 1.0


def count_variants(comparator: Comparator) -> int:
    """Return how many points a query has: one for each pose and, under a matching, each order of its layers."""
    return comparator.n_poses * (
        1 if comparator.matching == "aligned" else math.factorial(comparator.metric.layout.n_layers)
    )


def query_points(backend: Backend, axes: Axes, comparator: Comparator, queries: Array) -> QueryPoints:
    """Return the points of the queries in every variant. A query's distance from a row is that of one variant."""
    posed = comparator.in_every_pose(backend, queries)
    weights = coordinate_weights(axes, comparator)
    if comparator.matching == "aligned":
        points, heads = points_of(backend, axes, posed, weights)
    else:
        xp = backend.xp
        orders = _layer_orders(comparator.metric.layout.n_layers, comparator.metric.layout.n_directions)
        by_order = [
            points_of(backend, axes, xp.take(posed, backend.table(order), axis=1), weights)
            for order in orders
        ]
        points, heads = (
            xp.stack(arrays, axis=1).reshape(len(posed) * len(orders), -1)
            for arrays in zip(*by_order, strict=True)
        )
    return QueryPoints(points, heads, weights, axes.unit * math.sqrt(_greatest_weight(comparator)))


@functools.lru_cache(maxsize=8)
def _layer_orders(n_layers: int, n_bins: int) -> list[np.ndarray]:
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
    return orders
