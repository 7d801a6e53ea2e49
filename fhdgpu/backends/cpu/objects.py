"""Telling an object from its background, one image at a time while its planes are in the cache.

Twin of objects.cu. `fhdgpu.backends.backgrounds` defines the terms.
"""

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
from .background_planes import BytePlanes, measure_distances, measure_tints
from .backgrounds import BackgroundVerdict, judge_background
from .jit import inline, inner, jit, readonly
from .mask_components import Components, Runs, keep_components, keep_reaching_border, measure_components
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
    histograms: np.ndarray  # for `judge_background`
    ring: Ring
    planes: BytePlanes
    bits: BitPlanes
    runs: Runs


class _ObjectMeasures(NamedTuple):
    """The numbers that tell whether what was found is a plausible object."""

    area: int
    contour_length: int  # pixels that have a background pixel on one of their four sides
    border_contact: int  # pixels on the image's border
    n_sides: int  # sides of the image of which the object covers more than 2%


def find_objects(pixels: Batch, masks: Batch, searches: np.ndarray, keep: Keep) -> np.ndarray:
    """Overwrite the masks of the RGB images whose `BackgroundSearch` asks for it, with ones on the object.

    Returns an (images, fields) int64 array, whose columns `ReportField` names.
    """
    reports = np.zeros((len(pixels), ReportField.REPORT_FIELDS), np.int64)
    max_height, max_width = pixels.shapes.max(axis=0).tolist()
    max_words = (max_width + LANES - 1) // LANES
    scratch = _Scratch(
        model=np.empty(ModelField.MODEL_FIELDS, np.int64),
        column_terms=np.empty((6, max_width), np.int32),
        histograms=np.empty((4, 256), np.int64),
        ring=Ring.allocate(),
        planes=BytePlanes._make(np.empty((len(BytePlanes._fields), plane_bytes(pixels.shapes)), np.uint8)),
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
        extend_background(
            scratch.planes, shape, scratch.model, verdict, bits, scratch.ring.values, scratch.runs
        )
        is_lost = _is_lost(bits.background, bits.shaded, shape, n_foreign)
        if is_lost:
            _mark_within(distance, shape, verdict.tolerance, bits.background)
    keep_reaching_border(bits.background, shape, scratch.runs)
    return is_lost


@inner
def _measure_object(inside: np.ndarray, shape: PlaneShape) -> _ObjectMeasures:
    """Measure the area, the contour and the contact with the border of the object in a bit plane."""
    last_word = (shape.width - 1) // LANES
    last_bit = (shape.width - 1) % LANES
    area = 0
    contour_length = 0
    on_top = on_bottom = on_left = on_right = 0
    for y in range(shape.height):
        on_left += inside[y, 0] & 1
        on_right += shift_down(inside[y, last_word], last_bit)
        for word in range(shape.words):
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
    return _ObjectMeasures(area, contour_length, on_top + on_bottom + on_left + on_right, n_sides)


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
    inside: np.ndarray,
    shape: PlaneShape,
    verdict: BackgroundVerdict,
    components: Components,
    report: np.ndarray,
) -> None:
    """Flag an implausible object as doubtful in its report, or change the finding to the whole image.

    `inside` is the object's bit plane, and `report` its row of `ReportField`s. A tiny object is always doubtful. The
    other signs are running off the image's sides, and a *ragged* contour, which is long for the root of the area.
    """
    measures = _measure_object(inside, shape)
    is_doubtful = measures.area * TINY_RATIO < shape.height * shape.width
    # On a clean background a ragged object is real, and so is a tray of many small ones on any background.
    is_tray = 5 * components.largest_area < measures.area
    if not verdict.is_clean and not is_tray:
        if _is_scene(measures, shape, verdict.is_uneven):
            report[ReportField.FINDING] = Finding.WHOLE.value
            report[ReportField.FLAGS] = ObjectFlag.DOUBTFUL.value
            return
        is_one_ragged_object = _is_as_ragged(measures, np.int64(VERY_RAGGED)) and not components.are_several
        is_doubtful |= measures.n_sides >= 3 or is_one_ragged_object
    if is_doubtful:
        report[ReportField.FLAGS] |= ObjectFlag.DOUBTFUL.value


