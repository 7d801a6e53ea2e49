"""The mean-shift filter."""

import cupy
import numpy as np

from ..data import Batch
from ..tables import luv_table
from .launch import THREADS, TUNING, blocks, launch, over_pixels, words
from .transfers import layout


def mean_shift_filter(objects: Batch, spatial_radius: int, range_radius: int) -> Batch:
    count, overshoot = objects.n_pixels, 3 * int(objects.shapes[:, 1].max()) + 16
    luv, modes = cupy.empty((count + overshoot, 4), np.int16), cupy.zeros((count, 4), np.int16)
    launch("mean_shift.to_luv", blocks(len(luv)), THREADS, words(objects), count, len(luv), luv_table(), luv)
    # Short runs spread a small job over the whole GPU.
    per_lane = TUNING["CLIMBS"] if count > 1 << 20 else 1
    launch(
        "mean_shift.mean_shift_filter", over_pixels(objects, per_lane), THREADS,
        luv, layout(objects), spatial_radius, range_radius, modes,
    )  # fmt: skip
    return objects.with_values(modes)
