"""Counting the histograms of each object's canvas, and scaling them into a vector's columns."""

import cupy
import numpy as np

from .. import canvas
from ..canvas import CELLS, SIDE, CellChannel, Column, Scaling
from ..data import Array, Batch
from .launch import THREADS, launch, rgba_words
from .transfers import layout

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
        launch("canvas.center_objects", grid, THREADS, *placed_objects)

        outputs = (counts[images], channels[CellChannel.EDGE_STRENGTH, images])
        launch("edges.count_edges", grid, THREADS, canvases, canvas.POLAR_POSITIONS, *outputs, edge_levels)

        scratch = (blurred, element_sums)
        launch(
            "contours.count_contours",
            grid,
            THREADS,
            *placed_objects,
            *contour_tables,
            *scratch,
            counts[images],
        )

        outputs = (counts[images], channels[CellChannel.LIGHTNESS, images])
        launch("surfaces.count_surfaces", grid, THREADS, canvases, edge_levels, *surface_tables, *outputs)
    return counts, channels.reshape(len(CellChannel), -1)


def scale_counts(counts: Array, scaling: Scaling) -> Array:
    """Return the (images, columns) float32 columns that `scaling` makes of the counts."""
    columns = cupy.empty((len(counts), int(scaling.edges[-1])), np.float32)
    histograms = (scaling.edges, scaling.takes_roots, scaling.divisors, len(scaling.divisors))
    arguments = (counts, counts.shape[1], scaling.sources, *histograms, scaling.gains, columns)
    launch("scaling.scale_counts", len(counts), THREADS, *arguments)
    return columns
