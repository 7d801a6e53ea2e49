"""The areas and centroids of objects and of their overlaps, and the forces between objects that act as points."""

from enum import IntEnum

import numpy as np

from fhdgpu.runtime import Array, Backend, Batch, operation


class Moment(IntEnum):
    """These are the columns of `overlap_moments`. The centroid is in pixels from the joint box's top left corner."""

    AREA = 0
    ROW = 1
    COLUMN = 2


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


@operation
def overlap_moments(backend: Backend, objects: Batch, pairs: np.ndarray) -> Array:
    """Return (pairs, `Moment`) float64: the area of each pair's overlap min(a, b), and its centroid's row and column.

    An object that is paired with itself gives its own moments. `objects` holds uint8 masks of 0 and 1, or float64
    memberships. `pairs` is (pairs, `PairColumn`) int64: two indices in `objects`, the top and left of each in a
    rectangle around both, and that rectangle's height and width. The centroid is measured from the rectangle's top
    left corner, so the first pixel's center is at 0.5. Without overlap, all three are 0.
    """
