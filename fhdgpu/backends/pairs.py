"""Constants and records that all backends use to turn pairs of objects into force histograms."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

#: The square of a disk's diameter, divided by its area.
SQUARED_DIAMETER_PER_AREA = 4 / math.pi
#: Marks a cell of an all-pairs table that no pair fills.
NO_PAIR = -1
#: As the label of a window to crop, selects every pixel that is not zero.
ANY_LABEL = -1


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


class HybridFractions(NamedTuple):
    """The two numbers that set a hybrid force's *cap*, the distance within which it is constant.

    The cap is the greater of these fractions of two diameters, each that of a disk of the same area.
    """

    size: float  # of the smaller object's diameter
    overlap: float  # of the overlap's diameter


class PairCells(NamedTuple):
    """Where each pair i ≤ j goes in the frames' K × K tables, which are flattened and concatenated.

    The arrays are on the host.
    """

    ahead: np.ndarray  # (pairs,) int64: the index of the cell [i, j]
    behind: np.ndarray  # (pairs,) int64: the index of the cell [j, i]
    n_cells: int
