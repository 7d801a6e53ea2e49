"""Fitting a model to the ring of pixels around a picture, and judging whether it is a plain background."""

import numpy as np

from ..backgrounds import (
    AT_CORNER,
    LEAST_TOLERANCE,
    MOST_NOISE,
    MOST_NOISE_IN_HUE,
    OUTLIERS,
    SCATTER,
    TERMS,
    THREE_SIDES,
    TONE,
)
from ..data import Batch, Finding
from .jit import inner, jit, readonly

_ALL = np.ones(64, bool)
_SIDES = np.arange(64) // 16 == np.arange(4)[:, None]
_NORMS = (TERMS**2).sum(axis=1)


def fit_backgrounds(pixels: Batch, may_be_framed: np.ndarray) -> np.ndarray:
    models = np.zeros((len(pixels), 14), np.int64)
    _fit(
        readonly(pixels.values), pixels.offsets, pixels.shapes, may_be_framed,
        np.empty((3, 3, 64), np.int64), np.empty(64, np.int64), models,
    )  # fmt: skip
    return models


def judge_backgrounds(pixels: Batch, distances: Batch, counts: np.ndarray, models: np.ndarray) -> np.ndarray:
    verdicts = np.empty((2, len(pixels)), np.int64)
    _judge(
        readonly(pixels.values), distances.values, pixels.offsets, pixels.shapes, counts, models,
        np.empty(64, np.int64), verdicts,
    )  # fmt: skip
    return verdicts


