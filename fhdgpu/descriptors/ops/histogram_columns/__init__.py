"""Normalizing the force histograms of label maps, and arranging them as a vector's columns."""

from enum import IntEnum

import numpy as np

from fhdgpu.runtime import Array, Backend, operation

# Values are rounded to integers before they are added, since sums of integers do not depend on their
# order. So every device and every batch gives the same bits.

#: The greatest bin of a label map's force histograms is scaled to this before rounding.
PEAK_UNITS = 2.0**32
#: The square root of a force histogram's sum is rounded to this many parts of a unit.
SUM_ROOT_PARTS = 256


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


@operation
def histogram_columns(
    backend: Backend,
    histograms: Array,
    scales: np.ndarray,
    normalization: Normalization,
    weights: np.ndarray,
    n_layers: int,
    tail: Array,
) -> Array:
    """Normalize the force histograms of layers, and join each image's into a float32 vector.

    `histograms` is (channels · images, histograms, directions), int64 or float64, with all images of one
    channel together. The first `n_layers` histograms are *shape* histograms, of a layer with itself, and the
    rest *spatial* ones, of two layers. They are multiplied by the (directions,) `scales`, normalized as
    `normalization` says, and multiplied by the (channels, 2) `weights` for shape and spatial histograms.

    A row of the result has every channel's shape histograms, every channel's spatial ones, and then the
    image's row of `tail`, which is (images, any number) float32 and is only copied.
    """
