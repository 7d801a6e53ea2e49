"""Judging whether an image has a plain background, or is a two-tone silhouette."""

from typing import NamedTuple

import numpy as np

from ..backgrounds import (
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
    ModelField,
)
from ..data import Finding
from . import simd
from .background_models import ALL_AROUND, AT_CORNER, count_within, ranked, ring_position
from .jit import inline, inner
from .planes import LANES, PlaneShape, in_row, load, row_start

_BAND = 16  # levels in one bin of the coarse histogram


class BackgroundVerdict(NamedTuple):
    finding: int  # a `Finding`
    tolerance: int  # up to this distance, a pixel has the background's color
    bare: int  # up to this distance, it is bare background
    is_clean: bool  # whether the background is neutral, even and smooth, as in a studio
    is_uneven: bool  # whether the model fits it only loosely


@inner
def sample_plane(plane: np.ndarray, grid: PlaneShape, inset: int, values: np.ndarray) -> np.ndarray:
    """Read a byte plane at the ring's samples."""
    for i in range(RING_SAMPLES):
        y, x = ring_position(grid.height, grid.width, inset, i)
        values[i] = plane[row_start(grid, y) + x]
    return values


@inline
def _is_nearly_all(near: int, beyond: int, size: int) -> bool:
    return beyond > 0 and 5 * near >= 4 * beyond and 30 * (beyond - near) <= size


@inner
def _may_have_one_tone(
    distance: np.ndarray, grid: PlaneShape, first: int, size: int, above: np.ndarray
) -> bool:
    """Rule out most photographs from a coarse histogram, which vectors count far quicker than a full one."""
    for band in range(256 // _BAND + 4):
        above[band] = 0
    for y in range(grid.height):
        for word in range(grid.words):
            levels = simd.where(
                simd.from_bits(in_row(grid, word)), load(distance, row_start(grid, y) + word * LANES), 0
            )
            for band in range(256 // _BAND):
                above[band] += simd.count_bits(simd.bits(levels > min(first - 1 + band * _BAND, 255)))
    # The levels within SAME_TONE of any one level lie in four consecutive bands.
    near = 0
    for band in range(256 // _BAND):
        near = max(near, above[band] - above[band + 4])
    return _is_nearly_all(near, above[0], size)


@inner
def _second_tone(
    distance: np.ndarray, grid: PlaneShape, tolerance: int, size: int, counts: np.ndarray
) -> int:
    """Return the one distance that nearly all of the object has, as in a silhouette; or 0."""
    first = max(tolerance, SAME_TONE) + 1
    if not _may_have_one_tone(distance, grid, first, size, counts[0]):
        return 0
    counts[:] = 0
    for y in range(grid.height):
        row = distance[row_start(grid, y) :]
        # Neighbors often have one value; four tables keep their increments from waiting on each other.
        for x in range(grid.width):
            counts[x & 3, row[x]] += 1
    tone = first
    for level in range(first, 256):
        counts[0, level] += counts[1, level] + counts[2, level] + counts[3, level]
        if counts[0, level] > counts[0, tone]:
            tone = level
    beyond = 0
    near = 0
    for level in range(first, 256):
        beyond += counts[0, level]
        near += counts[0, level] * (abs(level - tone) <= SAME_TONE)
    return tone if tone >= 3 * SAME_TONE and _is_nearly_all(near, beyond, size) else 0


@inline
def _has_tone(distance: np.ndarray, grid: PlaneShape, frame: int, pixel: int, tone: int) -> bool:
    y, x = divmod(pixel, grid.width + 2 * frame)
    inside = frame <= y < frame + grid.height and frame <= x < frame + grid.width
    return inside and abs(distance[row_start(grid, y - frame) + x - frame] - tone) <= SAME_TONE


@inner
def _is_one_color(rgb: np.ndarray, distance: np.ndarray, grid: PlaneShape, frame: int, tone: int) -> bool:
    """Tell whether the pixels at that distance from the background are alike; black and red can be equally far."""
    red = green = blue = count = 0
    for i in range(SCATTER_SAMPLES):
        pixel = i * SCATTER_STEP % len(rgb)
        if _has_tone(distance, grid, frame, pixel, tone):
            red += rgb[pixel, 0]
            green += rgb[pixel, 1]
            blue += rgb[pixel, 2]
            count += 1
    mean = red // max(count, 1), green // max(count, 1), blue // max(count, 1)
    strays = 0
    for i in range(SCATTER_SAMPLES):
        pixel = i * SCATTER_STEP % len(rgb)
        off = max(abs(rgb[pixel, 0] - mean[0]), abs(rgb[pixel, 1] - mean[1]), abs(rgb[pixel, 2] - mean[2]))
        strays += off > 2 * SAME_TONE and _has_tone(distance, grid, frame, pixel, tone)
    return 20 * strays <= count


@inner
def judge_background(
    rgb: np.ndarray,
    model: np.ndarray,
    distance: np.ndarray,
    grid: PlaneShape,
    ring: np.ndarray,
    counts: np.ndarray,
) -> BackgroundVerdict:
    """Judge an image from its (pixels, 3) colors and its distances. `ring` and `counts`, (4, 256), are scratch."""
    sample_plane(distance, grid, np.int64(0), ring)
    noise = ranked(ring, count_within(ring, np.int64(3 * MAX_NOISE), ALL_AROUND) // 2, ALL_AROUND)
    # An object that lies along the border inflates the ring's noise, but not the corners'.
    noise = min(noise, 2 * ranked(ring, np.int64(6), AT_CORNER) + 1)
    tolerance = max(5 * noise // 2 + 2, MIN_TOLERANCE)
    bare = tolerance if model[ModelField.BY_HUE] else max(2 * noise + 2, MIN_BARE_TOLERANCE)
    if noise > (MAX_HUE_NOISE if model[ModelField.BY_HUE] else MAX_NOISE):
        return BackgroundVerdict(Finding.WHOLE.value, tolerance, bare, False, False)

    tone = _second_tone(distance, grid, tolerance, len(rgb), counts)
    if tone and _is_one_color(rgb, distance, grid, model[ModelField.FRAME_WIDTH], tone):
        return BackgroundVerdict(Finding.SILHOUETTE.value, tone // 2, bare, True, False)

    around = count_within(ring, tolerance, ALL_AROUND)
    on_most_sides = around >= (THREE_SIDES if noise <= MAX_NOISE // 3 else 48)
    in_all_corners = 3 * around >= RING_SAMPLES and count_within(ring, tolerance, AT_CORNER) >= 10
    is_plain = on_most_sides or in_all_corners
    is_uneven = (
        noise <= MAX_UNEVEN_NOISE
        and not model[ModelField.BY_HUE]
        and count_within(ring, 2 * tolerance, ALL_AROUND) >= THREE_SIDES
    )
    is_clean = is_plain and tolerance == MIN_TOLERANCE and not model[ModelField.BY_HUE]
    finding = Finding.SURROUNDED.value if is_plain or is_uneven else Finding.WHOLE.value
    return BackgroundVerdict(finding, tolerance, bare, is_clean, not is_plain)
