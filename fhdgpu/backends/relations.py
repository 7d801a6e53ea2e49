"""This module holds the constants and records that all backends share to measure polygons and spatial relations."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .data import Array

#: This many evenly spaced lines sample a pair of polygons in each direction. It keeps histograms within about 0.2%.
POLYGON_LINES = 64
#: A line lies this far across its strip: just off the middle, so that it never runs along an edge at a round number.
LINE_PHASE = 0.5 + 1e-6
#: Two objects are in contact if their gap is less than this fraction of their size.
CONTACT_FRACTION = 1e-9
#: A stretch of a ray shorter than this fraction of its distance is integrated by quadrature: the closed form cancels.
SHORT_STRETCH = 0.01
#: The three-point Gauss rule on [−½, ½] has its outer nodes at plus and minus this.
GAUSS_NODE = 0.15**0.5


class Polygons(NamedTuple):
    """This record holds valid polygons with any number of parts and holes, on the device. Here y points up.

    Outer rings run counter-clockwise and holes clockwise.
    """

    vertices: Array  # (vertices, 2) float64 x and y, relative to the polygon's center
    successors: Array  # (vertices,) int64: the next vertex of the ring, counted within the polygon
    starts: Array  # (polygons + 1,) int64: each polygon's first vertex
    extents: Array  # (polygons, 4) float64: the bounding box's center x and y, half width and half height


class Bins(NamedTuple):
    """This record holds, on the host, the directions and forces of the histograms of boxes or polygons."""

    directions: np.ndarray  # (n, 2) float64 cosines and sines, counter-clockwise from the right; n is even
    exponents: np.ndarray  # (forces,) float64
    hybrid: np.ndarray  # (forces,) bool: the force is constant within the pair's cap


class Moment(IntEnum):
    """These are the columns of `Backend.moments`. The centroid is in pixels from the bounding box's top left corner."""

    AREA = 0
    ROW = 1
    COLUMN = 2


class Enclosure(IntEnum):
    """These are the two parts of an argument that are measured along each family of parallel lines."""

    ENCLOSED = 0  # the points that lie between the referent's first and last point on their line
    MET = 1  # the points whose line meets the referent


class DegreeColumn(IntEnum):
    """These are the columns of a degree table, which lists the bins on each side of a direction, the farthest first."""

    BIN = 0  # its number in the histogram
    OWNED = 1  # the fraction of the bin that belongs to this side
    ARM = 2  # its angle from the perpendicular, in radians; negative if it contradicts the direction
    INVERSE_ARM = 3  # 0 if it does not support the direction
    OFFSET = 4  # its signed angle from the direction
    WINDOW = 5  # its weight in the level found near the direction
    N_COLUMNS = 6


class Summary(IntEnum):
    """These are the columns of `Backend.summarize_histograms`."""

    TOTAL = 0  # the sum of the bins
    MEAN_X = 1  # the mean of the bins' unit vectors, weighted by their forces; y points up
    MEAN_Y = 2
    FIRST_DEGREE = 3  # From here on, there is one degree of truth for each angle that was asked for.


def point_histograms(
    masses: np.ndarray, offsets: np.ndarray, exponents: np.ndarray, n_directions: int
) -> np.ndarray:
    """Return the (pairs, forces, directions) histograms of objects that are so small that they act as points.

    `masses` holds the products of both areas, and `offsets` the argument's x and y from the referent, with y up.
    A histogram's integral over all angles is the mass over the distance to the power r + 1. It is shared between the
    two nearest bins.
    """
    bin_width = 2 * np.pi / n_directions
    distances = np.hypot(offsets[:, 0], offsets[:, 1])
    distances[distances == 0] = 1
    totals = masses[:, None] * distances[:, None] ** -(exponents + 1) / bin_width
    lower, upper_fraction = np.divmod(np.arctan2(offsets[:, 1], offsets[:, 0]) / bin_width, 1)
    lower = lower.astype(np.int64)
    rows = np.arange(len(masses))
    histograms = np.zeros((len(masses), len(exponents), n_directions))
    histograms[rows, :, lower % n_directions] = totals * (1 - upper_fraction[:, None])
    histograms[rows, :, (lower + 1) % n_directions] = totals * upper_fraction[:, None]
    return histograms
