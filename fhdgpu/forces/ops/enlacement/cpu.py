"""These loops measure how much of one raster has another on both sides, along digital lines.

`lines` defines families, steps and places. Enlacement follows a *strip* of 64 adjacent lines at once, one in each lane
of a vector. Enclosure visits only the ends of runs; see `run_ends`.
In a pair, `a` is the argument and `b` the referent.
"""

from typing import Any, NamedTuple

import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, jit

from .. import Enclosure, Lines
from ..lines import ARGUMENT, REFERENT, shared_lines, step_offset
from ..run_ends import RunEndLists, ends_on_lines, list_run_ends

_LANES = 64
_FAR = 1 << 40  # beyond any step
_FIRST_START = 0  # the columns of a line's span in `_count_enclosed`
_LAST_STOP = 1


class _Sweep(NamedTuple):
    """This record says which lines to follow: those of all families that step along one axis, through one pair."""

    shapes: np.ndarray  # (objects, 2): the height and width of each bounding box
    pair: np.ndarray  # a row of `place_pairs`
    axis: int
    axes: np.ndarray  # (families,): the axis of every family
    slopes: np.ndarray  # (families,)
    places: np.ndarray  # scratch for `shared_lines`


class _FamilyEnds(NamedTuple):
    """This scratch holds the run ends of one pair on one family of lines."""

    places: np.ndarray  # (2, steps), from `shared_lines`
    found: np.ndarray  # (2, ends): the marks and the steps of one side, from `ends_on_lines`
    spans: np.ndarray  # (lines, 2): where the referent first starts and last stops on each line


def enlacement_sums(objects: Batch, pairs: np.ndarray, lines: Lines) -> np.ndarray:
    """Return (pairs, families): the number of sequences b, a, b of pixels along the lines, or their summed products."""
    sums = np.zeros((len(pairs), len(lines.axes)))
    places = np.empty((2, int(objects.shapes.max()) + 2), np.int64)
    for pair, pair_sums in zip(pairs, sums, strict=True):
        a = objects[int(pair[ARGUMENT])]
        b = objects[int(pair[REFERENT])]
        for axis in range(2):
            sweep = _Sweep(objects.shapes, pair, axis, lines.axes, lines.slopes, places)
            _sweep_strips(_pad(a, axis), _pad(b, axis), sweep, pair_sums)
    return sums


def _pad(raster: np.ndarray, axis: int) -> np.ndarray:
    """Return a raster with a row for each step along `axis`, `_LANES` zeros on both sides, and a last row of zeros."""
    padded = np.zeros((raster.shape[axis] + 1, raster.shape[1 - axis] + 2 * _LANES), raster.dtype)
    padded[:-1, _LANES:-_LANES] = raster.T if axis else raster
    return padded


@inline
def _load_strip(padded: np.ndarray, step: int, place: int) -> Any:
    """Return a vector of one step's values from `place` on, in the result of `_pad`. Outside the raster they are 0."""
    column = min(max(place + _LANES, 0), padded.shape[1] - _LANES)
    return simd.cast(simd.load(padded, step * padded.shape[1] + column, _LANES), np.float64)


@jit
def _sweep_strips(a: np.ndarray, b: np.ndarray, sweep: _Sweep, sums: np.ndarray) -> None:
    """Add to `sums` the products of memberships b · a · b, in that order on a line, for each family along the axis.

    A *family* is the parallel digital lines of one direction, of which 64 are followed at once. `a` is the argument
    and `b` the referent, with a row for each *step* along the axis, zeros on both sides, and a last row of zeros.
    `places[side, step + 1]` is the column of the first line in that row. Each line keeps running sums of b, of b · a
    and of b · a · b. All terms are positive, so none cancel.
    """
    places = sweep.places
    offset = step_offset(sweep.pair, sweep.axis)
    zero_row = np.uintp(len(a) - 1)
    for family in range(len(sweep.axes)):
        if sweep.axes[family] != sweep.axis:
            continue
        n_lines = shared_lines(sweep.shapes, sweep.pair, sweep.axis, sweep.slopes[family], places)
        for line in range(0, n_lines, _LANES):
            sum_b = sum_ba = sum_bab = simd.zeros(np.float64, _LANES)
            for step in range(len(b) - 1):
                b_place = line + places[REFERENT, np.uintp(step + 1)]
                if not 0 < b_place + _LANES < b.shape[1] - _LANES:
                    continue  # The strip has not reached the referent's box, or has left it.
                # A negative step is huge as an unsigned number, so both ends fall on the argument's row of zeros.
                a_step = np.int64(min(np.uintp(step - offset), zero_row))
                in_a = _load_strip(a, a_step, line + places[ARGUMENT, np.uintp(a_step + 1)])
                in_b = _load_strip(b, step, b_place)
                sum_bab = simd.multiply_add(in_b, sum_ba, sum_bab)
                sum_ba = simd.multiply_add(in_a, sum_b, sum_ba)
                sum_b = sum_b + in_b
            sums[family] += simd.total(sum_bab)


