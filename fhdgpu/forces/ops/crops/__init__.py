"""Cropping single objects out of masks and label maps, and measuring how they overlap."""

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


class OverlapField(IntEnum):
    """These are the columns that `overlaps` returns for a pair of objects a and b."""

    ARGUMENT_AREA = 0  # Σ a
    REFERENT_AREA = 1  # Σ b
    INTERSECTION = 2  # Σ min(a, b)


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


@operation
def overlaps(backend: Backend, objects: Batch, pairs: np.ndarray) -> Array:
    """Return (pairs, 3) float64 areas: the argument's Σ a, the referent's Σ b, and the overlap's Σ min(a, b).

    `objects` holds uint8 masks of 0 and 1, or float64 memberships from 0 to 1. `pairs` is
    (pairs, `PairColumn`) int64: the indices in `objects` of the argument and the referent (the object that is
    located, and the one it is seen from), the top and left of each in a rectangle around both, and that
    rectangle's height and width.
    """
