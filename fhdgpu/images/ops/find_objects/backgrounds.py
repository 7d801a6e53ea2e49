"""Judging whether an image has a plain background, or is a two-tone silhouette. Twin of backgrounds.cu."""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime.cpu.jit import inner
from fhdgpu.runtime.cpu.stack import local_zeros

from . import (
    ALL_CORNERS,
    CORNER_MEDIAN_RANK,
    MAX_HUE_NOISE,
    MAX_NOISE,
    MAX_UNEVEN_NOISE,
    MIN_BARE_TOLERANCE,
    MIN_TOLERANCE,
    RING_SAMPLES,
    RING_U,
    RING_V,
    SAME_TONE,
    SCATTER_SAMPLES,
    SCATTER_STEP,
    THREE_SIDES,
    Finding,
    ModelField,
)
from .background_models import AT_CORNER, WHOLE_RING, count_at_most, order_statistic, ring_position
from .mask_components import Box, beyond_band, legend_band
from .planes import PlaneShape, row_start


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


@inner
def _silhouette_tone(distance: np.ndarray, shape: PlaneShape, box: Box, tolerance: int, n_pixels: int) -> int:
    """Return the one distance that nearly all of the foreground in a box has, as in a silhouette, or else 0.

    A pixel's *distance* is how far its color is from the background's, from 0 to 255. The foreground is beyond both
    `tolerance` and `SAME_TONE`. Its *tone* is its commonest distance, and those within `SAME_TONE` count as that one.
    """
    first_level = max(tolerance, SAME_TONE) + 1
    histograms = local_zeros((4, 256), np.int32)
    counts = histograms[0]
    for y in range(box.top, box.bottom):
        row = distance[row_start(shape, y) + box.left :]
        # Neighbors often have one value; four histograms keep their increments from waiting on each other.
        for x in range(box.right - box.left):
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
    # The tone must have 4/5 of the foreground, and the rest must be under 1/30 of the image.
    is_nearly_all = 5 * n_in_tone >= 4 * n_foreground > 0 and 30 * (n_foreground - n_in_tone) <= n_pixels
    return tone if is_distinct and is_nearly_all else 0


@inner
def _is_one_color(rgb: np.ndarray, distance: np.ndarray, shape: PlaneShape, frame: int, tone: int) -> bool:
    """Return whether 95% of a sample of the pixels at the distance `tone` have about their mean color.

    The byte plane `distance` says how far each color is from the background's. Equal distances do not prove equal
    colors: black and red are equally far from white. `rgb` is flat, and includes a band of `frame` pixels around the
    image that the plane lacks. Multiples of `SCATTER_STEP` spread the sample over the image.
    """
    colors = local_zeros((SCATTER_SAMPLES, 3), np.int32)
    sums = local_zeros((3,), np.int64)
    count = 0
    for i in range(SCATTER_SAMPLES):
        pixel = i * SCATTER_STEP % (len(rgb) // 3)
        y = pixel // (shape.width + 2 * frame) - frame
        x = pixel % (shape.width + 2 * frame) - frame
        is_inside_frame = 0 <= y < shape.height and 0 <= x < shape.width
        if is_inside_frame and abs(distance[row_start(shape, y) + x] - tone) <= SAME_TONE:
            for channel in range(3):
                colors[count, channel] = rgb[3 * pixel + channel]
                sums[channel] += colors[count, channel]
            count += 1
    n_strays = 0
    for i in range(count):
        error = 0
        for channel in range(3):
            error = max(error, abs(colors[i, channel] - sums[channel] // count))
        n_strays += error > 2 * SAME_TONE
    return 20 * n_strays <= count


@inner
def _find_strip_side(ring_distances: np.ndarray, tone: int, tolerance: int) -> int:
    """Return the side that lies wholly at the distance `tone` while the opposite one is background, or −1.

    Sides are numbered as for `legend_band`. A tightly cropped silhouette has none, since it touches all four.
    """
    for side in range(4):
        n_misfits = 0
        for i in range(RING_SAMPLES):
            toward_side = (RING_V[i] if side < 2 else RING_U[i]) * (-1 if side & 1 else 1)
            n_misfits += toward_side == 64 and abs(ring_distances[i] - tone) > SAME_TONE
            n_misfits += toward_side == -64 and ring_distances[i] > tolerance
        if not n_misfits:
            return side
    return -1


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
    rgb: np.ndarray, model: np.ndarray, distance: np.ndarray, shape: PlaneShape
) -> BackgroundVerdict:
    """Decide from an image's flat RGB and its plane of distances whether it has a background to remove.

    `model` is the background's color as fitted to the *ring*, a set of sample pixels around the border. A pixel's
    *distance* is how far its color is from the model's, and the *noise* is the ring's median distance. The finding is
    `SURROUNDED` for a plain background, `SILHOUETTE` if the rest has one color too, and `WHOLE` if there is nothing
    to remove.
    """
    by_hue = model[ModelField.BY_HUE.value] != 0
    ring_distances = local_zeros((RING_SAMPLES,), np.int64)
    sample_plane(distance, shape, ring_distances)
    noise = _measure_noise(ring_distances)
    # Up to the tolerance a pixel has the background's color. Up to the bare one it is background without a shadow.
    tolerance = max(5 * noise // 2 + 2, MIN_TOLERANCE)
    bare_tolerance = tolerance if by_hue else max(2 * noise + 2, MIN_BARE_TOLERANCE)
    if noise > (MAX_HUE_NOISE if by_hue else MAX_NOISE):
        return BackgroundVerdict(
            Finding.WHOLE.value, tolerance, bare_tolerance, is_clean=False, is_uneven=False
        )

    n_pixels = len(rgb) // 3
    whole = Box(np.int64(0), np.int64(0), shape.height, shape.width)
    tone = _silhouette_tone(distance, shape, whole, tolerance, n_pixels)
    # A caption strip can outweigh a small object, so the rest of the image must have the same tone without it.
    strip_side = _find_strip_side(ring_distances, tone, tolerance) if tone else -1
    if strip_side >= 0:
        rest = beyond_band(strip_side, legend_band(strip_side, shape), shape)
        rest_tone = _silhouette_tone(distance, shape, rest, tolerance, n_pixels)
        tone = tone if abs(rest_tone - tone) <= SAME_TONE else 0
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
    # A deep strip hides too much of the ring for either.
    is_plain = on_three_sides or in_all_corners or strip_side >= 0
    # A smooth gray card still counts if it is lit so unevenly that it matches only at twice the tolerance.
    n_loosely_matching = count_at_most(ring_distances, 2 * tolerance, WHOLE_RING)
    is_smooth_card = noise <= MAX_UNEVEN_NOISE and not by_hue and n_loosely_matching >= THREE_SIDES
    is_clean = is_plain and tolerance == MIN_TOLERANCE and not model[ModelField.IS_COLORED.value]
    finding = Finding.SURROUNDED.value if is_plain or is_smooth_card else Finding.WHOLE.value
    return BackgroundVerdict(finding, tolerance, bare_tolerance, is_clean, is_uneven=not is_plain)
