"""Integer look-up tables for color conversion. Every backend reads the same ones, so all give the same bits."""

import functools
import math

import numpy as np

#: Bins of the color histogram along a*, and along b*.
CHROMA_BINS = 11
#: Bins of the color histogram along L*, a* and b*.
COLOR_BINS = (5, CHROMA_BINS, CHROMA_BINS)
N_COLOR_BINS = math.prod(COLOR_BINS)
#: Positions along a histogram's axis are in 1/`BIN_STEPS` of a bin, so two interpolation weights add up to this.
BIN_STEPS = 16
#: Mean shift holds positions and L*u*v* colors in fixed point, in 1/`FIXED` of a unit.
FIXED = 64


def _lightness(luminance: np.ndarray) -> np.ndarray:
    """Return CIE L*, from 0 to 100, for a relative luminance from 0 to 1."""
    return np.where(luminance > 216 / 24389, 116 * np.cbrt(luminance) - 16, luminance * 24389 / 27)


@functools.cache
def lab_table() -> np.ndarray:
    """Return the two look-up tables for converting sRGB to L*a*b*, joined into (256 + 16384,) int16.

    The first maps an sRGB level to linear light in 14 bits. The second maps linear light to L* in 1/256.
    """
    level = np.arange(256) / 255
    linear = np.where(level > 0.04045, ((level + 0.055) / 1.055) ** 2.4, level / 12.92)
    lightness = _lightness(np.arange(16384) / 16383)
    table = np.rint(np.concatenate([linear * 16383, lightness * 256])).astype(np.int16)
    table.flags.writeable = False  # so that a GPU keeps its copy
    return table


@functools.cache
def luv_table() -> np.ndarray:
    """Return the (255 · `FIXED` + 1,) int16 table from luminance to L*, both in 1/`FIXED` of a unit."""
    return np.rint(_lightness(np.arange(255 * FIXED + 1) / (255 * FIXED)) * FIXED).astype(np.int16)


@functools.cache
def color_bin_table() -> np.ndarray:
    """Return the (3, 256) int32 position of each stored L*, a* and b* along its histogram axis.

    Positions are in 1/`BIN_STEPS` of a bin. Chroma is compressed, so that bins are narrow near gray, where
    most real colors lie.
    """
    chroma = np.arange(256) - 128
    compressed = (chroma / (np.abs(chroma) + 30) * 1.35 + 1) / 2
    fractions = np.stack([np.arange(256) / 254, compressed, compressed])
    last = (np.array(COLOR_BINS)[:, None] - 1) * BIN_STEPS
    return np.clip(np.rint(fractions * last), 0, last).astype(np.int32)
