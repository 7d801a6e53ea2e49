"""The areas and centroids of objects."""

import cupy

from ..data import Array, Batch
from ..relations import Moment
from .launch import THREADS, c_type, launch
from .transfers import layout


def moments(objects: Batch) -> Array:
    """Return the (objects, `Moment`) areas and centroids, which are zeros for an empty object."""
    results = cupy.empty((len(objects), len(Moment)))
    values = objects.values
    launch("moments.moments", len(objects), THREADS, values, layout(objects), results, VALUE=c_type(values))
    return results
