"""Counting histograms of an object's edges, contour, texture and colors on its canvas.

A *canvas* is a square raster on which an object is centered and scaled to a fixed radius of gyration,
so that neither its position nor its size matters. It is divided into square *cells*. Everything is
counted in integers, so that all backends agree, and so that a quarter rotation or mirroring of the
object only permutes the counts. `descriptors/composite.py` defines the histograms.

A *position* along a histogram's axis is in 1/`BIN_STEPS` of a bin. A sample is split between the two
bins on either side of its position, by linear interpolation.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from fhdgpu.runtime import Array, Backend, Batch, operation

from ..color_tables import BIN_STEPS, CHROMA_BINS

#: The side of the canvas, and of a cell, in pixels.
SIDE = 128
CELL = 4
#: The number of cells along each side.
CELLS = SIDE // CELL
#: The object's radius of gyration, in pixels of the canvas.
GYRATION = 32
#: Pixels this near the canvas's border stay empty, so that every pixel of the object has neighbors.
MARGIN = CELL
#: A pixel with at least this coverage is inside the object.
HALF_COVERED = 128


class CanvasPlane(IntEnum):
    """The uint8 planes of a canvas. Where nothing covers a pixel, it is black."""

    LUMA = 0
    RED_GREEN = 1  # 128 + (R − G) / 2
    YELLOW_BLUE = 2  # 128 + (R + G − 2B) / 4
    COVERAGE = 3  # 255 times the fraction of the pixel that the object covers


class CellChannel(IntEnum):
    """The uint8 values of a cell that are cut into layers."""

    LIGHTNESS = 0
    EDGE_STRENGTH = 1


class CanvasPlacement(IntEnum):
    """Where a canvas lies on its object's raster, in 1/`SUBPIXELS` of the raster's pixels."""

    CENTER_Y = 0  # from the raster's top edge
    CENTER_X = 1  # from its left edge
    HALF_STEP = 2  # half the size of a pixel of the canvas


#: Positions on the object's raster are in this many parts of a pixel.
SUBPIXELS = 4096
#: The weights of the raster's pixels under one pixel of the canvas add up to this along each axis.
FOOTPRINT = 256

#: The number of directions around the circle. Orientations have the same spacing, and span half of it.
SECTORS = 16
ORIENTATIONS = SECTORS // 2
#: An angle is a position among the sectors, so this one is 360°.
FULL_CIRCLE = SECTORS * BIN_STEPS
#: The number of concentric rings in the histogram of edges.
RINGS = 3
#: Gradients of chroma are weaker than those of luma, and are multiplied by this.
CHROMA_GAIN = 4
#: The gradient of coverage stands in for that of color on the contour, and is divided by this.
CONTOUR_DIVISOR = 16
#: The local edge strength is a mean over the cells up to this far away, with triangular weights.
EDGE_REACH = 3
#: Added to the local edge strength before dividing by it, so that noise in flat areas stays weak.
EDGE_DAMPING = 256
#: Shading is the gradient of luma over a whole cell, with its sign.
SHADING_RINGS = 2
SHADING_DIRECTIONS = 4
STRENGTH_BINS = 8
#: The edge strength that falls in the middle of those bins.
STRENGTH_KNEE = 960
COHERENCE_BINS = 6
#: Coherence is how well the orientations around a cell agree. This is added to the strength before dividing by it,
#: so that noise is not coherent.
COHERENCE_DAMPING = 32

#: How many times the coverage is blurred to measure curvature, each time about twice as widely.
SCALES = 5
#: Twice the blurred coverage has this many values.
CURVATURE_LEVELS = 511
CURVATURE_BINS = 8
#: The scale whose curvature is counted against the normal's direction and against the radius.
MIDDLE_SCALE = 2
NORMAL_CURVATURE_BINS = 5
#: A chord joins two contour elements. It is counted by its length and by its angles with their two normals.
CHORD_LENGTH_BINS = 6
CHORD_ANGLE_BINS = 7
CHORD_ANGLE_PAIRS = CHORD_ANGLE_BINS * (CHORD_ANGLE_BINS + 1) // 2
#: A contour element counts for at most this many half pixels.
MAX_ELEMENT_LENGTH = 15


class ContourElement(IntEnum):
    """The fields of a contour element, which is the part of the contour in one cell. `Y` counts upward."""

    LENGTH = 0
    X = 1
    Y = 2
    NORMAL_X = 3
    NORMAL_Y = 4


class PatternSet(NamedTuple):
    """The settings of local ternary patterns, which say which of eight neighbors are above or below a pixel."""

    plane: int  # a `CanvasPlane`
    straight: int  # how far the neighbors are along the axes, at most `MARGIN`
    diagonal: int  # and along both axes at once
    threshold: int  # a neighbor is above or below if it differs by more than this


PATTERN_SETS = (
    PatternSet(CanvasPlane.LUMA.value, 1, 1, threshold=0),
    PatternSet(CanvasPlane.LUMA.value, 1, 1, threshold=3),
    PatternSet(CanvasPlane.RED_GREEN.value, 4, 3, threshold=0),
)
N_PATTERN_SETS = len(PATTERN_SETS)
#: A pattern is one unbroken arc of 0 to 8 neighbors, or else the last, non-uniform one.
N_PATTERNS = 10
#: A pattern's contrast is the number of these that its neighbors' total difference exceeds.
LOW_CONTRAST = 24
MEDIUM_CONTRAST = 64
HIGH_CONTRAST = 160
CONTRASTS = 4

#: The plainness of an object without any texture, such as a silhouette. A photograph's is 0.
PLAIN = 256
#: Plainness rises between these fractions, in 1/`PLAIN`, of pixels that equal all their neighbors.
MIN_FLAT_FRACTION = 90
PLAIN_FLAT_FRACTION = 154

LUMA_BINS = 4

#: The shape of each histogram, in the order of their columns.
SHAPES = {
    "EDGES": (RINGS, ORIENTATIONS, SECTORS),
    "SHADING": (SHADING_RINGS, SHADING_DIRECTIONS, SECTORS),
    "NORMALS": (NORMAL_CURVATURE_BINS, SECTORS),
    "CURVATURES": (SCALES, CURVATURE_BINS, CURVATURE_BINS),
    "CHORDS": (CHORD_LENGTH_BINS, CHORD_ANGLE_PAIRS),
    "COHERENCE": (STRENGTH_BINS, COHERENCE_BINS),
    "PATTERNS": (N_PATTERN_SETS, 2, CONTRASTS, N_PATTERNS),
    "COLORS": (LUMA_BINS, CHROMA_BINS, CHROMA_BINS),
    "PLAINNESS": (1,),
}


class Column(IntEnum):
    """The first column of each histogram in a row of counts, and the row's end."""

    EDGES = 0
    SHADING = EDGES + math.prod(SHAPES["EDGES"])
    NORMALS = SHADING + math.prod(SHAPES["SHADING"])
    CURVATURES = NORMALS + math.prod(SHAPES["NORMALS"])
    CHORDS = CURVATURES + math.prod(SHAPES["CURVATURES"])
    COHERENCE = CHORDS + math.prod(SHAPES["CHORDS"])
    PATTERNS = COHERENCE + math.prod(SHAPES["COHERENCE"])
    COLORS = PATTERNS + math.prod(SHAPES["PATTERNS"])
    PLAINNESS = COLORS + math.prod(SHAPES["COLORS"])
    END = PLAINNESS + math.prod(SHAPES["PLAINNESS"])


