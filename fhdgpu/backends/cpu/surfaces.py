"""Histograms of a canvas's local ternary patterns and of its colors. Twin of surfaces.cu."""

from typing import Any

import numpy as np

from ..canvas import (
    CELL,
    CELLS,
    CHROMA_BINS,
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
from . import simd
from .binning import (
    COVERAGE,
    add_to_grid,
    block_total,
    cell_corner,
    cell_is_inside,
    middle_total,
    share_of,
    unsigned,
)
from .jit import inline, inner, jit

_AREA = SIDE * SIDE
_LANES = 32
_CODES = CONTRASTS * N_PATTERNS * N_PATTERNS
_COPIES = 4  # Neighbors often have one code; several tables keep their increments from waiting on each other.


def count_surfaces(canvases: np.ndarray, levels: np.ndarray, counts: np.ndarray, channel: np.ndarray) -> None:
    """Fill in the counts of patterns and colors, the plainness, and the channel of lightness."""
    _count_surfaces(
        canvases,
        counts,
        channel,
        levels,
        np.empty(_AREA, np.int16),
        np.empty((_COPIES, _CODES + 1), np.int32),
    )


@inline
def _load(canvas: np.ndarray, pixel: int) -> Any:
    return simd.cast(simd.load(canvas, pixel, _LANES), np.int16)


@inline
def _ones(condition: Any) -> Any:
    return simd.where(condition, simd.zeros(np.int16, _LANES) + 1, 0)


@inline
def _pattern(canvas: np.ndarray, pixel: int, ring: Any, limit: Any, brighter: bool) -> Any:
    """Return how many neighbors are beyond `limit` if they form one arc, and the last pattern if not."""
    count = changes = simd.zeros(np.int16, _LANES)
    last = _load(canvas, pixel + ring[7])
    previous = last > limit if brighter else last < limit
    for neighbor in range(8):
        value = _load(canvas, pixel + ring[neighbor])
        beyond = value > limit if brighter else value < limit
        count += _ones(beyond)
        changes += _ones(beyond != previous)
        previous = beyond
    return simd.where(changes < 3, count, N_PATTERNS - 1)


@inner
def _list_codes(canvas: np.ndarray, settings: PatternSet, codes: np.ndarray) -> int:
    """List the contrast and both patterns as one code for runs of pixels, and `_CODES` for those outside."""
    plane, straight, diagonal, threshold = settings
    ring = (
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
        least = simd.load(canvas, COVERAGE + start, _LANES)
        for neighbor in range(8):
            least = simd.minimum(least, simd.load(canvas, COVERAGE + start + ring[neighbor], _LANES))
        inside = least > HALF_COVERED - 1
        if not simd.bits(inside):
            continue
        pixel = plane * _AREA + start
        center = _load(canvas, pixel)
        total = simd.zeros(np.int16, _LANES)
        for neighbor in range(8):
            total += unsigned(_load(canvas, pixel + ring[neighbor]) - center)
        contrast = _ones(total > LOW_CONTRAST) + _ones(total > MEDIUM_CONTRAST) + _ones(total > HIGH_CONTRAST)
        brighter = _pattern(canvas, pixel, ring, center + threshold, np.bool_(True))
        darker = _pattern(canvas, pixel, ring, center - threshold, np.bool_(False))
        simd.store(
            codes, count, simd.where(inside, (contrast * N_PATTERNS + brighter) * N_PATTERNS + darker, _CODES)
        )
        count += _LANES
    return count


@inner
def _count_codes(codes: np.ndarray, tallies: np.ndarray, counts: np.ndarray) -> None:
    tallies[:] = 0
    for group in range(len(codes) // _COPIES):
        for copy in range(_COPIES):
            tallies[copy, np.uintp(codes[group * _COPIES + copy])] += 1
    for contrast in range(CONTRASTS):
        for brighter in range(N_PATTERNS):
            for darker in range(N_PATTERNS):
                total = 0
                for copy in range(_COPIES):
                    total += tallies[copy, (contrast * N_PATTERNS + brighter) * N_PATTERNS + darker]
                counts[contrast * N_PATTERNS + brighter] += total
                counts[(CONTRASTS + contrast) * N_PATTERNS + darker] += total


@inner
def _plainness(tallies: np.ndarray) -> int:
    """Rate the share of pixels with the code 0. Without a threshold, those equal all their neighbors."""
    n_counted = n_flat = 0
    for copy in range(_COPIES):
        n_flat += tallies[copy, 0]
        for code in range(_CODES):
            n_counted += tallies[copy, code]
    share = min(max(PLAIN * n_flat // max(n_counted, 1), MIN_FLAT_FRACTION), PLAIN_FLAT_FRACTION)
    return PLAIN * (share - MIN_FLAT_FRACTION) // (PLAIN_FLAT_FRACTION - MIN_FLAT_FRACTION)


@inline
def _is_covered(canvas: np.ndarray, corner: int) -> bool:
    least = simd.load(canvas, COVERAGE + corner, CELL)
    for row in range(1, CELL):
        least = simd.minimum(least, simd.load(canvas, COVERAGE + corner + row * SIDE, CELL))
    return not simd.bits(least < 255)


@inline
def _color_position(canvas: np.ndarray, plane: int, pixel: int) -> int:
    return COLOR_POSITIONS[plane, np.uintp((block_total(canvas, plane * _AREA + pixel) + 2) >> 2)]


@inline
def _add_color(canvas: np.ndarray, pixel: int, weight: int, counts: np.ndarray) -> None:
    luma = _color_position(canvas, CanvasPlane.LUMA.value, pixel)
    red = _color_position(canvas, CanvasPlane.RED_GREEN.value, pixel)
    yellow = _color_position(canvas, CanvasPlane.YELLOW_BLUE.value, pixel)
    first = Column.COLORS + (luma >> 4) * CHROMA_BINS**2
    add_to_grid(counts, first, CHROMA_BINS, red, yellow, weight * share_of(luma, 0))
    add_to_grid(counts, first + CHROMA_BINS**2, CHROMA_BINS, red, yellow, weight * share_of(luma, 1))


@jit
def _count_surfaces(
    canvases: np.ndarray,
    all_counts: np.ndarray,
    channel: np.ndarray,
    levels: np.ndarray,
    codes: np.ndarray,
    tallies: np.ndarray,
) -> None:
    for image in range(len(canvases)):
        canvas, counts = canvases[image], all_counts[image]
        for number in range(len(PATTERN_SETS)):
            n_codes = _list_codes(canvas, PATTERN_SETS[number], codes)
            _count_codes(
                codes[:n_codes], tallies, counts[Column.PATTERNS + number * 2 * CONTRASTS * N_PATTERNS :]
            )
            if number == 0:
                counts[Column.PLAINNESS.value] = _plainness(tallies)
        for row in range(1, CELLS - 1):
            for column in range(1, CELLS - 1):
                corner = cell_corner(row, column)
                if cell_is_inside(canvas, corner):
                    channel[image, row, column] = min(middle_total(canvas, corner) >> 2, 254)
                # The outline's edges say nothing about color, and its pixels may hold some of the background's.
                weight = COLOR_WEIGHTS[levels[image, row, column] if _is_covered(canvas, corner) else 0]
                for pixel in (corner, corner + 2, corner + 2 * SIDE, corner + 2 * SIDE + 2):
                    # With this much coverage, each of the four pixels has a color.
                    if block_total(canvas, COVERAGE + pixel) > 3 * 255:
                        _add_color(canvas, pixel, weight, counts)
