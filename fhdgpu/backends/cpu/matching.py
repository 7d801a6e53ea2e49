"""χ² between FHDs whose layers are first matched by their shape histograms."""

import numpy as np

from . import simd
from .jit import inline, jit, readonly
from .terms import add_run, is_trusted, no_sums, one_to_four, plain_run


def matched_distances(
    x: np.ndarray, min_trusted: np.ndarray, y: np.ndarray, i: np.ndarray, j: np.ndarray,
    n_layers: int, optimal: bool, weights: tuple[float, float],
) -> np.ndarray:  # fmt: skip
    out = np.empty(len(i), x.dtype)
    _match(
        readonly(x), min_trusted, readonly(y), i, j, n_layers, optimal, *map(float, weights), out,
        np.empty(n_layers**2 + 3), np.empty(1 << n_layers if optimal else 0), np.empty(n_layers, np.int64),
    )  # fmt: skip
    return out


@inline
def _shape_costs(
    x: np.ndarray, at_x: int, y: np.ndarray, at_y: int, n: int, size: int, plainly: bool, costs: np.ndarray
) -> float:
    """Fill `costs[a · n + b]`; return their sum, which shows an overflow."""
    total, last, chi2 = 0.0, n - 1, np.bool_(True)
    for a in range(n):
        for b in range(n if plainly else 0):
            costs[a * n + b] = plain_run(x, at_x + a * size, y, at_y + b * size, size, chi2)
        for b in range(0, 0 if plainly else n, 4):
            rows = (
                at_y + b * size,
                at_y + min(b + 1, last) * size,
                at_y + min(b + 2, last) * size,
                at_y + min(b + 3, last) * size,
            )
            four, at = one_to_four(x, at_x + a * size, y, rows, np.int64(0), size, chi2), a * n + b
            # What spills past a row's end is overwritten by the next row, or lands in the spare end.
            for k in range(4):
                costs[np.uintp(at + k)] = four[k]
            total += four[0] + four[1] + four[2] + four[3]
    return total


@inline
def _complete_cheaply(costs: np.ndarray, n: int, rest: np.ndarray) -> None:
    """`rest[taken]`: the least cost of matching the remaining layers, when `taken` are the first ones' partners."""
    everything = (1 << n) - 1
    rest[everything] = 0
    for taken in range(everything - 1, -1, -1):
        row, free, least = simd.count_bits(taken) * n, everything - taken, np.inf
        while free:
            partner = simd.lowest_bit(free)
            least = min(least, costs[np.uintp(row + partner)] + rest[np.uintp(taken | 1 << partner)])
            free &= free - 1
        rest[np.uintp(taken)] = least


@jit
def _match(
    x: np.ndarray, min_trusted: np.ndarray, y: np.ndarray, firsts: np.ndarray, seconds: np.ndarray,
    n: int, optimal: bool, shape_weight: float, spatial_weight: float, out: np.ndarray,
    costs: np.ndarray, rest: np.ndarray, partners: np.ndarray,
) -> None:  # fmt: skip
    width = x.shape[1]
    size = width // (n * (n + 1) // 2)
    for pair in range(len(out)):
        at_x, at_y = firsts[pair] * width, seconds[pair] * width
        for attempt in range(0 if x.itemsize == 4 else 1, 2):  # float64 rows have no fast formula
            plainly, shapes, spatial, taken = attempt > 0, 0.0, 0.0, 0
            checksum, sums = _shape_costs(x, at_x, y, at_y, n, size, plainly, costs), no_sums(x)
            if optimal:
                _complete_cheaply(costs, n, rest)
            for a in range(n):
                free = (1 << n) - 1 - taken
                best, least = simd.lowest_bit(free), np.inf
                while free:
                    b = simd.lowest_bit(free)
                    cost = costs[np.uintp(a * n + b)] + (rest[np.uintp(taken | 1 << b)] if optimal else 0.0)
                    best, least, free = b if cost < least else best, min(least, cost), free & (free - 1)
                partners[a], taken, shapes = best, taken | 1 << best, shapes + costs[np.uintp(a * n + best)]
            own = at_x + n * size
            for a in range(n):
                for b in range(a + 1, n):
                    low, high = min(partners[a], partners[b]), max(partners[a], partners[b])
                    other, half = at_y + ((low + 1) * n - low * (low + 3) // 2 + high - 1) * size, size // 2
                    # A pair whose order flips is rolled by half a turn.
                    roll = half if partners[a] > partners[b] else 0
                    for start, at in (own, other + roll), (own + half, other + half - roll):
                        if plainly:
                            spatial += plain_run(x, start, y, at, half, np.bool_(True))
                        else:
                            sums = add_run(sums, x, start, y, at, half, np.bool_(True))
                    own += size
            out[pair] = distance = shape_weight * shapes + spatial_weight * (spatial + simd.total(sums))
            if checksum < np.inf and is_trusted(distance, min_trusted[firsts[pair]]):
                break
