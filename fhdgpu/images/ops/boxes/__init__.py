"""The bounding boxes of masks, and of the regions of label maps."""

from enum import IntEnum

import numpy as np

from fhdgpu.runtime import Backend, Batch, operation


class BoxField(IntEnum):
    """These are the columns of a table of bounding boxes, in pixels."""

    TOP = 0
    LEFT = 1
    HEIGHT = 2
    WIDTH = 3


@operation
def bounding_boxes(backend: Backend, masks: Batch) -> np.ndarray:
    """Return the top, left, height and width of each uint8 mask's non-zero pixels, as (masks, 4) int64.

    An empty mask gets zeros.
    """


@operation
def label_boxes(backend: Backend, label_maps: Batch, first_rows: np.ndarray) -> np.ndarray:
    """Return the top, left, height and width of every region of int32 label maps, as (regions, 4) int64.

    Regions are numbered from 1 in each map, and 0 is the background. Region l of map i gets the row
    `first_rows[i] + l − 1`. `first_rows` is (maps + 1,), and ends with the number of all regions.
    """
