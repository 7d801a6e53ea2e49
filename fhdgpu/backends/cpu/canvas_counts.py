"""All the histograms of each object's canvas."""

import numpy as np

from ..canvas import CELLS, CellChannel, Column
from ..data import OUTSIDE, Batch
from .canvas import center_objects
from .contours import count_outlines
from .edges import count_edges
from .surfaces import count_surfaces

_GROUP = 32  # Canvases take the same memory however small their objects are, so only this many are held.


def canvas_counts(objects: Batch) -> tuple[np.ndarray, np.ndarray]:
    counts = np.zeros((len(objects), Column.END), np.int64)
    channels = np.full((len(CellChannel), len(objects), CELLS, CELLS), OUTSIDE, np.uint8)
    for first in range(0, len(objects), _GROUP):
        own = slice(first, first + _GROUP)
        # The offsets still count from the whole batch's first pixel.
        group = Batch(objects.values, objects.offsets[first : own.stop + 1], objects.shapes[own])
        canvases, placements = center_objects(group)
        levels = np.empty((len(group), CELLS, CELLS), np.uint8)
        count_edges(canvases, counts[own], channels[CellChannel.EDGE_STRENGTH, own], levels)
        count_outlines(group, canvases, placements, counts[own])
        count_surfaces(canvases, levels, counts[own], channels[CellChannel.LIGHTNESS, own])
    return counts, channels.reshape(len(CellChannel), -1)
