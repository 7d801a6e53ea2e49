"""Force histograms with the older libraries' habits."""

from typing import Any

import numpy as np

from ..forces import Forces, forces_of, histograms_of_masks, lines_of


def as_raster(image: Any) -> np.ndarray:
    """Floats above 1 are crisp, as they are once those libraries have cast them to bytes."""
    raster = np.asarray(image)
    if raster.ndim != 2:
        raise ValueError(f"An image must have 2 dimensions, not shape {raster.shape}.")
    return raster != 0 if raster.dtype.kind == "f" and raster.max(initial=0) > 1 else raster


def histogram(a: Any, b: Any, n_directions: int, forces: Forces) -> np.ndarray:
    """Return a finite histogram. Where overlap or contact makes the force infinite, the hybrid force stands in."""
    masks = as_raster(a), None if b is a else as_raster(b)
    values = histograms_of_masks(*masks, lines_of(n_directions), forces)
    if forces.can_diverge and values.max() == np.inf:
        return histograms_of_masks(*masks, lines_of(n_directions), forces_of("hybrid"))
    return values