@inner
def _unpack_mask(
    inside: np.ndarray, shape: PlaneShape, frame: int, spare: np.ndarray, mask: np.ndarray
) -> None:
    """Write a bit plane into a flat mask as ones and zeros, with zeros on the frame. `spare` is a scratch row.

    The *frame* is a band of `frame` pixels around the image, which the mask has and the bit plane and `shape` lack.
    """
    if frame:
        _fill(mask, np.uint8(0))
    ones = simd.spread(1, load(spare, np.int64(0)))
    for y in range(shape.height):
        # Whole vectors would overrun the mask's row, so they go through the spare one.
        for word in range(shape.words):
            simd.store(spare, word * LANES, simd.where(simd.from_bits(inside[y, word]), ones, 0))
        row = mask[(y + frame) * (shape.width + 2 * frame) + frame :]
        for x in range(shape.width):
            row[np.uintp(x)] = spare[np.uintp(x)]


@inner
def _fill(mask: np.ndarray, value: int) -> None:
    """Set every pixel of a flat mask to one value."""
    for pixel in range(len(mask)):
        mask[pixel] = value


@inner
def _report_box(inside: np.ndarray, shape: PlaneShape, frame: int, report: np.ndarray) -> None:
    """Write the bounding box of a bit plane's pixels to the report, in the whole image's coordinates, if it has any."""
    top = shape.height
    left = shape.width
    bottom = 0
    right = 0
    for y in range(shape.height):
        for word in range(shape.words):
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
def _report_given_mask(
    mask: np.ndarray, shape: PlaneShape, inside: np.ndarray, runs: Runs, report: np.ndarray
) -> None:
    """Report the bounding box of a mask that came with its image, and whether it holds several objects.

    The bit plane `inside` and `runs` are scratch.
    """
    pack_mask(mask, shape, inside)
    _report_box(inside, shape, frame=np.int64(0), report=report)
    report[ReportField.FINDING] = Finding.GIVEN.value
    if measure_components(inside, shape, runs).are_several:
        report[ReportField.FLAGS] = ObjectFlag.SEVERAL.value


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
            _report_given_mask(mask, plane_shape(height, width), inside, scratch.runs, report)
            continue

        # Model the background, and decide whether there is one.
        may_be_framed = searches[image] == BackgroundSearch.INSIDE_FRAME
        fit_background(rgb, height, width, may_be_framed, scratch.ring, model)
        frame = model[ModelField.FRAME_WIDTH]
        shape = plane_shape(height - 2 * frame, width - 2 * frame)
        measure_distances(rgb, model, shape, scratch.column_terms, distance)
        verdict = judge_background(rgb, model, distance, shape, scratch.ring.values, scratch.histograms)
        report[ReportField.FRAMED] = frame > 0
        report[ReportField.FINDING] = verdict.finding

        # Remove it, and choose among the components that are left.
        if verdict.finding == Finding.SILHOUETTE:
            mark_above(distance, shape, verdict.tolerance, inside)
        elif verdict.finding == Finding.SURROUNDED:
            if _find_surroundings(rgb, shape, verdict, scratch):
                report[ReportField.FLAGS] = ObjectFlag.DOUBTFUL.value
            invert(inside, shape)
        if verdict.finding != Finding.WHOLE:
            components = keep_components(inside, shape, frame, keep, scratch.runs)
            if components.are_several:
                report[ReportField.FLAGS] |= ObjectFlag.SEVERAL.value
            if verdict.finding == Finding.SURROUNDED:
                _review_object(inside, shape, verdict, components, report)

        if report[ReportField.FINDING] == Finding.WHOLE:
            _fill(mask, np.uint8(1))
            report[ReportField.HEIGHT] = height
            report[ReportField.WIDTH] = width
        else:
            _unpack_mask(inside, shape, frame, scratch.planes.spare, mask)
            _report_box(inside, shape, frame, report)
