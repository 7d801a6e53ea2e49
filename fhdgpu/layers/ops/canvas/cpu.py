"""Counting all the histograms of each object's canvas."""

import numpy as np

from fhdgpu.forces.ops import OUTSIDE
from fhdgpu.runtime import Batch

from . import CELLS, CellChannel, Column
from .centering import center_objects
from .contours import count_contours
from .edges import count_edges
from .surfaces import count_surfaces

#: A canvas takes the same memory however small its object is, so only this many are held at a time.
_MAX_CANVASES = 32
_N_CHANNELS = len(CellChannel)


def canvas_counts(objects: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Center each RGBA object on a canvas, and count its histograms.

    Returns the (objects, `Column.END`) int64 counts, and for each `CellChannel` a row with the uint8 values of every
    object's cells, which are `OUTSIDE` outside it.
    """
    counts = np.zeros((len(objects), Column.END), np.int64)
    channels = np.full((_N_CHANNELS, len(objects), CELLS, CELLS), OUTSIDE, np.uint8)
    for first in range(0, len(objects), _MAX_CANVASES):
        rows = slice(first, first + _MAX_CANVASES)
        # The offsets still count from the whole batch's first pixel.
        batch = Batch(objects.values, objects.offsets[first : rows.stop + 1], objects.shapes[rows])
        canvases, placements = center_objects(batch)
        edge_levels = count_edges(canvases, counts[rows], channels[CellChannel.EDGE_STRENGTH, rows])
        count_contours(batch, canvases, placements, counts[rows])
        count_surfaces(canvases, edge_levels, counts[rows], channels[CellChannel.LIGHTNESS, rows])
    return counts, channels.reshape(_N_CHANNELS, -1)
