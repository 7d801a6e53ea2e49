"""The areas and centroids of rasters."""

import cupy

from ..data import Array, Batch
from ..relations import Moment
from .launch import THREADS, c_type, launch
from .transfers import layout


def moments(objects: Batch) -> Array:
    found = cupy.empty((len(objects), len(Moment)))
    kind = c_type(objects.values)
    launch("moments.moments", len(objects), THREADS, objects.values, layout(objects), found, VALUE=kind)
    return found
