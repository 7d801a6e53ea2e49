"""Counting the pixel pairs of two crisp objects from the ends of their runs.

The number of pixel pairs of two runs, as a function of the distance, is a trapezoid. Its second difference is zero
but at the four distances between their ends. So each pair of ends on a line adds ±1 to a table, and summing the table
twice gives the counts. The time depends on the contours and not on the areas, which suits large and smooth objects.
"""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime.cpu.jit import inline

from ..lines import ARGUMENT, REFERENT, step_offset
from ..run_ends import RunEndLists, ends_on_lines
from .laws import DistanceCounts

# The columns of a link in a chain of the referent's ends.
_END = 0  # twice the steps from the end to the far side of the referent's box, plus 1 if a run starts there
_NEXT = 1  # the next link of the same line, or 0


class RunScratch(NamedTuple):
    """The working memory of `count_by_run_ends`."""

    places: np.ndarray  # (2, steps) int64, which the caller fills by `shared_lines`
    found: np.ndarray  # (2, ends) int32: the marks and the steps from `ends_on_lines`
    first_links: np.ndarray  # (lines + 1,) int32: where each line's chain of ends starts, or 0
    links: np.ndarray  # (ends + 1, 2) int32; row 0 is not used
    second_differences: np.ndarray  # (distances,) int64, all zeros between calls
    counts: np.ndarray  # (distances,) float64, which holds the result

    @classmethod
    def allocate(cls, longest_side: int, n_ends: int) -> "RunScratch":
        """Return enough memory for objects with such a side and at most so many run ends."""
        room = 2 * longest_side + 4
        return cls(
            places=np.empty((2, longest_side + 2), np.int64),
            found=np.empty((2, n_ends), np.int32),
            first_links=np.empty(room, np.int32),
            links=np.empty((n_ends + 1, 2), np.int32),
            second_differences=np.zeros(room, np.int64),
            counts=np.empty(room),
        )


@inline
def count_by_run_ends(
    lists: RunEndLists, shapes: np.ndarray, pair: np.ndarray, axis: int, n_lines: int, scratch: RunScratch
) -> DistanceCounts:
    """Count a placed pair's pixel pairs at each signed distance, on the `n_lines` shared lines of one family.

    A *run* is a stretch of a line inside an object, and `lists` has where runs start and stop. The pixel pairs of
    two runs form a trapezoid over the distance, so each pair of ends adds ±1 to the counts' second difference.
    `pair` is a row of `PairColumn`: two objects' indices, the top and left of each in their *joint box*, a
    rectangle around both, and that box's height and width. An end's *mark* is twice its line, plus 1 if a run
    starts there. Links are numbered from 1, so that 0 ends a chain.
    """
    places, found, first_links, links, second_differences, counts = scratch
    marks, steps = found[0], found[1]
    a, b = pair[ARGUMENT], pair[REFERENT]
    a_length, b_length = shapes[a, axis], shapes[b, axis]

    # Chain the referent's ends by line. Those on no shared line go to a spare one, which saves a branch.
    for line in range(n_lines + 1):
        first_links[line] = 0
    spare_line = np.uintp(n_lines)
    for end in range(ends_on_lines(lists, b, axis, places[REFERENT], b_length, found)):
        own_line = min(np.uintp(marks[end] >> 1), spare_line)
        links[end + 1, _END] = 2 * (b_length - steps[end]) + (marks[end] & 1)
        links[end + 1, _NEXT] = first_links[own_line]
        first_links[own_line] = end + 1
    first_links[spare_line] = 0

    # Pair each of the argument's ends with its line's chain: a start with a stop adds 1, and two of a kind −1.
    first = a_length + b_length
    last = 0
    for end in range(ends_on_lines(lists, a, axis, places[ARGUMENT], a_length, found)):
        mark = marks[end]
        step = steps[end]
        link = first_links[min(np.uintp(mark >> 1), spare_line)]
        while link:
            other = links[np.uintp(link), _END]
            link = links[np.uintp(link), _NEXT]
            position = step + (other >> 1)  # the difference of their steps, plus `b_length`
            second_differences[np.uintp(position)] += 2 * ((other ^ mark) & 1) - 1
            first = min(first, position)
            last = max(last, position)

    # Sum twice, and clear the table for the next family.
    difference = 0
    count = 0
    for position in range(first, last + 1):
        counts[np.uintp(position)] = count
        difference += second_differences[np.uintp(position)]
        second_differences[np.uintp(position)] = 0
        count += difference
    origin = b_length - step_offset(pair, axis)
    return DistanceCounts(counts, origin, first - origin, last - origin)
