"""Force histograms of pairs of crisp objects, for any forces.

For each direction, the pixel pairs at each distance are counted once, and each force is a weighted sum of the counts.
There are two exact ways to count: on strips of lines (`strips.py`), and from the ends of runs (`run_pairs.py`). Each
pair of objects takes the one that is estimated to be quicker for it.
"""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner, jit

from ..lines import (
    ARGUMENT,
    REFERENT,
    STRIP_WIDTH,
    grid_size,
    joint_length,
    lay_out_steps,
    shared_lines,
    step_offset,
)
from ..moments.cpu import land_missed_forces, moments_of
from ..run_ends import RunEndLists, list_run_ends
from . import ForceTables
from .laws import hybrid_cap, opposite_bins, weigh_counts
from .run_pairs import RunScratch, count_by_run_ends
from .strips import DISTANCE_LANES, PairFamily, SteppedMask, count_ordered_pairs, count_pairs_by_distance

_PIXEL_LANES = 32
# The mean absolute slope of digital lines, over evenly spread directions.
_MEAN_SLOPE = 0.44

# What one family of lines costs, in nanoseconds. These were fitted on a Zen 3 core with AVX2, for silhouettes, noise,
# thin lines and layers of photographs of 16 to 512 pixels a side. They only choose between two ways to equal counts.
_NS_PER_STRIP_STEP = 1.6
_NS_PER_WORD_PAIR = 0.025
_NS_PER_RUN_STEP = 3.0
_NS_PER_END = 4.0
_NS_PER_END_PAIR = 2.0
_NS_TO_LIST_ENDS = 600.0


class _PairJob(NamedTuple):
    """The objects and pairs of one call, with the arrays that it fills."""

    values: np.ndarray  # these three are the arrays of the objects' `Batch`
    offsets: np.ndarray
    shapes: np.ndarray
    pairs: np.ndarray  # (pairs, `PairColumn`) int64
    caps: np.ndarray  # (pairs,) float64: each pair's `hybrid_cap`, or 0 if no force is hybrid
    uses_run_ends: np.ndarray  # (pairs,) bool; the other pairs are counted on strips
    histograms: np.ndarray  # (pairs, forces, directions) float64, zeros at first


def pair_forces(
    objects: Batch, pairs: np.ndarray, tables: ForceTables, point_exponents: np.ndarray | None
) -> np.ndarray:
    """Return the (pairs, forces, directions) force histograms of pairs of binary masks, none of them empty.

    The objects are uint8 masks. A row of `pairs` has two objects' indices and their places in a rectangle around
    both (`PairColumn`). A bin sums the weights in `tables` over the pixel pairs that share one of its lines. If the
    forces' `point_exponents` are given, a pair that shares no line is taken as two point masses.
    """
    n_pairs = len(pairs)
    histograms = np.zeros((n_pairs, *tables.scales.shape))
    job = _PairJob(
        objects.values,
        objects.offsets,
        objects.shapes,
        pairs,
        np.zeros(n_pairs),
        np.empty(n_pairs, bool),
        histograms,
    )
    areas = np.zeros(len(objects.shapes) if any(tables.hybrid.tolist()) else 0)
    n_ends = np.zeros(len(objects.shapes))
    fractions = tables.size_fraction, tables.overlap_fraction
    n_by_run_ends, longest_side, largest_grid = _plan(job, tables.constant, areas, fractions, n_ends)

    n_missed = 0
    if n_by_run_ends < n_pairs:
        grids = np.empty((2, largest_grid), np.uint8)
        places = np.empty((2, longest_side + 2), np.int64)
        words = None if tables.constant else np.empty((2, longest_side + 2 * DISTANCE_LANES), np.int32)
        counts = np.empty(2 * longest_side + DISTANCE_LANES)
        n_missed += _forces_on_strips(job, tables, grids, places, words, counts)
    if n_by_run_ends:
        used = np.bincount(pairs[job.uses_run_ends, :2].ravel()).nonzero()[0]
        lists = list_run_ends(objects, used)
        n_missed += _forces_by_run_ends(
            job, tables, lists, RunScratch.allocate(longest_side, len(lists.ends))
        )
    if n_missed and point_exponents is not None:
        land_missed_forces(objects, pairs, point_exponents, histograms)
    return histograms


