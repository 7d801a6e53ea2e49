"""How much of one raster has another on both sides, along digital lines.

Enlacement sweeps 64 adjacent lines at once, in vectors; a crisp object is packed into bits for that. Enclosure visits
only the ends of runs.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from ..data import Batch, Lines
from ..relations import Enclosure
from . import simd
from .jit import inline, inner, jit
from .lines import shared_lines
from .run_ends import ends_on_lines, list_run_ends

_LANES = 64
# Along a line of up to this many steps, the count of sequences fits 32 bits: it is at most the length's cube over 6.
_LONGEST_NARROW = 2300
_FAR = 1 << 40  # beyond any step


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
    bases, starts, ends = list_run_ends(objects, used)
    marks, steps = np.empty((2, 2, len(ends)), np.int32)
    return _RunEnds(bases, starts, ends, _new_places(objects), marks, steps)


def _new_places(objects: Batch) -> np.ndarray:
    return np.empty((2, int(objects.shapes.max()) + 2), np.int64)


def _most_lines(objects: Batch) -> int:
    return 2 * int(objects.shapes.max()) + 2


def enlacement_sums(objects: Batch, pairs: np.ndarray, lines: Lines) -> np.ndarray:
    sums = np.zeros((len(pairs), len(lines.axes)))
    places = _new_places(objects)
    longest = int(objects.shapes.max())
    zero = np.int32(0) if longest <= _LONGEST_NARROW else np.int64(0)
    cursors = np.empty((longest, 4), np.uint64)
    for pair, pair_sums in zip(pairs, sums, strict=True):
        rasters = [objects[number] for number in pair[:2].tolist()]
        for axis in range(2):
            geometry = objects.shapes, pair, axis, lines.axes, lines.slopes, places
            if objects.values.dtype == np.uint8:
                a, b = (_packed_steps(raster, axis) for raster in rasters)
                _sweep_bits(a, b, *geometry, cursors, zero, pair_sums)
            else:
                a, b = (_padded_steps(raster, axis) for raster in rasters)
                _sweep_memberships(a, b, *geometry, pair_sums)
    return sums


def _packed_steps(raster: np.ndarray, axis: int) -> np.ndarray:
    """Return a crisp raster as rows of 64-bit words, one row for each step along `axis` and a last row of zeros.

    Both sides have a margin of zeros that no vector of lines through the raster's box can leave.
    """
    length, across = raster.shape[axis], raster.shape[1 - axis]
    margin = _margin(length)
    words = np.zeros((length + 1, across // _LANES + 1 + 2 * margin), "<u8")
    packed = np.packbits(np.ascontiguousarray(raster.T if axis else raster), axis=1, bitorder="little")
    words.view(np.uint8)[:-1, 8 * margin : 8 * margin + packed.shape[1]] = packed
    return words


@register_jitable
def _margin(length: int) -> int:
    """Return the words on each side of a packed row. Over `length` steps, a line moves sideways by at most that."""
    return length // _LANES + 3


def _padded_steps(raster: np.ndarray, axis: int) -> np.ndarray:
    """Return a raster with a row for each step along `axis`, zeros on both sides, and a last row of zeros."""
    padded = np.zeros((raster.shape[axis] + 1, raster.shape[1 - axis] + 2 * _LANES), raster.dtype)
    padded[:-1, _LANES:-_LANES] = raster.T if axis else raster
    return padded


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
def _load_lines(padded: np.ndarray, step: int, place: int) -> Any:
    """Return one step of adjacent lines, from `_padded_steps`. Outside the raster they are zero."""
    column = min(max(place + _LANES, 0), padded.shape[1] - _LANES)
    return simd.load(padded, step * padded.shape[1] + column, _LANES)


@inline
def _cursor(words: np.ndarray, step: int, place: int) -> tuple[int, int]:
    """Return the word and the bit at which a step's first line is, in the result of `_packed_steps`."""
    return step * words.shape[1] + _margin(len(words) - 1) + (place >> 6), place & 63


@inline
def _load_bits(words: np.ndarray, word: int, bit: int) -> int:
    """Return the 64 bits from a cursor on."""
    return (words[word] >> bit) | ((words[word + np.uint64(1)] << np.uint64(1)) << (~bit & np.uint64(63)))


@inline
def _argument_step(shapes: np.ndarray, pair: np.ndarray, axis: int, step: int) -> int:
    """Return the argument's step that is level with the referent's, or else its last row, which is zeros."""
    return np.int64(min(np.uintp(step + pair[4 + axis] - pair[2 + axis]), np.uintp(shapes[pair[0], axis])))


@jit
def _sweep_bits(
    a: np.ndarray,
    b: np.ndarray,
    shapes: np.ndarray,
    pair: np.ndarray,
    axis: int,
    axes: np.ndarray,
    slopes: np.ndarray,
    places: np.ndarray,
    cursors: np.ndarray,
    zero: int,
    sums: np.ndarray,
) -> None:
    """Count the sequences b, b a and b a b on each line, in the type of `zero`, for the families along `axis`."""
    for family in range(len(axes)):
        n_lines = shared_lines(shapes, pair, axis, slopes[family], places) if axes[family] == axis else 0
        n_steps = shapes[pair[1], axis] if n_lines > 0 else 0
        for step in range(n_steps):
            a_step = _argument_step(shapes, pair, axis, step)
            a_place = places[0, a_step + 1] if a_step < shapes[pair[0], axis] else 0
            cursors[step, 0], cursors[step, 1] = _cursor(a, a_step, a_place)
            cursors[step, 2], cursors[step, 3] = _cursor(b, step, places[1, step + 1])
        for line in range(0, n_lines, _LANES):
            a_words = a.reshape(-1)[line // _LANES :]
            b_words = b.reshape(-1)[line // _LANES :]
            singles = doubles = triples = simd.zeros(type(zero), _LANES)
            for step in range(n_steps):
                a_bits = _load_bits(a_words, cursors[step, 0], cursors[step, 1])
                b_bits = _load_bits(b_words, cursors[step, 2], cursors[step, 3])
                if a_bits | b_bits:
                    in_b = simd.from_bits(b_bits)
                    triples = simd.where(in_b, triples + doubles, triples)
                    doubles = simd.where(simd.from_bits(a_bits), doubles + singles, doubles)
                    singles = simd.where(in_b, singles + 1, singles)
            sums[family] += simd.total(simd.cast(triples, np.float64))


@jit
def _sweep_memberships(
    a: np.ndarray,
    b: np.ndarray,
    shapes: np.ndarray,
    pair: np.ndarray,
    axis: int,
    axes: np.ndarray,
    slopes: np.ndarray,
    places: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Do as `_sweep_bits` does, with products of memberships. All terms are positive, so none cancel."""
    for family in range(len(axes)):
        n_lines = shared_lines(shapes, pair, axis, slopes[family], places) if axes[family] == axis else 0
        for line in range(0, n_lines, _LANES):
            singles = doubles = triples = simd.zeros(np.float64, _LANES)
            for step in range(shapes[pair[1], axis]):
                a_step = _argument_step(shapes, pair, axis, step)
                in_a = _load_lines(a, a_step, line + places[0, np.uintp(a_step + 1)])
                in_b = _load_lines(b, step, line + places[1, np.uintp(step + 1)])
                triples = simd.multiply_add(in_b, doubles, triples)
                doubles = simd.multiply_add(in_a, singles, doubles)
                singles = singles + in_b
            sums[family] += simd.total(triples)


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
