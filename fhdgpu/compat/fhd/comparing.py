"""Distances between FHDs whose histograms are each scaled from their least to their greatest value."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...forces import layer_pairs

Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]
_CHUNK = 32  # FHDs at a time, to stay in the cache


def _ratio(top: Any, bottom: np.ndarray) -> np.ndarray:
    """With 0/0 = 0."""
    return top / np.maximum(bottom, 1e-300)


_METRICS: dict[tuple[str, ...], Measure] = {
    ("L1", "manhattan", "man"): lambda a, b: np.abs(a - b).sum(axis=-1),
    ("L2", "euclidean", "euc"): lambda a, b: np.sqrt(np.vecdot(difference := a - b, difference)),
    ("CHI2", "chi2"): lambda a, b: np.vecdot(_ratio(difference := a - b, a + b), difference),
    ("jaccard",): lambda a, b: _ratio(np.abs(a - b).sum(axis=-1), np.maximum(a, b).sum(axis=-1)),
}


def reordered(fhds: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """(fhds, histograms, directions) in the order of `layer_pairs`, with `orders[:, i]` as layer i."""
    i, j = (orders[:, layers] for layers in layer_pairs(orders.shape[1]))
    histograms = fhds[np.arange(len(fhds))[:, None], np.minimum(i, j), np.maximum(i, j)]
    if (flipped := i > j).any():
        histograms[flipped] = np.roll(histograms[flipped], fhds.shape[-1] // 2, axis=-1)
    return histograms


def _scaled(histograms: np.ndarray) -> np.ndarray:
    shifted = histograms - histograms.min(axis=-1, keepdims=True)
    return shifted * _ratio(1, shifted.max(axis=-1, keepdims=True))


def _greedy(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (fhds, N, N) costs: each row's partner, taken in turn, and their total."""
    left, fhds = costs.copy(), np.arange(len(costs))
    partners = np.empty(costs.shape[:2], int)
    for row in range(costs.shape[1]):
        partners[:, row] = left[:, row].argmin(axis=1)
        left[fhds, row + 1 :, partners[:, row]] = np.inf
    return partners, np.take_along_axis(costs, partners[..., None], axis=2).sum(axis=(1, 2))


def _orders(a: np.ndarray, b: np.ndarray, measure: Measure, matching: str) -> np.ndarray:
    """For each of `b`, the partners of `a`'s layers."""
    layers = np.arange(len(a))
    if matching == "default":
        return np.tile(layers, (len(b), 1))
    own, others = a[layers, layers][:, None], b[:, None, layers, layers]
    if matching == "optimal":
        from scipy.optimize import linear_sum_assignment

        return np.array([linear_sum_assignment(costs)[1] for costs in measure(_scaled(own), _scaled(others))])
    costs = measure(own, others)
    (forward, forward_cost), (backward, backward_cost) = _greedy(costs), _greedy(costs.transpose(0, 2, 1))
    return np.where((forward_cost <= backward_cost)[:, None], forward, backward.argsort(axis=1))


def _measure_of(metric: str) -> Measure:
    measure = next((measure for names, measure in _METRICS.items() if metric in names), None)
    if measure is None:
        raise ValueError(
            f"metric must be one of {', '.join(names[0] for names in _METRICS)}, not {metric!r}."
        )
    return measure


def _checked(a: Any, others: Any) -> np.ndarray:
    a = np.asarray(a, float)
    if a.ndim != 3 or any(np.shape(other) != a.shape for other in others):
        raise ValueError("FHDs must all have one shape, (N, N, directions).")
    return a


def _distances(a: Any, others: Any, metric: str, matching: str, alpha: float) -> np.ndarray:
    measure = _measure_of(metric)
    if matching not in ("default", "greedy", "optimal") or not 0 <= alpha <= 1:
        raise ValueError(
            f"matching must be default, greedy or optimal, and alpha from 0 to 1; not {matching!r} and {alpha!r}."
        )
    a = _checked(a, others)
    n, distances = len(a), np.empty(len(others))
    weights = np.repeat([alpha / n, (1 - alpha) / max(n * (n - 1) // 2, 1)], [n, n * (n - 1) // 2])
    own = _scaled(_finite(a[layer_pairs(n)]))
    for first in range(0, len(others), _CHUNK):
        b = _finite(np.asarray(others[first : first + _CHUNK], float))
        distances[first : first + _CHUNK] = (
            measure(own, _scaled(reordered(b, _orders(a, b, measure, matching)))) @ weights
        )
    return distances


def _finite(histograms: np.ndarray) -> np.ndarray:
    if not histograms.max() < np.inf:
        raise ValueError(
            "An FHD holds inf or NaN. Layers that touch have no finite force from 2 on: use 'hybrid'."
        )
    return histograms


def distance(A: Any, B: Any, metric: str = "L2", matching: str = "default", alpha: float = 0.5) -> float:
    """`metric` is L1, L2, CHI2 or jaccard. `matching` is default, optimal, or greedy, which is tried both ways."""
    return float(_distances(A, [B], metric, matching, alpha)[0])


def _shapes(A: Any, B: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the shape histograms of two FHDs, so that they broadcast to a table with a row for each layer of `A`."""
    own = _finite(_checked(A, [B]).diagonal().T)
    others = _finite(np.asarray(B, float).diagonal().T)
    return own[:, None], others[None]


def greedy_matching(A: Any, B: Any, metric: str = "L2") -> tuple[list[int], np.ndarray]:
    """Give each layer of `A` in turn the free layer of `B` with the nearest shape. Return those and their distances."""
    costs = _measure_of(metric)(*_shapes(A, B))
    partners = _greedy(costs[None])[0][0]
    return partners.tolist(), costs[np.arange(len(costs)), partners]


def optimal_matching(A: Any, B: Any, metric: str = "L2") -> tuple[list[int], float]:
    """Return the layers of `B` whose scaled shapes are nearest in total to those of `A`, and that total."""
    from scipy.optimize import linear_sum_assignment

    costs = _measure_of(metric)(*map(_scaled, _shapes(A, B)))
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
    """The (distance, index) of the nearest FHDs."""
    distances = _distances(test_sample, list(train_set), metric, matching, alpha)
    return [(float(distances[i]), int(i)) for i in distances.argsort(kind="stable")[:n_neighbors]]
