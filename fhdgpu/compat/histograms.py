"""Force histograms with the conventions of HoFpy and `fhd`: no `inf`, and floats that stand for bytes."""

from typing import Any

import numpy as np

from ..forces import Forces, HistogramSettings, forces_of, histograms_of_masks, lines_of


def as_raster(image: Any) -> np.ndarray:
    """Return a 2-D image as a mask. Floats above 1 make it crisp, as the older libraries' cast to bytes did."""
    raster = np.asarray(image)
    if raster.ndim != 2:
        raise ValueError(f"An image must have 2 dimensions, not shape {raster.shape}.")
    if raster.dtype.kind == "f" and raster.max(initial=0) > 1:
        return raster != 0
    return raster


def finite_histogram(a: Any, b: Any, n_directions: int, forces: Forces) -> np.ndarray:
    """Return the histogram of one force. If overlap or contact makes it infinite, return that of the hybrid force."""
    argument = as_raster(a)
    referent = None if b is a else as_raster(b)
    lines = lines_of(n_directions)
    values = histograms_of_masks(argument, referent, HistogramSettings(lines, forces))
    if forces.can_diverge and values.max() == np.inf:
        return histograms_of_masks(argument, referent, HistogramSettings(lines, forces_of("hybrid")))
    return values
