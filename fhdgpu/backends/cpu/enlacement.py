"""How much of one raster has another on both sides, along digital lines.

Crisp objects cost their outlines, since only the ends of their runs are visited. Memberships cost their areas.
"""

from typing import NamedTuple

import numpy as np

from ..data import Batch, Lines
from ..relations import Enclosure
from .jit import inline, inner, jit
from .lines import shared_lines
from .run_ends import ends_on_lines, list_run_ends

_FAR = 1 << 40  # beyond any step
# What `_crisp_sums` keeps for each line. "Before" is the referent's mass so far.
_LAST_STEP, _IN_A, _IN_B, _BEFORE, _SUM_BEFORE, _SUM_SQUARED = range(6)
_STATE_SIZE = 8  # a cache line


class _RunEnds(NamedTuple):
    """The run ends of all objects, and scratch arrays for those of one pair along one family of lines."""

    bases: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    places: np.ndarray  # (2, steps), from `shared_lines`
    marks: np.ndarray  # (2, ends), from `ends_on_lines`
    steps: np.ndarray  # (2, ends), counted within each object's box


def _run_ends(objects: Batch, pairs: np.ndarray) -> _RunEnds:
    used = np.flatnonzero(np.bincount(pairs[:, :2].ravel()))
    bases, starts, ends = list_run_ends(objects, used, np.full(len(objects), _FAR))
    marks, steps = np.empty((2, 2, len(ends)), np.int32)
    return _RunEnds(bases, starts, ends, _new_places(objects), marks, steps)


def _new_places(objects: Batch) -> np.ndarray:
    return np.empty((2, int(objects.shapes.max()) + 2), np.int64)


def _most_lines(objects: Batch) -> int:
    return 2 * int(objects.shapes.max()) + 2


def enlacement_sums(objects: Batch, pairs: np.ndarray, lines: Lines) -> np.ndarray:
    sums = np.zeros((len(pairs), len(lines.axes)))
    geometry = objects.shapes, pairs, lines.axes, lines.slopes
    if objects.values.dtype == np.uint8:
        states = np.empty((_most_lines(objects), _STATE_SIZE), np.int64)
        _crisp_sums(_run_ends(objects, pairs), *geometry, states, sums)
    else:
        running = np.empty((3, _most_lines(objects)))
        _soft_sums(objects.values, objects.offsets, *geometry, _new_places(objects), running, sums)
    return sums


def raster_enclosure(objects: Batch, pairs: np.ndarray, lines: Lines) -> np.ndarray:
    counts = np.zeros((len(pairs), len(lines.axes), len(Enclosure)))
    spans = np.empty((_most_lines(objects), 2), np.int64)
    _enclosure(_run_ends(objects, pairs), objects.shapes, pairs, lines.axes, lines.slopes, spans, counts)
    return counts


@inner
def _list_ends(run_ends: _RunEnds, shapes: np.ndarray, pair: np.ndarray, side: int, axis: int) -> int:
    """List one object's run ends in the order of their steps, and return how many there are."""
    number = pair[side]
    return ends_on_lines(
        run_ends.starts,
        run_ends.ends,
        run_ends.bases[number, axis],
        run_ends.places[side],
        shapes[number, axis],
        run_ends.marks[side],
        run_ends.steps[side],
    )


@inline
def _advance(state: np.ndarray, step: int) -> None:
    """Move one line's running sums over the pixels up to `step`, in which neither object starts or stops."""
    length = step - state[_LAST_STEP]
    before = state[_BEFORE]
    state[_LAST_STEP] = step
    if state[_IN_B]:
        after = before + length
        state[_BEFORE] = after
        if state[_IN_A]:
            state[_SUM_BEFORE] += length * (before + after - 1) // 2
            state[_SUM_SQUARED] += (after * (after * after - 1) - before * (before * before - 1)) // 3
    else:
        weight = state[_IN_A] * length * before
        state[_SUM_BEFORE] += weight
        state[_SUM_SQUARED] += weight * before


