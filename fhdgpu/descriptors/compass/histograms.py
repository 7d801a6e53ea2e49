"""Turning counts into the byte values of Compass's histograms and co-occurrence matrices."""

import numpy as np

from ..ops.count_layout import BIN_STEPS, EDGE_START, HUE_START, LUMINANCE_PAIR_START, MAX_SATURATION
from .features import COUNTED_FEATURES

#: Each group's unit and gain. The unit undoes the extra weights: saturation for hues, and a second interpolation for
#: co-occurrences. The gain is about the value of a bin that holds everything. The gains were tuned for recognizing
#: COIL's objects from views that its protocols do not use as the database.
_UNITS_AND_GAINS = {
    "intensity": (1, 180),
    "hue": (1 / MAX_SATURATION, 400),
    "saturation": (1, 280),
    "edges": (1, 200),
    "luminance_cooccurrence": (1 / BIN_STEPS, 200),
    "hue_cooccurrence": (1 / (BIN_STEPS * MAX_SATURATION), 280),
}
_BY_COLUMN = [_UNITS_AND_GAINS[name] for name, width in COUNTED_FEATURES.items() for _ in range(width)]
_UNIT_SCALES, _GAINS = np.array(_BY_COLUMN, np.float32).T.copy()
#: Added under the square root, so that it does not magnify fractions as small as a fringe of background.
_ROOT_OFFSET = np.float32(0.002)


def histogram_values(counts: np.ndarray) -> np.ndarray:
    """Return the (regions, 164) uint8 values of the counted features, from their rows of counts.

    A value grows with the square root of the fraction of pixels or pairs in its bin, so that the main color does not
    drown out small details.
    """
    # Every pixel adds the same to the intensity histogram, and every pair to the edge histogram.
    pixel_totals = counts[:, :HUE_START].sum(axis=1, keepdims=True).astype(np.float32)
    pair_totals = counts[:, EDGE_START:LUMINANCE_PAIR_START].sum(axis=1, keepdims=True).astype(np.float32)
    fractions = counts.astype(np.float32)
    fractions[:, :EDGE_START] /= np.maximum(pixel_totals, 1)
    fractions[:, EDGE_START:] /= np.maximum(pair_totals, 1)
    fractions *= _UNIT_SCALES
    fractions += _ROOT_OFFSET
    values = np.sqrt(fractions)
    values -= np.sqrt(_ROOT_OFFSET)
    values *= _GAINS
    return np.minimum(np.rint(values), 255).astype(np.uint8)
