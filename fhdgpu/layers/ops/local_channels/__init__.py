"""Channels made of means over a window around each pixel."""

from enum import IntEnum

import numpy as np

from fhdgpu.runtime import Array, Backend, Batch, operation


class LocalChannel(IntEnum):
    """These are the uint8 channels that `local_channels` computes from a window around each pixel."""

    MEAN_LIGHTNESS = 0
    EDGE_STRENGTH = 1  # three times the mean absolute contrast
    CONTRAST = 2  # the pixel's lightness minus the mean, plus 127
    NEAR_THICKNESS = 3  # 254 times the fraction of the near window that the object covers
    FAR_THICKNESS = 4  # the same for the far window


@operation
def window_radii(backend: Backend, lightness: Batch, fractions: np.ndarray) -> Array:
    """Return (images, fractions) int64 radii in pixels for `local_channels`, which grow with the object.

    A radius is one of the `fractions` times the square root of the object's area, rounded, and at least 1.
    The area is the number of pixels of the uint8 `lightness` that are not `OUTSIDE`.
    """


@operation
def local_channels(backend: Backend, lightness: Batch, radii: Array) -> Array:
    """Return (`LocalChannel`, pixels) uint8 planes that describe a window around each pixel.

    They hold mean lightness, edge strength, contrast, and how much of the window the object covers.
    `lightness` is uint8, with `OUTSIDE` outside the object, and such pixels stay so in every plane. `radii`
    is (images, 2) int64: the radius in pixels of a near and of a far window.
    """
