"""Reducing a file's deep, signed or floating-point samples to 8 bits.

Instruments store 10, 12 or 14 bits in 16, and floats on any scale, and seldom say so in the file. Such an image is
called deep. Its value range, the levels of black and white, has to be inferred. All images of a series share one
range. A series is the images with the same type of sample that are all gray or all in color.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from .errors import ImageError

#: The levels of black and white for each series, by a name such as "uint16 gray".
ValueRanges = dict[str, tuple[float, float]]

#: The usual levels of white: those of 8, 10, 12, 14 and 16 bits.
_WHITES = (255, 1023, 4095, 16383, 65535)
_FULL_RANGE = _WHITES[-1]
#: Resampling and dark-frame subtraction leave values outside the range by up to this fraction of it.
_OVERSHOOT = 0.1
#: Floats that stay below this fraction of a usual range are on some other scale.
_MIN_RANGE_USED = 1 / 16
#: At most this fraction of an image's samples are taken for a sensor's defects.
_MAX_DEFECTS = 0.001

# Samples are reduced far down in each format's reader, so the ranges are not passed as an argument.
_ranges_in_use: ContextVar[ValueRanges] = ContextVar("value ranges")


@contextmanager
def using_ranges(ranges: ValueRanges) -> Iterator[ValueRanges]:
    """Make this thread decode with these ranges. Provide a copy, which gains the range of any other series met."""
    token = _ranges_in_use.set(dict(ranges))
    try:
        yield _ranges_in_use.get()
    finally:
        _ranges_in_use.reset(token)


def alpha_to_eight_bits(alpha: np.ndarray) -> np.ndarray:
    """Scale alpha samples to uint8 by their own range, which need not be that of the colors."""
    with using_ranges({}):
        return to_eight_bits(alpha)


def to_eight_bits(samples: np.ndarray, white: int | None = None) -> np.ndarray:
    """Scale (H, W) or (H, W, channels) samples to uint8. `white` is the level of white, if the file states it."""
    if samples.dtype == np.uint8 and white in (None, 255):
        return samples
    if samples.dtype.kind == "f":
        finite = np.isfinite(samples)
        if not finite.all():
            samples = np.where(finite, samples, samples[finite].min() if finite.any() else 0)
    low, high = (0, white) if white else _range_of_series(samples)
    if not white:
        _check_fits(samples, low, high)
    if samples.ndim == 3 and samples.dtype.kind == "u" and (low, high) == (0, _FULL_RANGE):
        return (samples >> 8).astype(np.uint8)  # Pillow reads 16-bit color PNG files in this way.
    scaled: np.ndarray = samples.astype(np.result_type(samples, np.float32))
    scaled -= low
    scaled *= 255 / (high - low)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def _range_of_series(samples: np.ndarray) -> tuple[float, float]:
    """Return the range in use for the samples' series. If there is none, their own is taken."""
    is_gray = samples.ndim == 2 or samples.shape[2] == 1
    series = f"{samples.dtype.name} {'gray' if is_gray else 'color'}"
    ranges = _ranges_in_use.get({})
    if series not in ranges:
        ranges[series] = _infer_range(_without_defects(samples))
    return ranges[series]


def _check_fits(samples: np.ndarray, low: float, high: float) -> None:
    """Raise an ImageError if clipping to a range that other images set would ruin this one.

    It would if half of the samples lie outside by a quarter of the range, or a hundredth of them by all of it.
    """
    # This is a float because NumPy 2.0 crashes on comparing a strided array with an integer beyond its type.
    span = float(high - low)
    for margin, max_share in (span / 4, 0.5), (span, 0.01):
        if np.count_nonzero((samples < low - margin) | (samples > high + margin)) > max_share * samples.size:
            raise ImageError(
                f"its levels, {samples.min():g} to {samples.max():g}, lie far outside the range of the stored or "
                f"fitted images, {low:g} to {high:g}; scale it like those, or extract or fit it with them"
            )


def _without_defects(samples: np.ndarray) -> np.ndarray:
    """Return an image's samples without its hot and dead pixels, in any shape.

    Those are few, and lie beyond the levels that fill some 2 × 2 block by more than the span of such levels.
    """
    if min(samples.shape[:2]) < 2:
        return samples
    corners = (samples[:-1, :-1], samples[:-1, 1:], samples[1:, :-1], samples[1:, 1:])
    low = float(functools.reduce(np.maximum, corners).min())
    high = float(functools.reduce(np.minimum, corners).max())
    is_defect = (samples < low - (high - low)) | (samples > high + (high - low))
    return samples[~is_defect] if 0 < np.count_nonzero(is_defect) <= _MAX_DEFECTS * samples.size else samples


def _infer_range(samples: np.ndarray) -> tuple[float, float]:
    """Return black and white: the smallest usual range that holds the samples, or else their own extremes."""
    low = float(samples.min())
    high = float(samples.max())
    if samples.dtype.kind == "f":
        white = next((white for white in (1, *_WHITES) if high <= white * (1 + _OVERSHOOT)), None)
        if white is not None and high < white * _MIN_RANGE_USED:
            white = None
    else:
        white = next((white for white in _WHITES if high <= white), None)
        # Widening 8 bits to 16 multiplies every level by 257.
        if white not in (None, _FULL_RANGE) and high > max(low, 255) and not (samples % 257).any():
            white = _FULL_RANGE  # A dark 8-bit image was widened to 16 bits.
    if white is not None and low >= -_OVERSHOOT * high:
        return 0, white
    return (low, high) if low < high else (0, max(high, 1))
