"""The circular means of force histograms, and their degrees of truth for given directions."""

from enum import IntEnum

import numpy as np

from fhdgpu.runtime import Array, Backend, operation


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
    """These are the columns of `summarize_histograms`."""

    TOTAL = 0  # the sum of the bins
    MEAN_X = 1  # the mean of the bins' unit vectors, weighted by their forces; y points up
    MEAN_Y = 2
    FIRST_DEGREE = 3  # From here on, there is one degree of truth for each angle that was asked for.


@operation
def summarize_histograms(
    backend: Backend, histograms: Array, directions: np.ndarray, tables: np.ndarray
) -> Array:
    """Return each force histogram's total, its mean unit vector, and its degree of truth for several angles.

    A degree, from 0 to 1, is how far the histogram supports "the object lies in that direction". `histograms`
    is (histograms, bins) float64, and `directions` has the bins' (bins, 2) cosines and sines. `tables` is
    (angles, 2, rows, `DegreeColumn`): the bins on each side of each angle, the farthest first, padded with
    rows of zeros; `fhdgpu.relations.degrees` builds it.

    Returns (histograms, 3 + angles) float64, in the order of `Summary`. If the total is 0 or infinite, all
    other columns are 0.
    """
