"""Histograms of a canvas's oriented edges, their coherence, and its shading. Twin of edges.cu.

As in histograms of oriented gradients, each cell first sums its pixels' gradients by orientation. Those sums are
divided by the edge strength around the cell, and pooled over a polar grid of rings and sectors.
"""

from typing import Any

import numpy as np

from fhdgpu.forces.ops import OUTSIDE
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner
from fhdgpu.runtime.cpu.stack import local_zeros

from ..color_tables import BIN_STEPS
from ..soft_bins import add_to_grid, bin_weight
from . import (
    CELL,
    CELLS,
    CHROMA_GAIN,
    COHERENCE_BINS,
    COHERENCE_DAMPING,
    CONTOUR_DIVISOR,
    EDGE_DAMPING,
    EDGE_REACH,
    FULL_CIRCLE,
    HALF_COVERED,
    ORIENTATIONS,
    RING_POSITIONS,
    RINGS,
    SECTOR_POSITIONS,
    SECTORS,
    SHADING_DIRECTIONS,
    SHADING_POSITIONS,
    SIDE,
    STRENGTH_BINS,
    STRENGTH_KNEE,
    CanvasPlane,
    Column,
)
from .binning import (
    COVERAGE_START,
    LANES,
    PLANE_SIZE,
    cell_corner,
    cell_is_inside,
    directions,
    length_and_direction,
    lengths,
    load_pixels,
)

#: The row length of a grid of cells that is padded with zeros for blurring.
_PADDED_CELLS = CELLS + 2 * EDGE_REACH
_PADDED_SIZE = _PADDED_CELLS * _PADDED_CELLS
#: The fields of a cell's sums are its gradients' magnitudes by orientation, and then its luma gradient.
_SLOPE_RIGHT = ORIENTATIONS
_SLOPE_UP = ORIENTATIONS + 1
_N_SUMS = ORIENTATIONS + 2

#: The rightward and the upward gradient of consecutive pixels, as two int32 vectors.
_Gradients = tuple[Any, Any]


@inline
def _sobel(canvas: np.ndarray, pixel: int, gain: int) -> _Gradients:
    """Return the Sobel gradients of `LANES` pixels from this index on, times `gain`.

    They are two int32 vectors: rightward and upward. `canvas` is flat, with rows of `SIDE` pixels.
    """
    rising = load_pixels(canvas, pixel - SIDE + 1) - load_pixels(canvas, pixel + SIDE - 1)
    falling = load_pixels(canvas, pixel + SIDE + 1) - load_pixels(canvas, pixel - SIDE - 1)
    right = (load_pixels(canvas, pixel + 1) - load_pixels(canvas, pixel - 1)) * 2 + rising + falling
    up = (load_pixels(canvas, pixel - SIDE) - load_pixels(canvas, pixel + SIDE)) * 2 + rising - falling
    return right * gain, up * gain


@inline
def _stronger(first: _Gradients, second: _Gradients) -> _Gradients:
    """Return the longer of two gradients for each pixel, or the first if they are equally long."""
    first_right, first_up = first
    second_right, second_up = second
    first_square = first_right * first_right + first_up * first_up
    second_square = second_right * second_right + second_up * second_up
    second_wins = second_square > first_square
    return simd.where(second_wins, second_right, first_right), simd.where(second_wins, second_up, first_up)


@inline
def _classify_neighborhoods(canvas: np.ndarray, pixel: int) -> tuple[Any, Any]:
    """Return two masks of `LANES` pixels: whether all, and whether any, of the 3 × 3 around each are in the object."""
    least = simd.load(canvas, COVERAGE_START + pixel, LANES)
    greatest = least
    for down in range(-1, 2):
        for right in range(-1, 2):
            coverage = simd.load(canvas, COVERAGE_START + pixel + down * SIDE + right, LANES)
            least = simd.minimum(least, coverage)
            greatest = simd.maximum(greatest, coverage)
    return least > HALF_COVERED - 1, greatest > HALF_COVERED - 1


