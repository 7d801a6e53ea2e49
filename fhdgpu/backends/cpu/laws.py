"""From the number of pixel pairs at each distance to a sum of forces."""

import numpy as np

from . import simd
from .jit import inline, inner


@inline
def hybrid_potential(t: float, t0: float) -> float:
    """G for the force 1 / max(t, t0)²."""
    if t <= t0:
        return 0.0 if t <= 0 else t * t / (2 * t0 * t0)
    return 2 * t / t0 - 1.5 - np.log(t / t0)


@inner
def _hybrid_weight(d: int, t0: float) -> float:
    return hybrid_potential(d + 1.0, t0) - 2 * hybrid_potential(d + 0.0, t0) + hybrid_potential(d - 1.0, t0)


@inner
def weigh(
    counts: np.ndarray, low: int, high: int, side: int, weights: np.ndarray, force: int, t0: float
) -> float:
    """Σ K(d) · pairs over d ≥ 0, where `counts` holds the pairs at p − q from `low` to `high` and
    p − q = `side` · d. A positive `t0` makes the force hybrid."""
    nearest, farthest = (max(low, 0), high) if side > 0 else (max(-high, 0), -low)
    center, total = force * weights.shape[1] + weights.shape[1] // 2, 0.0
    plain = max(nearest, 2, np.int64(t0) + 2)
    for d in range(nearest, min(plain, farthest + 1)):
        count = counts[side * d - low]
        if count > 0:  # so that 0 · inf is 0
            if t0 <= 0:
                total += count * weights[force, weights.shape[1] // 2 + d]
            else:
                total += count * (1 / (t0 * t0) if 1 <= d <= t0 - 1 else _hybrid_weight(d, t0))
    first, size = plain if side > 0 else -farthest, farthest + 1 - plain
    sums = simd.zeros(np.float64, 16)
    for i in range(0, size, 16):
        pairs = simd.load_first(counts, first - low + i, 16, size - i)
        sums = simd.multiply_add(pairs, simd.load_first(weights, center + first + i, 16, size - i), sums)
    return total + simd.total(sums)
