"""Histograms of a canvas's oriented edges, their coherence, and its shading. Twin of edges.cu."""

from typing import Any

import numpy as np

from ..canvas import (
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
from ..tables import BIN_STEPS
from . import simd
from .binning import (
    COVERAGE,
    LANES,
    add_to_grid,
    cell_corner,
    cell_is_inside,
    directions,
    lengths,
    load_pixels,
    quotients,
    share_of,
    unsigned,
)
from .jit import inline, inner, jit

_PITCH = CELLS + 2 * EDGE_REACH


def count_edges(canvases: np.ndarray, counts: np.ndarray, channel: np.ndarray, levels: np.ndarray) -> None:
    """Fill in the counts of edges, shading and coherence, and each cell's local and own edge level."""
    _count_edges(
        canvases,
        counts,
        channel,
        levels,
        np.empty((CELLS, CELLS, ORIENTATIONS), np.int32),
        np.empty((CELLS, CELLS, 2), np.int32),
        np.zeros((3, _PITCH * _PITCH), np.int32),
        np.empty((RINGS * SECTORS + LANES, ORIENTATIONS), np.int32),
    )


@inline
def _sobel(canvas: np.ndarray, pixel: int, gain: int) -> tuple[Any, Any]:
    """Return the rightward and upward Sobel gradients of a run of pixels."""
    rising = load_pixels(canvas, pixel - SIDE + 1) - load_pixels(canvas, pixel + SIDE - 1)
    falling = load_pixels(canvas, pixel + SIDE + 1) - load_pixels(canvas, pixel - SIDE - 1)
    right = (load_pixels(canvas, pixel + 1) - load_pixels(canvas, pixel - 1)) * 2 + rising + falling
    up = (load_pixels(canvas, pixel - SIDE) - load_pixels(canvas, pixel + SIDE)) * 2 + rising - falling
    return right * gain, up * gain


@inline
def _stronger(first: tuple[Any, Any], second: tuple[Any, Any]) -> tuple[Any, Any]:
    wins = second[0] * second[0] + second[1] * second[1] > first[0] * first[0] + first[1] * first[1]
    return simd.where(wins, second[0], first[0]), simd.where(wins, second[1], first[1])


@inline
def _coverage_range(canvas: np.ndarray, pixel: int) -> tuple[Any, Any]:
    """Return the least and the greatest coverage among the nine pixels around each of a run."""
    least = most = simd.load(canvas, COVERAGE + pixel, LANES)
    for row in range(-1, 2):
        for column in range(-1, 2):
            coverage = simd.load(canvas, COVERAGE + pixel + row * SIDE + column, LANES)
            least = simd.minimum(least, coverage)
            most = simd.maximum(most, coverage)
    return least, most


@inline
def _gradients(
    canvas: np.ndarray, pixel: int, luma: tuple[Any, Any], least: Any, most: Any
) -> tuple[Any, Any]:
    """Return the magnitudes and orientations of a run's edges: of color inside, of coverage on the outline."""
    color = _stronger(luma, _sobel(canvas, CanvasPlane.RED_GREEN * SIDE * SIDE + pixel, CHROMA_GAIN))
    color = _stronger(color, _sobel(canvas, CanvasPlane.YELLOW_BLUE * SIDE * SIDE + pixel, CHROMA_GAIN))
    outline = _sobel(canvas, COVERAGE + pixel, 1)
    inside = least > HALF_COVERED - 1
    right = simd.where(inside, color[0], outline[0])
    up = simd.where(inside, color[1], outline[1])
    magnitudes = lengths(right, up)
    magnitudes = simd.where(inside, magnitudes, (magnitudes * (256 // CONTOUR_DIVISOR)) >> 8)
    return simd.where(most > HALF_COVERED - 1, magnitudes, 0), directions(right, up)


@inline
def _cell_total(strip: np.ndarray, vector: int, part: int) -> int:
    return simd.total(simd.load(strip, vector * LANES + part * CELL, CELL))


@inner
def _tally_cells(canvas: np.ndarray, cells: np.ndarray, slopes: np.ndarray, strip: np.ndarray) -> None:
    """Share each pixel's magnitude between the two nearest orientations of its cell, and sum the luma gradients."""
    cells[:] = 0
    slopes[:] = 0
    for row in range(1, CELLS - 1):
        for x in range(0, SIDE, LANES):
            touched = False
            right = up = simd.zeros(np.int32, LANES)
            for orientation in range(ORIENTATIONS):
                simd.store(strip, orientation * LANES, simd.zeros(np.int32, LANES))
            for y in range(row * CELL, (row + 1) * CELL):
                least, most = _coverage_range(canvas, y * SIDE + x)
                if not simd.bits(most > HALF_COVERED - 1):
                    continue
                touched = True
                luma = _sobel(canvas, CanvasPlane.LUMA * SIDE * SIDE + y * SIDE + x, 1)
                right += simd.where(least > HALF_COVERED - 1, luma[0], 0)
                up += simd.where(least > HALF_COVERED - 1, luma[1], 0)
                magnitudes, angles = _gradients(canvas, y * SIDE + x, luma, least, most)
                for orientation in range(ORIENTATIONS):
                    apart = (
                        (angles + (FULL_CIRCLE // 4 - orientation * BIN_STEPS)) & (FULL_CIRCLE // 2 - 1)
                    ) - FULL_CIRCLE // 4
                    shares = simd.spread(BIN_STEPS, apart) - simd.minimum(unsigned(apart), BIN_STEPS)
                    at = orientation * LANES
                    simd.store(strip, at, simd.load(strip, at, LANES) + shares * magnitudes)
            simd.store(strip, ORIENTATIONS * LANES, right)
            simd.store(strip, (ORIENTATIONS + 1) * LANES, up)
            for part in range(LANES // CELL if touched else 0):
                column = np.uintp(x // CELL + part)
                for orientation in range(ORIENTATIONS):
                    cells[row, column, orientation] = _cell_total(strip, orientation, part)
                for axis in range(2):
                    slopes[row, column, axis] = _cell_total(strip, ORIENTATIONS + axis, part)
        # As on the top and the bottom, the margin's cells stay empty.
        cells[row, 0] = 0
        cells[row, CELLS - 1] = 0


@inner
def _blur(source: np.ndarray, stride: int, target: np.ndarray) -> None:
    for row in range(EDGE_REACH, EDGE_REACH + CELLS):
        for at in range(row * _PITCH + EDGE_REACH, row * _PITCH + EDGE_REACH + CELLS, LANES):
            total = simd.zeros(np.int32, LANES)
            for step in range(-EDGE_REACH, EDGE_REACH + 1):
                total += simd.load(source, at + step * stride, LANES) * (EDGE_REACH + 1 - abs(step))
            simd.store(target, at, total)


@inline
def _orientations(cells: np.ndarray, row: int, column: int) -> Any:
    return simd.load(cells, (row * CELLS + column) * ORIENTATIONS, ORIENTATIONS)


@inline
def _add_to_sectors(polar: np.ndarray, row: int, column: int, normalized: Any) -> None:
    """Share a cell's orientations between the two nearest rings and the two nearest sectors."""
    ring = RING_POSITIONS[np.uintp(row), np.uintp(column)]
    sector = SECTOR_POSITIONS[np.uintp(row), np.uintp(column)]
    for outward in range(2):
        for onward in range(2):
            share = share_of(ring, outward) * share_of(sector, onward)
            at = (((ring >> 4) + outward) * SECTORS + ((sector >> 4) + onward) % SECTORS) * ORIENTATIONS
            simd.store(polar, at, simd.load(polar, at, ORIENTATIONS) + normalized * share)


@inline
def _add_shading(row: int, column: int, slope: np.ndarray, divisor: int, counts: np.ndarray) -> None:
    """Share a cell's luma gradient between two rings, two sectors, and two directions from each sector's own."""
    right = simd.zeros(np.int32, 1) + slope[0]
    up = simd.zeros(np.int32, 1) + slope[1]
    weight = 64 * np.int64(simd.total(lengths(right, up))) // divisor
    angle = simd.total(directions(right, up))
    ring = SHADING_POSITIONS[np.uintp(row), np.uintp(column)]
    sector = SECTOR_POSITIONS[np.uintp(row), np.uintp(column)]
    spacing = FULL_CIRCLE // SHADING_DIRECTIONS
    for onward in range(2):
        own_sector = ((sector >> 4) + onward) % SECTORS
        relative = (angle - own_sector * BIN_STEPS) % FULL_CIRCLE
        for turned in range(2):
            direction = (relative // spacing + turned) % SHADING_DIRECTIONS
            share = relative % spacing if turned else spacing - relative % spacing
            for outward in range(2):
                at = (((ring >> 4) + outward) * SHADING_DIRECTIONS + direction) * SECTORS + own_sector
                place_share = share_of(sector, onward) * share_of(ring, outward)
                counts[np.uintp(Column.SHADING + at)] += weight * share * place_share


@inline
def _add_coherence(cells: np.ndarray, row: int, column: int, scratch: np.ndarray, counts: np.ndarray) -> None:
    """Count how strong the edges around a cell are, and how well their orientations agree."""
    around = simd.zeros(np.int32, ORIENTATIONS)
    for down in range(-1, 2):
        for right in range(-1, 2):
            around += _orientations(cells, row + down, column + right) * ((2 - abs(down)) * (2 - abs(right)))
    around = around >> 8
    simd.store(scratch, 0, around)
    strength = np.int64(simd.total(around))
    # The sum of unit vectors at twice each orientation, in 1/256.
    cosine = 256 * (scratch[0] - scratch[4]) + 181 * (scratch[1] - scratch[3] - scratch[5] + scratch[7])
    sine = 256 * (scratch[2] - scratch[6]) + 181 * (scratch[1] + scratch[3] - scratch[5] - scratch[7])
    resultant = np.int64(np.sqrt(np.float64(cosine * cosine + sine * sine))) >> 8
    add_to_grid(
        counts,
        Column.COHERENCE.value,
        COHERENCE_BINS,
        (STRENGTH_BINS - 1) * BIN_STEPS * strength // (strength + STRENGTH_KNEE),
        (COHERENCE_BINS - 1) * BIN_STEPS * resultant // (strength + COHERENCE_DAMPING),
        1,
    )


@inline
def _level(strength: int) -> int:
    return min(np.int32(np.sqrt(np.float32(strength))), 254)


@jit
def _count_edges(
    canvases: np.ndarray,
    all_counts: np.ndarray,
    channel: np.ndarray,
    levels: np.ndarray,
    cells: np.ndarray,
    slopes: np.ndarray,
    grids: np.ndarray,
    polar: np.ndarray,
) -> None:
    strengths, halfway, local = grids[0], grids[1], grids[2]
    for image in range(len(canvases)):
        canvas, counts = canvases[image], all_counts[image]
        _tally_cells(canvas, cells, slopes, polar)
        for row in range(CELLS):
            for column in range(CELLS):
                strength = simd.total(_orientations(cells, row, column)) >> 4
                strengths[(row + EDGE_REACH) * _PITCH + column + EDGE_REACH] = strength
        _blur(strengths, np.int64(1), halfway)
        _blur(halfway, np.int64(_PITCH), local)
        polar[:] = 0
        for row in range(1, CELLS - 1):
            for column in range(1, CELLS - 1):
                at = (row + EDGE_REACH) * _PITCH + column + EDGE_REACH
                if strengths[at]:
                    own = _orientations(cells, row, column) * 64
                    divisor = (local[at] >> 8) + EDGE_DAMPING
                    _add_to_sectors(polar, row, column, quotients(own, simd.spread(divisor, own)))
                    _add_shading(row, column, slopes[row, column], divisor, counts)
                if cell_is_inside(canvas, cell_corner(row, column)):
                    _add_coherence(cells, row, column, polar[RINGS * SECTORS], counts)
                    channel[image, row, column] = _level(local[at] >> 8)
                levels[image, row, column] = _level(strengths[at])
        # Orientations are counted from the sector's own direction, so that a turn only rolls the sectors.
        for ring in range(RINGS):
            for orientation in range(ORIENTATIONS):
                for sector in range(SECTORS):
                    at = Column.EDGES + (ring * ORIENTATIONS + orientation) * SECTORS + sector
                    counts[at] = polar[ring * SECTORS + sector, (orientation + sector) % ORIENTATIONS]
