"""Cropping objects to their boxes, and scaling them down."""

import numpy as np

from fhdgpu.runtime import Backend, Batch, operation


@operation
def resample(backend: Backend, pixels: Batch, masks: Batch, boxes: np.ndarray, shapes: np.ndarray) -> Batch:
    """Crop each RGB image to its box, and scale it down by averaging the pixels where its mask is not zero.

    `boxes` is (images, 4) tops, lefts, heights and widths, and `shapes` (images, 2) new heights and widths.
    The result is a batch of *objects*: uint8 RGB and an alpha of 255 inside, and zeros outside.
    """
