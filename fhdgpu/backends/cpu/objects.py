"""Telling an object from its background, one image at a time while its planes are in the cache."""

from typing import NamedTuple

import numpy as np

from ..backgrounds import (
    COMPACT,
    RAGGED,
    TINY_RATIO,
    VERY_RAGGED,
    BackgroundSearch,
    ModelField,
    ObjectFlag,
    ReportField,
)
from ..data import Batch, Finding, Keep
from . import simd
from .background_models import Ring, fit_background
from .background_planes import Planes, measure_colors
from .backgrounds import BackgroundVerdict, judge_background
from .jit import inline, inner, jit, readonly
from .mask_components import Runs, keep_pieces, keep_reaching_border, measure_pieces
from .planes import (
    LANES,
    PlaneShape,
    from_left,
    from_right,
    grid_of,
    in_row,
    invert,
    load,
    pack_above,
    plane_bytes,
    shift_down,
)
from .shadows import BitPlanes, extend_background


class _Scratch(NamedTuple):
    model: np.ndarray
    columns: np.ndarray
    counts: np.ndarray
    ring: Ring
    planes: Planes
    bits: BitPlanes
    runs: Runs


class _Extent(NamedTuple):
    """What the verdict on a found object depends on."""

    area: int
    outline: int  # pixels that have a background pixel on one of their four sides
    contact: int  # pixels on the image's border
    n_sides: int  # sides of the image with more than 2% contact


