"""Counting the pixel pairs of two crisp objects on *strips*: groups of 32 neighboring digital lines.

The time depends on the objects' bounding boxes and hardly on their contours, which suits small or ragged objects.
For a constant force, only the order of two pixels matters, and one sweep with running counts is enough. For any other
force, each step of a strip becomes a word of 32 bits, and the pairs at a distance are the set bits of the AND of the
words that are so far apart.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline

from ..lines import GRID_MARGIN, STRIP_WIDTH
from .laws import DistanceCounts

#: How many distances are counted at once, one in each lane of a vector.
DISTANCE_LANES = 16
# Twice the ordered pairs of this many steps, at most their square, fit 16 bits.
_STEPS_PER_SWEEP = 255
# The bit counts of this many words, up to 8 in each byte, add up without overflowing a byte.
_WORDS_PER_SUM = 31
# Stands for the inverse of the slope 0.
_STEEP = 1e9


class SteppedMask(NamedTuple):
    """One object of a pair, as a family of lines sees it."""

    grid: np.ndarray  # uint8 zeros and ones, from `lay_out_steps`
    places: np.ndarray  # this object's row of the places that `shared_lines` fills
    n_steps: int  # the side of its bounding box along the lines
    n_places: int  # and the side across them


class PairFamily(NamedTuple):
    """An argument `a` and a referent `b`, with the lines of one family that cross both bounding boxes."""

    a: SteppedMask
    b: SteppedMask
    offset: int  # step p of `a` is step p + offset of `b`
    slope: float
    n_lines: int


@inline
def _steps_in_box(mask: SteppedMask, first_line: int, slope: float) -> tuple[int, int]:
    """Return the start and stop of the steps at which the strip from `first_line` crosses an object's bounding box.

    A digital line stays within a pixel of the straight one through its first step, so the range comes from that. It
    may include a step or so at which the strip lies in the grid's margin, but none beyond.

    A *strip* is 32 neighboring lines, and a *place* is a coordinate across them. `mask.places[1]` is the place of
    line 0 at step 0, since that table starts at step −1.
    """
    first_place = first_line + mask.places[1]
    steps_per_place = 1 / slope if slope else _STEEP
    at_low_edge = (-STRIP_WIDTH - 0.5 - first_place) * steps_per_place
    at_high_edge = (mask.n_places + 0.5 - first_place) * steps_per_place
    start = min(max(math.ceil(min(at_low_edge, at_high_edge)), 0), mask.n_steps)
    stop = min(math.floor(max(at_low_edge, at_high_edge)) + 1, mask.n_steps)
    return start, max(start, stop)


@inline
def _load_step(mask: SteppedMask, first_line: int, step: int) -> Any:
    """Return the uint8 pixels of the strip from `first_line`, at one of its `_steps_in_box`.

    The result is a vector with one pixel of each of 32 neighboring lines. Those beside the object read the zeros
    that pad the grid's rows. `mask.places` starts at step −1, hence the `step + 1`.
    """
    row = step * (mask.n_places + GRID_MARGIN) + GRID_MARGIN
    return simd.load(mask.grid, row + first_line + mask.places[np.uintp(step + 1)], STRIP_WIDTH)


@inline
def _count_pixels(mask: SteppedMask, first_line: int, start: int, stop: int) -> Any:
    """Return the object's pixels on each line of a strip, from step `start` to before `stop`, as uint16."""
    counts = simd.zeros(np.uint16, STRIP_WIDTH)
    for step in range(start, stop):
        counts += simd.cast(_load_step(mask, first_line, step), np.uint16)
    return counts


@inline
def _dot(first: Any, second: Any) -> int:
    """Return the dot product of two uint16 vectors."""
    products = simd.cast(first, np.uint32) * simd.cast(second, np.uint32)
    return simd.total(simd.cast(products, np.int64))


@inline
def count_ordered_pairs(family: PairFamily) -> tuple[float, float]:
    """Return how many pairs of pixels on one line have the argument's after the referent's, and how many before.

    A pixel that is in both objects counts as half a pair each way.
    """
    a, b, offset, slope, n_lines = family
    all_pairs = 0
    twice_after = 0
    for first_line in range(0, n_lines, STRIP_WIDTH):
        a_start, a_stop = _steps_in_box(a, first_line, slope)
        b_start, b_stop = _steps_in_box(b, first_line, slope)
        # Find the steps at which the strip is in both boxes, as each object numbers them.
        a_common = min(max(b_start - offset, a_start), a_stop)
        b_common = min(max(a_start + offset, b_start), b_stop)
        n_common = min(a_stop - a_common, b_stop - b_common)
        a_so_far = _count_pixels(a, first_line, a_start, a_common)
        b_so_far = _count_pixels(b, first_line, b_start, b_common)

        # Within the common steps, each pixel of `a` pairs with the running count of `b`.
        for start in range(0, n_common, _STEPS_PER_SWEEP):
            a_count = b_count = twice_within = simd.zeros(np.uint16, STRIP_WIDTH)
            for step in range(start, min(start + _STEPS_PER_SWEEP, n_common)):
                a_pixels = simd.cast(_load_step(a, first_line, a_common + step), np.uint16)
                b_pixels = simd.cast(_load_step(b, first_line, b_common + step), np.uint16)
                b_before = b_count
                b_count += b_pixels
                a_count += a_pixels
                # Earlier pixels of `b` are in both terms and count twice. One at this step is only in the second.
                twice_within += a_pixels * (b_before + b_count)
            twice_after += simd.total(simd.cast(twice_within, np.int32)) + 2 * _dot(a_count, b_so_far)
            a_so_far += a_count
            b_so_far += b_count

        # At most one object goes on beyond the common steps. The rest of `a` comes after all of `b`.
        a_rest = _count_pixels(a, first_line, a_common + n_common, a_stop)
        b_rest = _count_pixels(b, first_line, b_common + n_common, b_stop)
        twice_after += 2 * _dot(a_rest, b_so_far)
        all_pairs += _dot(a_so_far + a_rest, b_so_far + b_rest)
    return twice_after / 2, (2 * all_pairs - twice_after) / 2