def _positions(fractions: np.ndarray, n_bins: int) -> np.ndarray:
    """Return read-only positions for fractions from 0, the first bin, to 1, the last.

    They stop just short of the last bin, so that the bin after a position's always exists.
    """
    last = (n_bins - 1) * BIN_STEPS
    return _constant(np.clip(np.rint(fractions * last), 0, last - 1))


def _constant(table: np.ndarray) -> np.ndarray:
    """Return a read-only int32 copy of a table, which a GPU can keep between calls."""
    table = table.astype(np.int32, order="C")
    table.flags.writeable = False
    return table


def _compressed(values: np.ndarray, knee: float, extent: float) -> np.ndarray:
    """Map [−extent, extent] to [0, 1] by an S-shaped curve that is steepest within `knee` of 0."""
    return (1 + values / (np.abs(values) + knee) * (extent + knee) / extent) / 2


# The ranges below were tuned for recognition; docs/choosing.md names the sets.

#: The radii of the first and the last ring, in radii of gyration.
EDGE_RADII = (0.45, 1.55)
SHADING_RADII = (0.5, 1.2)

# The middle of each cell, from the middle of the canvas, in radii of gyration.
_RIGHT = (np.arange(CELLS) - (CELLS - 1) / 2) * CELL / GYRATION
_UP = -_RIGHT[:, None]
_RADII = np.hypot(_RIGHT, _UP)