def find_objects(pixels: Batch, masks: Batch, searches: np.ndarray, keep: Keep) -> np.ndarray:
    reports = np.zeros((len(pixels), ReportField.REPORT_FIELDS), np.int64)
    height, width = pixels.shapes.max(axis=0).tolist()
    scratch = _Scratch(
        model=np.empty(ModelField.MODEL_FIELDS, np.int64),
        columns=np.empty((6, width), np.int32),
        counts=np.empty((4, 256), np.int64),
        ring=Ring.allocate(),
        planes=Planes(*np.empty((len(Planes._fields), plane_bytes(pixels.shapes)), np.uint8)),
        bits=BitPlanes(*np.empty((len(BitPlanes._fields), height, -(-width // LANES)), np.int64)),
        runs=Runs.allocate(pixels.shapes),
    )
    rgb = readonly(pixels.values)
    _find(
        rgb, rgb.ravel(), pixels.offsets, pixels.shapes, searches, int(keep), masks.values, scratch, reports
    )
    return reports


@inline
def _is_crisp(distance: np.ndarray, grid: PlaneShape, beyond: np.ndarray, exact: np.ndarray) -> bool:
    """Tell whether a perfectly flat background meets the object in one step, as around a lossless cut-out."""
    pack_above(distance, grid, np.int64(0), exact)
    invert(exact, grid)
    n_faint = 0
    n_strong = 0
    for y in range(grid.height):
        for word in range(grid.words):
            beside = from_left(exact, y, word) | from_right(exact, grid, y, word)
            beside |= exact[max(y - 1, 0), word] | exact[min(y + 1, grid.height - 1), word]
            beside &= ~exact[y, word] & in_row(grid, word)
            n_faint += simd.count_bits(beside & ~beyond[y, word])
            n_strong += simd.count_bits(beside & beyond[y, word])
    return 4 * n_faint < n_strong


@inline
def _is_lost(bits: BitPlanes, grid: PlaneShape, n_beyond: int) -> bool:
    """Tell whether a blurred gray object was taken for a shadow: little is left, and that has a shadow's color."""
    area = 0
    n_shaded = 0
    for y in range(grid.height):
        for word in range(grid.words):
            inside = ~bits.outside[y, word] & in_row(grid, word)
            area += simd.count_bits(inside)
            n_shaded += simd.count_bits(inside & bits.shaded[y, word])
    return 3 * area < n_beyond and 2 * n_shaded >= area


@inner
def _remove_surroundings(grid: PlaneShape, verdict: BackgroundVerdict, scratch: _Scratch) -> bool:
    """Set `bits.outside` to the background that reaches the border. Returns whether shadows were given up on."""
    bits = scratch.bits
    distance = scratch.planes.distance
    n_beyond = pack_above(distance, grid, verdict.tolerance, bits.beyond)
    is_lost = False
    if _is_crisp(distance, grid, bits.beyond, bits.ray):
        pack_above(distance, grid, verdict.bare, bits.outside)
        invert(bits.outside, grid)
    else:
        extend_background(scratch.planes, grid, scratch.model, verdict, bits, scratch.ring, scratch.runs)
        is_lost = _is_lost(bits, grid, n_beyond)
        if is_lost:
            pack_above(distance, grid, verdict.tolerance, bits.outside)
            invert(bits.outside, grid)
    keep_reaching_border(bits.outside, grid, scratch.runs)
    return is_lost


@inner
def _measure_extent(inside: np.ndarray, grid: PlaneShape) -> _Extent:
    area = outline = top = bottom = left = right = 0
    last_word, last_bit = divmod(grid.width - 1, LANES)
    for y in range(grid.height):
        left += inside[y, 0] & 1
        right += shift_down(inside[y, last_word], last_bit)
        for word in range(grid.words):
            own = inside[y, word]
            core = inside[max(y - 1, 0), word] & inside[min(y + 1, grid.height - 1), word]
            core &= from_left(inside, y, word) | (word == 0)
            core &= from_right(inside, grid, y, word) | ((word == last_word) << last_bit)
            area += simd.count_bits(own)
            outline += simd.count_bits(own & ~core)
    for word in range(grid.words):
        top += simd.count_bits(inside[0, word])
        bottom += simd.count_bits(inside[grid.height - 1, word])
    n_sides = (50 * top > grid.width) + (50 * bottom > grid.width)
    n_sides += (50 * left > grid.height) + (50 * right > grid.height)
    return _Extent(area, outline, top + bottom + left + right, n_sides)


@inline
def _is_as_ragged(extent: _Extent, raggedness: int) -> bool:
    return extent.outline**2 >= raggedness**2 * extent.area


@inline
def _is_scene(extent: _Extent, grid: PlaneShape, is_uneven: bool) -> bool:
    """Tell whether what is left is the rest of a photograph or of a box's face, and not an object."""
    return (
        (is_uneven and (extent.n_sides >= 3 or _is_as_ragged(extent, COMPACT)))
        or (extent.n_sides >= 2 and _is_as_ragged(extent, VERY_RAGGED))
        or (extent.n_sides >= 3 and _is_as_ragged(extent, RAGGED))
        or (extent.n_sides == 4 and 3 * extent.contact >= 2 * (grid.height + grid.width))
    )


@inner
def _pack_mask(mask: np.ndarray, grid: PlaneShape, inside: np.ndarray) -> None:
    for y in range(grid.height):
        for word in range(grid.words):
            x = word * LANES
            inside[y, word] = simd.bits(simd.load_first(mask, y * grid.width + x, 64, grid.width - x) != 0)


@inner
def _unpack_mask(inside: np.ndarray, grid: PlaneShape, frame: int, row: np.ndarray, mask: np.ndarray) -> None:
    """Write the bit plane into the mask, inside its frame. `row` is scratch."""
    if frame:
        mask[:] = 0
    ones = simd.spread(1, load(row, 0))
    for y in range(grid.height):
        for word in range(grid.words):
            simd.store(row, word * LANES, simd.where(simd.from_bits(inside[y, word]), ones, 0))
        pixels = mask[(y + frame) * (grid.width + 2 * frame) + frame :]
        for x in range(grid.width):
            pixels[np.uintp(x)] = row[np.uintp(x)]


@inner
def _report_box(inside: np.ndarray, grid: PlaneShape, frame: int, report: np.ndarray) -> None:
    top = grid.height
    left = grid.width
    bottom = right = 0
    for y in range(grid.height):
        for word in range(grid.words):
            if inside[y, word]:
                top = min(top, y)
                bottom = y + 1
                left = min(left, word * LANES + simd.lowest_bit(inside[y, word]))
                right = max(right, word * LANES + simd.highest_bit(inside[y, word]) + 1)
    if bottom:
        report[ReportField.TOP] = top + frame
        report[ReportField.LEFT] = left + frame
        report[ReportField.HEIGHT] = bottom - top
        report[ReportField.WIDTH] = right - left


@inner
def _select(
    grid: PlaneShape, verdict: BackgroundVerdict, keep: int, scratch: _Scratch, report: np.ndarray
) -> None:
    """Put the object in `bits.outside`, and report the finding and the flags."""
    inside = scratch.bits.outside
    is_doubtful = False
    if verdict.finding == Finding.SILHOUETTE:
        pack_above(scratch.planes.distance, grid, verdict.tolerance, inside)
    else:
        is_doubtful = _remove_surroundings(grid, verdict, scratch)
        invert(inside, grid)
    pieces = keep_pieces(inside, grid, scratch.model[ModelField.FRAME_WIDTH], keep, scratch.runs)
    report[ReportField.FINDING] = verdict.finding
    if verdict.finding == Finding.SURROUNDED:
        extent = _measure_extent(inside, grid)
        is_doubtful |= extent.area * TINY_RATIO < grid.height * grid.width
        # On a clean background a ragged object is real, and so is a tray of many small ones on any background.
        if not verdict.is_clean and 5 * pieces.largest_area >= extent.area:
            if _is_scene(extent, grid, verdict.is_uneven):
                report[ReportField.FINDING] = Finding.WHOLE.value
                report[ReportField.FLAGS] = ObjectFlag.DOUBTFUL.value
                return
            is_doubtful |= extent.n_sides >= 3 or (
                _is_as_ragged(extent, VERY_RAGGED) and not pieces.are_several
            )
    report[ReportField.FLAGS] = (
        pieces.are_several * ObjectFlag.SEVERAL.value + is_doubtful * ObjectFlag.DOUBTFUL.value
    )


@jit
def _find(
    rgb: np.ndarray,
    flat_rgb: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    searches: np.ndarray,
    keep: int,
    masks: np.ndarray,
    scratch: _Scratch,
    reports: np.ndarray,
) -> None:
    model = scratch.model
    inside = scratch.bits.outside  # Each image's last step turns this plane into the object.
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        colors = rgb[offsets[image] : offsets[image + 1]]
        mask = masks[offsets[image] : offsets[image + 1]]
        report = reports[image]
        if searches[image] == BackgroundSearch.MASK_GIVEN:
            grid = grid_of(height, width)
            _pack_mask(mask, grid, inside)
            _report_box(inside, grid, np.int64(0), report)
            report[ReportField.FINDING] = Finding.GIVEN.value
            report[ReportField.FLAGS] = (
                measure_pieces(inside, grid, scratch.runs)[2].are_several * ObjectFlag.SEVERAL.value
            )
            continue

        fit_background(
            colors, shapes[image], searches[image] == BackgroundSearch.INSIDE_FRAME, scratch.ring, model
        )
        frame = model[ModelField.FRAME_WIDTH]
        grid = grid_of(height - 2 * frame, width - 2 * frame)
        measure_colors(flat_rgb[3 * offsets[image] :], model, grid, scratch.columns, scratch.planes)
        verdict = judge_background(
            colors, model, scratch.planes.distance, grid, scratch.ring.values, scratch.counts
        )
        report[ReportField.FRAMED] = frame > 0
        report[ReportField.FINDING] = verdict.finding
        if verdict.finding != Finding.WHOLE:
            _select(grid, verdict, keep, scratch, report)
        if report[ReportField.FINDING] == Finding.WHOLE:
            mask[:] = 1
            report[ReportField.HEIGHT] = height
            report[ReportField.WIDTH] = width
        else:
            _unpack_mask(inside, grid, frame, scratch.planes.spare, mask)
            _report_box(inside, grid, frame, report)