@inner
def _place(shape: np.ndarray, inset: int, sample: int) -> int:
    """The pixel of one of the ring's samples."""
    row = inset + ((shape[0] - 1 - 2 * inset) * (TERMS[2, sample] // 64 + 64) + 64) // 128
    return row * shape[1] + inset + ((shape[1] - 1 - 2 * inset) * (TERMS[1, sample] // 64 + 64) + 64) // 128


@inner
def _count(values: np.ndarray, most: int, among: np.ndarray) -> int:
    count = 0
    for i in range(64):
        count += (values[i] <= most) & among[i]
    return count


@inner
def _ranked(values: np.ndarray, rank: int, among: np.ndarray) -> int:
    """The value with `rank` others before it in order, or 255 if it is more."""
    found = 0
    for bit in range(7, -1, -1):
        found += (_count(values, found + (1 << bit) - 1, among) <= rank) << bit
    return found


@inner
def _residuals(samples: np.ndarray, shades: np.ndarray, out: np.ndarray) -> np.ndarray:
    for i in range(64):
        red, green = abs(samples[0, i] - shades[0, i]), abs(samples[1, i] - shades[1, i])
        out[i] = max(red, green, abs(samples[2, i] - shades[2, i]))
    return out


@inner
def _spread(samples: np.ndarray, rank: int, among: np.ndarray, color: np.ndarray) -> np.ndarray:
    """All around the ring, the color that has this rank in each channel."""
    for c in range(3):
        level = _ranked(samples[c], rank, among)
        for i in range(64):
            color[c, i] = level
    return color


@inner
def _ring(
    rgb: np.ndarray, shape: np.ndarray, inset: int, samples: np.ndarray, color: np.ndarray, apart: np.ndarray
) -> None:
    """Take the samples, and guess the background's color."""
    for i in range(64):
        at = _place(shape, inset, i)
        for c in range(3):
            samples[c, i] = rgb[at, c]
    # A ruler along one edge covers two corners; a large object may cover all but the corners.
    six, half, tone = np.int64(6), np.int64(32), np.int64(TONE)
    if _count(_residuals(samples, _spread(samples, six, AT_CORNER, color), apart), tone, AT_CORNER) >= 9:
        return
    if _count(_residuals(samples, _spread(samples, half, _ALL, color), apart), tone, _ALL) < THREE_SIDES:
        _spread(samples, six, AT_CORNER, color)


@inner
def _frame_width(rgb: np.ndarray, shape: np.ndarray, rings: np.ndarray, apart: np.ndarray) -> int:
    """How far to look in from the border: past a thin frame or bars of another color, or 0."""
    inset, samples, color, middles = min(shape[0], shape[1]) // 20, rings[0], rings[1], rings[2]
    _ring(rgb, shape, inset, samples, color, apart)
    plain, n_bars = _count(_residuals(samples, color, apart), np.int64(40), _ALL), 0
    for i in range(64):
        own, middle = _place(shape, np.int64(0), i), _place(shape, np.int64(0), i // 16 * 16 + 8)
        for c in range(3):
            samples[c, i], middles[c, i] = rgb[own, c], rgb[middle, c]
    for side in range(4):
        even = _count(_residuals(samples, middles, apart), np.int64(TONE), _SIDES[side]) >= 14
        n_bars += even and _residuals(middles, color, apart)[16 * side] > 32
    return inset if (n_bars == 4 and plain >= 48) or (n_bars > 0 and plain >= 60) else 0


@inner
def _refit(
    samples: np.ndarray, shades: np.ndarray, apart: np.ndarray, tolerance: int, model: np.ndarray
) -> None:
    """Least squares, with the shades so far in the place of outliers."""
    _residuals(samples, shades, apart)
    for c in range(3):
        for term in range(4):
            total = 0
            for i in range(64):
                total += (samples[c, i] if apart[i] <= tolerance else shades[c, i]) * TERMS[term, i]
            model[3 * term + c] = np.rint(total * 65536.0 / _NORMS[term])
        for i in range(64):
            total = 0
            for term in range(4):
                total += model[3 * term + c] * TERMS[term, i]
            shades[c, i] = np.rint(total / 65536)


@jit
def _fit(
    pixels: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, may_be_framed: np.ndarray,
    rings: np.ndarray, apart: np.ndarray, models: np.ndarray,
) -> None:  # fmt: skip
    samples, shades, rank = rings[0], rings[1], np.int64(28)
    for image in range(len(shapes)):
        rgb, model = pixels[offsets[image] :], models[image]
        model[12] = _frame_width(rgb, shapes[image], rings, apart) if may_be_framed[image] else 0
        _ring(rgb, shapes[image], model[12], samples, shades, apart)
        color = shades[0, 0], shades[1, 0], shades[2, 0]
        flat_error = _ranked(_residuals(samples, shades, apart), rank, _ALL)
        for fit in range(len(OUTLIERS)):
            _refit(samples, shades, apart, OUTLIERS[fit], model)
        # A dark object along the border bends the fit. One flat color wins if it suits nearly half of the ring.
        if flat_error <= max(_ranked(_residuals(samples, shades, apart), rank, _ALL), 4):
            for i in range(12):
                model[i] = 16 * color[i] if i < 3 else 0
        chroma = max(color) - min(color)
        model[13] = chroma >= 32 and 4 * chroma >= max(color)


@inner
def _is_one_color(rgb: np.ndarray, distances: np.ndarray, tone: int) -> bool:
    """Whether the pixels at that distance from the background are alike; black and red can be equally far."""
    red = green = blue = count = strays = 0
    for i in range(len(SCATTER)):
        at = SCATTER[i] % len(distances)
        if abs(distances[at] - tone) <= TONE:
            red, green, blue, count = red + rgb[at, 0], green + rgb[at, 1], blue + rgb[at, 2], count + 1
    red, green, blue = red // max(count, 1), green // max(count, 1), blue // max(count, 1)
    for i in range(len(SCATTER)):
        at = SCATTER[i] % len(distances)
        off = max(abs(rgb[at, 0] - red), abs(rgb[at, 1] - green), abs(rgb[at, 2] - blue))
        strays += abs(distances[at] - tone) <= TONE and off > 2 * TONE
    return 20 * strays <= count


@inner
def _second_tone(counts: np.ndarray, tolerance: int, size: int) -> int:
    """The one distance that nearly all of the object has, as in a silhouette; or 0."""
    first = tone = max(tolerance, TONE) + 1
    beyond = near = 0
    for level in range(first, 256):
        tone = level if counts[level] > counts[tone] else tone
    for level in range(first, 256):
        beyond, near = beyond + counts[level], near + counts[level] * (abs(level - tone) <= TONE)
    return (
        tone if beyond and tone >= 3 * TONE and 5 * near >= 4 * beyond and 30 * (beyond - near) <= size else 0
    )


@jit
def _judge(
    pixels: np.ndarray, all_distances: np.ndarray, offsets: np.ndarray, shapes: np.ndarray,
    counts: np.ndarray, models: np.ndarray, ring: np.ndarray, verdicts: np.ndarray,
) -> None:  # fmt: skip
    for image in range(len(shapes)):
        distances = all_distances[offsets[image] : offsets[image + 1]]
        for i in range(64):
            ring[i] = distances[_place(shapes[image], models[image, 12], i)]
        noise = _ranked(ring, _count(ring, np.int64(3 * MOST_NOISE), _ALL) // 2, _ALL)
        # An object that lies along the border inflates the ring's noise, but not the corners'.
        noise = min(noise, 2 * _ranked(ring, np.int64(6), AT_CORNER) + 1)
        tolerance = max(5 * noise // 2 + 2, LEAST_TOLERANCE)
        around, at_corners = _count(ring, tolerance, _ALL), _count(ring, tolerance, AT_CORNER)
        plain = around >= (THREE_SIDES if noise <= MOST_NOISE // 3 else 48) or (
            3 * around >= 64 and at_corners >= 10
        )
        tone, finding = _second_tone(counts[image], tolerance, len(distances)), Finding.WHOLE.value
        if noise <= (MOST_NOISE_IN_HUE if models[image, 13] else MOST_NOISE):
            if tone and _is_one_color(pixels[offsets[image] :], distances, tone):
                finding, tolerance = Finding.SILHOUETTE.value, tone // 2
            elif plain:
                finding = Finding.SURROUNDED.value
        verdicts[0, image], verdicts[1, image] = finding, tolerance
