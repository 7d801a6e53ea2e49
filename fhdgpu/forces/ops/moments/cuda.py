"""The areas and centroids of objects."""

import cupy

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, c_type, launch, layout

from . import Moment


def moments(objects: Batch) -> Array:
    """Return the (objects, `Moment`) areas and centroids, which are zeros for an empty object."""
    results = cupy.empty((len(objects), len(Moment)))
    values = objects.values
    launch("moments", len(objects), THREADS, values, layout(objects), results, VALUE=c_type(values))
    return results