#: (CELLS, CELLS): the position of each cell among the rings of edges and of shading, and among the sectors.
RING_POSITIONS = _positions(np.interp(_RADII, EDGE_RADII, (0, 1)), RINGS)
SHADING_POSITIONS = _positions(np.interp(_RADII, SHADING_RADII, (0, 1)), SHADING_RINGS)
SECTOR_POSITIONS = _constant(np.rint(np.arctan2(_UP, _RIGHT) / (2 * np.pi) * FULL_CIRCLE) % FULL_CIRCLE)
#: Those three tables in one array, for the GPU.
POLAR_POSITIONS = _constant(np.stack([SECTOR_POSITIONS, RING_POSITIONS, SHADING_POSITIONS]))

_COVERAGES = np.linspace(0, 1, CURVATURE_LEVELS)
# At the four finer scales the coverage lies around one half. The widest blur reaches past the object, and gives less.
_FINE_CURVATURES = [_compressed(_COVERAGES - 0.5, extent / 2, extent) for extent in (0.25, 0.25, 0.25, 0.3)]
_WIDEST_CURVATURES = (_COVERAGES - 0.08) / 0.47
#: (SCALES, CURVATURE_LEVELS): the position of twice the blurred coverage on the contour. A straight contour has 255.
CURVATURE_POSITIONS = _positions(np.stack([*_FINE_CURVATURES, _WIDEST_CURVATURES]), CURVATURE_BINS)
#: The position of a chord's length in half pixels.
LENGTH_POSITIONS = _positions(np.sqrt(np.arange(3 * SIDE) / (6.8 * GYRATION)), CHORD_LENGTH_BINS)

_LUMA_POSITIONS = _positions(np.arange(256) / 255, LUMA_BINS)
_CHROMA_POSITIONS = _positions(_compressed(np.arange(256) - 128, knee=30, extent=86), CHROMA_BINS)
#: (3, 256): the position of each value of the three color planes. Chroma's bins are narrow near gray.
COLOR_POSITIONS = _constant(np.stack([_LUMA_POSITIONS, _CHROMA_POSITIONS, _CHROMA_POSITIONS]))
#: The weight of a cell's colors, from 1 to 32, by the square root of the cell's edge strength.
COLOR_WEIGHTS = _constant(1 + np.rint(31 * np.arange(256) ** 2 / (np.arange(256) ** 2 + 2000)))


@operation
def canvas_counts(backend: Backend, objects: Batch) -> tuple[Array, Array]:
    """Count histograms of each RGBA object's edges, contour, texture and colors.

    The object is first centered and scaled to a standard size on a square raster, the *canvas*, which is
    divided into square *cells*.

    Returns the (images, `Column.END`) int64 counts, in which `Column` names each histogram's first column,
    and the uint8 lightness and edge strength of all images' cells, a row for each `CellChannel`. Cells
    outside the object are `OUTSIDE`.
    """
