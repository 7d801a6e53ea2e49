"""Force sums between two crisp objects, for any forces.

For each direction the pixel pairs at each distance are counted once; a force is then a dot product.
They are counted from their run ends, which give the counts' second difference, in integers.
Masks too ragged for that, such as noise, are counted pixel by pixel along each line.
"""

import math

import numpy as np

from ..data import MAX_SIDE, Batch, ForceWeights, Lines
from ..pairs import SQUARED_DIAMETER_PER_AREA, HybridFractions, PairCells
from . import simd
from .crops import overlaps
from .jit import inline, inner, jit
from .laws import weigh
from .lines import shared_lines
from .moments import land_missed_forces
from .run_ends import ends_on_lines, list_run_ends
from .swept_pairs import swept_sums

_BLOCK = 32
# Run ends cost their square for each line. Past one for this many pixels, correlating is cheaper.
_PIXELS_PER_END = 10
# At r = 0 the sweep is quicker while the joint box has at most this many pixels for each of the boxes' sides.
_SWEPT_PIXELS = 80
# For ragged masks it is quicker while the joint box is at most this many times as large as theirs.
_SWEPT_BOXES = 16


def pair_forces(
    objects: Batch,
    pairs: np.ndarray,
    lines: Lines,
    laws: ForceWeights,
    shares: HybridFractions,
    scales: np.ndarray,
    landing: np.ndarray | None,
) -> np.ndarray:
    caps = _caps(objects, pairs, shares) if laws.hybrid.any() else np.zeros(len(pairs))
    sums = _sums(objects, pairs, lines, laws, caps)
    sums *= scales
    if landing is not None:
        land_missed_forces(objects, pairs, landing, sums)
    return sums


def both_orders(histograms: np.ndarray, cells: PairCells) -> np.ndarray:
    table = np.zeros((cells.n_cells, *histograms.shape[1:]))
    rows = (-1, math.prod(histograms.shape[1:-1]), histograms.shape[-1])
    _fill_cells(histograms.reshape(rows), cells.ahead, cells.behind, table.reshape(rows))
    return table


@jit
def _fill_cells(histograms: np.ndarray, ahead: np.ndarray, behind: np.ndarray, table: np.ndarray) -> None:
    half = histograms.shape[2] // 2
    for number in range(len(histograms)):
        for force in range(histograms.shape[1]):
            histogram = histograms[number, force]
            # An object with itself has one cell, in which the second copy stays.
            _copy(histogram[:half], table[behind[number], force, half:])
            _copy(histogram[half:], table[behind[number], force])
            _copy(histogram, table[ahead[number], force])


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


def _caps(objects: Batch, pairs: np.ndarray, shares: HybridFractions) -> np.ndarray:
    """Return each pair's t0 / m: the distance within which a hybrid force is constant."""
    first, second, overlap = np.sqrt(overlaps(objects, pairs) * SQUARED_DIAMETER_PER_AREA).T
    return np.maximum(shares.size * np.minimum(first, second), shares.overlap * overlap)


def _sums(
    objects: Batch, pairs: np.ndarray, lines: Lines, laws: ForceWeights, caps: np.ndarray
) -> np.ndarray:
    def can_sweep(most_pixels: np.ndarray) -> bool:
        return (
            laws.constant
            and (pairs[:, 6] * pairs[:, 7] < most_pixels).all()
            and pairs[:, 6:].max() <= MAX_SIDE
        )

    sides = objects.shapes[pairs[:, :2]]
    if can_sweep(_SWEPT_PIXELS * sides.sum(axis=(1, 2))):
        return swept_sums(objects, pairs, lines, len(laws.hybrid))
    sums = np.zeros((len(pairs), len(laws.hybrid), lines.n_directions))
    longest = int(objects.shapes.max())
    common = (
        objects.shapes, pairs, lines.axes, lines.slopes, lines.bins, lines.strides, laws.weights, laws.hybrid,
        caps, sums, np.empty((2, longest + 2), np.int64), np.empty(2 * longest + 2 * _BLOCK),
    )  # fmt: skip
    most = (objects.offsets[1:] - objects.offsets[:-1]) // _PIXELS_PER_END + 2 * objects.shapes.sum(axis=1)
    used = np.bincount(pairs[:, :2].ravel()).nonzero()[0]
    bases, starts, ends = list_run_ends(objects, used, most)
    if bases.min() < 0 and can_sweep(_SWEPT_BOXES * sides.prod(axis=2).sum(axis=1)):
        return swept_sums(objects, pairs, lines, len(laws.hybrid))
    done = _by_run_ends(
        bases, starts, ends, np.empty(2 * longest + 4, np.int32), np.empty((len(ends) + 1, 2), np.int32),
        np.empty((2, len(ends)), np.int32), np.zeros(2 * longest + 4, np.int64), *common,
    )  # fmt: skip
    if done:
        return sums
    buffers = np.zeros((2, longest + 2 * _BLOCK))
    _by_correlation(bases, objects.values, objects.offsets, laws.constant, buffers, *common)
    return sums


