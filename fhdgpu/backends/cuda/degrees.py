"""What force histograms say about directions."""

import cupy
import numpy as np

from ..data import Array
from ..relations import Summary
from .launch import launch

_WARP = 32


def summarize_histograms(histograms: Array, directions: np.ndarray, terms: np.ndarray) -> Array:
    summaries = cupy.empty((len(histograms), Summary.FIRST_DEGREE + len(terms)))
    launch(
        "degrees.summarize_histograms",
        (len(histograms), len(terms)),
        _WARP,
        *(histograms, directions, len(directions), terms, terms.shape[2], summaries),
    )
    return summaries
