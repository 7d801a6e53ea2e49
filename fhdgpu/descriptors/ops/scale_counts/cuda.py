"""Scaling a canvas's counts into the columns of a vector."""

import cupy
import numpy as np

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import THREADS, launch

from . import Scaling


def scale_counts(counts: Array, scaling: Scaling) -> Array:
    """Return the (images, columns) float32 columns that `scaling` makes of the counts."""
    columns = cupy.empty((len(counts), int(scaling.edges[-1])), np.float32)
    histograms = (scaling.edges, scaling.takes_roots, scaling.divisors, len(scaling.divisors))
    arguments = (counts, counts.shape[1], scaling.sources, *histograms, scaling.gains, columns)
    launch("scale_counts", len(counts), THREADS, *arguments)
    return columns
