"""Cropping single objects out of masks and label maps."""

from enum import IntEnum

import numpy as np

from fhdgpu.runtime import Array, Backend, Batch, operation

#: As the label of a window to crop, selects every pixel that is not zero.
ANY_LABEL = -1


class WindowField(IntEnum):
    """These are the columns of a table of windows, which are the rectangles that `crop` copies."""

    START = 0  # the index of the window's top left pixel in the source
    PITCH = 1  # the width of the source's rows
    HEIGHT = 2
    WIDTH = 3
    LABEL = 4  # the label to select, or −1 for every value but zero


@operation
def crop(backend: Backend, values: Array, windows: np.ndarray) -> Batch:
    """Copy rectangles out of the flat array `values`, and return them as a batch.

    `windows` is (rectangles, `WindowField`) int64: the index of the top left pixel, the length of the
    source's rows, the height, the width and a label. Floats give float64 copies. Integers give uint8 masks of
    where they equal the label or, for the label −1, are not zero.
    """


@operation
def crop_to_boxes(backend: Backend, values: Array, masks: Batch) -> tuple[Batch, np.ndarray]:
    """Crop rasters to the bounding boxes of their uint8 masks, and return the crops and the boxes.

    `values` is laid out like `masks.values`. Floats give float64 copies, and integers uint8 masks of where
    they are not zero. The boxes are as from `bounding_boxes`.
    """
