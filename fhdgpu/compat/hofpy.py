"""Drop-in replacements for the functions of HoFpy, which compute force histograms of two images."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..forces import Forces, forces_of
from .histograms import finite_histogram

__all__ = ["F0Hist", "F02Hist", "F2Hist", "FRHist"]

# The most that `p0` and `p1` may be. A cap of so many diameters still fits an integer.
_MAX_FRACTION = 1e6


def _closed_histogram(a: Any, b: Any, n_directions: int, forces: Forces) -> np.ndarray:
    """Return a finite histogram with its first bin repeated at the end, as HoFpy does."""
    values = finite_histogram(a, b, n_directions, forces)
    return np.concatenate((values, values[:1]))


def FRHist(imageA: Any, imageB: Any, typeForce: float, numberDirections: int = 180) -> np.ndarray:
    """Compute the histogram of the force 1 / distanceʳ.

    If that is infinite, because the objects overlap (r ≥ 1) or touch (r ≥ 2), the result is that of `F02Hist`.

    Parameters
    ----------
    imageA, imageB : array of shape (H, W)
        The argument and the referent. Pixels that are not zero are inside, and floats in [0, 1] are memberships.
    typeForce : float
        The exponent r, from −32 to 32.
    numberDirections : int, default 180
        Any even number of direction bins, counter-clockwise from "to the right".

    Returns
    -------
    ndarray of shape (numberDirections + 1,)
        How strongly `imageA` lies in each direction of `imageB`. The last value repeats the first.

    References
    ----------
    Matsakis and Wendling's force histograms, as used in Clément, Garnier, Kurtz and Wendling, *Color Object
    Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import hofpy
    >>> a, b = np.zeros((2, 30, 10), np.uint8)
    >>> a[:10] = 255
    >>> b[20:] = 255
    >>> hofpy.FRHist(a, b, -1, numberDirections=4).round().tolist()
    [0.0, 20000.0, 0.0, 0.0, 0.0]
    """
    return _closed_histogram(imageA, imageB, numberDirections, forces_of(float(typeForce)))


def F0Hist(imageA: Any, imageB: Any, numberDirections: int = 180) -> np.ndarray:
    """Compute the histogram of constant forces, which do not depend on distance.

    Parameters
    ----------
    imageA, imageB : array of shape (H, W)
        The argument and the referent. Pixels that are not zero are inside, and floats in [0, 1] are memberships.
    numberDirections : int, default 180
        Any even number of direction bins, counter-clockwise from "to the right".

    Returns
    -------
    ndarray of shape (numberDirections + 1,)
        How strongly `imageA` lies in each direction of `imageB`. The last value repeats the first.

    References
    ----------
    Matsakis and Wendling's force histograms, as used in Clément, Garnier, Kurtz and Wendling, *Color Object
    Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import hofpy
    >>> a, b = np.zeros((2, 30, 10), np.uint8)
    >>> a[:10] = 255
    >>> b[20:] = 255
    >>> hofpy.F0Hist(a, b, numberDirections=4).tolist()
    [0.0, 1000.0, 0.0, 0.0, 0.0]
    """
    return FRHist(imageA, imageB, 0, numberDirections)


def F2Hist(imageA: Any, imageB: Any, numberDirections: int = 180) -> np.ndarray:
    """Compute the histogram of gravitational forces, 1 / distance².

    If that is infinite, because the objects overlap or touch, the result is that of `F02Hist`.

    Parameters
    ----------
    imageA, imageB : array of shape (H, W)
        The argument and the referent. Pixels that are not zero are inside, and floats in [0, 1] are memberships.
    numberDirections : int, default 180
        Any even number of direction bins, counter-clockwise from "to the right".

    Returns
    -------
    ndarray of shape (numberDirections + 1,)
        How strongly `imageA` lies in each direction of `imageB`. The last value repeats the first.

    References
    ----------
    Matsakis and Wendling's force histograms, as used in Clément, Garnier, Kurtz and Wendling, *Color Object
    Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import hofpy
    >>> a, b = np.zeros((2, 30, 10), np.uint8)
    >>> a[:10] = 255
    >>> b[20:] = 255
    >>> hofpy.F2Hist(a, b, numberDirections=4).round(2).tolist()
    [0.0, 2.88, 0.0, 0.0, 0.0]
    """
    return FRHist(imageA, imageB, 2, numberDirections)


def F02Hist(
    imageA: Any, imageB: Any, numberDirections: int = 180, p0: float = 0.01, p1: float = 3.0
) -> np.ndarray:
    """Compute the histogram of hybrid forces, which are gravitational at long range and constant at short range.

    They are finite for objects that overlap or touch. A region's diameter is that of a disk of the same area.

    Parameters
    ----------
    imageA, imageB : array of shape (H, W)
        The argument and the referent. Pixels that are not zero are inside, and floats in [0, 1] are memberships.
    numberDirections : int, default 180
        Any even number of direction bins, counter-clockwise from "to the right".
    p0 : float, default 0.01
        The force is constant within this many diameters of the smaller object. It must be positive.
    p1 : float, default 3.0
        It is also constant within this many diameters of the objects' overlap.

    Returns
    -------
    ndarray of shape (numberDirections + 1,)
        How strongly `imageA` lies in each direction of `imageB`. The last value repeats the first.

    References
    ----------
    Matsakis and Wendling's force histograms, as used in Clément, Garnier, Kurtz and Wendling, *Color Object
    Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import hofpy
    >>> a, b = np.zeros((2, 30, 10), np.uint8)
    >>> a[:10] = 255
    >>> b[20:] = 255
    >>> hofpy.F02Hist(a, b, numberDirections=4).round(2).tolist()
    [0.0, 2.88, 0.0, 0.0, 0.0]
    >>> bool(np.isfinite(hofpy.F02Hist(a, a)).all())
    True
    """
    if not (0 < p0 < _MAX_FRACTION and 0 <= p1 < _MAX_FRACTION):
        raise ValueError(f"p0 must be positive and p1 not negative, not {p0!r} and {p1!r}.")
    forces = replace(forces_of("hybrid"), size_fraction=float(p0), overlap_fraction=float(p1))
    return _closed_histogram(imageA, imageB, numberDirections, forces)
