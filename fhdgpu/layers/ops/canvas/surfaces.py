"""Histograms of a canvas's local ternary patterns and of its colors. Twin of surfaces.cu."""

from typing import Any

import numpy as np

from fhdgpu.forces.ops import OUTSIDE
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner
from fhdgpu.runtime.cpu.stack import local_zeros

from ..soft_bins import add_color
from . import (
    CELL,
    CELLS,
    COLOR_POSITIONS,
    COLOR_WEIGHTS,
    CONTRASTS,
    HALF_COVERED,
    HIGH_CONTRAST,
    LOW_CONTRAST,
    MARGIN,
    MEDIUM_CONTRAST,
    MIN_FLAT_FRACTION,
    N_PATTERNS,
    PATTERN_SETS,
    PLAIN,
    PLAIN_FLAT_FRACTION,
    SIDE,
    CanvasPlane,
    Column,
    PatternSet,
)
from .binning import (
    COVERAGE_START,
    PLANE_SIZE,
    block_total,
    cell_corner,
    cell_is_inside,
    middle_total,
)

_LANES = 32
#: A pixel's *code* combines its contrast with its patterns of brighter and of darker neighbors.
_N_CODES = CONTRASTS * N_PATTERNS * N_PATTERNS
#: The code of a pixel that has a neighbor outside the object.
_NO_CODE = _N_CODES
_N_COUNTERS = _N_CODES + 1
#: Neighbors often have one code. Counting in this many copies keeps their increments from waiting on each other.
_COPIES = 4
#: The number of counts for each `PatternSet`: brighter and darker patterns, at each contrast.
_COUNTS_PER_SET = 2 * CONTRASTS * N_PATTERNS


@inline
def _load(canvas: np.ndarray, pixel: int) -> Any:
    """Return `_LANES` consecutive pixels of a canvas as an int16 vector."""
    return simd.cast(simd.load(canvas, pixel, _LANES), np.int16)


@inline
def _as_ones(mask: Any) -> Any:
    """Return an int16 vector with 1 where a mask is true, and 0 elsewhere."""
    return simd.where(mask, simd.zeros(np.int16, _LANES) + 1, 0)


@inline
def _uniform_patterns(canvas: np.ndarray, pixel: int, neighbors: Any, thresholds: Any, brighter: bool) -> Any:
    """Return the rotation-invariant uniform binary pattern of each of `_LANES` pixels.

    That is how many of the eight `neighbors`, which are offsets in circular order, are above the pixel's threshold
    (or below it, unless `brighter`). If they do not form one arc, it is the last pattern instead.
    """
    n_beyond = simd.zeros(np.int16, _LANES)
    n_changes = simd.zeros(np.int16, _LANES)
    last = _load(canvas, pixel + neighbors[7])
    was_beyond = last > thresholds if brighter else last < thresholds
    for neighbor in range(8):
        value = _load(canvas, pixel + neighbors[neighbor])
        is_beyond = value > thresholds if brighter else value < thresholds
        n_beyond += _as_ones(is_beyond)
        n_changes += _as_ones(is_beyond != was_beyond)
        was_beyond = is_beyond
    return simd.where(n_changes <= 2, n_beyond, N_PATTERNS - 1)


@inner
def _list_codes(canvas: np.ndarray, settings: PatternSet, codes: np.ndarray) -> int:
    """List the texture codes of a canvas's pixels, and return their number, which is a multiple of `_LANES`.

    A *code* packs three numbers about a pixel's eight neighbors: the class of their total difference from it, and the
    uniform binary patterns of those that are brighter, and darker, by more than the threshold. `settings` gives that
    threshold, the plane of the flat `canvas`, and the neighbors' distance. A pixel that has a neighbor outside the
    object gets `_NO_CODE`, and vectors that hold only such pixels are left out.
    """
    straight = settings.straight
    diagonal = settings.diagonal
    neighbors = (
        straight,
        diagonal - diagonal * SIDE,
        -straight * SIDE,
        -diagonal - diagonal * SIDE,
        -straight,
        diagonal * SIDE - diagonal,
        straight * SIDE,
        diagonal * SIDE + diagonal,
    )
    count = 0
    for start in range(MARGIN * SIDE, (SIDE - MARGIN) * SIDE, _LANES):
        least_coverage = simd.load(canvas, COVERAGE_START + start, _LANES)
        for neighbor in range(8):
            coverage = simd.load(canvas, COVERAGE_START + start + neighbors[neighbor], _LANES)
            least_coverage = simd.minimum(least_coverage, coverage)
        is_interior = least_coverage > HALF_COVERED - 1
        if not simd.bits(is_interior):
            continue
        pixel = settings.plane * PLANE_SIZE + start
        center = _load(canvas, pixel)
        total_difference = simd.zeros(np.int16, _LANES)
        for neighbor in range(8):
            total_difference += simd.absolute(_load(canvas, pixel + neighbors[neighbor]) - center)
        contrast = _as_ones(total_difference > LOW_CONTRAST)
        contrast += _as_ones(total_difference > MEDIUM_CONTRAST)
        contrast += _as_ones(total_difference > HIGH_CONTRAST)
        brighter = _uniform_patterns(
            canvas, pixel, neighbors, center + settings.threshold, brighter=np.bool_(True)
        )
        darker = _uniform_patterns(
            canvas, pixel, neighbors, center - settings.threshold, brighter=np.bool_(False)
        )
        code = (contrast * N_PATTERNS + brighter) * N_PATTERNS + darker
        simd.store(codes, count, simd.where(is_interior, code, _NO_CODE))
        count += _LANES
    return count


