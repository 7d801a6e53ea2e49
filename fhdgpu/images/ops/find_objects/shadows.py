"""Extending the background over its shadows and halos, as far as the object's edge. Twin of shadows.cu.

A flood fill would pour through any gap in that edge and take a gray object for a shadow. So only bare background is
flooded. A shadow is reached by straight rays from there, and needs two; a gap seldom lets two cross.
"""

from typing import Any, NamedTuple

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner
from fhdgpu.runtime.cpu.stack import local_zeros

from . import (
    DARK_LEVEL,
    DARKEST_FRACTION,
    GRAIN_INSET,
    LIGHTEST_FRACTION,
    MIN_EDGE_CURVATURE,
    MIN_TOLERANCE,
    RING_SAMPLES,
    RINGING_FRACTION,
    RINGING_REACH,
    SMALL_SIDE,
    STRONG_CONTRAST,
    TRIM_FRACTION,
    TRIM_STEPS,
    TRIM_TINT_FRACTION,
    ModelField,
)
from .background_models import WHOLE_RING, order_statistic, ring_position
from .background_planes import BytePlanes, background_lightness, measure_neighborhoods
from .backgrounds import BackgroundVerdict, sample_plane
from .mask_components import Runs, keep_reaching_border
from .planes import (
    LANES,
    PlaneShape,
    fill_margins,
    left_neighbors,
    load,
    load_wide,
    right_neighbors,
    row_start,
    shift_down,
    valid_bits,
)

#: No second difference of bytes is greater than this.
_MAX_POSSIBLE_CURVATURE = 2 * 255


class BitPlanes(NamedTuple):
    """The bit planes of an image, without its frame. Each comment says which pixels are set."""

    background: np.ndarray  # is background, as far as is known
    foreign: np.ndarray  # is further from the model than the tolerance
    shaded: np.ndarray  # has a color that the background could have in shadow or glare
    passable: np.ndarray  # is shaded, and not on an edge, so that rays pass through it
    reached_once: np.ndarray  # is reached by rays from at least one direction
    reached_twice: np.ndarray  # is reached by rays from at least two
    spare: np.ndarray  # scratch


class ShadowThresholds(NamedTuple):
    """What counts as a shadow, or as glare, on one image's background."""

    spacing: int  # of the three pixels that give a curvature
    max_curvature: int  # the most that the background's grain explains
    max_tint: int
    darkest: int  # the least lightness
    lightest: int  # the greatest
    darkest_halo: int  # the least lightness of the blur around an object


@inline
def _curvatures(smooth: np.ndarray, shape: PlaneShape, spacing: int, y: int, x: int) -> Any:
    """Return the *curvature* at 64 pixels from (y, x) on, as int16.

    That is the greater of the horizontal and the vertical second difference of the `smooth` lightness, over pixels
    `spacing` apart.
    """
    at = row_start(shape, y) + x
    doubled = load_wide(smooth, at) * 2
    horizontal = load_wide(smooth, at - spacing) + load_wide(smooth, at + spacing)
    vertical = load_wide(smooth, row_start(shape, y - spacing) + x)
    vertical += load_wide(smooth, row_start(shape, y + spacing) + x)
    return simd.maximum(simd.absolute(horizontal - doubled), simd.absolute(vertical - doubled))


