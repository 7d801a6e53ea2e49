"""The histograms of each object's canvas, and their scaling into a vector's columns."""

import cupy
import numpy as np

from .. import canvas
from ..canvas import CELLS, SIDE, CellChannel, Column, Scaling
from ..data import Array, Batch
from .launch import THREADS, launch, words
from .transfers import layout

_GROUP = 4096  # A canvas and its scratch take 190 KB however small the object is, so only this many are held.
_PATTERN_SETS = np.array(canvas.PATTERN_SETS, np.int32)


def canvas_counts(objects: Batch) -> tuple[Array, Array]:
    counts = cupy.empty((len(objects), Column.END), np.int64)
    channels = cupy.empty((len(CellChannel), len(objects), CELLS * CELLS), np.uint8)
    held = min(len(objects), _GROUP)
    canvases = cupy.empty((held, len(canvas.CanvasPlane), SIDE, SIDE), np.uint8)
    placements = cupy.empty((held, len(canvas.CanvasPlacement)), np.int64)
    levels = cupy.empty((held, CELLS, CELLS), np.uint8)
    blurred = cupy.empty((held, canvas.SCALES, SIDE, SIDE), np.uint8)
    piece_sums = cupy.empty((held, CELLS * CELLS, len(canvas.ContourElement)), np.int64)
    for first in range(0, len(objects), _GROUP):
        own = slice(first, first + _GROUP)
        rasters = layout(objects)[own]
        grid = len(rasters), THREADS
        launch("canvas.center_objects", *grid, words(objects), rasters, canvases, placements)
        launch(
            "edges.count_edges",
            *grid,
            *(canvases, canvas.POLAR_POSITIONS),
            *(counts[own], channels[CellChannel.EDGE_STRENGTH, own], levels),
        )
        launch(
            "contours.count_outlines",
            *grid,
            *(words(objects), rasters, canvases, placements),
            *(canvas.CURVATURE_POSITIONS, canvas.LENGTH_POSITIONS),
            *(blurred, piece_sums, counts[own]),
        )
        launch(
            "surfaces.count_surfaces",
            *grid,
            *(canvases, levels, _PATTERN_SETS, canvas.COLOR_POSITIONS, canvas.COLOR_WEIGHTS),
            *(counts[own], channels[CellChannel.LIGHTNESS, own]),
        )
    return counts, channels.reshape(len(CellChannel), -1)


def scale_counts(counts: Array, scaling: Scaling) -> Array:
    columns = cupy.empty((len(counts), int(scaling.edges[-1])), np.float32)
    launch(
        "scaling.scale_counts",
        len(counts),
        THREADS,
        *(counts, counts.shape[1], scaling.sources),
        *(scaling.edges, scaling.takes_roots, scaling.divisors, len(scaling.divisors), scaling.gains),
        columns,
    )
    return columns
