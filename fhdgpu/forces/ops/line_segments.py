"""The force between the segments that two polygons cut from a line.

Where a line has many segments, a tree code sums them in nearly linear time: two groups of segments that are far apart
for their size attract as two points, and other groups are halved.
"""

import math

import numpy as np

from fhdgpu.runtime.cpu.jit import inline, inner, jit
from fhdgpu.runtime.cpu.stack import local_zeros

from .pair_forces.laws import hybrid_potential

# Two groups are far apart if their gap is this many times their summed lengths, times 1 + |r|. That keeps the error
# under a tenth of a percent.
_SEPARATION = 8
# Each halving of a group adds one pair of groups to those that wait.
_MAX_WAITING = 128


@inline
def _potential(distance: float, r: float, cap: float) -> float:
    """Return the second antiderivative of the force 1 / distanceʳ, or of the hybrid force if `cap` is positive."""
    if cap > 0:
        return hybrid_potential(distance, cap)
    if r == 0:
        return distance * distance / 2
    if r == 1:
        return distance * math.log(distance) - distance
    if r == 2:
        return -math.log(distance)
    return distance ** (2 - r) / ((1 - r) * (2 - r))


@inline
def crossing_forces(
    apart: float, a_sign: float, b_sign: float, r: float, cap: float, contact: float
) -> tuple[float, float]:
    """Return what two crossings add to the force for polygon a ahead of polygon b, and to that for a behind b.

    A sign is 1 where the line leaves its polygon and −1 where it enters. The force between two segments is a sum of
    the `_potential` at the four distances between their ends: positive for an entry with an exit, and negative for
    two of a kind. Crossings that are no more than `contact` apart coincide.
    """
    sign = -a_sign * b_sign
    if abs(apart) > contact:
        term = sign * _potential(abs(apart), r, cap)
        is_ahead = apart > 0
    else:
        # Where one polygon is entered as the other is left, they touch, which is infinite from r = 2.
        term = math.inf if r >= 2 and cap == 0 and sign > 0 else 0.0
        is_ahead = a_sign < 0
    return (term, 0.0) if is_ahead else (0.0, term)


@inner
def _accumulate(ends: np.ndarray, sums: np.ndarray) -> int:
    """Write the running length and first moment of a line's segments to `sums`, and return their number."""
    count = 0
    sums[0, 0] = sums[0, 1] = 0
    while 2 * count + 1 < len(ends) and ends[2 * count + 1] < math.inf:
        length = ends[2 * count + 1] - ends[2 * count]
        sums[count + 1, 0] = sums[count, 0] + length
        sums[count + 1, 1] = sums[count, 1] + length * (ends[2 * count] + length / 2)
        count += 1
    return count


@inline
def _as_point(ends: np.ndarray, sums: np.ndarray, first: int, stop: int) -> tuple[float, float]:
    """Return the length and the centroid of a group of segments."""
    length = sums[stop, 0] - sums[first, 0]
    centroid = (sums[stop, 1] - sums[first, 1]) / length if length > 0 else 0.0
    return length, min(max(centroid, ends[2 * first]), ends[2 * stop - 1])  # Rounding may move it outside.


@jit
def sum_segments(
    crossings: np.ndarray, sums: np.ndarray, spacing: float, contact: float, r: float, cap: float
) -> tuple[float, float, float]:
    """Return the force for polygon a ahead of polygon b, that for a behind b, and the area that they share.

    `crossings` is (2, lines, slots): the sorted positions at which lines, `spacing` apart, enter and leave a and b in
    turn, padded with infinity. `sums` is (2, slots / 2 + 1, 2) scratch.
    """
    waiting = local_zeros((_MAX_WAITING, 4), np.int64)  # the range of a's segments, and that of b's
    ahead = behind = common = 0.0
    for line in range(crossings.shape[1]):
        a = crossings[0, line]
        b = crossings[1, line]
        waiting[0] = 0, _accumulate(a, sums[0]), 0, _accumulate(b, sums[1])
        n_waiting = 1 if waiting[0, 1] and waiting[0, 3] else 0
        while n_waiting:
            n_waiting -= 1
            a_first, a_stop, b_first, b_stop = waiting[n_waiting]
            a_size = a[2 * a_stop - 1] - a[2 * a_first]
            b_size = b[2 * b_stop - 1] - b[2 * b_first]
            gap = max(a[2 * a_first] - b[2 * b_stop - 1], b[2 * b_first] - a[2 * a_stop - 1])
            is_constant = r == 0 or a_size + gap + b_size <= cap
            if gap > contact and (is_constant or gap > (a_size + b_size) * _SEPARATION * (1 + abs(r))):
                a_length, a_centroid = _as_point(a, sums[0], a_first, a_stop)
                b_length, b_centroid = _as_point(b, sums[1], b_first, b_stop)
                force = a_length * b_length / max(abs(a_centroid - b_centroid), cap) ** r
                ahead += force if a_centroid > b_centroid else 0.0
                behind += 0.0 if a_centroid > b_centroid else force
            elif a_stop - a_first > 1 and (a_size >= b_size or b_stop - b_first == 1):
                waiting[n_waiting + 1] = (a_first + a_stop) // 2, a_stop, b_first, b_stop
                waiting[n_waiting, 1] = (a_first + a_stop) // 2
                n_waiting += 2
            elif b_stop - b_first > 1:
                waiting[n_waiting + 1] = a_first, a_stop, (b_first + b_stop) // 2, b_stop
                waiting[n_waiting, 3] = (b_first + b_stop) // 2
                n_waiting += 2
            else:
                common += max(min(-gap, a_size, b_size), 0.0)
                for i in range(2):
                    for j in range(2):
                        apart = a[2 * a_first + i] - b[2 * b_first + j]
                        terms = crossing_forces(apart, 2 * i - 1, 2 * j - 1, r, cap, contact)
                        ahead += terms[0]
                        behind += terms[1]
    return max(ahead, 0.0) * spacing, max(behind, 0.0) * spacing, common * spacing
