"""Histograms of a canvas's outline: its curvature at several scales, its normals and its chords.

Twin of contours.cu. The outline is sampled at each side of a pixel that parts the object from the outside,
on the object's own raster, which keeps teeth that are too fine for the canvas. The canvas's blurred
coverage there measures curvature: it is under one half where the outline is convex at that scale.
"""

import numpy as np

from ..canvas import (
    CELL,
    CELLS,
    CHORD_ANGLE_BINS,
    CHORD_ANGLE_PAIRS,
    CURVATURE_BINS,
    CURVATURE_POSITIONS,
    GYRATION,
    LENGTH_POSITIONS,
    MARGIN,
    MAX_ELEMENT_LENGTH,
    MIDDLE_SCALE,
    NORMAL_CURVATURE_BINS,
    SCALES,
    SECTORS,
    SIDE,
    SUBPIXELS,
    CanvasPlacement,
    Column,
    ContourElement,
)
from ..data import Batch
from ..tables import BIN_STEPS
from . import simd
from .binning import (
    COVERAGE,
    LANES,
    add_to_grid,
    directions,
    lengths,
    negated,
    quotients,
    share_of,
)
from .canvas import toward_zero
from .jit import inline, inner, jit

_AREA = SIDE * SIDE
_WIDEST = 2 << (SCALES - 1)  # how far the widest blur reaches
_BLUR_LANES = 32
_FARTHEST = (SIDE // 2 - MARGIN) * 16  # A stalk that reaches into the margin is sampled where it is cut off.
_LENGTH, _X, _Y, _NORMAL_X, _NORMAL_Y = (field.value for field in ContourElement)
_MOST_PIECES = CELLS * CELLS


def count_outlines(objects: Batch, canvases: np.ndarray, placements: np.ndarray, counts: np.ndarray) -> None:
    """Fill in the counts of normals, curvatures and chords."""
    _count_outlines(
        objects.values.view(np.uint32).reshape(-1),
        objects.offsets,
        objects.shapes,
        canvases,
        placements,
        counts,
        np.empty((SCALES, _AREA), np.uint8),
        np.zeros(SIDE + 2 * _WIDEST, np.uint16),
        np.empty((_MOST_PIECES, len(ContourElement)), np.int64),
        np.zeros((len(ContourElement), _MOST_PIECES), np.int32),
        np.empty((2, _MOST_PIECES), np.int32),
    )


@inner
def _blur(source: np.ndarray, step: int, row: np.ndarray, target: np.ndarray) -> None:
    """Apply the binomial filter 1 4 6 4 1 along both axes, with its taps `step` pixels apart."""
    for y in range(SIDE):
        for x in range(0, SIDE, _BLUR_LANES):
            total = simd.zeros(np.uint16, _BLUR_LANES)
            for tap in range(-2, 3):
                if 0 <= y + tap * step < SIDE:
                    values = simd.load(source, (y + tap * step) * SIDE + x, _BLUR_LANES)
                    total += simd.cast(values, np.uint16) * _binomial(tap)
            simd.store(row, _WIDEST + x, total)
        for x in range(0, SIDE, _BLUR_LANES):
            total = simd.zeros(np.uint16, _BLUR_LANES) + 128
            for tap in range(-2, 3):
                total += simd.load(row, _WIDEST + x + tap * step, _BLUR_LANES) * _binomial(tap)
            simd.store(target, y * SIDE + x, simd.cast(total >> 8, np.uint8))


@inline
def _binomial(tap: int) -> int:
    return 6 if tap == 0 else 4 if abs(tap) == 1 else 1


@inline
def _sample(plane: np.ndarray, y: int, x: int) -> int:
    """Return 256 times a plane's value, by bilinear interpolation. Coordinates are in 1/16 pixel."""
    at = (y >> 4) * SIDE + (x >> 4)
    right = x & 15
    upper = plane[np.uintp(at)] * (16 - right) + plane[np.uintp(at + 1)] * right
    lower = plane[np.uintp(at + SIDE)] * (16 - right) + plane[np.uintp(at + SIDE + 1)] * right
    return upper * (16 - (y & 15)) + lower * (y & 15)


@inline
def _unit(right: int, up: int) -> tuple[int, int]:
    """Return a vector scaled to a length just under 64."""
    size = np.int64(np.sqrt(np.float64(right * right + up * up))) + 1
    return toward_zero(64 * right, size), toward_zero(64 * up, size)


@inline
def _add_normal(counts: np.ndarray, curvature: int, right: int, up: int, length: int) -> None:
    lanes = simd.zeros(np.int32, 1)
    angle = simd.total(directions(lanes + right, lanes + up))
    row = curvature * (NORMAL_CURVATURE_BINS - 1) // (CURVATURE_BINS - 1)
    for downward in range(2):
        weight = length * share_of(row, downward)
        first = Column.NORMALS + ((row >> 4) + downward) * SECTORS
        counts[np.uintp(first + (angle >> 4))] += weight * share_of(angle, 0)
        counts[np.uintp(first + ((angle >> 4) + 1) % SECTORS)] += weight * share_of(angle, 1)


@inner
def _add_sample(blurred: np.ndarray, below: int, beside: int, counts: np.ndarray, sums: np.ndarray) -> None:
    """Count a side of a pixel, whose middle is `below` and `on_gpu_of` the canvas's center by so many 1/16 pixels."""
    below = min(max(below, -_FARTHEST), _FARTHEST)
    beside = min(max(beside, -_FARTHEST), _FARTHEST)
    y = (SIDE - 1) * 8 + below
    x = (SIDE - 1) * 8 + beside
    finest = blurred[0]
    right, up = _unit(
        _sample(finest, y, x - 16) - _sample(finest, y, x + 16),
        _sample(finest, y + 16, x) - _sample(finest, y - 16, x),
    )
    # A slanted outline has more sides of pixels than an upright one, so each counts for less.
    length = 1024 // max(abs(right) + abs(up), 64)

    finer = 0
    for scale in range(SCALES):
        curvature = CURVATURE_POSITIONS[scale, np.uintp((_sample(blurred[scale], y, x) + 64) >> 7)]
        if scale:
            first = Column.CURVATURES + (scale - 1) * CURVATURE_BINS**2
            add_to_grid(counts, first, CURVATURE_BINS, finer, curvature, length)
        if scale == MIDDLE_SCALE:
            first = Column.CURVATURES + (SCALES - 1) * CURVATURE_BINS**2
            distance = np.int64(np.sqrt(np.float32(below * below + beside * beside)))
            radius = min(
                distance * (CURVATURE_BINS - 1) // (2 * GYRATION), (CURVATURE_BINS - 1) * BIN_STEPS - 1
            )
            add_to_grid(counts, first, CURVATURE_BINS, radius, curvature, length)
            if right or up:
                _add_normal(counts, curvature, right, up, length)
        finer = curvature

    # Each quarter goes to the cell on its side of the sample, so that one on a border favors neither cell.
    for row in ((y + 7) // (16 * CELL), (y + 8) // (16 * CELL)):
        for column in ((x + 7) // (16 * CELL), (x + 8) // (16 * CELL)):
            piece = sums[np.uintp(row * CELLS + column)]
            piece[_LENGTH] += length
            piece[_X] += length * beside
            piece[_Y] -= length * below
            piece[_NORMAL_X] += length * right
            piece[_NORMAL_Y] += length * up


@inline
def _inside_bits(words: np.ndarray, height: int, width: int, y: int, x: int) -> int:
    """Return a bit for each pixel of a run that is inside the object."""
    return simd.bits(simd.load_first(words, y * width + x, LANES, width - x if 0 <= y < height else 0) != 0)


@inner
def _trace(
    words: np.ndarray,
    shape: np.ndarray,
    placement: np.ndarray,
    blurred: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Count the top and the left side of each pixel, wherever they part the object from the outside."""
    height, width = shape
    center_y, center_x, half_step = placement
    sums[:] = 0
    for y in range(height + 1):
        inside = 0
        for first in range(0, width + 1, LANES):
            carried = inside >> (LANES - 1)
            inside = _inside_bits(words, height, width, y, first)
            left = (inside << 1 | carried) & ((1 << LANES) - 1)
            above = _inside_bits(words, height, width, y - 1, first)
            for vertical in (False, True):
                sides = inside ^ (left if vertical else above)
                while sides:
                    x = first + simd.lowest_bit(sides)
                    below = y * SUBPIXELS + (SUBPIXELS // 2 if vertical else 0) - center_y
                    beside = x * SUBPIXELS + (0 if vertical else SUBPIXELS // 2) - center_x
                    below, beside = toward_zero(8 * below, half_step), toward_zero(8 * beside, half_step)
                    _add_sample(blurred, below, beside, counts, sums)
                    sides &= sides - 1


@inner
def _list_pieces(sums: np.ndarray, half_step: int, pieces: np.ndarray) -> int:
    """List the cells' pieces, with positions and lengths in half pixels of the canvas, and count them."""
    count = 0
    for cell in range(len(sums)):
        total = sums[cell, _LENGTH]
        if not total:
            continue
        length = min((total * (SUBPIXELS // 32) // half_step + 1) >> 1, MAX_ELEMENT_LENGTH)
        pieces[_LENGTH, count] = length
        pieces[_X, count] = toward_zero(sums[cell, _X], 8 * total)
        pieces[_Y, count] = toward_zero(sums[cell, _Y], 8 * total)
        mean_right = toward_zero(16 * sums[cell, _NORMAL_X], total)
        mean_up = toward_zero(16 * sums[cell, _NORMAL_Y], total)
        pieces[_NORMAL_X, count], pieces[_NORMAL_Y, count] = _unit(mean_right, mean_up)
        count += length > 0
    return count


@inner
def _count_chords(pieces: np.ndarray, count: int, chords: np.ndarray, counts: np.ndarray) -> None:
    """For each two pieces, count the length of the chord between them and its angles with both normals."""
    for i in range(1, count):
        for first in range(0, i, LANES):
            # Lanes past the last piece hold stale values, whose results are not read.
            right = simd.load(pieces[_X], first, LANES) - pieces[_X, i]
            up = simd.load(pieces[_Y], first, LANES) - pieces[_Y, i]
            length = lengths(right, up)
            own = negated(right * pieces[_NORMAL_X, i] + up * pieces[_NORMAL_Y, i])
            other = right * simd.load(pieces[_NORMAL_X], first, LANES) + up * simd.load(
                pieces[_NORMAL_Y], first, LANES
            )
            most = (length + 1) * 64
            high = quotients((simd.maximum(own, other) + most) * CHORD_ANGLE_BINS, most * 2)
            low = quotients((simd.minimum(own, other) + most) * CHORD_ANGLE_BINS, most * 2)
            simd.store(chords[0], first, length)
            simd.store(chords[1], first, ((high * (high + 1)) >> 1) + low + Column.CHORDS.value)
        for j in range(i):
            position = LENGTH_POSITIONS[np.uintp(chords[0, j])]
            weight = pieces[_LENGTH, i] * pieces[_LENGTH, j]
            at = chords[1, j] + (position >> 4) * CHORD_ANGLE_PAIRS
            counts[np.uintp(at)] += weight * share_of(position, 0)
            counts[np.uintp(at + CHORD_ANGLE_PAIRS)] += weight * share_of(position, 1)


@jit
def _count_outlines(
    words: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    canvases: np.ndarray,
    placements: np.ndarray,
    counts: np.ndarray,
    blurred: np.ndarray,
    scratch_row: np.ndarray,
    sums: np.ndarray,
    pieces: np.ndarray,
    chords: np.ndarray,
) -> None:
    for image in range(len(canvases)):
        canvas = canvases[image]
        coverage = canvas[COVERAGE:]
        for scale in range(SCALES):
            _blur(blurred[scale - 1] if scale else coverage, 1 << scale, scratch_row, blurred[scale])
        _trace(words[offsets[image] :], shapes[image], placements[image], blurred, counts[image], sums)
        n_pieces = _list_pieces(sums, placements[image, CanvasPlacement.HALF_STEP.value], pieces)
        _count_chords(pieces, n_pieces, chords, counts[image])
