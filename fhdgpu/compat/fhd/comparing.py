"""Distances between FHDs, and matchings of their layers.

As in the original module, each histogram is scaled to run from 0 to 1 before it is compared.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...forces import layer_pairs

#: A distance between histograms, along the last axis of two arrays that broadcast.
HistogramDistance = Callable[[np.ndarray, np.ndarray], np.ndarray]
# So many FHDs are compared at a time, so that their temporary arrays stay in the cache.
_BATCH_SIZE = 32


def _divide(numerator: Any, denominator: np.ndarray) -> np.ndarray:
    """Divide by values that are not negative, with 0 / 0 = 0."""
    return numerator / np.maximum(denominator, 1e-300)


def _manhattan(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return Σ |a − b|."""
    return np.abs(a - b).sum(axis=-1)


def _euclidean(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return √Σ (a − b)²."""
    difference = a - b
    return np.sqrt(np.vecdot(difference, difference))


def _chi2(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return Σ (a − b)² / (a + b)."""
    difference = a - b
    return np.vecdot(_divide(difference, a + b), difference)


def _jaccard(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return 1 − Σ min(a, b) / Σ max(a, b)."""
    return _divide(_manhattan(a, b), np.maximum(a, b).sum(axis=-1))


# Each distance, by all the names that the original module accepts for it.
_METRICS: dict[tuple[str, ...], HistogramDistance] = {
    ("L1", "manhattan", "man"): _manhattan,
    ("L2", "euclidean", "euc"): _euclidean,
    ("CHI2", "chi2"): _chi2,
    ("jaccard",): _jaccard,
}


def _histogram_distance(metric: str) -> HistogramDistance:
    """Return the function that a `metric` argument names, or raise a ValueError."""
    for names, function in _METRICS.items():
        if metric in names:
            return function
    raise ValueError(f"metric must be one of {', '.join(names[0] for names in _METRICS)}, not {metric!r}.")


def _stack(fhds: list[Any]) -> np.ndarray:
    """Return (fhds, N, N, directions) floats, or raise a ValueError unless all are finite FHDs of one size."""
    if np.ndim(fhds[0]) != 3 or len(set(map(np.shape, fhds))) > 1:
        raise ValueError("FHDs must all have one shape, (N, N, directions).")
    stack = np.asarray(fhds, float)
    if not stack.max() < np.inf:
        raise ValueError(
            "An FHD holds inf or NaN, as layers that touch do from the force 2 on: use 'hybrid'."
        )
    return stack


def _scale_to_unit_range(histograms: np.ndarray) -> np.ndarray:
    """Return each histogram shifted and scaled to run from 0 to 1. A constant one becomes zeros."""
    shifted = histograms - histograms.min(axis=-1, keepdims=True)
    return shifted * _divide(1, shifted.max(axis=-1, keepdims=True))


def reorder_layers(fhds: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Return the histograms that (fhds, N, N, directions) FHDs would have with `orders[:, i]` as their layer i.

    The result is (fhds, histograms, directions), in the order of `layer_pairs`.
    """
    arguments, referents = (orders[:, layers] for layers in layer_pairs(orders.shape[1]))
    which_fhd = np.arange(len(fhds))[:, None]
    histograms = fhds[which_fhd, np.minimum(arguments, referents), np.maximum(arguments, referents)]
    # Only the upper triangle is stored. Swapping the two layers rotates a histogram by 180°.
    is_swapped = arguments > referents
    if is_swapped.any():
        histograms[is_swapped] = np.roll(histograms[is_swapped], fhds.shape[-1] // 2, axis=-1)
    return histograms


def _assign_greedily(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each row of (fhds, N, N) cost tables, in turn, the cheapest free column.

    Return the (fhds, N) columns, and each table's total cost.
    """
    remaining = costs.copy()
    tables = np.arange(len(costs))
    partners = np.empty(costs.shape[:2], int)
    for row in range(costs.shape[1]):
        partners[:, row] = remaining[:, row].argmin(axis=1)
        remaining[tables, row + 1 :, partners[:, row]] = np.inf
    return partners, np.take_along_axis(costs, partners[..., None], axis=2).sum(axis=(1, 2))


def _shape_costs(stack: np.ndarray, metric: str, is_scaled: bool) -> np.ndarray:
    """Return the (others, N, N) distances from the first FHD's shape histograms, in rows, to those of each other."""
    shapes = stack.diagonal(axis1=1, axis2=2).swapaxes(1, 2)
    shapes = _scale_to_unit_range(shapes) if is_scaled else shapes
    return _histogram_distance(metric)(shapes[0, :, None], shapes[1:, None])


def _match_layers(stack: np.ndarray, metric: str, matching: str) -> np.ndarray:
    """Return (others, N): for each FHD after the first, which of its layers is matched to each of the first's."""
    if matching == "default":
        return np.tile(np.arange(stack.shape[1]), (len(stack) - 1, 1))
    # As in the original module, greedy matching does not scale the histograms.
    costs = _shape_costs(stack, metric, is_scaled=matching == "optimal")
    if matching == "optimal":
        from scipy.optimize import linear_sum_assignment

        return np.array([linear_sum_assignment(table)[1] for table in costs])
    forward, forward_cost = _assign_greedily(costs)
    backward, backward_cost = _assign_greedily(costs.transpose(0, 2, 1))
    return np.where((forward_cost <= backward_cost)[:, None], forward, backward.argsort(axis=1))


def _distances(fhd: Any, others: list[Any], metric: str, matching: str, alpha: float) -> np.ndarray:
    """Check the arguments of `distance`, and return the distance from `fhd` to each of the `others`."""
    if matching not in ("default", "greedy", "optimal") or not 0 <= alpha <= 1:
        raise ValueError(
            f"matching must be default, greedy or optimal, and alpha from 0 to 1; not {matching!r} and {alpha!r}."
        )
    stack = _stack([fhd, *others])
    n_layers = stack.shape[1]
    n_pairs = n_layers * (n_layers - 1) // 2
    weights = np.repeat([alpha / n_layers, (1 - alpha) / max(n_pairs, 1)], [n_layers, n_pairs])
    own = _scale_to_unit_range(stack[0][layer_pairs(n_layers)])
    matched = _scale_to_unit_range(reorder_layers(stack[1:], _match_layers(stack, metric, matching)))
    return _histogram_distance(metric)(own, matched) @ weights


def distance(A: Any, B: Any, metric: str = "L2", matching: str = "default", alpha: float = 0.5) -> float:
    """Compute the distance between two FHDs.

    It is a weighted sum of the mean distance between their shape histograms and the mean distance between their
    spatial histograms. Each histogram is first scaled to run from 0 to 1.

    Parameters
    ----------
    A, B : ndarray of shape (N, N, directions)
        The two FHDs.
    metric : {"L1", "L2", "CHI2", "jaccard"}, default "L2"
        The distance between two histograms.
    matching : {"default", "greedy", "optimal"}, default "default"
        How layers are paired: in their order, or by their shapes as in `greedy_matching` or `optimal_matching`. Greedy
        matching is tried both ways, and the cheaper is used.
    alpha : float, default 0.5
        The weight of the shape histograms, from 0 to 1. The spatial histograms have the rest.

    Returns
    -------
    float
        The distance, which is 0 for equal FHDs.

    References
    ----------
    Clément, Garnier, Kurtz and Wendling, *Color Object Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    The same two layers in another order are far apart, until they are matched.

    >>> import numpy as np
    >>> from fhdgpu.compat import fhd
    >>> square, bar = np.zeros((2, 30, 10), np.uint8)
    >>> square[:10] = 255
    >>> bar[25:] = 255
    >>> A = fhd.fhd([square, bar], n_dirs=8)
    >>> B = fhd.fhd([bar, square], n_dirs=8)
    >>> fhd.distance(A, B) > 1
    True
    >>> fhd.distance(A, B, matching="optimal")
    0.0
    """
    return float(_distances(A, [B], metric, matching, alpha)[0])


def greedy_matching(A: Any, B: Any, metric: str = "L2") -> tuple[list[int], np.ndarray]:
    """Match each layer of `A`, in turn, to the free layer of `B` with the nearest shape histogram.

    The histograms are compared as they are, without scaling.

    Parameters
    ----------
    A, B : ndarray of shape (N, N, directions)
        The two FHDs.
    metric : {"L1", "L2", "CHI2", "jaccard"}, default "L2"
        The distance between two histograms.

    Returns
    -------
    matching : list of int
        The layer of `B` for each layer of `A`.
    distances : ndarray of shape (N,)
        The distance between the shape histograms of each matched pair.

    References
    ----------
    Clément, Garnier, Kurtz and Wendling, *Color Object Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import fhd
    >>> square, bar = np.zeros((2, 30, 10), np.uint8)
    >>> square[:10] = 255
    >>> bar[25:] = 255
    >>> A = fhd.fhd([square, bar], n_dirs=8)
    >>> B = fhd.fhd([bar, square], n_dirs=8)
    >>> matching, distances = fhd.greedy_matching(A, B)
    >>> matching, distances.tolist()
    ([1, 0], [0.0, 0.0])
    """
    [costs] = _shape_costs(_stack([A, B]), metric, is_scaled=False)
    (partners,), _ = _assign_greedily(costs[None])
    return partners.tolist(), costs[np.arange(len(costs)), partners]


def optimal_matching(A: Any, B: Any, metric: str = "L2") -> tuple[list[int], float]:
    """Match the layers of two FHDs so that the total distance between their shape histograms is least.

    Each histogram is first scaled to run from 0 to 1. The matching solves a linear assignment problem.

    Parameters
    ----------
    A, B : ndarray of shape (N, N, directions)
        The two FHDs.
    metric : {"L1", "L2", "CHI2", "jaccard"}, default "L2"
        The distance between two histograms.

    Returns
    -------
    matching : list of int
        The layer of `B` for each layer of `A`.
    total : float
        The sum of the distances between the matched shape histograms.

    References
    ----------
    Clément, Garnier, Kurtz and Wendling, *Color Object Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import fhd
    >>> square, bar = np.zeros((2, 30, 10), np.uint8)
    >>> square[:10] = 255
    >>> bar[25:] = 255
    >>> A = fhd.fhd([square, bar], n_dirs=8)
    >>> B = fhd.fhd([bar, square], n_dirs=8)
    >>> fhd.optimal_matching(A, B)
    ([1, 0], 0.0)
    """
    from scipy.optimize import linear_sum_assignment

    [costs] = _shape_costs(_stack([A, B]), metric, is_scaled=True)
    layers, partners = linear_sum_assignment(costs)
    return partners.tolist(), float(costs[layers, partners].sum())


def nearest_neighbors(
    test_sample: Any,
    train_set: Any,
    n_neighbors: int = 1,
    metric: str = "L2",
    matching: str = "default",
    alpha: float = 0.5,
) -> list[tuple[float, int]]:
    """Find the FHDs that are nearest to a query, by `distance`.

    Parameters
    ----------
    test_sample : ndarray of shape (N, N, directions)
        The query.
    train_set : iterable of ndarray
        The FHDs to search, of the same shape.
    n_neighbors : int, default 1
        How many to return.
    metric : {"L1", "L2", "CHI2", "jaccard"}, default "L2"
        The distance between two histograms.
    matching : {"default", "greedy", "optimal"}, default "default"
        How layers are paired: in their order, or by their shapes as in `greedy_matching` or `optimal_matching`. Greedy
        matching is tried both ways, and the cheaper is used.
    alpha : float, default 0.5
        The weight of the shape histograms, from 0 to 1. The spatial histograms have the rest.

    Returns
    -------
    list of (float, int)
        Each neighbor's distance and its index in `train_set`, nearest first. Ties go to the lower index.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import fhd
    >>> square, bar = np.zeros((2, 30, 10), np.uint8)
    >>> square[:10] = 255
    >>> bar[25:] = 255
    >>> A = fhd.fhd([square, bar], n_dirs=8)
    >>> B = fhd.fhd([bar, square], n_dirs=8)
    >>> fhd.nearest_neighbors(A, [B, A])
    [(0.0, 1)]
    """
    others = list(train_set)
    distances = []
    for start in range(0, len(others), _BATCH_SIZE):
        distances += _distances(
            test_sample, others[start : start + _BATCH_SIZE], metric, matching, alpha
        ).tolist()
    return sorted(zip(distances, range(len(others)), strict=True))[:n_neighbors]
