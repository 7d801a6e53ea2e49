"""The gap between the nearest points of two crisp rasters, from the runs of their rows."""

import math

import numpy as np

from ..data import Batch, offsets_of
from .jit import inline, inner, jit

# A first pass over every so many rows gives a bound that spares most pairs of rows in the second.
_COARSE_STRIDE = 8


def gaps(objects: Batch, pairs: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    first_rows = offsets_of(objects.shapes[:, 0])
    first_ends = np.zeros(first_rows[-1] + 1, np.int64)
    ends = np.empty(objects.n_pixels + first_rows[-1] + 1, np.int32)
    _list_runs(objects.values, objects.offsets, objects.shapes, first_ends, ends)
    found = np.empty(len(pairs))
    _gaps(first_rows, first_ends, ends, objects.shapes, pairs, float(spacing[0]), float(spacing[1]), found)
    return found


@jit
def _list_runs(
    values: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, first_ends: np.ndarray, ends: np.ndarray
) -> None:
    """List the start and stop of each run, for all rows of all objects in turn."""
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
    """Return the least number of columns between the runs of two rows, where the first is shifted by `lead`."""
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
def _squared_gap(
    a_rows: np.ndarray,
    b_rows: np.ndarray,
    ends: np.ndarray,
    b_width: int,
    pair: np.ndarray,
    spacing: tuple[float, float],
) -> float:
    """Return the squared gap of one pair. `a_rows` and `b_rows` say where each row's run ends start."""
    lead = pair[3] - pair[5]
    b_height = len(b_rows) - 1
    best = math.inf
    for stride in (_COARSE_STRIDE, 1):
        for a_row in range(0, len(a_rows) - 1, stride):
            a_ends = ends[a_rows[a_row] : a_rows[a_row + 1]]
            if len(a_ends) == 0:
                continue
            # The gap to the referent's box leaves only so much for the vertical distance.
            to_box = max(a_ends[0] + lead - b_width, -(a_ends[-1] + lead), 0) * spacing[1]
            if to_box * to_box >= best:
                continue
            level = a_row + pair[2] - pair[4]
            reach = int(min(math.sqrt(best - to_box * to_box) / spacing[0], 1e9)) + 1
            for b_row in range(max(level - reach, 0), min(level + reach + 1, b_height), stride):
                b_ends = ends[b_rows[b_row] : b_rows[b_row + 1]]
                if len(b_ends):
                    vertical = max(abs(level - b_row) - 1, 0) * spacing[0]
                    horizontal = _row_gap(a_ends, b_ends, lead) * spacing[1]
                    best = min(best, vertical * vertical + horizontal * horizontal)
    return best


@jit
def _gaps(
    first_rows: np.ndarray,
    first_ends: np.ndarray,
    ends: np.ndarray,
    shapes: np.ndarray,
    pairs: np.ndarray,
    row_step: float,
    column_step: float,
    found: np.ndarray,
) -> None:
    for number in range(len(pairs)):
        pair = pairs[number]
        a_rows = first_ends[first_rows[pair[0]] : first_rows[pair[0] + 1] + 1]
        b_rows = first_ends[first_rows[pair[1]] : first_rows[pair[1] + 1] + 1]
        squared = _squared_gap(a_rows, b_rows, ends, shapes[pair[1], 1], pair, (row_step, column_step))
        found[number] = math.sqrt(squared)