@inner
def _add_forces(
    counts: np.ndarray, low: int, high: int, forward: int, strides: np.ndarray,
    weights: np.ndarray, hybrid: np.ndarray, cap: float, sums: np.ndarray,
) -> None:  # fmt: skip
    backward = (forward + len(strides) // 2) % len(strides)
    for force in range(len(hybrid)):
        t0 = cap * strides[forward] if hybrid[force] else 0.0
        if high >= 0:
            sums[force, forward] = weigh(counts, low, high, np.int64(1), weights, force, t0)
        if low <= 0:
            sums[force, backward] = weigh(counts, low, high, np.int64(-1), weights, force, t0)


@jit
def _by_run_ends(
    bases: np.ndarray, starts: np.ndarray, ends: np.ndarray, heads: np.ndarray, chain: np.ndarray,
    listed: np.ndarray, curvature: np.ndarray, shapes: np.ndarray, pairs: np.ndarray,
    axes: np.ndarray, slopes: np.ndarray, bins: np.ndarray, strides: np.ndarray,
    weights: np.ndarray, hybrid: np.ndarray, caps: np.ndarray, sums: np.ndarray,
    places: np.ndarray, counts: np.ndarray,
) -> bool:  # fmt: skip
    """Whether every pair could be done this way."""
    done, a_places, b_places, marks, steps = True, places[0], places[1], listed[0], listed[1]
    for number in range(len(pairs)):
        pair = pairs[number]
        a, b = pair[0], pair[1]
        if bases[a, 0] < 0 or bases[b, 0] < 0:
            done = False
            continue
        for family in range(len(axes)):
            axis = axes[family]
            n_lines = shared_lines(shapes, pair, axis, slopes[family], places)
            if n_lines <= 0:
                continue
            a_length, b_length = shapes[a, axis], shapes[b, axis]
            for line in range(n_lines + 1):
                heads[line] = 0
            # b's ends are chained by line. Those on no shared line go to a spare one, which spares a branch.
            spare = np.uintp(n_lines)
            for end in range(ends_on_lines(starts, ends, bases[b, axis], b_places, b_length, marks, steps)):
                own = min(np.uintp(marks[end] >> 1), spare)
                chain[end + 1, 0] = 2 * (b_length - steps[end]) + (marks[end] & 1)
                chain[end + 1, 1], heads[own] = heads[own], end + 1
            heads[spare], first, last = 0, a_length + b_length, 0
            for end in range(ends_on_lines(starts, ends, bases[a, axis], a_places, a_length, marks, steps)):
                mark, step = marks[end], steps[end]
                link = heads[min(np.uintp(mark >> 1), spare)]
                while link:
                    other, link = chain[np.uintp(link), 0], chain[np.uintp(link), 1]
                    apart = step + (other >> 1)
                    curvature[np.uintp(apart)] += 2 * ((other ^ mark) & 1) - 1
                    first, last = min(first, apart), max(last, apart)
            if first >= last:
                continue
            slope = count = 0
            for i in range(last - first + 1):
                counts[i] = count
                slope += curvature[np.uintp(first + i)]
                count, curvature[np.uintp(first + i)] = count + slope, 0
            low = pair[2 + axis] - pair[4 + axis] - b_length + first
            _add_forces(
                counts,
                low,
                low + last - first,
                bins[family],
                strides,
                weights,
                hybrid,
                caps[number],
                sums[number],
            )
    return done


@inner
def _read_line(
    values: np.ndarray, shape: np.ndarray, axis: int, line: int, places: np.ndarray, out: np.ndarray
) -> tuple[int, int]:
    """Copy one line of an object to `out`; return where its non-zero part starts and stops."""
    step_stride, line_stride = (shape[1], 1) if axis == 0 else (1, shape[1])
    start, stop, across = 0, shape[axis], np.uintp(shape[1 - axis])
    for step in range(stop):
        place = line + places[np.uintp(step + 1)]
        out[step] = (
            values[np.uintp(step * step_stride + place * line_stride)] if np.uintp(place) < across else 0
        )
    while start < stop and out[np.uintp(start)] == 0:
        start += 1
    while start < stop and out[np.uintp(stop - 1)] == 0:
        stop -= 1
    return start, stop


@inner
def _correlate(
    a: np.ndarray,
    a_start: int,
    a_stop: int,
    b: np.ndarray,
    b_start: int,
    b_stop: int,
    counts: np.ndarray,
    center: int,
) -> None:
    """`counts[center + p − q] += a[_BLOCK + p] · b[q]`; `a` has a block of zeros on both sides."""
    for d in range(a_start - b_stop + 1, a_stop - b_start, _BLOCK):
        even = odd = simd.zeros(np.float64, _BLOCK)
        q, stop = max(b_start, a_start - d - _BLOCK + 1), min(b_stop, a_stop - d)
        while q + 1 < stop:
            even = simd.multiply_add(simd.load(a, _BLOCK + q + d, _BLOCK), b[np.uintp(q)], even)
            odd = simd.multiply_add(simd.load(a, _BLOCK + q + d + 1, _BLOCK), b[np.uintp(q + 1)], odd)
            q += 2
        if q < stop:
            even = simd.multiply_add(simd.load(a, _BLOCK + q + d, _BLOCK), b[np.uintp(q)], even)
        simd.store(counts, center + d, simd.load(counts, center + d, _BLOCK) + even + odd)


@inner
def _ordered_sum(
    a: np.ndarray, a_start: int, a_stop: int, b: np.ndarray, b_start: int, b_stop: int, gap: int, side: int
) -> float:
    """The sum at r = 0 along one line, forward or backward; a's step p is level with b's p + `gap`."""
    total = behind = 0.0
    q = b_start if side > 0 else b_stop - 1
    for i in range(a_stop - a_start):
        p = a_start + i if side > 0 else a_stop - 1 - i
        while b_start <= q < b_stop and (p + gap - q) * side > 0:
            behind, q = behind + b[np.uintp(q)], q + side
        level = b[np.uintp(q)] if q == p + gap and b_start <= q < b_stop else 0.0
        total += a[np.uintp(p)] * (behind + 0.5 * level)
    return total


@jit
def _by_correlation(
    bases: np.ndarray, values: np.ndarray, offsets: np.ndarray, constant: bool, buffers: np.ndarray,
    shapes: np.ndarray, pairs: np.ndarray,
    axes: np.ndarray, slopes: np.ndarray, bins: np.ndarray, strides: np.ndarray,
    weights: np.ndarray, hybrid: np.ndarray, caps: np.ndarray, sums: np.ndarray,
    places: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    padded, a_line, b_line = buffers[0], buffers[0][_BLOCK:], buffers[1]
    for number in range(len(pairs)):
        pair = pairs[number]
        a, b = pair[0], pair[1]
        if bases[a, 0] >= 0 and bases[b, 0] >= 0:
            continue
        for family in range(len(axes)):
            axis, forward = axes[family], bins[family]
            n_lines = shared_lines(shapes, pair, axis, slopes[family], places)
            if n_lines <= 0:
                continue
            a_length, b_length, gap = shapes[a, axis], shapes[b, axis], pair[2 + axis] - pair[4 + axis]
            for i in range(a_length + b_length + _BLOCK):
                counts[i] = 0
            for i in range(a_length, a_length + _BLOCK):
                a_line[i] = 0
            ahead = behind = 0.0
            for line in range(n_lines):
                a_start, a_stop = _read_line(values[offsets[a] :], shapes[a], axis, line, places[0], a_line)
                if a_start == a_stop:
                    continue
                b_start, b_stop = _read_line(values[offsets[b] :], shapes[b], axis, line, places[1], b_line)
                if b_start == b_stop:
                    continue
                if constant:
                    ahead += _ordered_sum(a_line, a_start, a_stop, b_line, b_start, b_stop, gap, np.int64(1))
                    behind += _ordered_sum(
                        a_line, a_start, a_stop, b_line, b_start, b_stop, gap, np.int64(-1)
                    )
                else:
                    _correlate(padded, a_start, a_stop, b_line, b_start, b_stop, counts, b_length - 1)
            if constant:
                for force in range(len(hybrid)):
                    sums[number, force, forward] = ahead
                    sums[number, force, (forward + len(axes)) % len(strides)] = behind
            else:
                low, high = gap - b_length + 1, gap + a_length - 1
                _add_forces(counts, low, high, forward, strides, weights, hybrid, caps[number], sums[number])
