"""What all backends share to turn pairs of objects into force histograms."""

import math
from typing import NamedTuple

import numpy as np

#: The square of a disk's diameter over its area.
SQUARED_DIAMETER_PER_AREA = 4 / math.pi
#: In a table of sources, a cell that no pair fills.
NO_PAIR = -1


class HybridShares(NamedTuple):
    """A hybrid force is constant within the greater of these shares of two diameters."""

    size: float  # of the smaller object's
    overlap: float  # of the overlap's


class PairCells(NamedTuple):
    """Where the pairs i ≤ j of some frames go among the frames' K² cells. On the host."""

    ahead: np.ndarray  # (pairs,) int64: the cell [i, j]
    behind: np.ndarray  # (pairs,) int64: the cell [j, i]
    n_cells: int
