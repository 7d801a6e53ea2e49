"""Cutting single objects out of masks and label maps."""

import cupy
import numpy as np

from ..data import Array, Batch
from .launch import THREADS, WIDE, c_type, launch, over_pixels
from .transfers import layout


def crop(values: Array, windows: np.ndarray) -> Batch:
    shapes = windows[:, 2:4]
    out = cupy.empty(int(shapes[:, 0] @ shapes[:, 1]), np.float64 if values.dtype.kind == "f" else np.uint8)
    crops = Batch.of(out, shapes)
    launch(
        "crops.crop",
        over_pixels(crops),
        THREADS,
        values,
        windows,
        layout(crops),
        out,
        SOURCE=c_type(values),
        VALUE=c_type(out),
    )
    return crops


def overlaps(objects: Batch, pairs: np.ndarray) -> Array:
    sums, kind = cupy.empty((len(pairs), 3)), c_type(objects.values)
    launch(
        "crops.overlaps",
        (len(pairs), 3),
        WIDE,
        objects.values,
        layout(objects),
        pairs,
        sums,
        SOURCE=kind,
        VALUE=kind,
    )
    return sums