def raster_enclosure(objects: Batch, pairs: np.ndarray, lines: Lines) -> np.ndarray:
    """Return (pairs, families, `Enclosure`): how many pixels of each crisp argument its referent encloses or meets."""
    used = np.flatnonzero(np.bincount(pairs[:, [ARGUMENT, REFERENT]].ravel()))
    lists = list_run_ends(objects, used)
    longest = int(objects.shapes.max())
    scratch = _FamilyEnds(
        places=np.empty((2, longest + 2), np.int64),
        found=np.empty((2, len(lists.ends)), np.int32),
        spans=np.empty((2 * longest + 2, 2), np.int64),
    )
    counts = np.zeros((len(pairs), len(lines.axes), len(Enclosure)))
    _count_enclosed(lists, objects.shapes, pairs, lines.axes, lines.slopes, scratch, counts)
    return counts


@jit
def _count_enclosed(
    lists: RunEndLists,
    shapes: np.ndarray,
    pairs: np.ndarray,
    axes: np.ndarray,
    slopes: np.ndarray,
    scratch: _FamilyEnds,
    counts: np.ndarray,
) -> None:
    """Write (pairs, families, `Enclosure`) counts of the argument's pixels, from the ends of both objects' runs.

    A pixel is *met* if its line crosses the referent, and *enclosed* if it lies between the referent's first and last
    pixel on that line. A *family* is the parallel digital lines of one direction, and a *run* a stretch of one inside
    an object. Each end has a *step*, its coordinate along the family's axis, and a *mark*: twice its line, plus 1 if
    the run starts there.
    """
    places, found, spans = scratch
    marks, steps = found[0], found[1]
    for number in range(len(pairs)):
        pair = pairs[number]
        a, b = pair[ARGUMENT], pair[REFERENT]
        for family in range(len(axes)):
            axis = axes[family]
            n_lines = shared_lines(shapes, pair, axis, slopes[family], places)
            if n_lines <= 0:
                continue

            # Find where the referent first starts and last stops on each line. As an unsigned number, a line
            # before the first one is beyond the last.
            for line in range(n_lines):
                spans[line, _FIRST_START] = _FAR
            for end in range(ends_on_lines(lists, b, axis, places[REFERENT], shapes[b, axis], found)):
                line = np.uintp(marks[end] >> 1)
                if line < np.uintp(n_lines):
                    spans[line, _FIRST_START] = min(spans[line, _FIRST_START], steps[end])
                    spans[line, _LAST_STOP] = steps[end]

            # The length of the argument's runs is the sum of their stops less that of their starts. Clipping each
            # end to the referent's span leaves the enclosed length.
            offset = step_offset(pair, axis)
            enclosed = 0
            met = 0
            for end in range(ends_on_lines(lists, a, axis, places[ARGUMENT], shapes[a, axis], found)):
                mark = marks[end]
                line = np.uintp(mark >> 1)
                if line < np.uintp(n_lines) and spans[line, _FIRST_START] < _FAR:
                    step = steps[end] + offset
                    sign = 1 - 2 * (mark & 1)
                    met += sign * step
                    enclosed += sign * min(max(step, spans[line, _FIRST_START]), spans[line, _LAST_STOP])
            counts[number, family, Enclosure.ENCLOSED.value] = enclosed
            counts[number, family, Enclosure.MET.value] = met
