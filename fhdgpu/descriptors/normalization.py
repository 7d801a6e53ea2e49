"""Scaling force histograms so that an object's size does not matter."""

import numpy as np

from ..backends import Array, Backend

NORMALIZATIONS = ("balanced", "total", "sum", "minmax")


def normalize(backend: Backend, histograms: Array, normalization: str) -> Array:
    """`histograms` is (maps, histograms, directions).

    "total" divides a map's histograms by their total, and "sum" each by its own. "balanced" lies
    between: each is divided by the square root of its own sum, then all by their total, so small layers
    count without being blown up. "minmax" takes each from its least to its greatest value to [0, 1].
    """
    xp = backend.xp
    if normalization == "minmax":
        low = histograms.min(axis=2, keepdims=True)
        return (histograms - low) * _inverse(backend, histograms.max(axis=2, keepdims=True) - low)
    # Sums of integers do not depend on their order, so every device and batch gives the same bits.
    whole = xp.rint(histograms * (_inverse(backend, histograms.max(axis=(1, 2), keepdims=True)) * 2.0**32))
    sums = whole.sum(axis=2, keepdims=True)
    if normalization == "sum":
        return whole * _inverse(backend, sums)
    shares = xp.rint(xp.sqrt(sums) * 256) if normalization == "balanced" else sums
    return whole * (shares * _inverse(backend, shares.sum(axis=1, keepdims=True)) * _inverse(backend, sums))


def _inverse(backend: Backend, values: Array) -> Array:
    return 1 / backend.xp.where(values > 0, values, np.inf)
