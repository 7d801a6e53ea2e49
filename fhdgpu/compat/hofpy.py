"""HoFpy's functions. Each gives `numberDirections + 1` values, the last repeating the first."""

from typing import Any

import numpy as np

from ..forces import Forces, forces_of
from .histograms import histogram

__all__ = ["F0Hist", "F02Hist", "F2Hist", "FRHist"]

_CONSTANT, _GRAVITATIONAL = forces_of(0), forces_of(2)


def _closed(a: Any, b: Any, n_directions: int, forces: Forces) -> np.ndarray:
    values = histogram(a, b, n_directions, forces)
    return np.concatenate((values, values[:1]))


def FRHist(imageA: Any, imageB: Any, typeForce: float, numberDirections: int = 180) -> np.ndarray:
    """The histogram of the force 1 / distance^typeForce; where that is infinite, that of `F02Hist`."""
    return _closed(imageA, imageB, numberDirections, forces_of(float(typeForce)))


def F0Hist(imageA: Any, imageB: Any, numberDirections: int = 180) -> np.ndarray:
    """The histogram of constant forces."""
    return _closed(imageA, imageB, numberDirections, _CONSTANT)


def F2Hist(imageA: Any, imageB: Any, numberDirections: int = 180) -> np.ndarray:
    """The histogram of gravitational forces; for objects that overlap or touch, that of `F02Hist`."""
    return _closed(imageA, imageB, numberDirections, _GRAVITATIONAL)


def F02Hist(
    imageA: Any, imageB: Any, numberDirections: int = 180, p0: float = 0.01, p1: float = 3.0
) -> np.ndarray:
    """The histogram of hybrid forces: constant within `p0` diameters of the smaller object, or `p1` of the overlap."""
    if not (0 < p0 < 1e6 and 0 <= p1 < 1e6):
        raise ValueError(f"p0 must be positive and p1 not negative, not {p0!r} and {p1!r}.")
    return _closed(imageA, imageB, numberDirections, Forces((2.0,), (True,), False, p0, p1))