@inner
def _measure_grain(planes: BytePlanes, shape: PlaneShape, tolerance: int, spacing: int) -> int:
    """Return the curvature that nine tenths of the ring's background samples stay within, up to twice the tolerance.

    That is the background's *grain*. The *ring* is a set of sample pixels around the image's border.
    `planes.distance` is how far a color is from the background's, and up to `tolerance` it is the same color.
    """
    curvatures = local_zeros((RING_SAMPLES,), np.int64)
    inset = min(GRAIN_INSET, (min(shape.height, shape.width) - 1) // 2)
    n_background = 0
    for i in range(RING_SAMPLES):
        y, x = ring_position(shape.height, shape.width, inset, i)
        at = row_start(shape, y) + x
        if planes.distance[at] > 2 * tolerance or planes.contrast[at] > 2 * STRONG_CONTRAST:
            curvatures[i] = _MAX_POSSIBLE_CURVATURE  # Samples on or near an object rank last.
            continue
        curvatures[i] = simd.lane(_curvatures(planes.smooth, shape, spacing, y, x), 0)
        n_background += 1
    return min(order_statistic(curvatures, 9 * n_background // 10, WHOLE_RING), 2 * tolerance)


@inner
def _choose_thresholds(
    planes: BytePlanes, shape: PlaneShape, model: np.ndarray, tolerance: int
) -> ShadowThresholds:
    """Derive the thresholds for shadows from the background's lightness, grain and tint.

    `model` is the background's fitted color, indexed by `ModelField`, and `tolerance` the distance from it that still
    counts as the same color. *Grain* is the second difference of lightness that the background itself shows, and
    *tint* a color's difference from the background's at equal lightness. Both are measured at the border, and get
    headroom: 7/4 and 5/2 times as much is allowed. The `_FRACTION` constants are in 256ths.
    """
    spacing = 3 if min(shape.height, shape.width) > SMALL_SIDE else 2
    if model[ModelField.BY_HUE.value]:
        # The distance ignores shadows already, and a cloth's folds are edges. So only the tint is limited.
        return ShadowThresholds(
            spacing, _MAX_POSSIBLE_CURVATURE, max_tint=tolerance, darkest=0, lightest=255, darkest_halo=0
        )
    lightness = background_lightness(model)
    is_dark = lightness < DARK_LEVEL
    grain = _measure_grain(planes, shape, tolerance, spacing)
    ring_tints = local_zeros((RING_SAMPLES,), np.int64)
    sample_plane(planes.tint, shape, ring_tints)
    median_tint = order_statistic(ring_tints, np.int64(RING_SAMPLES // 2), WHOLE_RING)
    return ShadowThresholds(
        spacing=spacing,
        max_curvature=max(7 * grain // 4 + 1, MIN_TOLERANCE if is_dark else MIN_EDGE_CURVATURE),
        max_tint=min(max(5 * median_tint // 2 + 2, MIN_TOLERANCE), tolerance),
        darkest=(lightness * DARKEST_FRACTION) >> 8,
        lightest=min((lightness * LIGHTEST_FRACTION) >> 8, 255),
        darkest_halo=lightness + 1 if is_dark else 0,
    )


@inline
def _fraction_of(levels: Any, fraction: int) -> Any:
    """Multiply a vector of bytes by a fraction of at most a half, given in 256ths."""
    return simd.cast((simd.cast(levels, np.int16) * fraction) >> 8, np.uint8)


@inline
def _flat_bits(
    smooth: np.ndarray, contrast: np.ndarray, shape: PlaneShape, thresholds: ShadowThresholds, y: int, x: int
) -> int:
    """Return a bit for each of 64 pixels whose curvature is explained by grain, or by JPEG's ringing near an edge.

    The pixels start at (y, x). *Curvature* is the greater of the horizontal and the vertical second difference of the
    `smooth` lightness, and the background's own noise, or *grain*, explains up to `thresholds.max_curvature`.
    `contrast` is the range of lightness around each pixel, of which ringing explains `RINGING_FRACTION` 256ths.
    """
    curvature = _curvatures(smooth, shape, thresholds.spacing, y, x)
    # The contrast windows of the four diagonal neighbors cover all edges whose ringing reaches the pixel.
    above = row_start(shape, y - RINGING_REACH) + x
    below = row_start(shape, y + RINGING_REACH) + x
    contrast_above = simd.maximum(
        load(contrast, above - RINGING_REACH), load(contrast, above + RINGING_REACH)
    )
    contrast_below = simd.maximum(
        load(contrast, below - RINGING_REACH), load(contrast, below + RINGING_REACH)
    )
    nearby_contrast = simd.cast(simd.maximum(contrast_above, contrast_below), np.int16)
    ringing = (nearby_contrast * RINGING_FRACTION) >> 8
    return simd.bits(curvature <= ringing + thresholds.max_curvature)


@inner
def _classify_pixels(
    planes: BytePlanes, shape: PlaneShape, bare_tolerance: int, thresholds: ShadowThresholds, bits: BitPlanes
) -> None:
    """Mark the pixels that could be shadow, those that rays may cross, and those that could be plain background.

    The *model* is the background's color as fitted to the image's border. `planes.distance` is how far each pixel's
    color is from it, and `bits.foreign` marks where that exceeds the tolerance. `planes.tint` is the difference that
    remains at equal lightness. Each word of a bit plane holds 64 pixels of a row.

    Three bit planes are written. `shaded` pixels have little tint, and either match the model or have the lightness
    of a shadow or of glare. `passable` ones are shaded and flat, which is not on an edge. `background` gets the
    passable pixels within `bare_tolerance` of the model, and those that match the model beside a strong edge. The
    caller then keeps only the part of it that is connected to the border.
    """
    for y in range(shape.height):
        for word in range(shape.words):
            x = word * LANES
            at = row_start(shape, y) + x
            in_image = valid_bits(shape, word)
            lightness = load(planes.lightness, at)
            matches_model = ~bits.foreign[y, word] & in_image
            in_range = ~simd.bits(lightness < thresholds.darkest) & simd.bits(
                lightness <= thresholds.lightest
            )
            untinted = simd.bits(load(planes.tint, at) <= thresholds.max_tint)
            shaded = untinted & (in_range | matches_model) & in_image
            passable = shaded & _flat_bits(planes.smooth, planes.contrast, shape, thresholds, y, x)
            bare = passable & simd.bits(load(planes.distance, at) <= bare_tolerance)
            # Beside a strong edge nothing is flat. Without these pixels, background that lies behind a narrow gap in
            # the object would be cut off from the border.
            beside_edge = matches_model & simd.bits(load(planes.contrast, at) > STRONG_CONTRAST)
            bits.shaded[y, word] = shaded
            bits.passable[y, word] = passable
            bits.background[y, word] = bare | beside_edge


@inline
def _record_rays(once: np.ndarray, twice: np.ndarray, y: int, word: int, reached: int) -> None:
    """Count one more direction for the `reached` pixels of a word, in the bit planes `once` and `twice`."""
    twice[y, word] |= once[y, word] & reached
    once[y, word] |= reached


@inner
def _cast_rays_across_rows(bits: BitPlanes, shape: PlaneShape, down: int, right: int) -> None:
    """Cast rays from the background that move by `down` (1 or −1) rows and `right` (1, 0 or −1) columns a step.

    A ray starts at every pixel of `bits.background`, and goes on as long as pixels are in `bits.passable`. The pixels
    on rays get one more direction in `bits.reached_once` and `bits.reached_twice`. Each word holds 64 pixels of a
    row, and `bits.spare` is overwritten.
    """
    reached = bits.spare
    for step in range(shape.height):
        y = step if down > 0 else shape.height - 1 - step
        for word in range(shape.words):
            if step == 0:
                arriving = 0
            elif right > 0:
                arriving = left_neighbors(reached, y - down, word)
            elif right < 0:
                arriving = right_neighbors(reached, shape, y - down, word)
            else:
                arriving = reached[y - down, word]
            reached[y, word] = bits.background[y, word] | (arriving & bits.passable[y, word])
            _record_rays(bits.reached_once, bits.reached_twice, y, word, reached[y, word])


@inner
def _cast_rays_along_rows(bits: BitPlanes, shape: PlaneShape) -> None:
    """Cast rays from the background to the right and to the left.

    A ray starts at every pixel of `bits.background`, and goes on as long as pixels are in `bits.passable`. The pixels
    on rays get one more direction in `bits.reached_once` and `bits.reached_twice`. A word holds 64 pixels of a row,
    with the leftmost in bit 0.

    Within a word, the rays' reach doubles six times (a Kogge-Stone fill). After each doubling, `passable` marks the
    pixels that end a passable stretch of that length.
    """
    for y in range(shape.height):
        reached = 0
        for word in range(shape.words):
            passable = bits.passable[y, word]
            arriving = (reached >> 63) & 1  # from the last pixel of the word to the left
            reached = bits.background[y, word] | (arriving & passable)
            for doubling in range(6):
                reached |= passable & (reached << (1 << doubling))
                passable &= passable << (1 << doubling)
            _record_rays(bits.reached_once, bits.reached_twice, y, word, reached)
        reached = 0
        for word in range(shape.words - 1, -1, -1):
            passable = bits.passable[y, word]
            arriving = reached << 63  # from the first pixel of the word to the right
            reached = bits.background[y, word] | (arriving & passable)
            for doubling in range(6):
                reached |= passable & shift_down(reached, 1 << doubling)
                passable &= shift_down(passable, 1 << doubling)
            _record_rays(bits.reached_once, bits.reached_twice, y, word, reached)


@inner
def _cast_rays(bits: BitPlanes, shape: PlaneShape) -> None:
    """Set `bits.reached_twice` to the pixels that rays from `bits.background` reach from two of eight directions.

    A ray runs straight on through `bits.passable` pixels, which have a shadow's color and no edge. One ray may slip
    through a gap in the object's edge, but two seldom cross behind it. Background pixels lie on all eight, and so
    are among them.
    """
    for y in range(shape.height):
        for word in range(shape.words):
            bits.reached_once[y, word] = 0
            bits.reached_twice[y, word] = 0
    _cast_rays_along_rows(bits, shape)
    for down in (1, -1):
        for right in range(-1, 2):
            _cast_rays_across_rows(bits, shape, down, right)


@inner
def _advance_background(
    planes: BytePlanes, shape: PlaneShape, trimmable: np.ndarray, levels: np.ndarray, new_levels: np.ndarray
) -> None:
    """Advance the background by one pixel, into the `trimmable` pixels that are about as light as it is.

    `levels` holds the background's lightness, and 0 where it has not arrived. A pixel that joins it takes the level of
    its lightest neighbor, so that the level does not drift up the edge. The result goes to `new_levels`.
    """
    fill_margins(levels, shape)
    for y in range(shape.height):
        for word in range(shape.words):
            x = word * LANES
            at = row_start(shape, y) + x
            above = row_start(shape, y - 1) + x
            below = row_start(shape, y + 1) + x
            horizontal = simd.maximum(load(levels, at - 1), load(levels, at + 1))
            vertical = simd.maximum(load(levels, above), load(levels, below))
            offered = simd.maximum(horizontal, vertical)
            lightness = load(planes.lightness, at)
            difference = simd.maximum(lightness, offered) - simd.minimum(lightness, offered)
            # Alike means within `TRIM_FRACTION` 256ths of the range of lightness nearby.
            is_alike = difference <= _fraction_of(load(planes.contrast, at), np.int64(TRIM_FRACTION))
            own = load(levels, at)
            joins = simd.bits(own == 0) & simd.bits(is_alike) & trimmable[y, word]
            simd.store(new_levels, at, simd.where(simd.from_bits(joins), offered, own))


@inner
def _trim_edges(planes: BytePlanes, shape: PlaneShape, thresholds: ShadowThresholds, bits: BitPlanes) -> None:
    """Set `bits.background` to `bits.reached_twice` and its side of each blurred edge. This overwrites `planes.smooth`.

    The background grows by up to `TRIM_STEPS` pixels, into *trimmable* ones of about its own lightness. Those have
    little *tint*, the difference from the background's color at equal lightness, and are not a black part of the
    object. Such a part is darker than `thresholds.darkest_halo`, and *foreign*: its color does not match the
    background's.
    """
    levels = planes.smooth
    new_levels = planes.spare
    trimmable = bits.spare
    for y in range(shape.height):
        for word in range(shape.words):
            at = row_start(shape, y) + word * LANES
            is_background = simd.from_bits(bits.reached_twice[y, word])
            # A level is the background's lightness, but at least 1, since 0 marks the pixels that are not background.
            simd.store(levels, at, simd.where(is_background, simd.maximum(load(levels, at), 1), 0))
            # The color of a vivid object bleeds into the background beside it.
            bleeding = _fraction_of(load(planes.max_tint, at), np.int64(TRIM_TINT_FRACTION))
            untinted = simd.bits(load(planes.tint, at) <= simd.maximum(bleeding, thresholds.max_tint))
            is_black = simd.bits(load(planes.lightness, at) < thresholds.darkest_halo) & bits.foreign[y, word]
            trimmable[y, word] = untinted & ~is_black
    for _ in range(TRIM_STEPS):
        _advance_background(planes, shape, trimmable, levels, new_levels)
        levels, new_levels = new_levels, levels
    for y in range(shape.height):
        for word in range(shape.words):
            reached = load(levels, row_start(shape, y) + word * LANES) > 0
            bits.background[y, word] = simd.bits(reached) & valid_bits(shape, word)


@inner
def extend_background(
    planes: BytePlanes,
    shape: PlaneShape,
    model: np.ndarray,
    verdict: BackgroundVerdict,
    bits: BitPlanes,
    runs: Runs,
) -> None:
    """Set `bits.background` to the background with its shadows, and the blurred halo around the object.

    Pixels of the background's color that are connected to the border come first. Straight rays from them add the
    shadows, and a few steps of growth add the halo. `model` is the background's fitted color, indexed by
    `ModelField`.

    The caller fills in `planes.distance` (from the model's color), `planes.lightness`, `planes.tint` (the distance at
    equal lightness) and `bits.foreign` (where the distance exceeds the tolerance). `runs` is scratch.
    """
    measure_neighborhoods(planes, shape)
    thresholds = _choose_thresholds(planes, shape, model, verdict.tolerance)
    _classify_pixels(planes, shape, verdict.bare_tolerance, thresholds, bits)
    keep_reaching_border(bits.background, shape, runs)
    _cast_rays(bits, shape)
    _trim_edges(planes, shape, thresholds, bits)
