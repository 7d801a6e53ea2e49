"""Judging whether an image has a plain background, or is a two-tone silhouette. Twin of backgrounds.cu."""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner

from . import (
    ALL_CORNERS,
    CORNER_MEDIAN_RANK,
    MAX_HUE_NOISE,
    MAX_NOISE,
    MAX_UNEVEN_NOISE,
    MIN_BARE_TOLERANCE,
    MIN_TOLERANCE,
    RING_SAMPLES,
    SAME_TONE,
    SCATTER_SAMPLES,
    SCATTER_STEP,
    THREE_SIDES,
    Finding,
    ModelField,
)
from .background_models import AT_CORNER, WHOLE_RING, count_at_most, order_statistic, ring_position
from .planes import LANES, PlaneShape, load, row_start, valid_bits

#: The coarse histogram of distances has bins of this many levels.
_COARSE_BIN = 16
_N_COARSE_BINS = 256 // _COARSE_BIN
#: The levels within `SAME_TONE` of any one level lie in this many consecutive coarse bins.
_BINS_PER_TONE = 4


class BackgroundVerdict(NamedTuple):
    """What kind of background an image has, and how far its pixels stray from the model."""

    finding: int  # a `Finding`
    tolerance: int  # up to this distance, a pixel has the background's color
    bare_tolerance: int  # up to this distance, it may be bare background
    is_clean: bool  # whether the background is neutral, even and smooth, as in a studio
    is_uneven: bool  # whether the model fits it only loosely


@inner
def sample_plane(plane: np.ndarray, shape: PlaneShape, values: np.ndarray) -> None:
    """Copy to `values` a byte plane's values on the *ring*: `RING_SAMPLES` pixels along the image's border."""
    for i in range(RING_SAMPLES):
        y, x = ring_position(shape.height, shape.width, inset=np.int64(0), sample=i)
        values[i] = plane[row_start(shape, y) + x]


@inline
def _is_nearly_all(n_in_tone: int, n_foreground: int, n_pixels: int) -> bool:
    """Return whether one tone has 4/5 of the foreground's pixels, and the others are under 1/30 of the image."""
    return (
        n_foreground > 0 and 5 * n_in_tone >= 4 * n_foreground and 30 * (n_foreground - n_in_tone) <= n_pixels
    )


@inner
def _may_have_one_tone(
    distance: np.ndarray, shape: PlaneShape, first_level: int, n_pixels: int, n_above: np.ndarray
) -> bool:
    """Return False if the distances from `first_level` on are too spread out for a silhouette.

    A pixel's *distance* is how far its color is from the background's, and a silhouette has nearly one, its *tone*.
    This rules out most photographs from a coarse histogram, which vectors count far quicker than a full one.
    `n_above` is scratch for the number of pixels in each coarse bin and all higher ones.
    """
    for coarse_bin in range(_N_COARSE_BINS + _BINS_PER_TONE):
        n_above[coarse_bin] = 0
    for y in range(shape.height):
        for word in range(shape.words):
            in_image = simd.from_bits(valid_bits(shape, word))
            levels = simd.where(in_image, load(distance, row_start(shape, y) + word * LANES), 0)
            for coarse_bin in range(_N_COARSE_BINS):
                threshold = min(first_level - 1 + coarse_bin * _COARSE_BIN, 255)
                n_above[coarse_bin] += simd.count_bits(simd.bits(levels > threshold))
    most_in_tone = 0
    for coarse_bin in range(_N_COARSE_BINS):
        most_in_tone = max(most_in_tone, n_above[coarse_bin] - n_above[coarse_bin + _BINS_PER_TONE])
    return _is_nearly_all(most_in_tone, n_above[0], n_pixels)


@inner
def _silhouette_tone(
    distance: np.ndarray, shape: PlaneShape, tolerance: int, n_pixels: int, histograms: np.ndarray
) -> int:
    """Return the one distance that nearly all of the foreground has, as in a silhouette, or 0 if there is none.

    A pixel's *distance* is how far its color is from the background's, from 0 to 255. The foreground is beyond both
    `tolerance` and `SAME_TONE`. Its *tone* is its commonest distance, and those within `SAME_TONE` count as that one.
    `histograms` is (4, 256) scratch.
    """
    first_level = max(tolerance, SAME_TONE) + 1
    counts = histograms[0]
    if not _may_have_one_tone(distance, shape, first_level, n_pixels, counts):
        return 0
    for copy in range(4):
        for level in range(256):
            histograms[copy, level] = 0
    for y in range(shape.height):
        row = distance[row_start(shape, y) :]
        # Neighbors often have one value; four histograms keep their increments from waiting on each other.
        for x in range(shape.width):
            histograms[x & 3, row[x]] += 1
    tone = first_level
    for level in range(256):
        counts[level] += histograms[1, level] + histograms[2, level] + histograms[3, level]
        if level > first_level and counts[level] > counts[tone]:
            tone = level
    n_foreground = np.int64(0)
    n_in_tone = np.int64(0)
    for level in range(first_level, 256):
        n_foreground += counts[level]
        if abs(level - tone) <= SAME_TONE:
            n_in_tone += counts[level]
    # A pale specimen beside a black scale bar is no silhouette, although only the bar is in the foreground.
    n_faint = np.int64(0)
    for level in range(tolerance + 1, first_level):
        n_faint += counts[level]
    is_distinct = tone >= 3 * SAME_TONE and 2 * n_faint <= n_in_tone
    return tone if is_distinct and _is_nearly_all(n_in_tone, n_foreground, n_pixels) else 0