@inner
def _count_codes(codes: np.ndarray, counts: np.ndarray) -> int:
    """Add the codes to the (2, CONTRASTS, N_PATTERNS) histogram at `counts[0]`, and return the fraction that are 0.

    A *code* is (contrast · N_PATTERNS + brighter) · N_PATTERNS + darker, from a pixel's class of contrast and its
    binary patterns of brighter and of darker neighbors. The histogram's halves count those two patterns. The
    fraction is in 1/`PLAIN`.
    """
    code_counts = local_zeros((_COPIES, _N_COUNTERS), np.int32)
    for step in range(len(codes) // _COPIES):
        for copy in range(_COPIES):
            code_counts[copy, np.uintp(codes[step * _COPIES + copy])] += 1
    totals = code_counts[0]
    for copy in range(1, _COPIES):
        for code in range(_N_COUNTERS):
            totals[code] += code_counts[copy, code]
    for contrast in range(CONTRASTS):
        for brighter in range(N_PATTERNS):
            for darker in range(N_PATTERNS):
                n_pixels = totals[(contrast * N_PATTERNS + brighter) * N_PATTERNS + darker]
                counts[contrast * N_PATTERNS + brighter] += n_pixels
                counts[(CONTRASTS + contrast) * N_PATTERNS + darker] += n_pixels
    return PLAIN * totals[0] // max(len(codes) - totals[_NO_CODE], 1)


@inline
def _plainness(flat_fraction: int) -> int:
    """Return from 0 to `PLAIN` how little texture an object has.

    It rises with the fraction of pixels that equal all their neighbors, which have the code 0 at the threshold 0.
    """
    fraction = min(max(flat_fraction, MIN_FLAT_FRACTION), PLAIN_FLAT_FRACTION)
    return PLAIN * (fraction - MIN_FLAT_FRACTION) // (PLAIN_FLAT_FRACTION - MIN_FLAT_FRACTION)


@inline
def _is_fully_covered(canvas: np.ndarray, corner: int) -> bool:
    """Return whether the object covers all of the cell whose top left pixel is `corner`."""
    least = simd.load(canvas, COVERAGE_START + corner, CELL)
    for row in range(1, CELL):
        least = simd.minimum(least, simd.load(canvas, COVERAGE_START + corner + row * SIDE, CELL))
    return not simd.bits(least < 255)


@inline
def _color_position(canvas: np.ndarray, plane: int, pixel: int) -> int:
    """Return the position in the color histogram of one plane's mean over the 2 × 2 pixels from `pixel` on.

    The position is in sixteenths of a bin, along that plane's axis.
    """
    mean = (block_total(canvas, plane * PLANE_SIZE + pixel) + 2) >> 2
    return np.int64(COLOR_POSITIONS[plane, np.uintp(mean)])


@inner
def count_surfaces(
    canvas: np.ndarray, edge_levels: np.ndarray, counts: np.ndarray, channel: np.ndarray
) -> None:
    """Add a canvas's histograms of local ternary patterns and of colors to its row `counts`.

    A *canvas* is an object resampled to a fixed size, and is divided into cells of 4 × 4 pixels. The row also gets
    the *plainness*, which is high for an object without texture. Colors are counted by blocks of 2 × 2 pixels, with
    more weight in cells that have higher `edge_levels`. `channel` gets the luma in the middle of each cell inside the
    object. Both are (CELLS, CELLS) uint8.
    """
    codes = local_zeros((PLANE_SIZE,), np.int16)
    for set_index in range(len(PATTERN_SETS)):
        n_codes = _list_codes(canvas, PATTERN_SETS[set_index], codes)
        first = Column.PATTERNS.value + set_index * _COUNTS_PER_SET
        flat_fraction = _count_codes(codes[:n_codes], counts[first:])
        if set_index == 0:
            counts[Column.PLAINNESS.value] = _plainness(flat_fraction)
    for row in range(1, CELLS - 1):
        for column in range(1, CELLS - 1):
            corner = cell_corner(row, column)
            if cell_is_inside(canvas, corner):
                channel[row, column] = min(middle_total(canvas, corner) >> 2, OUTSIDE - 1)
            # The contour's edges say nothing about color, and its pixels may hold some of the background's.
            edge_level = edge_levels[row, column] if _is_fully_covered(canvas, corner) else 0
            weight = np.int64(COLOR_WEIGHTS[edge_level])
            for pixel in (corner, corner + 2, corner + 2 * SIDE, corner + 2 * SIDE + 2):
                # With this much coverage, each of the block's four pixels has a color.
                if block_total(canvas, COVERAGE_START + pixel) > 3 * 255:
                    luma = _color_position(canvas, np.int64(CanvasPlane.LUMA.value), pixel)
                    red = _color_position(canvas, np.int64(CanvasPlane.RED_GREEN.value), pixel)
                    yellow = _color_position(canvas, np.int64(CanvasPlane.YELLOW_BLUE.value), pixel)
                    add_color(counts, np.int64(Column.COLORS.value), luma, red, yellow, weight)
