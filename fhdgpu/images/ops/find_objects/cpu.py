"""Telling an object from its background, one image at a time while its planes are in the cache.

Twin of kernel.cu. `__init__.py` defines the terms.
"""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner, jit, readonly

from . import (
    COMPACT,
    FINE_RATIO,
    LEGEND_BAND_RATIO,
    LEGEND_CONTOUR_RATIO,
    LEGEND_GAP_RATIO,
    MIN_RULER_DEPTH,
    RAGGED,
    SIMILAR_SIZE_RATIO,
    SPECK_RATIO,
    STROKE_ELONGATION,
    TINY_RATIO,
    VERY_RAGGED,
    BackgroundSearch,
    Finding,
    Keep,
    ModelField,
    ObjectFlag,
    ReportField,
)
from .background_models import fit_background
from .background_planes import BytePlanes, measure_distances, measure_tints
from .backgrounds import BackgroundVerdict, judge_background
from .mask_components import (
    Box,
    Components,
    Runs,
    beyond_band,
    erase_reaching,
    is_clear_of_erased,
    keep_components,
    keep_reaching_border,
    legend_band,
    measure_components,
)
from .planes import (
    LANES,
    PlaneShape,
    invert,
    left_neighbors,
    load,
    mark_above,
    pack_mask,
    plane_bytes,
    plane_shape,
    right_neighbors,
    shift_down,
    valid_bits,
)
from .shadows import BitPlanes, extend_background


class _Scratch(NamedTuple):
    """The arrays that one image at a time is worked on in."""

    model: np.ndarray  # indexed by `ModelField`
    column_terms: np.ndarray  # for `measure_distances`
    planes: BytePlanes
    bits: BitPlanes
    runs: Runs


class _ObjectMeasures(NamedTuple):
    """The numbers that tell whether what was found is a plausible object."""

    box: Box  # the bounding box; all zeros if there is no object
    area: int
    contour_length: int  # pixels that have a background pixel on one of their four sides
    border_contact: int  # pixels on the image's border
    n_sides: int  # sides of the image of which the object covers more than 2%


def find_objects(pixels: Batch, masks: Batch, searches: np.ndarray, keep: Keep) -> np.ndarray:
    """Overwrite the masks of the RGB images whose `BackgroundSearch` asks for it, with ones on the object.

    Returns an (images, fields) int64 array, whose columns `ReportField` names.
    """
    reports = np.zeros((len(pixels), len(ReportField)), np.int64)
    max_height, max_width = pixels.shapes.max(axis=0).tolist()
    max_words = (max_width + LANES - 1) // LANES
    scratch = _Scratch(
        model=np.empty(ModelField.MODEL_FIELDS, np.int64),
        column_terms=np.empty((6, max_width), np.int32),
        planes=BytePlanes._make(
            simd.aligned_empty(len(BytePlanes._fields), plane_bytes(pixels.shapes), np.uint8)
        ),
        bits=BitPlanes._make(np.empty((len(BitPlanes._fields), max_height, max_words), np.int64)),
        runs=Runs.allocate(pixels.shapes),
    )
    rgb = readonly(pixels.values).ravel()
    _find_objects(rgb, pixels.offsets, pixels.shapes, searches, int(keep), masks.values, scratch, reports)
    return reports


@inner
def _mark_within(distance: np.ndarray, shape: PlaneShape, tolerance: int, bits: np.ndarray) -> None:
    """Set a bit plane to the pixels whose distance from the model is at most `tolerance`."""
    mark_above(distance, shape, tolerance, bits)
    invert(bits, shape)


@inner
def _is_crisp(distance: np.ndarray, shape: PlaneShape, foreign: np.ndarray, exact: np.ndarray) -> bool:
    """Return whether a perfectly flat background meets the object in one step, as around a lossless cut-out.

    That is so if over 4/5 of the pixels beside the exact background color are `foreign`. The byte plane `distance`
    says how far each color is from the background's, and the bit plane `foreign` marks where that exceeds the
    tolerance. The bit plane `exact` is scratch.
    """
    _mark_within(distance, shape, tolerance=np.int64(0), bits=exact)
    n_faint = 0
    n_foreign = 0
    for y in range(shape.height):
        for word in range(shape.words):
            beside = left_neighbors(exact, y, word) | right_neighbors(exact, shape, y, word)
            beside |= exact[max(y - 1, 0), word] | exact[min(y + 1, shape.height - 1), word]
            beside &= ~exact[y, word] & valid_bits(shape, word)
            n_faint += simd.count_bits(beside & ~foreign[y, word])
            n_foreign += simd.count_bits(beside & foreign[y, word])
    return 4 * n_faint < n_foreign


