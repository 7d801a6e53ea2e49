"""Compass's feature groups, and their places among its 208 values."""

from collections.abc import Iterable

import numpy as np

from ..ops.count_layout import COOCCURRENCE_CELLS, EDGE_BINS, HUE_BINS, INTENSITY_BINS, SATURATION_BINS

#: The width of each group that is made from counts. Counts add up, so a union of regions is cheap to describe.
COUNTED_FEATURES = {
    "intensity": INTENSITY_BINS,
    "hue": HUE_BINS,
    "saturation": SATURATION_BINS,
    "edges": EDGE_BINS,
    "luminance_cooccurrence": COOCCURRENCE_CELLS,
    "hue_cooccurrence": COOCCURRENCE_CELLS,
}
#: The width of every group, in the order of a vector's columns.
FEATURES = COUNTED_FEATURES | {"moments": 12, "fourier": 16, "wavelets": 16}


def columns_of(features: Iterable[str], among: Iterable[str] = FEATURES) -> np.ndarray:
    """Return the ascending indices of the columns of the groups `features`, in a vector of the groups `among`."""
    wanted = set(features)
    groups = list(among)
    is_wanted = [name in wanted for name in groups]
    widths = [FEATURES[name] for name in groups]
    return np.flatnonzero(np.repeat(is_wanted, widths))