@jit
def _crisp_sums(
    run_ends: _RunEnds,
    shapes: np.ndarray,
    pairs: np.ndarray,
    axes: np.ndarray,
    slopes: np.ndarray,
    states: np.ndarray,
    sums: np.ndarray,
) -> None:
    """With B the referent's mass before p and T its total, a line gives T · Σ a·B − Σ a·B·(B + b)."""
    a_marks, b_marks = run_ends.marks[0], run_ends.marks[1]
    a_steps, b_steps = run_ends.steps[0], run_ends.steps[1]
    for number in range(len(pairs)):
        pair = pairs[number]
        for family in range(len(axes)):
            axis = axes[family]
            n_lines = shared_lines(shapes, pair, axis, slopes[family], run_ends.places)
            if n_lines <= 0:
                continue
            cleared = states.reshape(-1)
            for i in range(n_lines * _STATE_SIZE):
                cleared[i] = 0
            n_a_ends = _list_ends(run_ends, shapes, pair, 0, axis)
            n_b_ends = _list_ends(run_ends, shapes, pair, 1, axis)

            # Merge both lists by their steps. What follows the referent's last end adds nothing.
            lead = pair[2 + axis] - pair[4 + axis]
            a_end = 0
            for b_end in range(n_b_ends):
                step = b_steps[b_end]
                while a_end < n_a_ends and a_steps[np.uintp(a_end)] + lead < step:
                    mark = a_marks[np.uintp(a_end)]
                    if np.uintp(mark >> 1) < np.uintp(n_lines):
                        state = states[np.uintp(mark >> 1)]
                        _advance(state, a_steps[np.uintp(a_end)] + lead)
                        state[_IN_A] = mark & 1
                    a_end += 1
                mark = b_marks[b_end]
                if np.uintp(mark >> 1) < np.uintp(n_lines):
                    state = states[np.uintp(mark >> 1)]
                    _advance(state, step)
                    state[_IN_B] = mark & 1
            total = 0.0
            for line in range(n_lines):
                total += states[line, _BEFORE] * states[line, _SUM_BEFORE] - states[line, _SUM_SQUARED]
            sums[number, family] = total


@inline
def _membership(raster: np.ndarray, shape: np.ndarray, axis: int, step: int, place: int) -> float:
    if not (0 <= step < shape[axis] and 0 <= place < shape[1 - axis]):
        return 0.0
    return raster[np.uintp(step * shape[1] + place if axis == 0 else place * shape[1] + step)]


@jit
def _soft_sums(
    values: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    pairs: np.ndarray,
    axes: np.ndarray,
    slopes: np.ndarray,
    places: np.ndarray,
    running: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Count the sequences b, b a and b a b that each line has had so far. All terms are positive, so none cancel."""
    singles, doubles, triples = running[0], running[1], running[2]
    for number in range(len(pairs)):
        pair = pairs[number]
        a_raster, a_shape = values[offsets[pair[0]] :], shapes[pair[0]]
        b_raster, b_shape = values[offsets[pair[1]] :], shapes[pair[1]]
        for family in range(len(axes)):
            axis = axes[family]
            n_lines = shared_lines(shapes, pair, axis, slopes[family], places)
            for line in range(n_lines):
                singles[line] = doubles[line] = triples[line] = 0
            for step in range(b_shape[axis] if n_lines > 0 else 0):
                a_step = step + pair[4 + axis] - pair[2 + axis]
                a_place = places[0, min(max(a_step, 0), a_shape[axis]) + 1]
                b_place = places[1, step + 1]
                for line in range(n_lines):
                    a = _membership(a_raster, a_shape, axis, a_step, line + a_place)
                    b = _membership(b_raster, b_shape, axis, step, line + b_place)
                    triples[line] += b * doubles[line]
                    doubles[line] += a * singles[line]
                    singles[line] += b
            for line in range(n_lines):
                sums[number, family] += triples[line]


@jit
def _enclosure(
    run_ends: _RunEnds,
    shapes: np.ndarray,
    pairs: np.ndarray,
    axes: np.ndarray,
    slopes: np.ndarray,
    spans: np.ndarray,
    counts: np.ndarray,
) -> None:
    for number in range(len(pairs)):
        pair = pairs[number]
        for family in range(len(axes)):
            axis = axes[family]
            n_lines = shared_lines(shapes, pair, axis, slopes[family], run_ends.places)
            if n_lines <= 0:
                continue

            # Find where the referent first starts and last stops on each line.
            for line in range(n_lines):
                spans[line, 0] = _FAR
            for end in range(_list_ends(run_ends, shapes, pair, 1, axis)):
                line = np.uintp(run_ends.marks[1, end] >> 1)
                if line < np.uintp(n_lines):
                    spans[line, 0] = min(spans[line, 0], run_ends.steps[1, end])
                    spans[line, 1] = run_ends.steps[1, end]

            # The length of the argument's runs is the sum of their stops less that of their starts.
            enclosed = 0
            met = 0
            for end in range(_list_ends(run_ends, shapes, pair, 0, axis)):
                mark = run_ends.marks[0, end]
                line = np.uintp(mark >> 1)
                if line < np.uintp(n_lines) and spans[line, 0] < _FAR:
                    step = run_ends.steps[0, end] + pair[2 + axis] - pair[4 + axis]
                    sign = 1 - 2 * (mark & 1)
                    met += sign * step
                    enclosed += sign * min(max(step, spans[line, 0]), spans[line, 1])
            counts[number, family, Enclosure.ENCLOSED.value] = enclosed
            counts[number, family, Enclosure.MET.value] = met
