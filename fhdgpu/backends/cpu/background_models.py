"""Fitting a model of the background to the ring of pixels around an image."""

from typing import NamedTuple

import numpy as np

from ..backgrounds import (
    CORNER_REACH,
    FIRST_OUTLIER,
    LIGHT_MARGIN,
    RING_RADIUS_SQUARED,
    RING_SAMPLES,
    RING_U,
    RING_V,
    SAME_TONE,
    SECOND_OUTLIER,
    THIRD_OUTLIER,
    THREE_SIDES,
    ModelField,
)
from .jit import inline, inner

ALL_AROUND = np.ones(RING_SAMPLES, bool)
AT_CORNER = np.abs(RING_U) + np.abs(RING_V) >= CORNER_REACH
_SIDES = np.arange(RING_SAMPLES) // 16 == np.arange(4)[:, None]
#: The model's four terms at each sample, in 1/4096. Over the ring they are orthogonal.
_TERMS = np.stack(
    [np.full(RING_SAMPLES, 4096), 64 * RING_U, 64 * RING_V, RING_U**2 + RING_V**2 - RING_RADIUS_SQUARED]
)
_NORMS = (_TERMS**2).sum(axis=1)


class Ring(NamedTuple):
    """Scratch space with a column for each of the ring's samples. Colors have a row for each channel."""

    samples: np.ndarray
    shades: np.ndarray  # the background's color
    middles: np.ndarray  # the color at the middle of the sample's side
    values: np.ndarray  # one number, such as a residual
    chosen: np.ndarray  # one bool

    @classmethod
    def allocate(cls) -> "Ring":
        samples, shades, middles = np.empty((3, 3, RING_SAMPLES), np.int64)
        return cls(samples, shades, middles, np.empty(RING_SAMPLES, np.int64), np.empty(RING_SAMPLES, bool))


@inline
def ring_position(height: int, width: int, inset: int, sample: int) -> tuple[int, int]:
    """Return the row and column of one of the ring's samples."""
    row = inset + ((height - 1 - 2 * inset) * (RING_V[sample] + 64) + 64) // 128
    column = inset + ((width - 1 - 2 * inset) * (RING_U[sample] + 64) + 64) // 128
    return row, column


@inner
def count_within(values: np.ndarray, most: int, among: np.ndarray) -> int:
    count = 0
    for i in range(RING_SAMPLES):
        count += (values[i] <= most) & among[i]
    return count


@inner
def ranked(values: np.ndarray, rank: int, among: np.ndarray) -> int:
    """Return the value with `rank` others before it in order, or 255 if it is more."""
    found = 0
    for bit in range(7, -1, -1):
        found += (count_within(values, found + (1 << bit) - 1, among) <= rank) << bit
    return found


@inline
def _pixel(shape: np.ndarray, inset: int, sample: int) -> int:
    row, column = ring_position(shape[0], shape[1], inset, sample)
    return row * shape[1] + column


@inner
def _residuals(samples: np.ndarray, shades: np.ndarray, out: np.ndarray) -> np.ndarray:
    for i in range(RING_SAMPLES):
        red = abs(samples[0, i] - shades[0, i])
        green = abs(samples[1, i] - shades[1, i])
        blue = abs(samples[2, i] - shades[2, i])
        out[i] = max(red, green, blue)
    return out


@inner
def _try_color(ring: Ring, rank: int, among: np.ndarray) -> int:
    """Set all shades to the color that has this rank in each channel, and count the samples that match it."""
    for channel in range(3):
        level = ranked(ring.samples[channel], rank, among)
        for i in range(RING_SAMPLES):
            ring.shades[channel, i] = level
    return count_within(_residuals(ring.samples, ring.shades, ring.values), np.int64(SAME_TONE), among)


