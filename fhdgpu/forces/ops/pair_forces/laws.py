"""Applying force laws: from the number of pixel pairs at each distance to the bins of a force histogram.

Two pixels that are d steps apart on a line attract with the weight K(d) = G(d + 1) − 2 G(d) + G(d − 1), where the
*potential* G is the second antiderivative of the force. docs/method.md has the formulas.
"""

import math
from typing import NamedTuple

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner

from . import SQUARED_DIAMETER_PER_AREA, ForceTables

_LANES = 16


class DistanceCounts(NamedTuple):
    """The pixel pairs on the lines of one family, by the argument's step less the referent's."""

    counts: np.ndarray  # float64: the number of pairs at the signed distance d is `counts[origin + d]`
    origin: int
    lowest: int  # no pair has a lower signed distance
    highest: int  # nor a higher one


@inline
def hybrid_cap(smaller_area: float, overlap_area: float, fractions: tuple[float, float]) -> float:
    """Return the distance, in pixels, within which a pair's hybrid force is constant.

    `fractions` is the `size_fraction` and the `overlap_fraction` of `ForceTables`.
    """
    smaller_diameter = math.sqrt(smaller_area * SQUARED_DIAMETER_PER_AREA)
    overlap_diameter = math.sqrt(overlap_area * SQUARED_DIAMETER_PER_AREA)
    return max(fractions[0] * smaller_diameter, fractions[1] * overlap_diameter)


@inline
def hybrid_potential(distance: float, cap: float) -> float:
    """Return the second antiderivative of the hybrid force 1 / max(distance, cap)², which is 0 up to distance 0."""
    if distance <= 0:
        return 0.0
    if distance <= cap:
        return distance * distance / (2 * cap * cap)
    return 2 * distance / cap - 1.5 - np.log(distance / cap)


@inner
def _hybrid_weight(distance: int, cap: float) -> float:
    """Return the hybrid force's weight for two pixels at `distance`. The distance and the cap are in steps."""
    if 1 <= distance <= cap - 1:
        return 1 / (cap * cap)
    return (
        hybrid_potential(distance + 1.0, cap)
        - 2 * hybrid_potential(distance + 0.0, cap)
        + hybrid_potential(distance - 1.0, cap)
    )


@inner
def _weighted_sum(found: DistanceCounts, sign: int, weights: np.ndarray, cap: float) -> float:
    """Return Σ K(d) · (the pairs at the signed distance `sign` · d), over d ≥ 0.

    `weights` is one force's row of `ForceTables.weights`. A positive `cap`, in steps, makes the force hybrid.

    K(d) is the weight of two pixels that are d steps apart on a line. The row holds K(|d|) at its middle plus d. A
    hybrid force is constant within its cap, and from one step beyond it has the row's weights.
    """
    nearest = max(found.lowest if sign > 0 else -found.highest, 0)
    farthest = found.highest if sign > 0 else -found.lowest
    center = len(weights) // 2

    # At short range, a weight may be infinite or depend on the cap.
    near_sum = 0.0
    first_far = max(nearest, np.int64(cap) + 2)
    for distance in range(nearest, min(first_far, farthest + 1)):
        count = found.counts[found.origin + sign * distance]
        if count > 0:  # so that 0 · inf is 0
            near_sum += count * (_hybrid_weight(distance, cap) if cap > 0 else weights[center + distance])

    # The rest is a dot product. The weights are symmetric, so both signs read them in ascending order.
    start = first_far if sign > 0 else -farthest
    n_far = farthest + 1 - first_far
    far_sums = simd.zeros(np.float64, _LANES)
    for i in range(0, n_far, _LANES):
        counts = simd.load_first(found.counts, found.origin + start + i, _LANES, n_far - i)
        far_weights = simd.load_first(weights, center + start + i, _LANES, n_far - i)
        far_sums = simd.multiply_add(counts, far_weights, far_sums)
    return near_sum + simd.total(far_sums)


@inline
def opposite_bins(tables: ForceTables, family: int) -> tuple[int, int]:
    """Return the direction bin in which a family's lines advance, and the opposite bin."""
    n_families = len(tables.axes)
    forward = tables.bins[family]
    return forward, forward + n_families if forward < n_families else forward - n_families


@inline
def weigh_counts(
    found: DistanceCounts, tables: ForceTables, family: int, cap: float, histograms: np.ndarray
) -> bool:
    """Write both direction bins of one family into a pair's (forces, directions) `histograms`.

    `cap` is the pair's `hybrid_cap`. Return whether any pixel pair was counted; if not, nothing is written.

    A *family* is the parallel digital lines of one direction. `found` has its pixel pairs at each signed distance.
    Positive distances go to the bin in which the lines advance, negative ones to the opposite bin, and 0 to both.
    """
    # Trimming the zeros makes the rounding independent of how the pairs were counted.
    lowest = found.lowest
    highest = found.highest
    while lowest <= highest and found.counts[np.uintp(found.origin + lowest)] == 0:
        lowest += 1
    while lowest <= highest and found.counts[np.uintp(found.origin + highest)] == 0:
        highest -= 1
    if lowest > highest:
        return False
    trimmed = DistanceCounts(found.counts, found.origin, lowest, highest)

    forward, backward = opposite_bins(tables, family)
    for force in range(len(tables.hybrid)):
        cap_in_steps = cap * tables.strides[forward] if tables.hybrid[force] else 0.0
        if highest >= 0:
            total = _weighted_sum(trimmed, np.int64(1), tables.weights[force], cap_in_steps)
            histograms[force, forward] = total * tables.scales[force, forward]
        if lowest <= 0:
            total = _weighted_sum(trimmed, np.int64(-1), tables.weights[force], cap_in_steps)
            histograms[force, backward] = total * tables.scales[force, backward]
    return True
