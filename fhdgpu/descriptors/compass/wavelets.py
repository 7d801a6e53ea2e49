"""Compass's texture features, from the undecimated ("à trous") cubic B-spline wavelet transform.

It favors no direction. Each octave blurs twice as widely as the last, and its *detail* is what that takes away from a
color. The *coverage* is the fraction of a pixel that the object fills. Colors are blurred times the coverage, and
divided by the blurred coverage, so the outside does not darken the object's rim.
"""

import itertools

import cv2
import numpy as np

from ...runtime import Batch

#: Every object is resized to the area of a square with this side, so that its size does not matter.
_SIDE = 40
#: Very thin objects are squeezed to this length.
_MAX_SIDE = 8 * _SIDE
_GAIN = 14  # tuned with the gains in histograms.py
#: The rows give luminance, red against green, yellow against blue, and coverage, from RGBA.
_OPPONENTS = np.array([[0.3, 0.59, 0.11, 0], [0.5, -0.5, 0, 0], [0.25, 0.25, -0.5, 0], [0, 0, 0, 1 / 255]])
_SPLINE = np.array([1, 4, 6, 4, 1]) / 16
#: Each octave's kernel, which is the spline with zeros between its taps.
_KERNELS = [np.kron(_SPLINE, np.eye(step)[0])[: 4 * step + 1] for step in (1, 2, 4, 8)]


def wavelet_energies(objects: Batch, areas: np.ndarray) -> np.ndarray:
    """Return (objects, 16) measures of how much detail RGBA objects with these areas have at four scales.

    For each octave, from fine to coarse, they are the square roots of the mean absolute detail in each opponent color,
    and of the root mean square of the details that are lighter than their surroundings.
    """
    factors = _SIDE / np.sqrt(areas)
    new_shapes = np.rint(objects.shapes * factors[:, None]).clip(1, _MAX_SIDE).astype(np.int64)
    means = np.array([_mean_details(objects[i], *shape) for i, shape in enumerate(new_shapes.tolist())])
    means[..., -1] = np.sqrt(means[..., -1])
    return _GAIN * np.sqrt(means).reshape(len(objects), -1)


def _mean_details(rgba: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize an object, and return the (octaves, 4) means of its absolute details, and of its squared light ones."""
    resized = cv2.resize(rgba.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    opponents = cv2.transform(resized, _OPPONENTS)
    # The eighth power all but ignores the object's rim, which is mixed with the background in any real image.
    weights = cv2.blur(opponents[..., 3], (3, 3), borderType=cv2.BORDER_CONSTANT).ravel() ** 8
    blurred = list(itertools.accumulate(_KERNELS, _blur, initial=opponents))
    planes = np.reshape(blurred, (len(blurred), -1, 4)).transpose(0, 2, 1).copy()  # (blurs, 4, pixels)
    colors = planes / np.maximum(planes[:, 3:], 1e-6)
    details = colors[:-1] - colors[1:]
    details[:, 3] = np.maximum(details[:, 0], 0) ** 2  # in place of the coverage's
    return np.abs(details) @ weights / max(weights.sum(), 1e-30)


def _blur(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Filter an image along both axes, with zeros around it."""
    return cv2.sepFilter2D(image, -1, kernel, kernel, borderType=cv2.BORDER_CONSTANT)
