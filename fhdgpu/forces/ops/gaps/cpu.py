"""These loops find the gap between the nearest points of two crisp rasters, from the runs of their rows.

A *run* is a stretch of a row that is inside the object. Pixels are filled rectangles, so adjacent ones have no gap.
In a pair, `a` is the argument and `b` the referent.
"""

import math
from typing import NamedTuple

import numpy as np

from fhdgpu.runtime import Batch, offsets_of
from fhdgpu.runtime.cpu.jit import inline, inner, jit

from ..lines import ARGUMENT, REFERENT, step_offset

# A first pass over every so many rows gives an upper bound that spares most pairs of rows in the second.
_COARSE_STRIDE = 8


class _Runs(NamedTuple):
    """This record lists the runs of every row of a batch of objects."""

    first_rows: np.ndarray  # (objects + 1,): the number of each object's first row, among the rows of all
    first_ends: np.ndarray  # (rows + 1,): where each row's entries start in `ends`
    ends: np.ndarray  # int32: for each run, its first column and the column after its last


def gaps(objects: Batch, pairs: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """Return the (pairs,) gaps between placed pairs of uint8 masks, for pixels of height and width `spacing`."""
    first_rows = offsets_of(objects.shapes[:, 0])
    n_rows = first_rows[-1]
    runs = _Runs(
        first_rows, np.zeros(n_rows + 1, np.int64), np.empty(objects.n_pixels + n_rows + 1, np.int32)
    )
    _list_runs(objects.values, objects.offsets, objects.shapes, runs.first_ends, runs.ends)
    found = np.empty(len(pairs))
    _measure_gaps(runs, objects.shapes, pairs, (float(spacing[0]), float(spacing[1])), found)
    return found


@jit
def _list_runs(
    values: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, first_ends: np.ndarray, ends: np.ndarray
) -> None:
    """List the *runs* of a batch's flat masks, which are the stretches of a row that are inside the object.

    `ends` gets each run's first column and the column after its last. Rows are numbered through the whole batch, and
    row i has the entries from `first_ends[i]` to `first_ends[i + 1]`.
    """
    n_rows = 0
    n_ends = 0
    for number in range(len(shapes)):
        width = shapes[number, 1]
        for y in range(shapes[number, 0]):
            row = values[offsets[number] + y * width :]
            previous = 0
            for x in range(width):
                if row[x] != previous:
                    ends[np.uintp(n_ends)] = x
                    n_ends += 1
                    previous = row[x]
            if previous:
                ends[n_ends] = width
                n_ends += 1
            n_rows += 1
            first_ends[n_rows] = n_ends


@inline
def _row_gap(a_ends: np.ndarray, b_ends: np.ndarray, lead: int) -> int:
    """Return the least number of columns between the runs of two rows, with the first row shifted right by `lead`.

    A row lists, for each run of pixels inside the object, its first column and the column after its last.
    Both rows' runs are sorted, so they are walked as in a merge: the run that stops first is passed.
    """
    least = 1 << 40
    i = 0
    j = 0
    while i < len(a_ends) and j < len(b_ends):
        least = min(least, max(a_ends[i] + lead - b_ends[j + 1], b_ends[j] - a_ends[i + 1] - lead, 0))
        if a_ends[i + 1] + lead < b_ends[j + 1]:
            i += 2
        else:
            j += 2
    return least


@inner
def _squared_gap(runs: _Runs, b_width: int, pair: np.ndarray, spacing: tuple[float, float]) -> float:
    """Return the squared gap of one placed pair, by branch and bound over pairs of its rows.

    The *gap* is the distance between the edges of the two masks' nearest pixels, whose height and width are
    `spacing`. `pair` gives the indices and positions of the argument `a` and the referent `b`. The *leads* are how
    many rows and columns the argument's bounding box starts after the referent's. A coarse first pass gives an upper
    bound that spares most pairs of rows in the second.
    """
    pixel_height, pixel_width = spacing
    # These say where each row of the two objects starts in `runs.ends`, and where the last row stops.
    a_rows = runs.first_ends[runs.first_rows[pair[ARGUMENT]] : runs.first_rows[pair[ARGUMENT] + 1] + 1]
    b_rows = runs.first_ends[runs.first_rows[pair[REFERENT]] : runs.first_rows[pair[REFERENT] + 1] + 1]
    b_height = len(b_rows) - 1
    row_lead = step_offset(pair, 0)
    column_lead = step_offset(pair, 1)
    best = math.inf
    for stride in (_COARSE_STRIDE, 1):
        for a_row in range(0, len(a_rows) - 1, stride):
            a_ends = runs.ends[a_rows[a_row] : a_rows[a_row + 1]]
            if len(a_ends) == 0:
                continue
            # The horizontal gap to the referent's bounding box is a lower bound for this row. What it leaves of the
            # best gap so far limits how far up and down a nearer row of the referent can be.
            to_box = max(a_ends[0] + column_lead - b_width, -(a_ends[-1] + column_lead), 0) * pixel_width
            if to_box * to_box >= best:
                continue
            level_row = a_row + row_lead
            reach = int(min(math.sqrt(best - to_box * to_box) / pixel_height, 1e9)) + 1
            for b_row in range(max(level_row - reach, 0), min(level_row + reach + 1, b_height), stride):
                b_ends = runs.ends[b_rows[b_row] : b_rows[b_row + 1]]
                if len(b_ends):
                    vertical = max(abs(level_row - b_row) - 1, 0) * pixel_height
                    horizontal = _row_gap(a_ends, b_ends, column_lead) * pixel_width
                    best = min(best, vertical * vertical + horizontal * horizontal)
    return best


@jit
def _measure_gaps(
    runs: _Runs, shapes: np.ndarray, pairs: np.ndarray, spacing: tuple[float, float], found: np.ndarray
) -> None:
    """Write the gap of each placed pair to `found`."""
    for number in range(len(pairs)):
        pair = pairs[number]
        b_width = shapes[pair[REFERENT], 1]
        found[number] = math.sqrt(_squared_gap(runs, b_width, pair, spacing))