@inner
def _estimate_ends(mask: np.ndarray, height: int, width: int) -> float:
    """Return roughly how many run ends a flat mask has on one family of lines. It is more than 0.

    A *run* is a stretch of a line inside the mask. The estimate counts the changes between neighbors along both
    axes, of which the lines of one direction cross a little over half.
    """
    changes = 0
    for pixel in range(0, (height - 1) * width - _PIXEL_LANES, _PIXEL_LANES):
        pixels = simd.load(mask, pixel, _PIXEL_LANES)
        changes += simd.total_difference(pixels, simd.load(mask, pixel + 1, _PIXEL_LANES))
        changes += simd.total_difference(pixels, simd.load(mask, pixel + width, _PIXEL_LANES))
    return max(0.6 * changes, height + width)


@inline
def _run_ends_are_quicker(job: _PairJob, pair: np.ndarray, is_constant: bool, n_ends: np.ndarray) -> bool:
    """Return whether a pair is estimated to take less time by run ends than on strips.

    `n_ends` has each object's `_estimate_ends`. `is_constant` says that strips need only the order of pixels.

    Counting by *run ends* visits the points where lines enter and leave the objects. Counting on *strips* follows
    32 neighboring lines at once through the bounding boxes. Both estimates are in nanoseconds, for one direction
    along each axis.
    """
    a, b = pair[ARGUMENT], pair[REFERENT]
    on_strips = 0.0
    by_run_ends = 0.0
    for axis in range(2):
        a_steps, b_steps = job.shapes[a, axis], job.shapes[b, axis]
        a_lines = job.shapes[a, 1 - axis] + _MEAN_SLOPE * a_steps
        b_lines = job.shapes[b, 1 - axis] + _MEAN_SLOPE * b_steps
        n_strips = min(a_lines, b_lines) / STRIP_WIDTH + 0.5
        # A slanted strip leaves a narrow box before its last step.
        a_crossed = min(a_steps, (job.shapes[a, 1 - axis] + STRIP_WIDTH) / _MEAN_SLOPE)
        b_crossed = min(b_steps, (job.shapes[b, 1 - axis] + STRIP_WIDTH) / _MEAN_SLOPE)
        on_strips += n_strips * (a_crossed + b_crossed) * _NS_PER_STRIP_STEP
        if not is_constant:
            word_pairs = a_crossed * b_crossed / (2 if a == b else 1)
            on_strips += n_strips * word_pairs * _NS_PER_WORD_PAIR
        by_run_ends += _NS_TO_LIST_ENDS + (a_steps + b_steps) * _NS_PER_RUN_STEP
        by_run_ends += (n_ends[a] + n_ends[b]) * _NS_PER_END
        by_run_ends += n_ends[a] * n_ends[b] / max(a_lines, b_lines) * _NS_PER_END_PAIR
    return by_run_ends < on_strips


@jit
def _plan(
    job: _PairJob, is_constant: bool, areas: np.ndarray, fractions: tuple[float, float], n_ends: np.ndarray
) -> tuple[int, int, int]:
    """Fill the job's `caps` and `uses_run_ends`, and return what is needed to allocate scratch.

    `areas` and `n_ends` are scratch, with a zero for each object, but `areas` is empty if no force is hybrid. The
    result is the number of pairs that use run ends, the longest side of any object, and the largest grid of a
    `SteppedMask`.
    """
    objects = job.values, job.offsets, job.shapes
    n_by_run_ends = 0
    longest_side = 0
    largest_grid = 0
    for number in range(len(job.pairs)):
        pair = job.pairs[number]
        own_size = 0
        for side in range(2):
            index = pair[side]
            height, width = job.shapes[index, 0], job.shapes[index, 1]
            if n_ends[index] == 0:
                n_ends[index] = _estimate_ends(job.values[job.offsets[index] :], height, width)
                if len(areas):
                    areas[index] = moments_of(objects, pair, side, side)[0]
            longest_side = max(longest_side, height, width)
            own_size = max(own_size, grid_size(height, width))

        if len(areas):
            overlap = moments_of(objects, pair, np.int64(ARGUMENT), np.int64(REFERENT))[0]
            job.caps[number] = hybrid_cap(
                min(areas[pair[ARGUMENT]], areas[pair[REFERENT]]), overlap, fractions
            )
        # A hybrid force is constant for an object with itself, unless the object is sparse.
        longest_line = max(joint_length(pair, 0), joint_length(pair, 1))
        is_capped = job.histograms.shape[1] == 1 and job.caps[number] > longest_line
        job.uses_run_ends[number] = _run_ends_are_quicker(job, pair, is_constant or is_capped, n_ends)
        if job.uses_run_ends[number]:
            n_by_run_ends += 1
        else:
            largest_grid = max(largest_grid, own_size)
    return n_by_run_ends, longest_side, largest_grid


