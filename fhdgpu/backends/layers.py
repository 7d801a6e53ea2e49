"""What all backends share to cut planes into layers, and to turn histograms into a vector's columns."""

from enum import IntEnum

#: A plane whose thresholds all have this value is cut into layers of equal area.
EQUAL_AREAS = -1

# Values are rounded to integers before they are added, since sums of integers do not depend on their
# order. So every device and every batch gives the same bits.

#: The greatest bin of a label map's force histograms is scaled to this before rounding.
PEAK_UNITS = 2.0**32
#: The square root of a force histogram's sum is rounded to this many parts of a unit.
SUM_ROOT_PARTS = 256
#: The square root of a color bin's count is rounded to this many parts of a unit.
COLOR_ROOT_PARTS = 16


class LocalChannel(IntEnum):
    """These are the uint8 channels that `Backend.local_channels` computes from a window around each pixel."""

    MEAN_LIGHTNESS = 0
    EDGE_STRENGTH = 1  # three times the mean absolute contrast
    CONTRAST = 2  # the pixel's lightness minus the mean, plus 127
    NEAR_THICKNESS = 3  # 254 times the fraction of the near window that the object covers
    FAR_THICKNESS = 4  # the same for the far window


class Normalization(IntEnum):
    """How the force histograms of one label map are scaled, so that an object's size does not matter."""

    #: Each by the square root of its own sum, then all by their total: small layers count but are not blown up.
    BALANCED = 0
    #: All by their total.
    TOTAL = 1
    #: Each by its own sum.
    SUM = 2
    #: Each from its least and greatest value to [0, 1].
    MINMAX = 3
