"""From filtered colors to regions."""

import cupy
import numpy as np

from ..data import Batch
from .launch import WIDE, launch
from .transfers import layout


def merge_regions(modes: Batch, range_radius: int, min_size: int, by_first: bool = False) -> Batch:
    count = modes.n_pixels
    regions = cupy.empty(count, np.int32)
    launch(
        "regions.merge_regions", len(modes), WIDE,
        modes.values, layout(modes), range_radius, min_size, by_first, regions, cupy.empty(count, np.int32),
        cupy.empty((count, 4), np.int64), cupy.empty((count, 4), np.int16), cupy.empty(count, np.int64),
    )  # fmt: skip
    return modes.with_values(regions)