@inline
def _measure_edges(
    canvas: np.ndarray, pixel: int, luma: _Gradients, is_interior: Any, touches_object: Any
) -> tuple[Any, Any]:
    """Return the magnitudes and the directions of the edges at `LANES` pixels.

    Inside the object, an edge is the strongest gradient of the three color planes. On its contour, it is the
    gradient of the coverage. Elsewhere the magnitude is 0.

    `canvas` is the flat planes of the resampled object, and its *coverage* is how much of each pixel the object
    fills. `luma` is that plane's gradients. The two masks say whether all, and whether any, of a pixel's 3 × 3
    neighborhood is in the object. Directions run from 0 to `FULL_CIRCLE` − 1.
    """
    red_green = _sobel(canvas, CanvasPlane.RED_GREEN * PLANE_SIZE + pixel, np.int64(CHROMA_GAIN))
    yellow_blue = _sobel(canvas, CanvasPlane.YELLOW_BLUE * PLANE_SIZE + pixel, np.int64(CHROMA_GAIN))
    color_right, color_up = _stronger(_stronger(luma, red_green), yellow_blue)
    contour_right, contour_up = _sobel(canvas, COVERAGE_START + pixel, gain=np.int64(1))
    right = simd.where(is_interior, color_right, contour_right)
    up = simd.where(is_interior, color_up, contour_up)
    magnitudes = lengths(right, up)
    magnitudes = simd.where(is_interior, magnitudes, (magnitudes * (256 // CONTOUR_DIVISOR)) >> 8)
    return simd.where(touches_object, magnitudes, 0), directions(right, up)


@inner
def _sum_columns(canvas: np.ndarray, corner: int, column_sums: np.ndarray) -> None:
    """Sum the edges down `LANES` pixel columns of one row of cells, from the pixel `corner` on.

    Each pixel's magnitude is split between the two nearest orientations, which are the first rows of the zeroed
    `column_sums`. Its last two rows get the luma gradients of the object's interior. A *cell* is `CELL` × `CELL` pixels
    of the flat canvas. Angles are in 1/`BIN_STEPS` of the step between orientations, and a pixel's two weights add up
    to that many.
    """
    slope_right = simd.zeros(np.int32, LANES)
    slope_up = simd.zeros(np.int32, LANES)
    for pixel in range(corner, corner + CELL * SIDE, SIDE):
        is_interior, touches_object = _classify_neighborhoods(canvas, pixel)
        if not simd.bits(touches_object):
            continue
        luma = _sobel(canvas, CanvasPlane.LUMA * PLANE_SIZE + pixel, gain=np.int64(1))
        luma_right, luma_up = luma
        slope_right += simd.where(is_interior, luma_right, 0)
        slope_up += simd.where(is_interior, luma_up, 0)
        magnitudes, angles = _measure_edges(canvas, pixel, luma, is_interior, touches_object)
        for orientation in range(ORIENTATIONS):
            # The angle from this orientation, modulo 180°, from −90° to 90°.
            shifted = angles + (FULL_CIRCLE // 4 - orientation * BIN_STEPS)
            deviations = (shifted & (FULL_CIRCLE // 2 - 1)) - FULL_CIRCLE // 4
            weights = simd.spread(BIN_STEPS, deviations) - simd.minimum(simd.absolute(deviations), BIN_STEPS)
            at = orientation * LANES
            simd.store(column_sums, at, simd.load(column_sums, at, LANES) + weights * magnitudes)
    simd.store(column_sums, _SLOPE_RIGHT * LANES, slope_right)
    simd.store(column_sums, _SLOPE_UP * LANES, slope_up)


@inner
def _sum_cells(canvas: np.ndarray, cell_sums: np.ndarray) -> None:
    """Set each cell's edges by orientation, and its sum of luma gradients. Cells in the margin are not touched.

    A *cell* is `CELL` × `CELL` pixels of the canvas, and `cell_sums` is (CELLS, CELLS, fields).
    """
    cells_per_vector = LANES // CELL
    for row in range(1, CELLS - 1):
        for first in range(0, CELLS, cells_per_vector):
            column_sums = local_zeros((_N_SUMS, LANES), np.int32)
            _sum_columns(canvas, cell_corner(row, first), column_sums)
            for column in range(max(first, 1), min(first + cells_per_vector, CELLS - 1)):
                first_lane = (column - first) * CELL
                for field in range(_N_SUMS):
                    sums = simd.load(column_sums, field * LANES + first_lane, CELL)
                    cell_sums[row, np.uintp(column), field] = simd.total(sums)


@inline
def _padded_index(row: int, column: int) -> int:
    """Return the index of a cell in a padded grid."""
    return (row + EDGE_REACH) * _PADDED_CELLS + column + EDGE_REACH


@inner
def _blur(source: np.ndarray, stride: int, target: np.ndarray) -> None:
    """Filter a padded grid with the triangle (1, 2, 3, 4, 3, 2, 1), along the axis with this `stride`."""
    for row in range(CELLS):
        for column in range(0, CELLS, LANES):
            at = _padded_index(row, column)
            total = simd.zeros(np.int32, LANES)
            for step in range(-EDGE_REACH, EDGE_REACH + 1):
                total += simd.load(source, at + step * stride, LANES) * (EDGE_REACH + 1 - abs(step))
            simd.store(target, at, total)


@inline
def _edges_of(cell_sums: np.ndarray, row: int, column: int) -> Any:
    """Return one cell's edges as a vector with a lane for each orientation."""
    return simd.load(cell_sums, (row * CELLS + column) * _N_SUMS, ORIENTATIONS)


@inline
def _add_to_polar_grid(polar_edges: np.ndarray, row: int, column: int, edges: Any) -> None:
    """Split a cell's vector of edges between the two nearest rings and the two nearest sectors.

    `polar_edges` is (rings, sectors, orientations), around the canvas's middle. The tables give the cell's position
    on those two axes in sixteenths of a bin.
    """
    ring_position = np.int64(RING_POSITIONS[np.uintp(row), np.uintp(column)])
    sector_position = np.int64(SECTOR_POSITIONS[np.uintp(row), np.uintp(column)])
    for ring_side in range(2):
        for sector_side in range(2):
            ring = (ring_position >> 4) + ring_side
            sector = ((sector_position >> 4) + sector_side) % SECTORS
            weight = bin_weight(ring_position, ring_side) * bin_weight(sector_position, sector_side)
            at = (ring * SECTORS + sector) * ORIENTATIONS
            simd.store(polar_edges, at, simd.load(polar_edges, at, ORIENTATIONS) + edges * weight)


@inline
def _add_shading(row: int, column: int, sums: np.ndarray, divisor: int, counts: np.ndarray) -> None:
    """Split a cell's luma gradient, over `divisor`, between two rings, two sectors and two directions.

    Directions are measured from each sector's own, so that rotating the object only rolls the sectors.

    Rings and sectors form a polar grid around the canvas's middle, and the tables give the cell's position on it in
    sixteenths of a bin. The histogram is (rings, directions, sectors), from `counts[Column.SHADING]` on.
    """
    magnitude, angle = length_and_direction(sums[_SLOPE_RIGHT], sums[_SLOPE_UP])
    weight = 64 * magnitude // divisor  # in 1/64, as the normalized edges are
    ring_position = np.int64(SHADING_POSITIONS[np.uintp(row), np.uintp(column)])
    sector_position = np.int64(SECTOR_POSITIONS[np.uintp(row), np.uintp(column)])
    spacing = FULL_CIRCLE // SHADING_DIRECTIONS
    for sector_side in range(2):
        sector = ((sector_position >> 4) + sector_side) % SECTORS
        relative_angle = (angle - sector * BIN_STEPS) % FULL_CIRCLE
        remainder = relative_angle % spacing
        for direction_side in range(2):
            direction = (relative_angle // spacing + direction_side) % SHADING_DIRECTIONS
            direction_weight = remainder if direction_side else spacing - remainder
            for ring_side in range(2):
                ring = (ring_position >> 4) + ring_side
                place_weight = bin_weight(sector_position, sector_side) * bin_weight(ring_position, ring_side)
                at = Column.SHADING.value + (ring * SHADING_DIRECTIONS + direction) * SECTORS + sector
                counts[np.uintp(at)] += weight * direction_weight * place_weight


#: The unit vector at twice each orientation's angle, in 256ths. Doubling makes perpendicular edges cancel.
_DOUBLED_COSINES = np.rint(256 * np.cos(2 * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS)).astype(np.int32)
_DOUBLED_SINES = np.rint(256 * np.sin(2 * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS)).astype(np.int32)


@inline
def _add_coherence(cell_sums: np.ndarray, row: int, column: int, counts: np.ndarray) -> None:
    """Count a cell by the strength of the edges in the 3 × 3 cells around it, and by how well they line up.

    `cell_sums` has each cell's sums of gradient magnitudes by orientation. The *coherence* is the length of their
    vector sum at doubled angles, over their damped plain sum: near 1 for parallel edges, and 0 for evenly spread
    ones. The strength's axis saturates, with `STRENGTH_KNEE` in its middle. Positions are in 1/`BIN_STEPS` of a bin.
    """
    edges = simd.zeros(np.int32, ORIENTATIONS)
    for down in range(-1, 2):
        for right in range(-1, 2):
            weight = (2 - abs(down)) * (2 - abs(right))
            edges += _edges_of(cell_sums, row + down, column + right) * weight
    edges >>= 8  # The binomial weights add up to 16, and so do the orientations' interpolation weights.
    strength = np.int64(simd.total(edges))
    cosine_sum = np.int64(simd.total(edges * simd.load(_DOUBLED_COSINES, 0, ORIENTATIONS)))
    sine_sum = np.int64(simd.total(edges * simd.load(_DOUBLED_SINES, 0, ORIENTATIONS)))
    resultant = np.int64(np.sqrt(np.float64(cosine_sum * cosine_sum + sine_sum * sine_sum))) >> 8
    strength_position = (STRENGTH_BINS - 1) * BIN_STEPS * strength // (strength + STRENGTH_KNEE)
    coherence_position = (COHERENCE_BINS - 1) * BIN_STEPS * resultant // (strength + COHERENCE_DAMPING)
    first = np.int64(Column.COHERENCE.value)
    n_columns = np.int64(COHERENCE_BINS)
    add_to_grid(counts, first, n_columns, strength_position, coherence_position, weight=np.int64(1))


@inline
def _edge_level(strength: int) -> int:
    """Return the square root of an edge strength, as a byte that is not `OUTSIDE`."""
    return min(np.int32(np.sqrt(np.float32(strength))), OUTSIDE - 1)


@inner
def _write_polar_grid(polar_edges: np.ndarray, counts: np.ndarray) -> None:
    """Copy the polar grid to the histogram of edges in `counts`.

    Orientations are measured from each sector's own direction, so that rotating the object only rolls the sectors.
    """
    for ring in range(RINGS):
        for relative_orientation in range(ORIENTATIONS):
            for sector in range(SECTORS):
                orientation = (relative_orientation + sector) % ORIENTATIONS
                at = Column.EDGES.value + (ring * ORIENTATIONS + relative_orientation) * SECTORS + sector
                counts[at] = polar_edges[ring, sector, orientation]


@inner
def count_edges(canvas: np.ndarray, counts: np.ndarray, channel: np.ndarray, edge_levels: np.ndarray) -> None:
    """Fill in a canvas's histograms of edges, shading and coherence, in its row `counts`.

    A *canvas* is an object resampled to a fixed size, and is divided into square *cells*. A cell's *strength* is the
    sum of its gradient magnitudes, and its *local strength* a blurred mean of those around it. Its gradients are
    divided by the damped local strength, and pooled over a polar grid. `edge_levels` gets the square root of each
    cell's strength. For cells inside the object, `channel` gets that of the local strength. Both are (CELLS, CELLS)
    uint8, and their outermost cells are not written.
    """
    cell_sums = local_zeros((CELLS, CELLS, _N_SUMS), np.int32)
    _sum_cells(canvas, cell_sums)

    strengths = local_zeros((_PADDED_SIZE,), np.int32)
    half_blurred = local_zeros((_PADDED_SIZE,), np.int32)
    local_strengths = local_zeros((_PADDED_SIZE,), np.int32)
    for row in range(CELLS):
        for column in range(CELLS):
            # Each pixel's weights for its two orientations add up to 16.
            strengths[_padded_index(row, column)] = simd.total(_edges_of(cell_sums, row, column)) >> 4
    _blur(strengths, np.int64(1), half_blurred)
    _blur(half_blurred, np.int64(_PADDED_CELLS), local_strengths)

    polar_edges = local_zeros((RINGS, SECTORS, ORIENTATIONS), np.int32)
    for row in range(1, CELLS - 1):
        for column in range(1, CELLS - 1):
            strength = np.int64(strengths[_padded_index(row, column)])
            # The blur's weights add up to 16 along each axis.
            local_strength = local_strengths[_padded_index(row, column)] >> 8
            edge_levels[row, column] = _edge_level(strength)
            if strength:
                divisor = local_strength + EDGE_DAMPING
                normalized = simd.quotients(_edges_of(cell_sums, row, column) * 64, divisor)
                _add_to_polar_grid(polar_edges, row, column, normalized)
                _add_shading(row, column, cell_sums[row, column], divisor, counts)
            if cell_is_inside(canvas, cell_corner(row, column)):
                _add_coherence(cell_sums, row, column, counts)
                channel[row, column] = _edge_level(local_strength)
    _write_polar_grid(polar_edges, counts)