@inner
def _has_tone(distance: np.ndarray, shape: PlaneShape, frame: int, pixel: int, tone: int) -> bool:
    """Return whether a pixel, numbered in the whole image, lies inside the frame and has about this distance.

    The byte plane `distance` says how far each color is from the background's. It and `shape` leave out the *frame*,
    a band of `frame` pixels around the image.
    """
    full_width = shape.width + 2 * frame
    y = pixel // full_width - frame
    x = pixel % full_width - frame
    if not (0 <= y < shape.height and 0 <= x < shape.width):
        return False
    return abs(distance[row_start(shape, y) + x] - tone) <= SAME_TONE


@inner
def _is_one_color(rgb: np.ndarray, distance: np.ndarray, shape: PlaneShape, frame: int, tone: int) -> bool:
    """Return whether 95% of a sample of the pixels at the distance `tone` have about their mean color.

    The byte plane `distance` says how far each color is from the background's. Equal distances do not prove equal
    colors: black and red are equally far from white. `rgb` is flat, and includes a band of `frame` pixels around the
    image that the plane lacks. Multiples of `SCATTER_STEP` spread the sample over the image.
    """
    n_pixels = len(rgb) // 3
    red = green = blue = count = 0
    for i in range(SCATTER_SAMPLES):
        pixel = i * SCATTER_STEP % n_pixels
        if _has_tone(distance, shape, frame, pixel, tone):
            red += rgb[3 * pixel]
            green += rgb[3 * pixel + 1]
            blue += rgb[3 * pixel + 2]
            count += 1
    red //= max(count, 1)
    green //= max(count, 1)
    blue //= max(count, 1)
    n_strays = 0
    for i in range(SCATTER_SAMPLES):
        pixel = i * SCATTER_STEP % n_pixels
        error = max(
            abs(rgb[3 * pixel] - red), abs(rgb[3 * pixel + 1] - green), abs(rgb[3 * pixel + 2] - blue)
        )
        if error > 2 * SAME_TONE and _has_tone(distance, shape, frame, pixel, tone):
            n_strays += 1
    return 20 * n_strays <= count


@inner
def _measure_noise(ring_distances: np.ndarray) -> int:
    """Return the median distance of the ring's samples, leaving out those that are clearly on an object.

    The *ring* is a set of sample pixels around the image's border, and a *distance* is how far a color is from the
    background's fitted one.
    """
    n_plausible = count_at_most(ring_distances, np.int64(3 * MAX_NOISE), WHOLE_RING)
    ring_noise = order_statistic(ring_distances, n_plausible // 2, WHOLE_RING)
    # An object that lies along the border inflates the ring's noise, but not the corners'.
    corner_noise = order_statistic(ring_distances, np.int64(CORNER_MEDIAN_RANK), AT_CORNER)
    return min(ring_noise, 2 * corner_noise + 1)


@inner
def judge_background(
    rgb: np.ndarray,
    model: np.ndarray,
    distance: np.ndarray,
    shape: PlaneShape,
    ring_distances: np.ndarray,
    histograms: np.ndarray,
) -> BackgroundVerdict:
    """Decide from an image's flat RGB and its plane of distances whether it has a background to remove.

    `model` is the background's color as fitted to the *ring*, a set of sample pixels around the border. A pixel's
    *distance* is how far its color is from the model's, and the *noise* is the ring's median distance. The finding is
    `SURROUNDED` for a plain background, `SILHOUETTE` if the rest has one color too, and `WHOLE` if there is nothing
    to remove.

    `ring_distances` is scratch with an entry for each of the ring's samples, and `histograms` is (4, 256) scratch.
    """
    by_hue = model[ModelField.BY_HUE.value] != 0
    sample_plane(distance, shape, ring_distances)
    noise = _measure_noise(ring_distances)
    # Up to the tolerance a pixel has the background's color. Up to the bare one it is background without a shadow.
    tolerance = max(5 * noise // 2 + 2, MIN_TOLERANCE)
    bare_tolerance = tolerance if by_hue else max(2 * noise + 2, MIN_BARE_TOLERANCE)
    if noise > (MAX_HUE_NOISE if by_hue else MAX_NOISE):
        return BackgroundVerdict(
            Finding.WHOLE.value, tolerance, bare_tolerance, is_clean=False, is_uneven=False
        )

    tone = _silhouette_tone(distance, shape, tolerance, len(rgb) // 3, histograms)
    if tone and _is_one_color(rgb, distance, shape, model[ModelField.FRAME_WIDTH.value], tone):
        # A silhouette is cut halfway between its two tones.
        return BackgroundVerdict(
            Finding.SILHOUETTE.value, tone // 2, bare_tolerance, is_clean=True, is_uneven=False
        )

    # A plain background shows on three sides (all of them, if it is noisy), or in all corners and a third of the ring.
    n_matching = count_at_most(ring_distances, tolerance, WHOLE_RING)
    n_matching_at_corners = count_at_most(ring_distances, tolerance, AT_CORNER)
    on_three_sides = n_matching >= (THREE_SIDES if noise <= MAX_NOISE // 3 else 3 * RING_SAMPLES // 4)
    in_all_corners = n_matching_at_corners >= ALL_CORNERS and 3 * n_matching >= RING_SAMPLES
    is_plain = on_three_sides or in_all_corners
    # A smooth gray card still counts if it is lit so unevenly that it matches only at twice the tolerance.
    n_loosely_matching = count_at_most(ring_distances, 2 * tolerance, WHOLE_RING)
    is_smooth_card = noise <= MAX_UNEVEN_NOISE and not by_hue and n_loosely_matching >= THREE_SIDES
    is_clean = is_plain and tolerance == MIN_TOLERANCE and not model[ModelField.IS_COLORED.value]
    finding = Finding.SURROUNDED.value if is_plain or is_smooth_card else Finding.WHOLE.value
    return BackgroundVerdict(finding, tolerance, bare_tolerance, is_clean, is_uneven=not is_plain)
