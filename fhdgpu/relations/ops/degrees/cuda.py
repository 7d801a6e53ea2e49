"""The circular means of force histograms, and their degrees of truth for given directions."""

import cupy
import numpy as np

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import WARP_SIZE, launch

from . import Summary


def summarize_histograms(histograms: Array, directions: np.ndarray, tables: np.ndarray) -> Array:
    """Return each histogram's `Summary`, with a degree for each of the (angles, 2, rows, `DegreeColumn`) tables."""
    n_angles, _, rows_per_side, _ = tables.shape
    summaries = cupy.empty((len(histograms), Summary.FIRST_DEGREE + n_angles))
    arguments = (histograms, directions, len(directions), tables, rows_per_side, summaries)
    launch("summarize_histograms", (len(histograms), n_angles), WARP_SIZE, *arguments)
    return summaries
