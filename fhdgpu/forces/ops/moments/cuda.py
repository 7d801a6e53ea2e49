"""The areas and centroids of the overlaps of objects."""

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, c_type, launch, layout

from . import Moment


def overlap_moments(objects: Batch, pairs: np.ndarray) -> Array:
    """Return the (pairs, `Moment`) area and centroid of each placed pair's overlap; zeros if there is none."""
    results = cupy.empty((len(pairs), len(Moment)))
    values = objects.values
    launch(
        "overlap_moments", len(pairs), THREADS, values, layout(objects), pairs, results, VALUE=c_type(values)
    )
    return results