@inner
def _is_lost(background: np.ndarray, shaded: np.ndarray, shape: PlaneShape, n_foreign: int) -> bool:
    """Return whether a blurred gray object was taken for a shadow.

    `n_foreign` pixels differ from the background's color. The object is lost if under a third as many are left
    outside the bit plane `background`, and at least half of those are `shaded`: they have a shadow's color.
    """
    area = 0
    n_shaded = 0
    for y in range(shape.height):
        for word in range(shape.words):
            inside = ~background[y, word] & valid_bits(shape, word)
            area += simd.count_bits(inside)
            n_shaded += simd.count_bits(inside & shaded[y, word])
    return 3 * area < n_foreign and 2 * n_shaded >= area


@inner
def _find_surroundings(
    rgb: np.ndarray, shape: PlaneShape, verdict: BackgroundVerdict, scratch: _Scratch
) -> bool:
    """Set `scratch.bits.background` to the background that reaches the border, with its shadows.

    `rgb` is the flat image. `scratch.planes.distance` says how far each color is from the background's, and pixels
    beyond the verdict's tolerance are *foreign*. A cut-out on a perfectly flat color needs no search for shadows.
    Returns whether shadows were given up on, because most of the object went with them.
    """
    bits = scratch.bits
    distance = scratch.planes.distance
    n_foreign = mark_above(distance, shape, verdict.tolerance, bits.foreign)
    is_lost = False
    if _is_crisp(distance, shape, bits.foreign, bits.spare):
        _mark_within(distance, shape, verdict.bare_tolerance, bits.background)
    else:
        measure_tints(rgb, scratch.model, shape, scratch.planes)
        extend_background(scratch.planes, shape, scratch.model, verdict, bits, scratch.runs)
        is_lost = _is_lost(bits.background, bits.shaded, shape, n_foreign)
        if is_lost:
            _mark_within(distance, shape, verdict.tolerance, bits.background)
    keep_reaching_border(bits.background, shape, scratch.runs)
    return is_lost


@inner
def _measure_object(inside: np.ndarray, shape: PlaneShape) -> _ObjectMeasures:
    """Measure the bounding box, the area, the contour and the contact with the border of a bit plane's pixels."""
    last_word = (shape.width - 1) // LANES
    last_bit = (shape.width - 1) % LANES
    top, left, bottom, right = shape.height, shape.width, 0, 0
    area = 0
    contour_length = 0
    on_top = on_bottom = on_left = on_right = 0
    for y in range(shape.height):
        on_left += inside[y, 0] & 1
        on_right += shift_down(inside[y, last_word], last_bit)
        for word in range(shape.words):
            if not inside[y, word]:
                continue
            top = min(top, y)
            bottom = y + 1
            left = min(left, word * LANES + simd.lowest_bit(inside[y, word]))
            right = max(right, word * LANES + simd.highest_bit(inside[y, word]) + 1)
            # These pixels have the object on all four sides. Beyond the border counts as the object.
            enclosed = inside[max(y - 1, 0), word] & inside[min(y + 1, shape.height - 1), word]
            enclosed &= left_neighbors(inside, y, word) | (word == 0)
            enclosed &= right_neighbors(inside, shape, y, word) | ((word == last_word) << last_bit)
            area += simd.count_bits(inside[y, word])
            contour_length += simd.count_bits(inside[y, word] & ~enclosed)
    for word in range(shape.words):
        on_top += simd.count_bits(inside[0, word])
        on_bottom += simd.count_bits(inside[shape.height - 1, word])
    n_sides = (50 * on_top > shape.width) + (50 * on_bottom > shape.width)
    n_sides += (50 * on_left > shape.height) + (50 * on_right > shape.height)
    box = Box(min(top, bottom), min(left, right), bottom, right)
    return _ObjectMeasures(box, area, contour_length, on_top + on_bottom + on_left + on_right, n_sides)


@inline
def _stroke_width(area: int, contour_length: int) -> int:
    """Return twice a region's area over the length of its contour, in 16ths of a pixel."""
    return 32 * area // max(contour_length, 1)


