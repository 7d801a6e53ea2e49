"""The operations on shapes and pairs of shapes, and the records that several of them take."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

#: The label of a pixel that is in no layer.
OUTSIDE = 255

#: The greatest number of layers in one channel.
MAX_LAYERS = 32

#: This many evenly spaced lines sample a pair of polygons in each direction. It keeps histograms within about 0.2%.
POLYGON_LINES = 64

#: Two objects are in contact if their gap is less than this fraction of their size.
CONTACT_FRACTION = 1e-9


@dataclass(frozen=True, eq=False)
class Lines:
    """This describes one family of parallel digital lines for each pair of opposite directions.

    There are n directions. All arrays are on the host.
    """

    axes: np.ndarray  # (n / 2,) int64: the array axis along which a line advances
    slopes: np.ndarray  # (n / 2,) float64: the shift along the other axis for each step
    bins: np.ndarray  # (n / 2,) int64: the direction of that advance; the opposite is n / 2 further
    strides: np.ndarray  # (n,) float64: m = max(|cos θ|, |sin θ|), by direction

    @property
    def n_directions(self) -> int:
        """Return the number of direction bins, which is twice the number of families."""
        return len(self.strides)


class PairColumn(IntEnum):
    """The columns of the int64 table of *placed pairs*, which has a row for each argument and referent.

    Positions are in pixels, within the pair's *joint box*: the rectangle that holds both objects, and on
    whose center the digital lines are centered.
    """

    ARGUMENT = 0  # the object's index in its batch
    REFERENT = 1
    ARGUMENT_TOP = 2  # the top left corner of the object's bounding box
    ARGUMENT_LEFT = 3
    REFERENT_TOP = 4
    REFERENT_LEFT = 5
    HEIGHT = 6  # of the joint box
    WIDTH = 7


class Bins(NamedTuple):
    """This record holds, on the host, the directions and forces of the histograms of boxes or polygons."""

    directions: np.ndarray  # (n, 2) float64 cosines and sines, counter-clockwise from the right; n is even
    exponents: np.ndarray  # (forces,) float64
    hybrid: np.ndarray  # (forces,) bool: the force is constant within the pair's cap


class Polygons(NamedTuple):
    """This record holds polygons with any number of parts and holes, on the host. Here y points up.

    Outer rings run counter-clockwise and holes clockwise.
    """

    vertices: np.ndarray  # (vertices, 2) float64 x and y, relative to the polygon's center
    successors: np.ndarray  # (vertices,) int64: the next vertex of the ring, counted within the polygon
    starts: np.ndarray  # (polygons + 1,) int64: each polygon's first vertex
    extents: (
        np.ndarray
    )  # (polygons, 4) float64: the bounding box's center x and y, half width and half height


class Enclosure(IntEnum):
    """These are the two parts of an argument that are measured along each family of parallel lines."""

    ENCLOSED = 0  # the points that lie between the referent's first and last point on their line
    MET = 1  # the points whose line meets the referent
