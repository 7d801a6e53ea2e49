"""The feature groups, and their places among the 208 values."""

from collections.abc import Iterable

import numpy as np

from ...backends.region_counts import COOCCURRENCE_CELLS, EDGE_BINS, HUE_BINS, INTENSITY_BINS, SATURATION_BINS

#: The groups that come from tallies, and so add up over regions, with their widths.
COUNTED_FEATURES = {
    "intensity": INTENSITY_BINS,
    "hue": HUE_BINS,
    "saturation": SATURATION_BINS,
    "edges": EDGE_BINS,
    "luminance_cooccurrence": COOCCURRENCE_CELLS,
    "hue_cooccurrence": COOCCURRENCE_CELLS,
}
FEATURES = COUNTED_FEATURES | {"moments": 12, "fourier": 16, "wavelets": 16}


def columns_of(features: Iterable[str], among: Iterable[str] = FEATURES) -> np.ndarray:
    """Where `features` lie in a vector that holds the groups `among`."""
    wanted, held = set(features), list(among)
    return np.flatnonzero(np.repeat([name in wanted for name in held], [FEATURES[name] for name in held]))
