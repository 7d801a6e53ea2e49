"""Listing where the runs of a crisp object start and stop, on the digital lines of any direction.

A *run* is a stretch of a line that is inside the object. Its two *ends* are its first step and the step after its
last. From one step to the next, a line moves sideways by −1, 0 or 1. So three lists for each step, along each axis,
hold the run ends of every direction, and a direction costs the length of the contour instead of the area.
"""

from typing import NamedTuple

import numpy as np

from ...runtime import Batch, offsets_of
from ...runtime.cpu import simd
from ...runtime.cpu.jit import inline, inner, jit

_PIXEL_LANES = 64
_END_LANES = 16
# The zeros above and to the left of a padded mask, so that the pixel before any end can be read.
_MARGIN = 2


class RunEndLists(NamedTuple):
    """The run ends of a batch of objects, in one list for each object, axis, step and sideways move.

    A line that arrives at `step` by `move` (−1, 0 or 1) uses the list `bases[object, axis] + 3 * step + move + 1`.
    """

    bases: np.ndarray  # (objects, 2) int64: the number of each object's first list, for each axis
    starts: np.ndarray  # int64: list i is `ends[starts[i] : starts[i + 1]]`
    ends: np.ndarray  # int32: twice an end's place across the lines, plus 1 if a run starts there


def list_run_ends(objects: Batch, used: np.ndarray) -> RunEndLists:
    """Return the run ends of the uint8 masks whose indices are in `used`. The lists of the others are empty.

    A *run* is a stretch of a digital line inside an object, and its *ends* are its first step and the step after
    its last. So an object has one more step than its side, with three lists each: for lines that arrive by a
    sideways move of −1, 0 and 1.
    """
    first_lists = offsets_of(3 * (objects.shapes + 1).ravel())
    bases = first_lists[:-1].reshape(-1, 2)
    starts = np.zeros(first_lists[-1] + 2, np.int64)
    heights, widths = objects.shapes.T
    padded = np.empty(int(((heights + 5) * (widths + _MARGIN)).max()) + 2 * _PIXEL_LANES, np.uint8)
    masks = objects.values, objects.offsets, objects.shapes

    # This is a counting sort: one pass finds the lists' lengths, and a second fills them.
    _find_ends(*masks, used, RunEndLists(bases, starts, np.empty(0, np.int32)), padded)
    np.add.accumulate(starts, out=starts)
    lists = RunEndLists(bases, starts, np.empty(starts[-1] + _END_LANES, np.int32))
    _find_ends(*masks, used, lists, padded)
    return lists


@inner
def _pad(mask: np.ndarray, height: int, width: int, padded: np.ndarray) -> None:
    """Copy a flat mask into `padded`, with `_MARGIN` zeros before each row and rows of zeros above and below.

    There are `_MARGIN` rows above and three below, which makes five. Two vectors of zeros follow, since loads may
    run past the end.
    """
    pitch = width + _MARGIN
    for pixel in range((height + 5) * pitch + 2 * _PIXEL_LANES):
        padded[pixel] = 0
    for y in range(height):
        source = mask[y * width :]
        target = padded[(y + _MARGIN) * pitch + _MARGIN :]
        for x in range(width):
            target[x] = source[x]


@jit
def _find_ends(
    values: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    used: np.ndarray,
    lists: RunEndLists,
    padded: np.ndarray,
) -> None:
    """Visit every run end of the `used` masks: each pixel that differs from the one before it on a line.

    If `lists.ends` is empty, count the ends of list i in `starts[i + 2]`. Otherwise write each at `starts[i + 1]` and
    advance that, which leaves `starts` as `RunEndLists` describes it. `padded` is scratch.
    """
    bases, starts, ends = lists
    is_filling = len(ends) > 0
    for index in used:
        height, width = shapes[index, 0], shapes[index, 1]
        pitch = width + _MARGIN
        _pad(values[offsets[index] :], height, width, padded)
        for axis in range(2):
            for move in range(-1, 2):
                to_previous = pitch + move if axis == 0 else move * pitch + 1
                # A run may stop one pixel outside the box: after its last step, or on either side.
                for y in range(-axis, height + 1):
                    for left in range(axis - 1, width + 1, _PIXEL_LANES):
                        first = (y + _MARGIN) * pitch + left + _MARGIN
                        pixels = simd.load(padded, first, _PIXEL_LANES)
                        changes = simd.bits(pixels != simd.load(padded, first - to_previous, _PIXEL_LANES))
                        while changes:
                            x = left + simd.lowest_bit(changes)
                            changes &= changes - 1
                            if x > width:
                                break
                            step, place = (y, x) if axis == 0 else (x, y)
                            cursor = np.uintp(bases[index, axis] + 3 * step + move + 2)
                            if is_filling:
                                is_start = padded[np.uintp(first + x - left)]
                                ends[np.uintp(starts[cursor])] = 2 * place + is_start
                                starts[cursor] += 1
                            else:
                                starts[cursor + np.uintp(1)] += 1


@inline
def ends_on_lines(
    lists: RunEndLists, index: int, axis: int, places: np.ndarray, n_steps: int, found: np.ndarray
) -> int:
    """List the run ends of the object `index` on one family of lines, in order of their steps. Return their number.

    `places` is the object's row from `shared_lines`. `found` is (2, ends) int32. Each end writes its *mark* to the
    first row: twice its line, plus 1 if a run starts there. It writes its step along `axis` to the second.
    """
    bases, starts, ends = lists
    base = bases[index, axis]
    marks, steps = found[0], found[1]
    count = 0
    for step in range(n_steps + 1):
        place = places[np.uintp(step + 1)]
        move = place - places[step]
        own_list = np.uintp(base + 3 * step + move + 1)
        end = starts[own_list]
        stop = starts[own_list + np.uintp(1)]
        # A step's few ends are copied as one vector, since a loop over them would be mispredicted.
        while True:
            simd.store(marks, count, simd.load(ends, end, _END_LANES) - 2 * place)
            simd.store(steps, count, simd.zeros(np.int32, _END_LANES) + step)
            count += min(stop - end, _END_LANES)
            end += _END_LANES
            if end >= stop:
                break
    return count
