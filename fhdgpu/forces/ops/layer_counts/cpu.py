"""The constant-force histograms of all pairs of layers of a label map, in one sweep along each digital line.

At the constant force, a bin counts the pairs of pixels on one line in which the argument's pixel comes after the
referent's. A vector holds a strip of 32 neighboring lines. Four layers are swept at a time: their running counts and
the six ordered sums between them stay in registers. The opposite orders follow from each line's totals.
"""

from typing import Any, NamedTuple

import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner, jit

from .. import OUTSIDE, Lines
from ..lines import GRID_MARGIN, STRIP_WIDTH, grid_size, lay_out_steps, line_shift

# The number of steps in a chunk. An ordered sum within a chunk, at most steps² / 4, fits 16 bits.
_CHUNK_STEPS = 256


class _SweepScratch(NamedTuple):
    """The working memory of a sweep."""

    grid: np.ndarray  # uint8: one label map, from `lay_out_steps`
    shifts: np.ndarray  # (steps,) int64: line i is at the place `i + shifts[step]`; none is positive
    totals: np.ndarray  # (4, lines) int32: the pixels of each of the four layers on each line
    # (4, 4) int64: for i < j, the pairs on a line whose pixel of layer i is after that of j.
    later: np.ndarray


def layer_counts(label_maps: Batch, n_layers: int, lines: Lines) -> np.ndarray:
    """Return (maps, histograms, directions) int64: twice the number of ordered pixel pairs in each direction.

    The histograms are in the order of `layer_pairs`. A pixel with itself counts as half a pair.
    """
    counts = np.empty((len(label_maps), n_layers * (n_layers + 1) // 2, lines.n_directions), np.int64)
    heights, widths = label_maps.shapes.T
    longest_side = int(label_maps.shapes.max(initial=0))
    scratch = _SweepScratch(
        grid=np.empty(int(grid_size.py_func(heights, widths).max(initial=0)), np.uint8),
        shifts=np.empty(longest_side, np.int64),
        totals=np.empty((4, 2 * longest_side + 2 * STRIP_WIDTH), np.int32),
        later=np.empty((4, 4), np.int64),
    )
    families = lines.axes, lines.slopes, lines.bins
    _sweep_maps(label_maps.values, label_maps.offsets, label_maps.shapes, n_layers, families, scratch, counts)
    return counts


@inline
def _add_to_totals(totals: np.ndarray, layer: int, first_line: int, count: Any) -> tuple[Any, Any]:
    """Add a chunk's uint16 counts to a strip's totals. Return the counts and the earlier totals, both as int32."""
    start = layer * totals.shape[1] + first_line
    before = simd.load(totals, start, STRIP_WIDTH)
    widened = simd.cast(count, np.int32)
    simd.store(totals, start, before + widened)
    return widened, before


@inline
def _ordered_pairs(within_chunk: Any, count: Any, other_before: Any) -> int:
    """Return a strip's ordered pairs that end in a chunk: those within it, and those that began in earlier chunks."""
    return simd.total(simd.cast(within_chunk, np.int32) + count * other_before)


@inner
def _sweep_four_layers(
    scratch: _SweepScratch, n_steps: int, n_places: int, n_lines: int, layers: tuple[int, int, int, int]
) -> None:
    """Follow one family of lines through `scratch.grid`, and fill `scratch.totals` and `scratch.later` for `layers`.

    The grid has `n_steps` rows of `n_places` labels, with `GRID_MARGIN` of padding between rows, and `n_lines`
    parallel lines cross it. `totals[i]` becomes each line's pixels of `layers[i]`. For i < j, `later[i, j]` becomes
    the pairs on one line in which the pixel of `layers[i]` comes after that of `layers[j]`.
    """
    grid, shifts, totals, later = scratch
    for i in range(4):
        for j in range(4):
            later[i, j] = 0
        for first_line in range(0, n_lines, STRIP_WIDTH):
            simd.store(totals, i * totals.shape[1] + first_line, simd.zeros(np.int32, STRIP_WIDTH))

    pitch = n_places + GRID_MARGIN
    for start in range(0, n_steps, _CHUNK_STEPS):
        stop = min(start + _CHUNK_STEPS, n_steps)
        # Only the strips that cross the map during this chunk are followed.
        lowest_shift = min(shifts[start], shifts[stop - 1])
        highest_shift = max(shifts[start], shifts[stop - 1])
        first_strip = -highest_shift // STRIP_WIDTH
        for first_line in range(first_strip * STRIP_WIDTH, n_places - lowest_shift, STRIP_WIDTH):
            # On each line, `count2` is the pixels of layer 2 so far, and `after12` the pairs with 1 after 2.
            count0 = count1 = count2 = count3 = simd.zeros(np.uint16, STRIP_WIDTH)
            after01 = after02 = after03 = after12 = after13 = after23 = simd.zeros(np.uint16, STRIP_WIDTH)
            for step in range(start, stop):
                column = first_line + shifts[np.uintp(step)] + GRID_MARGIN
                if np.uintp(column) >= np.uintp(pitch):  # as unsigned, a negative column is too large
                    continue
                labels = simd.load(grid, step * pitch + column, STRIP_WIDTH)
                is0 = labels == layers[0]
                is1 = labels == layers[1]
                is2 = labels == layers[2]
                after01 = simd.where(is0, after01 + count1, after01)
                after02 = simd.where(is0, after02 + count2, after02)
                after03 = simd.where(is0, after03 + count3, after03)
                after12 = simd.where(is1, after12 + count2, after12)
                after13 = simd.where(is1, after13 + count3, after13)
                after23 = simd.where(is2, after23 + count3, after23)
                count0 = simd.where(is0, count0 + 1, count0)
                count1 = simd.where(is1, count1 + 1, count1)
                count2 = simd.where(is2, count2 + 1, count2)
                count3 = simd.where(labels == layers[3], count3 + 1, count3)

            added0, _ = _add_to_totals(totals, 0, first_line, count0)
            added1, before1 = _add_to_totals(totals, 1, first_line, count1)
            added2, before2 = _add_to_totals(totals, 2, first_line, count2)
            _, before3 = _add_to_totals(totals, 3, first_line, count3)
            later[0, 1] += _ordered_pairs(after01, added0, before1)
            later[0, 2] += _ordered_pairs(after02, added0, before2)
            later[0, 3] += _ordered_pairs(after03, added0, before3)
            later[1, 2] += _ordered_pairs(after12, added1, before2)
            later[1, 3] += _ordered_pairs(after13, added1, before3)
            later[2, 3] += _ordered_pairs(after23, added2, before3)


@inline
def _pairs_in_any_order(totals: np.ndarray, i: int, j: int, n_lines: int) -> int:
    """Return the pairs of pixels of the layers i and j that share a line: the dot product of their totals."""
    pairs = simd.zeros(np.int64, 8)
    for line in range(0, n_lines, 8):
        first = simd.cast(simd.load(totals, i * totals.shape[1] + line, 8), np.int64)
        second = simd.cast(simd.load(totals, j * totals.shape[1] + line, 8), np.int64)
        pairs += first * second
    return simd.total(pairs)


@inline
def _histogram_of(a: int, b: int, n_layers: int) -> int:
    """Return the position of the layers a ≤ b in `layer_pairs`: each layer with itself, then the pairs row by row."""
    if a == b:
        return a
    pairs_of_earlier_layers = a * (2 * n_layers - a - 1) // 2
    return n_layers + pairs_of_earlier_layers + b - a - 1


@inline
def _sweep_family(
    scratch: _SweepScratch,
    shape: tuple[int, int],
    slope: float,
    n_layers: int,
    forward: int,
    counts: np.ndarray,
) -> None:
    """Fill the bin `forward`, and the opposite one, of one map's (histograms, directions) `counts`.

    The map is in `scratch.grid`, and `shape` is its number of steps and of places.
    """
    n_steps, n_places = shape
    shifts = scratch.shifts
    highest_shift = max(line_shift(0, n_steps, slope), line_shift(n_steps - 1, n_steps, slope))
    for step in range(n_steps):
        shifts[step] = line_shift(step, n_steps, slope) - highest_shift
    n_lines = n_places - min(shifts[0], shifts[n_steps - 1])
    n_directions = counts.shape[1]
    backward = (forward + n_directions // 2) % n_directions

    # The layers are taken in twos, and every two such couples are swept together, so any two layers meet.
    for low in range(0, max(n_layers - 2, 1), 2):
        for high in range(low + 2, max(n_layers, 3), 2):
            layers = (low, low + 1, high, high + 1)
            _sweep_four_layers(scratch, n_steps, n_places, n_lines, layers)
            for i in range(4):
                for j in range(i, 4):
                    if layers[j] >= n_layers:
                        break
                    n_pairs = _pairs_in_any_order(scratch.totals, i, j, n_lines)
                    # Within one layer, half of the pairs go each way, so twice that is all of them.
                    twice_ahead = n_pairs if i == j else 2 * scratch.later[i, j]
                    histogram = _histogram_of(layers[i], layers[j], n_layers)
                    counts[histogram, forward] = twice_ahead
                    counts[histogram, backward] = 2 * n_pairs - twice_ahead


@jit
def _sweep_maps(
    label_maps: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    n_layers: int,
    families: tuple[np.ndarray, np.ndarray, np.ndarray],
    scratch: _SweepScratch,
    counts: np.ndarray,
) -> None:
    """Fill the `counts` of `layer_counts` for a batch of maps. `families` is the axes, slopes and bins of `Lines`."""
    axes, slopes, bins = families
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        for axis in range(2):
            lay_out_steps(label_maps[offsets[image] :], height, width, axis, np.int64(OUTSIDE), scratch.grid)
            shape = shapes[image, axis], shapes[image, 1 - axis]
            for family in range(len(axes)):
                if axes[family] == axis:
                    _sweep_family(scratch, shape, slopes[family], n_layers, bins[family], counts[image])