@inline
def _pack_strip(mask: SteppedMask, first_line: int, slope: float, words: np.ndarray) -> tuple[int, int]:
    """Write each step of a strip as an int32 with a bit for each line. Return the start and stop of its pixels.

    Step p goes to `words[DISTANCE_LANES + p]`. There are `DISTANCE_LANES` zeros on both sides of those steps.
    """
    start, stop = _steps_in_box(mask, first_line, slope)
    simd.store(words, start, simd.zeros(np.int32, DISTANCE_LANES))
    simd.store(words, DISTANCE_LANES + stop, simd.zeros(np.int32, DISTANCE_LANES))
    for step in range(start, stop):
        words[np.uintp(DISTANCE_LANES + step)] = simd.bits(_load_step(mask, first_line, step) != 0)
    while start < stop and words[np.uintp(DISTANCE_LANES + start)] == 0:
        start += 1
    while start < stop and words[np.uintp(DISTANCE_LANES + stop - 1)] == 0:
        stop -= 1
    return start, stop


@inline
def _sum_bytes(words: Any) -> Any:
    """Return the sum of the four unsigned bytes of each int32 lane."""
    halves = (words & 0x00FF00FF) + ((words >> 8) & 0x00FF00FF)
    return (halves & 0xFFFF) + (halves >> 16)


@inline
def count_pairs_by_distance(
    family: PairFamily, is_self: bool, words: np.ndarray, counts: np.ndarray
) -> DistanceCounts:
    """Count the pairs of pixels on one line at each signed distance, by cross-correlating strips of bits.

    `is_self` says that both sides are one object, which halves the work. `words` is int32 scratch of
    (2, longest side + 2 · `DISTANCE_LANES`). The result is kept in `counts`, which has room for
    2 · longest side + `DISTANCE_LANES` floats.
    """
    a, b, offset, slope, n_lines = family
    # A *lag* is a step of `a` less a step of `b`, each counted from the start of its own bounding box.
    zero_lag = b.n_steps - 1
    for i in range(a.n_steps + b.n_steps + DISTANCE_LANES):
        counts[i] = 0
    lowest_lag = a.n_steps
    highest_lag = -b.n_steps
    a_words = words[0]
    b_words = words[1]

    for first_line in range(0, n_lines, STRIP_WIDTH):
        a_start, a_stop = _pack_strip(a, first_line, slope, a_words)
        if a_start == a_stop:
            continue
        b_start, b_stop = _pack_strip(b, first_line, slope, b_words)
        if b_start == b_stop:
            continue
        lowest_lag = min(lowest_lag, a_start - b_stop + 1)
        highest_lag = max(highest_lag, a_stop - 1 - b_start)

        # Take `b` in short sections that skip its gaps, and slide each along all of `a`.
        start = b_start
        while start < b_stop:
            stop = min(start + _WORDS_PER_SUM, b_stop)
            while b_words[np.uintp(DISTANCE_LANES + stop - 1)] == 0:
                stop -= 1
            for lag in range(0 if is_self else a_start - stop + 1, a_stop - start, DISTANCE_LANES):
                byte_counts = simd.zeros(np.int32, DISTANCE_LANES)
                for step in range(max(start, a_start - lag - DISTANCE_LANES + 1), min(stop, a_stop - lag)):
                    a_ahead = simd.load(a_words, DISTANCE_LANES + step + lag, DISTANCE_LANES)
                    byte_counts += simd.count_byte_bits(a_ahead & b_words[np.uintp(DISTANCE_LANES + step)])
                so_far = simd.load(counts, zero_lag + lag, DISTANCE_LANES)
                simd.store(counts, zero_lag + lag, so_far + simd.cast(_sum_bytes(byte_counts), np.float64))
            start = stop
            while start < b_stop and b_words[np.uintp(DISTANCE_LANES + start)] == 0:
                start += 1

    if is_self:
        for lag in range(1, highest_lag + 1):
            counts[np.uintp(zero_lag - lag)] = counts[np.uintp(zero_lag + lag)]
    return DistanceCounts(counts, zero_lag - offset, lowest_lag + offset, highest_lag + offset)