@inline
def _stepped_mask(job: _PairJob, index: int, axis: int, grid: np.ndarray, places: np.ndarray) -> SteppedMask:
    """Lay one object out in `grid`, for the lines that advance along `axis`."""
    shape = job.shapes[index]
    lay_out_steps(job.values[job.offsets[index] :], shape[0], shape[1], axis, np.int64(0), grid)
    return SteppedMask(grid, places, shape[axis], shape[1 - axis])


@inline
def _uniform_weight(tables: ForceTables, cap: float, farthest: int) -> float:
    """Return the weight that every force gives to all distances up to `farthest`, or 0 if there is no such weight.

    There is one for the constant force, and for a single hybrid force within its cap. Both lengths are in steps.
    """
    if tables.constant:
        return 1.0
    if len(tables.hybrid) == 1 and farthest <= cap - 1:
        return 1 / (cap * cap)
    return 0.0


@jit
def _forces_on_strips(
    job: _PairJob,
    tables: ForceTables,
    grids: np.ndarray,
    places: np.ndarray,
    words: np.ndarray | None,
    counts: np.ndarray,
) -> int:
    """Fill the histograms of the pairs that are counted on strips. Return how many of them no line meets.

    The last four arguments are scratch. `words` is None for the constant force, so that Numba leaves the counting by
    distance out, and a first call compiles sooner.

    A *strip* is 32 neighboring digital lines, which are followed at once.
    """
    n_missed = 0
    for number in range(len(job.pairs)):
        if job.uses_run_ends[number]:
            continue
        pair = job.pairs[number]
        histograms = job.histograms[number]
        cap = job.caps[number]
        is_self = pair[ARGUMENT] == pair[REFERENT]
        is_met = False
        for axis in range(2):
            a = _stepped_mask(job, pair[ARGUMENT], axis, grids[ARGUMENT], places[ARGUMENT])
            b = _stepped_mask(job, pair[REFERENT], axis, grids[REFERENT], places[REFERENT])
            offset = step_offset(pair, axis)
            farthest = max(offset + a.n_steps, b.n_steps - offset) - 1
            for family in range(len(tables.axes)):
                if tables.axes[family] != axis:
                    continue
                n_lines = shared_lines(job.shapes, pair, axis, tables.slopes[family], places)
                if n_lines <= 0:
                    continue
                pair_family = PairFamily(a, b, offset, tables.slopes[family], n_lines)
                forward, backward = opposite_bins(tables, family)
                weight = _uniform_weight(tables, cap * tables.strides[forward], farthest)
                if words is None or weight > 0:
                    after, before = count_ordered_pairs(pair_family)
                    for force in range(len(histograms)):
                        histograms[force, forward] = after * weight * tables.scales[force, forward]
                        histograms[force, backward] = before * weight * tables.scales[force, backward]
                    is_met |= after + before > 0
                else:
                    found = count_pairs_by_distance(pair_family, is_self, words, counts)
                    is_met |= weigh_counts(found, tables, family, cap, histograms)
        n_missed += not is_met
    return n_missed


@jit
def _forces_by_run_ends(job: _PairJob, tables: ForceTables, lists: RunEndLists, scratch: RunScratch) -> int:
    """Fill the histograms of the pairs that are counted by run ends. Return how many of them no line meets.

    *Run ends* are the points where a digital line enters and leaves an object, and `lists` has those of all
    objects.
    """
    n_missed = 0
    for number in range(len(job.pairs)):
        if not job.uses_run_ends[number]:
            continue
        pair = job.pairs[number]
        is_met = False
        for family in range(len(tables.axes)):
            axis = tables.axes[family]
            n_lines = shared_lines(job.shapes, pair, axis, tables.slopes[family], scratch.places)
            if n_lines > 0:
                found = count_by_run_ends(lists, job.shapes, pair, axis, n_lines, scratch)
                is_met |= weigh_counts(found, tables, family, job.caps[number], job.histograms[number])
        n_missed += not is_met
    return n_missed