@inline
def _is_fine(stroke_width: int, shape: PlaneShape) -> bool:
    """Return whether a stroke width, in 16ths of a pixel, is that of lines or letters in an image of this shape."""
    return stroke_width * FINE_RATIO <= 16 * max(shape.height, shape.width)


@inner
def _narrow_band(inside: np.ndarray, side: int, gap: int, shape: PlaneShape) -> int:
    """Return a side's `legend_band`, but end it `gap` pixels beyond a strip, so that a small object stays out of it.

    A strip is as deep as the bit plane `inside` is set at both ends of the side.
    """
    band = legend_band(side, shape)
    for depth in range(band):
        # These are the two ends of the row or column at this depth.
        top = shape.height - 1 - depth if side == 0 else depth * (side == 1)
        left = shape.width - 1 - depth if side == 2 else depth * (side == 3)
        bottom, right = (top, shape.width - 1) if side < 2 else (shape.height - 1, left)
        first = inside[top, left // LANES] >> (left % LANES)
        last = inside[bottom, right // LANES] >> (right % LANES)
        if not first & last & 1:
            return min(band, depth + gap) if depth >= MIN_RULER_DEPTH else band
    return band


@inner
def _erase_legend(side: int, shape: PlaneShape, is_silhouette: bool, scratch: _Scratch) -> None:
    """Erase a scale bar, ruler, caption or label from the object in `scratch.bits.background`, if a side has one.

    `side` is 0 for the bottom, 1 for the top, 2 for the right and 3 for the left. The candidate is all components
    that lie wholly in a band along that side. It is a *legend* if it runs along the side, stands apart from the
    rest, and is unlike the rest: it has finer strokes, as print has, or it is a solid rectangle, as a ruler is. So
    the dot of an "i", a stroke of the same pen and the second shoe of a pair all stay.
    """
    inside = scratch.bits.background
    candidate = scratch.bits.spare
    height, width = shape.height, shape.width
    is_horizontal = side < 2
    gap = min(height, width) // LEGEND_GAP_RATIO + 1
    band = _narrow_band(inside, side, gap, shape)
    for y in range(height):
        for word in range(shape.words):
            candidate[y, word] = inside[y, word]
    n_runs = erase_reaching(candidate, shape, beyond_band(side, band, shape), scratch.runs)
    legend = _measure_object(candidate, shape)
    top, left, bottom, right = legend.box
    length, depth = (right - left, bottom - top) if is_horizontal else (bottom - top, right - left)
    if not legend.area or length < 2 * depth:
        return
    if not is_clear_of_erased(Box(top - gap, left - gap, bottom + gap, right + gap), scratch.runs, n_runs):
        return

    whole = _measure_object(inside, shape)
    if 0 < legend.border_contact < whole.border_contact:
        return  # Both run off the image, as the print on the face of a box does.
    stroke_width = _stroke_width(legend.area, legend.contour_length)
    rest_stroke_width = _stroke_width(whole.area - legend.area, whole.contour_length - legend.contour_length)
    is_print = _is_fine(stroke_width, shape) and 3 * stroke_width <= 2 * rest_stroke_width
    is_print &= legend.contour_length >= LEGEND_CONTOUR_RATIO * depth
    # In a silhouette a solid rectangle has the object's own color, and may be a stroke of a bold character.
    is_ruler = not is_silhouette and 8 * legend.area >= 7 * length * depth
    # A strip covers its whole side and counts even there, where its text leaves holes in it.
    is_strip = length == (width if is_horizontal else height) and legend.border_contact > length + depth
    is_strip &= 4 * legend.area >= 3 * length * depth
    is_solid = depth >= MIN_RULER_DEPTH and (is_ruler or is_strip)
    if legend.area < whole.area and (is_print or is_solid):
        for y in range(top, bottom):
            for word in range(shape.words):
                inside[y, word] &= ~candidate[y, word]


@inner
def _erase_legends(
    components: Components, shape: PlaneShape, finding: int, keep: int, scratch: _Scratch
) -> Components:
    """Erase the legends on all sides for `Keep.ALL`, and return what is left. A tray or a lone object has none."""
    if (
        keep != Keep.ALL
        or components.is_tray
        or components.second_area * SPECK_RATIO < components.largest_area
    ):
        return components
    for side in range(4):
        _erase_legend(side, shape, finding == Finding.SILHOUETTE, scratch)
    return measure_components(scratch.bits.background, shape, scratch.runs)


@inline
def _is_marginal(box: Box, shape: PlaneShape) -> bool:
    """Return whether a box lies wholly near one side, as when a legend was found but not the object beside it."""
    rows = shape.height // LEGEND_BAND_RATIO
    columns = shape.width // LEGEND_BAND_RATIO
    is_above_or_below = box.bottom <= rows or box.top >= shape.height - rows
    return is_above_or_below or box.right <= columns or box.left >= shape.width - columns


@inner
def _are_several(measures: _ObjectMeasures, components: Components, shape: PlaneShape) -> bool:
    """Return whether there are separate objects of similar size, other than the few strokes of one drawing."""
    stroke_width = _stroke_width(measures.area, measures.contour_length)
    # A stroke's area is its length times its width, whose square is in 256ths.
    is_long = 256 * components.largest_area >= STROKE_ELONGATION * stroke_width * stroke_width
    is_drawing = is_long and _is_fine(stroke_width, shape) and not components.is_tray
    return components.second_area * SIMILAR_SIZE_RATIO >= components.largest_area > 0 and not is_drawing


@inline
def _is_as_ragged(measures: _ObjectMeasures, raggedness: int) -> bool:
    """Return whether the contour is at least `raggedness` times as long as the square root of the area."""
    return measures.contour_length * measures.contour_length >= raggedness * raggedness * measures.area


@inline
def _is_scene(measures: _ObjectMeasures, shape: PlaneShape, is_uneven: bool) -> bool:
    """Return whether what is left is the rest of a photograph or of a box's face, and not an object.

    The signs are a *ragged* contour, which is long for the root of the area, and running off several of the image's
    sides. Less is enough if `is_uneven`, which says that the background matched its fitted color only loosely.
    """
    n_sides = measures.n_sides
    perimeter = 2 * (shape.height + shape.width)
    return (
        (is_uneven and (n_sides >= 3 or _is_as_ragged(measures, np.int64(COMPACT))))
        or (n_sides >= 2 and _is_as_ragged(measures, np.int64(VERY_RAGGED)))
        or (n_sides >= 3 and _is_as_ragged(measures, np.int64(RAGGED)))
        or (n_sides == 4 and 3 * measures.border_contact >= perimeter)
    )


@inner
def _review_object(
    measures: _ObjectMeasures,
    shape: PlaneShape,
    verdict: BackgroundVerdict,
    components: Components,
    report: np.ndarray,
) -> None:
    """Flag an implausible object as doubtful in its report, or change the finding to the whole image.

    `report` is its row of `ReportField`s. A tiny object is always doubtful. The other signs are running off the
    image's sides, and a *ragged* contour, which is long for the root of the area.
    """
    is_doubtful = measures.area * TINY_RATIO < shape.height * shape.width
    # On a clean background a ragged object is real, and so is a tray of many small ones on any background.
    if not verdict.is_clean and not components.is_tray:
        if _is_scene(measures, shape, verdict.is_uneven):
            report[ReportField.FINDING.value] = Finding.WHOLE.value
            report[ReportField.FLAGS.value] = ObjectFlag.DOUBTFUL.value
            return
        are_several = (report[ReportField.FLAGS.value] & ObjectFlag.SEVERAL.value) != 0
        is_one_ragged_object = _is_as_ragged(measures, np.int64(VERY_RAGGED)) and not are_several
        is_doubtful |= measures.n_sides >= 3 or is_one_ragged_object
    if is_doubtful:
        report[ReportField.FLAGS.value] |= ObjectFlag.DOUBTFUL.value


@inner
def _unpack_mask(
    inside: np.ndarray, shape: PlaneShape, frame: int, spare: np.ndarray, mask: np.ndarray
) -> None:
    """Write a bit plane into a flat mask as ones and zeros, with zeros on the frame. `spare` is a scratch row.

    The *frame* is a band of `frame` pixels around the image, which the mask has and the bit plane and `shape` lack.
    """
    if frame:
        mask[:] = 0
    ones = simd.spread(1, load(spare, np.int64(0)))
    for y in range(shape.height):
        # Whole vectors would overrun the mask's row, so they go through the spare one.
        for word in range(shape.words):
            simd.store(spare, word * LANES, simd.where(simd.from_bits(inside[y, word]), ones, 0))
        row = mask[(y + frame) * (shape.width + 2 * frame) + frame :]
        for x in range(shape.width):
            row[np.uintp(x)] = spare[np.uintp(x)]


@inner
def _report_object(
    inside: np.ndarray, shape: PlaneShape, frame: int, components: Components, report: np.ndarray
) -> _ObjectMeasures:
    """Measure the object in a bit plane, and report its bounding box and whether it is several objects.

    The box is in the coordinates of the whole image, which has a band of `frame` pixels around the plane.
    """
    measures = _measure_object(inside, shape)
    top, left, bottom, right = measures.box
    if measures.area:
        report[ReportField.TOP.value] = top + frame
        report[ReportField.LEFT.value] = left + frame
        report[ReportField.HEIGHT.value] = bottom - top
        report[ReportField.WIDTH.value] = right - left
    if _are_several(measures, components, shape):
        report[ReportField.FLAGS.value] |= ObjectFlag.SEVERAL.value
    return measures


@jit
def _find_objects(
    all_rgb: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    searches: np.ndarray,
    keep: int,
    masks: np.ndarray,
    scratch: _Scratch,
    reports: np.ndarray,
) -> None:
    """Find the object of each image in the flat `all_rgb`, and write its mask and its row of the zeroed `reports`.

    Image i starts at the pixel `offsets[i]`, in the flat `masks` too. `searches[i]` is its `BackgroundSearch`, and
    `keep` a `Keep` value that chooses among connected components. The *model* is the background's color as fitted to
    the border, and a pixel's *distance* how far it is from that. The *frame* is a thin band of another color around
    the image, which is skipped. The finding is `SURROUNDED` for a plain background, `SILHOUETTE` if the object has
    one color too, and `WHOLE` if there is no background.
    """
    model = scratch.model
    distance = scratch.planes.distance
    inside = scratch.bits.background  # This plane holds the object once it is inverted.
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        rgb = all_rgb[3 * offsets[image] : 3 * offsets[image + 1]]
        mask = masks[offsets[image] : offsets[image + 1]]
        report = reports[image]
        if searches[image] == BackgroundSearch.MASK_GIVEN:
            shape = plane_shape(height, width)
            pack_mask(mask, shape, inside)
            _report_object(
                inside, shape, np.int64(0), measure_components(inside, shape, scratch.runs), report
            )
            report[ReportField.FINDING.value] = Finding.GIVEN.value
            continue

        # Model the background, and decide whether there is one.
        may_be_framed = searches[image] == BackgroundSearch.INSIDE_FRAME
        fit_background(rgb, height, width, may_be_framed, model)
        frame = model[ModelField.FRAME_WIDTH.value]
        shape = plane_shape(height - 2 * frame, width - 2 * frame)
        measure_distances(rgb, model, shape, scratch.column_terms, distance)
        verdict = judge_background(rgb, model, distance, shape)
        report[ReportField.FRAMED.value] = frame > 0
        report[ReportField.FINDING.value] = verdict.finding

        # Remove it, and choose among the components that are left.
        if verdict.finding == Finding.SILHOUETTE:
            mark_above(distance, shape, verdict.tolerance, inside)
        elif verdict.finding == Finding.SURROUNDED:
            if _find_surroundings(rgb, shape, verdict, scratch):
                report[ReportField.FLAGS.value] = ObjectFlag.DOUBTFUL.value
            invert(inside, shape)
        if verdict.finding != Finding.WHOLE:
            components = measure_components(inside, shape, scratch.runs)
            # Most letters of a caption may be specks, and specks may hide a legend's shape. So legends are sought
            # both with and without them.
            components = _erase_legends(components, shape, verdict.finding, keep, scratch)
            if keep != Keep.WITH_SPECKS:
                keep_components(inside, shape, frame, keep, components, scratch.runs)
            components = _erase_legends(components, shape, verdict.finding, keep, scratch)
            measures = _report_object(inside, shape, frame, components, report)
            if _is_marginal(measures.box, shape):
                report[ReportField.FLAGS.value] |= ObjectFlag.DOUBTFUL.value
            if verdict.finding == Finding.SURROUNDED:
                _review_object(measures, shape, verdict, components, report)

        if report[ReportField.FINDING.value] == Finding.WHOLE:
            mask[:] = 1
            report[ReportField.TOP.value] = report[ReportField.LEFT.value] = 0
            report[ReportField.HEIGHT.value] = height
            report[ReportField.WIDTH.value] = width
        else:
            _unpack_mask(inside, shape, frame, scratch.planes.spare, mask)
