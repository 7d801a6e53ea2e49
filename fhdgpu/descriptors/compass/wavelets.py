"""Compass's texture features, from a wavelet transform that favors no direction."""

import numpy as np

from ...runtime import Batch
from ..ops.wavelets import wavelet_statistics

#: Every object is resized to the area of a square with this side, so that its size does not matter.
_SIDE = 40
#: Very thin objects are squeezed to this length.
_MAX_SIDE = 8 * _SIDE
_GAIN = 14  # tuned with the gains in histograms.py


def wavelet_energies(objects: Batch, areas: np.ndarray) -> np.ndarray:
    """Return (objects, 16) measures of how much detail RGBA objects with these areas have at four scales.

    For each octave of the undecimated B-spline wavelet transform, from fine to coarse, they are the square roots of
    the mean absolute detail in luminance, in red against green and in yellow against blue, and of the root mean
    square of the details that are lighter than their surroundings.
    """
    factors = _SIDE / np.sqrt(areas)
    new_shapes = np.rint(objects.shapes * factors[:, None]).clip(1, _MAX_SIDE).astype(np.int64)
    statistics = wavelet_statistics(objects, new_shapes)
    statistics[..., -1] = np.sqrt(statistics[..., -1])
    return _GAIN * np.sqrt(statistics).reshape(len(objects), -1)
