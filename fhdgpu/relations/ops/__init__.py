"""The loop that turns force histograms into degrees, and the columns of its tables."""

from enum import IntEnum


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
