"""These loops measure how much of one raster has another on both sides, along digital lines.

`lines` defines families, steps and places. Enlacement follows a *strip* of 64 adjacent lines at once, one in each lane
of a vector; a crisp object is packed into bits for that. Enclosure visits only the ends of runs; see `run_ends`.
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
# Along a line of up to this many steps, the count of sequences fits 32 bits: it is at most the length's cube over 6.
_MAX_STEPS_FOR_INT32 = 2300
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


class _PackedRaster(NamedTuple):
    """This record holds a crisp raster as bits, with a row for each step and a bit for each place."""

    words: np.ndarray  # (steps, words) uint64
    margin: int  # the zero bits before each row's first place; at least as many follow its last
    cursors: (
        np.ndarray
    )  # (steps,) uint64 scratch: the flat bit position of a family's first line at each step


class _FamilyEnds(NamedTuple):
    """This scratch holds the run ends of one pair on one family of lines."""

    places: np.ndarray  # (2, steps), from `shared_lines`
    found: np.ndarray  # (2, ends): the marks and the steps of one side, from `ends_on_lines`
    spans: np.ndarray  # (lines, 2): where the referent first starts and last stops on each line


def enlacement_sums(objects: Batch, pairs: np.ndarray, lines: Lines) -> np.ndarray:
    """Return (pairs, families): the number of sequences b, a, b of pixels along the lines, or their summed products."""
    sums = np.zeros((len(pairs), len(lines.axes)))
    longest = int(objects.shapes.max())
    places = np.empty((2, longest + 2), np.int64)
    zero = np.int32(0) if longest <= _MAX_STEPS_FOR_INT32 else np.int64(0)
    for pair, pair_sums in zip(pairs, sums, strict=True):
        a = objects[int(pair[ARGUMENT])]
        b = objects[int(pair[REFERENT])]
        for axis in range(2):
            sweep = _Sweep(objects.shapes, pair, axis, lines.axes, lines.slopes, places)
            if objects.values.dtype == np.uint8:
                _sweep_bits(_pack(a, axis), _pack(b, axis), sweep, zero, pair_sums)
            else:
                _sweep_memberships(_pad(a, axis), _pad(b, axis), sweep, pair_sums)
    return sums


def _pack(raster: np.ndarray, axis: int) -> _PackedRaster:
    """Pack a uint8 raster of zeros and ones into bits, with a row for each step along `axis`."""
    n_steps = raster.shape[axis]
    n_places = raster.shape[1 - axis]
    # A line moves sideways by at most one place a step, so no strip through the raster can leave this margin.
    margin_words = n_steps // _LANES + 3
    words = np.zeros((n_steps, n_places // _LANES + 1 + 2 * margin_words), "<u8")
    if axis == 0:
        packed = np.packbits(raster, axis=1, bitorder="little")
        words[:, margin_words:].view(np.uint8)[:, : packed.shape[1]] = packed
    else:
        _pack_columns(raster, margin_words, np.empty(n_steps, np.uint64), words)
    return _PackedRaster(words, margin_words * _LANES, np.empty(n_steps, np.uint64))


@jit
def _pack_columns(raster: np.ndarray, first_word: int, column_bits: np.ndarray, words: np.ndarray) -> None:
    """Write each column of a raster as the bits of a row of `words`, from `first_word` on. `column_bits` is scratch."""
    height, width = raster.shape
    for top in range(0, height, _LANES):
        for x in range(width):
            column_bits[x] = 0
        for bit in range(min(_LANES, height - top)):
            row = raster[top + bit]
            for x in range(width):
                column_bits[x] |= np.uint64(row[x]) << np.uint64(bit)
        for x in range(width):
            words[x, first_word + top // _LANES] = column_bits[x]


def _pad(raster: np.ndarray, axis: int) -> np.ndarray:
    """Return a raster with a row for each step along `axis`, `_LANES` zeros on both sides, and a last row of zeros."""
    padded = np.zeros((raster.shape[axis] + 1, raster.shape[1 - axis] + 2 * _LANES), raster.dtype)
    padded[:-1, _LANES:-_LANES] = raster.T if axis else raster
    return padded


@inline
def _set_cursors(raster: _PackedRaster, places: np.ndarray) -> None:
    """Point a raster's cursors at the first line of a family, given the raster's row of `shared_lines`' places.

    A *family* is the parallel digital lines of one direction, and a *step* is one row of the packed raster.
    `places[step + 1]` is the first line's column in that row, and the *cursor* its bit position in the flat words.
    """
    row_bits = raster.words.shape[1] * _LANES
    for step in range(len(raster.cursors)):
        raster.cursors[step] = step * row_bits + raster.margin + places[step + 1]


@inline
def _load_bits(words: np.ndarray, position: int) -> int:
    """Return the 64 bits of flat `words` from a uint64 bit position on."""
    word = position >> np.uint64(6)
    low = words[word] >> (position & np.uint64(63))
    # Shifting in two steps avoids a shift by 64, which is undefined.
    high = (words[word + np.uint64(1)] << np.uint64(1)) << (~position & np.uint64(63))
    return low | high


@inline
def _add_where(totals: Any, addend: Any, bits: int) -> Any:
    """Return a vector of totals, with `addend` added in the lanes whose bit is set.

    Most strips are wholly outside or inside an object. Those skip the mask, which is slow to build without AVX-512.
    """
    if bits == 0:
        return totals
    if ~bits == 0:
        return totals + addend
    return simd.where(simd.from_bits(bits), totals + addend, totals)


@inline
def _count_pixels(words: np.ndarray, cursors: np.ndarray, zero: int) -> Any:
    """Return a vector, in the type of `zero`, of the set bits that each line of a strip meets at these cursors.

    A *strip* is 64 adjacent digital lines, one in each lane. A *cursor* is the bit position in the flat `words` at
    which it crosses one row of a packed raster.
    """
    counts = simd.zeros(type(zero), _LANES)
    for step in range(len(cursors)):
        counts = _add_where(counts, 1, _load_bits(words, cursors[step]))
    return counts


@jit
def _sweep_bits(a: _PackedRaster, b: _PackedRaster, sweep: _Sweep, zero: int, sums: np.ndarray) -> None:
    """Add to `sums` the number of sequences b, a, b of pixels on the lines of each family along the sweep's axis.

    `a` is the argument and `b` the referent, packed as bits with a row for each *step* along the axis. A *family* is
    the parallel digital lines of one direction, and a *strip* is 64 adjacent ones, one in each lane. A *cursor* is the
    bit position of the family's first line in one row. The three pixels of a sequence need not be adjacent.

    Each line keeps running counts, in the type of `zero`, of the sequences b, then b a, then b a b so far. Before and
    after the steps of the argument's bounding box, only the referent's pixels need counting.
    """
    # Both bounding boxes cover the referent's steps from `first` to before `stop`.
    offset = step_offset(sweep.pair, sweep.axis)
    first = max(offset, 0)
    stop = min(offset + len(a.cursors), len(b.cursors))
    if first >= stop:
        return
    a_cursors = a.cursors[first - offset : stop - offset]
    b_cursors = b.cursors[first:stop]

    for family in range(len(sweep.axes)):
        if sweep.axes[family] != sweep.axis:
            continue
        n_lines = shared_lines(sweep.shapes, sweep.pair, sweep.axis, sweep.slopes[family], sweep.places)
        if n_lines <= 0:
            continue
        _set_cursors(a, sweep.places[ARGUMENT])
        _set_cursors(b, sweep.places[REFERENT])
        for line in range(0, n_lines, _LANES):
            # Each strip lies one word further along the rows than the one before.
            a_words = a.words.reshape(-1)[line // _LANES :]
            b_words = b.words.reshape(-1)[line // _LANES :]
            n_b = _count_pixels(b_words, b.cursors[:first], zero)
            n_ba = simd.zeros(type(zero), _LANES)
            n_bab = simd.zeros(type(zero), _LANES)
            for step in range(len(b_cursors)):
                a_bits = _load_bits(a_words, a_cursors[step])
                b_bits = _load_bits(b_words, b_cursors[step])
                n_bab = _add_where(n_bab, n_ba, b_bits)
                n_ba = _add_where(n_ba, n_b, a_bits)
                n_b = _add_where(n_b, 1, b_bits)
            n_bab = n_bab + n_ba * _count_pixels(b_words, b.cursors[stop:], zero)
            sums[family] += simd.total(simd.cast(n_bab, np.float64))


@inline
def _load_strip(padded: np.ndarray, step: int, place: int) -> Any:
    """Return a vector of one step's values from `place` on, in the result of `_pad`. Outside the raster they are 0."""
    column = min(max(place + _LANES, 0), padded.shape[1] - _LANES)
    return simd.load(padded, step * padded.shape[1] + column, _LANES)


@jit
def _sweep_memberships(a: np.ndarray, b: np.ndarray, sweep: _Sweep, sums: np.ndarray) -> None:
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
                # A negative step is huge as an unsigned number, so both ends fall on the argument's row of zeros.
                a_step = np.int64(min(np.uintp(step - offset), zero_row))
                in_a = _load_strip(a, a_step, line + places[ARGUMENT, np.uintp(a_step + 1)])
                in_b = _load_strip(b, step, line + places[REFERENT, np.uintp(step + 1)])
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
