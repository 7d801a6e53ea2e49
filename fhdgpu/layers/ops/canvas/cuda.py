"""Counting the histograms of each object's canvas."""

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, launch, layout, rgba_words

from .. import canvas
from . import CELLS, SIDE, CellChannel, Column

# A canvas and its scratch take 190 KB however small the object is, so only this many are held at a time.
_MAX_CANVASES = 4096
_PATTERN_SETS = np.array(canvas.PATTERN_SETS, np.int32)


def canvas_counts(objects: Batch) -> tuple[Array, Array]:
    """Center each RGBA object on a canvas, and return its int64 histograms and its cells' uint8 channels."""
    counts = cupy.empty((len(objects), Column.END), np.int64)
    channels = cupy.empty((len(CellChannel), len(objects), CELLS * CELLS), np.uint8)

    n_canvases = min(len(objects), _MAX_CANVASES)
    canvases = cupy.empty((n_canvases, len(canvas.CanvasPlane), SIDE, SIDE), np.uint8)
    placements = cupy.empty((n_canvases, len(canvas.CanvasPlacement)), np.int64)
    edge_levels = cupy.empty((n_canvases, CELLS, CELLS), np.uint8)
    blurred = cupy.empty((n_canvases, canvas.SCALES, SIDE, SIDE), np.uint8)
    element_sums = cupy.empty((n_canvases, CELLS * CELLS, len(canvas.ContourElement)), np.int64)
    contour_tables = (canvas.CURVATURE_POSITIONS, canvas.LENGTH_POSITIONS)
    surface_tables = (_PATTERN_SETS, canvas.COLOR_POSITIONS, canvas.COLOR_WEIGHTS)

    for first in range(0, len(objects), _MAX_CANVASES):
        images = slice(first, first + _MAX_CANVASES)
        rasters = layout(objects)[images]
        grid = len(rasters)
        placed_objects = (rgba_words(objects), rasters, canvases, placements)
        launch("center_objects", grid, THREADS, *placed_objects)

        outputs = (counts[images], channels[CellChannel.EDGE_STRENGTH, images])
        launch("count_edges", grid, THREADS, canvases, canvas.POLAR_POSITIONS, *outputs, edge_levels)

        scratch = (blurred, element_sums)
        launch(
            "count_contours",
            grid,
            THREADS,
            *placed_objects,
            *contour_tables,
            *scratch,
            counts[images],
        )

        outputs = (counts[images], channels[CellChannel.LIGHTNESS, images])
        launch("count_surfaces", grid, THREADS, canvases, edge_levels, *surface_tables, *outputs)
    return counts, channels.reshape(len(CellChannel), -1)
