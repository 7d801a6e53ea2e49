"""Counting all the histograms of each object's canvas, one object at a time while its canvas is in the cache."""

import numpy as np

from fhdgpu.forces.ops import OUTSIDE
from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu.jit import jit
from fhdgpu.runtime.cpu.stack import local_zeros

from . import CELLS, CanvasPlane, CellChannel, Column
from .binning import PLANE_SIZE
from .centering import Filters, draw_object, place_canvas
from .contours import count_contours
from .edges import count_edges
from .surfaces import count_surfaces

_CANVAS_SIZE = len(CanvasPlane) * PLANE_SIZE


def canvas_counts(objects: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Center each RGBA object on a canvas, and count its histograms.

    Returns the (objects, `Column.END`) int64 counts, and for each `CellChannel` a row with the uint8 values of every
    object's cells, which are `OUTSIDE` outside it.
    """
    counts = np.zeros((len(objects), Column.END), np.int64)
    channels = np.full((len(CellChannel), len(objects), CELLS, CELLS), OUTSIDE, np.uint8)
    filters = Filters.allocate(int(objects.shapes.max(initial=0)))
    rgba = objects.values.reshape(-1)
    _count(rgba, rgba.view(np.uint32), objects.offsets, objects.shapes, filters, counts, channels)
    return counts, channels.reshape(len(CellChannel), -1)


@jit
def _count(
    all_rgba: np.ndarray,
    words: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    filters: Filters,
    counts: np.ndarray,
    channels: np.ndarray,
) -> None:
    """Fill in each object's row of the zeroed `counts`, and its cells in the (channels, objects, CELLS, CELLS) array.

    Object i is `shapes[i]` RGBA pixels of the flat `all_rgba`, from the pixel `offsets[i]` on. `words` is the
    same memory with a uint32 for each pixel.
    """
    canvas = local_zeros((_CANVAS_SIZE,), np.uint8)
    edge_levels = local_zeros((CELLS, CELLS), np.uint8)
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        rgba = all_rgba[4 * offsets[image] :]
        placement = place_canvas(rgba, height, width)
        draw_object(rgba, height, width, placement, filters, canvas)
        count_edges(canvas, counts[image], channels[CellChannel.EDGE_STRENGTH.value, image], edge_levels)
        count_contours(words[offsets[image] :], height, width, placement, canvas, counts[image])
        count_surfaces(canvas, edge_levels, counts[image], channels[CellChannel.LIGHTNESS.value, image])
