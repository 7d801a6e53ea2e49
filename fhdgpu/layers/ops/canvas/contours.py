"""Histograms of an object's contour: its curvature at several scales, its normals and its chords.

Twin of contours.cu. The contour is sampled at each side of a pixel that separates the object from the outside,
on the object's own raster, which keeps teeth that are too fine for the canvas. The canvas's blurred
coverage there measures curvature: it is under one half where the contour is convex at that scale.
"""

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner
from fhdgpu.runtime.cpu.stack import local_zeros

from ..color_tables import BIN_STEPS
from ..soft_bins import add_to_grid
from . import (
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
    Column,
    ContourElement,
)
from .binning import (
    COVERAGE_START,
    LANES,
    PLANE_SIZE,
    length_and_direction,
    lengths,
    negated,
)
from .centering import Placement, divide_toward_zero

_BINOMIAL = (1, 4, 6, 4, 1)
_BLUR_LANES = 32
#: How far the widest blur reaches, in pixels.
_BLUR_REACH = 2 << (SCALES - 1)
_PADDED_SIDE = SIDE + 2 * _BLUR_REACH
#: A sample is at most this many 1/16 pixels from the middle. A stalk is sampled where the margin cuts it off.
_MAX_OFFSET = (SIDE // 2 - MARGIN) * 16
#: Normals are integer vectors just under this long.
_NORMAL_LENGTH = 64
#: The size of one of the histograms of curvatures.
_CURVATURE_GRID = CURVATURE_BINS * CURVATURE_BINS
_N_CELLS = CELLS * CELLS

_LENGTH = ContourElement.LENGTH.value
_X = ContourElement.X.value
_Y = ContourElement.Y.value
_NORMAL_X = ContourElement.NORMAL_X.value
_NORMAL_Y = ContourElement.NORMAL_Y.value
_N_FIELDS = len(ContourElement)


@inner
def _blur(source: np.ndarray, spacing: int, target: np.ndarray) -> None:
    """Filter a plane with (1, 4, 6, 4, 1) / 16 along both axes, with the taps `spacing` pixels apart."""
    padded_row = local_zeros((_PADDED_SIDE,), np.uint16)  # between the two passes, with zeros on both sides
    for y in range(SIDE):
        for x in range(0, SIDE, _BLUR_LANES):
            total = simd.zeros(np.uint16, _BLUR_LANES)
            for tap in range(len(_BINOMIAL)):
                source_y = y + (tap - 2) * spacing
                if 0 <= source_y < SIDE:
                    values = simd.load(source, source_y * SIDE + x, _BLUR_LANES)
                    total += simd.cast(values, np.uint16) * _BINOMIAL[tap]
            simd.store(padded_row, _BLUR_REACH + x, total)
        for x in range(0, SIDE, _BLUR_LANES):
            # The two passes multiply by 256, and starting from half of that rounds the division.
            total = simd.zeros(np.uint16, _BLUR_LANES) + 128
            for tap in range(len(_BINOMIAL)):
                source_x = x + (tap - 2) * spacing
                total += simd.load(padded_row, _BLUR_REACH + source_x, _BLUR_LANES) * _BINOMIAL[tap]
            simd.store(target, y * SIDE + x, simd.cast(total >> 8, np.uint8))


@inline
def _interpolate(plane: np.ndarray, y: int, x: int) -> int:
    """Return 256 times a plane's value at a point, by bilinear interpolation. Coordinates are in 1/16 pixel."""
    at = (y >> 4) * SIDE + (x >> 4)
    right = x & 15
    upper = plane[np.uintp(at)] * (16 - right) + plane[np.uintp(at + 1)] * right
    lower = plane[np.uintp(at + SIDE)] * (16 - right) + plane[np.uintp(at + SIDE + 1)] * right
    return upper * (16 - (y & 15)) + lower * (y & 15)


@inline
def _as_normal(right: int, up: int) -> tuple[int, int]:
    """Return a vector scaled to a length just under `_NORMAL_LENGTH`."""
    length = np.int64(np.sqrt(np.float64(right * right + up * up))) + 1
    return divide_toward_zero(_NORMAL_LENGTH * right, length), divide_toward_zero(_NORMAL_LENGTH * up, length)


@inner
def _add_sample(
    blurred: np.ndarray, down: int, right: int, counts: np.ndarray, cell_sums: np.ndarray
) -> None:
    """Count one sample of the contour, which lies `down` and `right` of the canvas's middle in 1/16 pixel.

    It goes into the histograms of curvatures and of normals in `counts`, and into the `cell_sums` of the square cell
    that it lies in. `blurred` is the object's coverage of the canvas, from 0 to 255, at `SCALES` ever wider blurs. On
    the contour that measures *curvature*: it is one half where the contour is straight, and less where it is convex.
    `CURVATURE_POSITIONS` maps twice the coverage to a position in the histogram, in sixteenths of a bin.
    """
    down = min(max(down, -_MAX_OFFSET), _MAX_OFFSET)
    right = min(max(right, -_MAX_OFFSET), _MAX_OFFSET)
    # Count from the first pixel's center, from which the middle is (SIDE − 1) / 2 pixels away.
    y = (SIDE - 1) * 8 + down
    x = (SIDE - 1) * 8 + right
    # The outward normal points down the slope of the least blurred coverage.
    finest = blurred[0]
    normal_right, normal_up = _as_normal(
        _interpolate(finest, y, x - 16) - _interpolate(finest, y, x + 16),
        _interpolate(finest, y + 16, x) - _interpolate(finest, y - 16, x),
    )
    # A slanted contour has more sides of pixels than an upright one, so each counts for less than 16 sixteenths.
    length = 16 * _NORMAL_LENGTH // max(abs(normal_right) + abs(normal_up), _NORMAL_LENGTH)

    # Count each scale's curvature against the last one's, and the middle scale's against the radius and the normal.
    finer_curvature = 0
    for scale in range(SCALES):
        doubled_coverage = (_interpolate(blurred[scale], y, x) + 64) >> 7
        curvature = np.int64(CURVATURE_POSITIONS[scale, np.uintp(doubled_coverage)])
        if scale:
            first = Column.CURVATURES.value + (scale - 1) * _CURVATURE_GRID
            add_to_grid(counts, first, np.int64(CURVATURE_BINS), finer_curvature, curvature, length)
        if scale == MIDDLE_SCALE:
            first = Column.CURVATURES.value + (SCALES - 1) * _CURVATURE_GRID
            radius = np.int64(np.sqrt(np.float32(down * down + right * right)))
            # The radius's axis ends at twice the radius of gyration.
            last_position = (CURVATURE_BINS - 1) * BIN_STEPS - 1
            radius_position = min(radius * (CURVATURE_BINS - 1) // (2 * GYRATION), last_position)
            add_to_grid(counts, first, np.int64(CURVATURE_BINS), radius_position, curvature, length)
            if normal_right or normal_up:
                _, angle = length_and_direction(normal_right, normal_up)
                coarse = curvature * (NORMAL_CURVATURE_BINS - 1) // (CURVATURE_BINS - 1)
                add_to_grid(counts, np.int64(Column.NORMALS.value), np.int64(SECTORS), coarse, angle, length)
        finer_curvature = curvature

    # The sample is added four times, each nudged toward another corner, so that one on a border favors neither cell.
    for row in ((y + 7) // (16 * CELL), (y + 8) // (16 * CELL)):
        for column in ((x + 7) // (16 * CELL), (x + 8) // (16 * CELL)):
            sums = cell_sums[np.uintp(row * CELLS + column)]
            sums[_LENGTH] += length
            sums[_X] += length * right
            sums[_Y] -= length * down
            sums[_NORMAL_X] += length * normal_right
            sums[_NORMAL_Y] += length * normal_up


@inner
def _inside_bits(words: np.ndarray, height: int, width: int, y: int, x: int) -> int:
    """Return a bit for each of `LANES` pixels from (y, x) on that is inside the object. None is beyond the raster."""
    n_pixels = width - x if 0 <= y < height else 0
    return simd.bits(simd.load_first(words, y * width + x, LANES, n_pixels) != 0)


@inner
def _sample_contour(
    words: np.ndarray,
    height: int,
    width: int,
    placement: Placement,
    blurred: np.ndarray,
    counts: np.ndarray,
    cell_sums: np.ndarray,
) -> None:
    """Add a sample at the middle of each pixel's top and left side, if that separates the object from the outside.

    `words` has one uint32 for each RGBA pixel, which is 0 outside the object. The loops run one past the raster, for
    its bottom and right sides. `placement` says where the canvas's middle lies on the raster, and half the side of a
    canvas pixel, in 1/`SUBPIXELS` of the raster's pixels. `_add_sample` reads `blurred`, and adds to the other arrays.
    """
    center_y, center_x, half_step = placement
    for y in range(height + 1):
        inside = 0
        for first in range(0, width + 1, LANES):
            carried = inside >> (LANES - 1)
            inside = _inside_bits(words, height, width, y, first)
            inside_to_left = ((inside << 1) | carried) & ((1 << LANES) - 1)
            inside_above = _inside_bits(words, height, width, y - 1, first)
            for is_left_side in (False, True):
                sides = inside ^ (inside_to_left if is_left_side else inside_above)
                while sides:
                    x = first + simd.lowest_bit(sides)
                    sides &= sides - 1
                    raster_y = y * SUBPIXELS + (SUBPIXELS // 2 if is_left_side else 0)
                    raster_x = x * SUBPIXELS + (0 if is_left_side else SUBPIXELS // 2)
                    # These offsets from the canvas's middle are in sixteenths of its pixels.
                    down = divide_toward_zero(8 * (raster_y - center_y), half_step)
                    right = divide_toward_zero(8 * (raster_x - center_x), half_step)
                    _add_sample(blurred, down, right, counts, cell_sums)


@inner
def _list_elements(cell_sums: np.ndarray, half_step: int, elements: np.ndarray) -> int:
    """List the mean of each cell's samples as a contour element, and return how many have a length.

    An *element* is the part of the contour in one square cell of the canvas. A row of `cell_sums` holds its samples'
    total length, and their positions (in 1/16 pixel) and normals, each times its length. `elements` is (fields,
    cells), with positions and lengths in half pixels of the canvas. `half_step` is such a half pixel, in
    1/`SUBPIXELS` of a pixel of the object's own raster.
    """
    count = 0
    for cell in range(len(cell_sums)):
        total = cell_sums[cell, _LENGTH]
        if not total:
            continue
        # The total is in 1/64 of the raster's pixels: each sample's sixteenths were added four times.
        quarter_pixels = total * (SUBPIXELS // 32) // half_step
        length = min((quarter_pixels + 1) >> 1, MAX_ELEMENT_LENGTH)
        elements[_LENGTH, count] = length
        elements[_X, count] = divide_toward_zero(cell_sums[cell, _X], 8 * total)
        elements[_Y, count] = divide_toward_zero(cell_sums[cell, _Y], 8 * total)
        mean_right = divide_toward_zero(16 * cell_sums[cell, _NORMAL_X], total)
        mean_up = divide_toward_zero(16 * cell_sums[cell, _NORMAL_Y], total)
        elements[_NORMAL_X, count], elements[_NORMAL_Y, count] = _as_normal(mean_right, mean_up)
        count += length > 0
    return count


@inner
def _count_chords(elements: np.ndarray, count: int, counts: np.ndarray) -> None:
    """For each two of the first `count` elements, count their chord's length and its angles with both normals.

    `elements` is (fields, elements): short pieces of the contour, each with a length, a position and a normal just
    under `_NORMAL_LENGTH` long. A *chord* is the segment between two, and counts by the product of their lengths. An
    angle is binned by its cosine, and the two bins form an unordered pair, numbered as in a lower triangle. The
    chord's length is interpolated, in sixteenths of a bin.
    """
    # These hold the lengths of the chords from one element, and the bins of their pairs of angles.
    chord_lengths = local_zeros((_N_CELLS,), np.int32)
    chord_angles = local_zeros((_N_CELLS,), np.int32)
    for i in range(1, count):
        for first in range(0, i, LANES):
            # Lanes past the last element hold stale values, whose results are not read.
            right = simd.load(elements[_X], first, LANES) - elements[_X, i]
            up = simd.load(elements[_Y], first, LANES) - elements[_Y, i]
            length = lengths(right, up)
            # Each normal is projected on the chord as it arrives at that element.
            own_dot = negated(right * elements[_NORMAL_X, i] + up * elements[_NORMAL_Y, i])
            other_dot = right * simd.load(elements[_NORMAL_X], first, LANES)
            other_dot += up * simd.load(elements[_NORMAL_Y], first, LANES)
            max_dot = (length + 1) * _NORMAL_LENGTH
            high_bin = simd.quotients(
                (simd.maximum(own_dot, other_dot) + max_dot) * CHORD_ANGLE_BINS, max_dot * 2
            )
            low_bin = simd.quotients(
                (simd.minimum(own_dot, other_dot) + max_dot) * CHORD_ANGLE_BINS, max_dot * 2
            )
            simd.store(chord_lengths, first, length)
            simd.store(chord_angles, first, ((high_bin * (high_bin + 1)) >> 1) + low_bin)
        for j in range(i):
            position = LENGTH_POSITIONS[np.uintp(chord_lengths[j])]
            weight = elements[_LENGTH, i] * elements[_LENGTH, j]
            at = Column.CHORDS.value + (position >> 4) * CHORD_ANGLE_PAIRS + chord_angles[j]
            counts[np.uintp(at)] += weight * (BIN_STEPS - (position & 15))
            counts[np.uintp(at + CHORD_ANGLE_PAIRS)] += weight * (position & 15)


@inner
def count_contours(
    words: np.ndarray, height: int, width: int, placement: Placement, canvas: np.ndarray, counts: np.ndarray
) -> None:
    """Blur a canvas's coverage, sample the object's contour, and pair its elements, adding to the row `counts`.

    A *canvas* is an object resampled to a fixed size, at its `placement`, and its *coverage* is how much of each
    pixel the object fills. Blurred, that measures the contour's curvature. An *element* is the part of the contour
    in one cell of the canvas. `words` has a uint32 for each RGBA pixel of the object's own raster.
    """
    blurred = local_zeros((SCALES, PLANE_SIZE), np.uint8)
    cell_sums = local_zeros((_N_CELLS, _N_FIELDS), np.int64)
    elements = local_zeros((_N_FIELDS, _N_CELLS), np.int32)
    source = canvas[COVERAGE_START:]
    for scale in range(SCALES):
        _blur(source, 1 << scale, blurred[scale])
        source = blurred[scale]
    _sample_contour(words, height, width, placement, blurred, counts, cell_sums)
    n_elements = _list_elements(cell_sums, placement.half_step, elements)
    _count_chords(elements, n_elements, counts)