@inner
def _sample_ring(rgb: np.ndarray, shape: np.ndarray, inset: int, ring: Ring) -> None:
    """Take the samples, and set the shades to a first guess at the background's color."""
    for i in range(RING_SAMPLES):
        pixel = _pixel(shape, inset, i)
        for channel in range(3):
            ring.samples[channel, i] = rgb[pixel, channel]
    # A ruler along one edge covers two corners; a large object may cover all but the corners.
    corner_median = np.int64(6)
    if _try_color(ring, corner_median, AT_CORNER) >= 9:
        return
    if _try_color(ring, np.int64(RING_SAMPLES // 2), ALL_AROUND) < THREE_SIDES:
        _try_color(ring, corner_median, AT_CORNER)


@inline
def _is_colored(red: int, green: int, blue: int) -> bool:
    brightest = max(red, green, blue)
    chroma = brightest - min(red, green, blue)
    return chroma >= 32 and 4 * chroma >= brightest


@inner
def _frame_width(rgb: np.ndarray, shape: np.ndarray, ring: Ring) -> int:
    """Return how far to look in from the border: past a thin frame or bars of another color, or 0."""
    samples, shades, middles, residuals, _ = ring
    inset = min(shape[0], shape[1]) // 20
    _sample_ring(rgb, shape, inset, ring)
    n_plain = count_within(_residuals(samples, shades, residuals), np.int64(40), ALL_AROUND)
    for i in range(RING_SAMPLES):
        own = _pixel(shape, 0, i)
        middle = _pixel(shape, 0, i // 16 * 16 + 8)
        for channel in range(3):
            samples[channel, i] = rgb[own, channel]
            middles[channel, i] = rgb[middle, channel]
    n_bars = 0
    n_light_bars = 0
    for side in range(4):
        first = 16 * side
        is_even = (
            count_within(_residuals(samples, middles, residuals), np.int64(SAME_TONE), _SIDES[side]) >= 14
        )
        if is_even and _residuals(middles, shades, residuals)[first] > 32:
            n_bars += 1
            n_light_bars += min(middles[0, first], middles[1, first], middles[2, first]) >= LIGHT_MARGIN
    if n_light_bars == 4 and _is_colored(shades[0, 0], shades[1, 0], shades[2, 0]):
        return 0
    return inset if (n_bars == 4 and n_plain >= 48) or (n_bars > 0 and n_plain >= 60) else 0


@inner
def _refit(ring: Ring, outlier: int, model: np.ndarray) -> None:
    """Fit the model by least squares, with the shades so far in the place of outliers."""
    samples, shades, _, residuals, _ = ring
    _residuals(samples, shades, residuals)
    for channel in range(3):
        for term in range(4):
            total = 0
            for i in range(RING_SAMPLES):
                trusted = samples[channel, i] if residuals[i] <= outlier else shades[channel, i]
                total += trusted * _TERMS[term, i]
            model[3 * term + channel] = np.rint(total * 65536.0 / _NORMS[term])
        for i in range(RING_SAMPLES):
            total = 0
            for term in range(4):
                total += model[3 * term + channel] * _TERMS[term, i]
            shades[channel, i] = np.rint(total / 65536)


@inner
def fit_background(
    rgb: np.ndarray, shape: np.ndarray, may_be_framed: bool, ring: Ring, model: np.ndarray
) -> None:
    """Fill in `model`, whose fields `ModelField` names, from an image's (pixels, 3) colors."""
    samples, shades, _, residuals, _ = ring
    frame = _frame_width(rgb, shape, ring) if may_be_framed else 0
    _sample_ring(rgb, shape, frame, ring)
    color = shades[0, 0], shades[1, 0], shades[2, 0]
    nearly_half = np.int64(28)
    flat_error = ranked(_residuals(samples, shades, residuals), nearly_half, ALL_AROUND)
    for outlier in (FIRST_OUTLIER, SECOND_OUTLIER, THIRD_OUTLIER):
        _refit(ring, outlier, model)
    # A dark object along the border bends the fit. One flat color wins if it suits nearly half of the ring.
    if flat_error <= max(ranked(_residuals(samples, shades, residuals), nearly_half, ALL_AROUND), 4):
        for field in range(ModelField.FRAME_WIDTH.value):
            model[field] = 16 * color[field] if field < ModelField.SLOPE_X else 0
    model[ModelField.FRAME_WIDTH] = frame
    model[ModelField.BY_HUE] = _is_colored(*color)
