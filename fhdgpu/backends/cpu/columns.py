"""From the force histograms of label maps to a vector's columns."""

import numpy as np

from ..layers import PEAK_UNITS, SUM_ROOT_PARTS, Normalization


def histogram_columns(
    histograms: np.ndarray,
    scales: np.ndarray,
    normalization: Normalization,
    weights: np.ndarray,
    n_layers: int,
    tail: np.ndarray,
) -> np.ndarray:
    normalized = _normalize(histograms * scales, normalization)
    by_image = normalized.reshape(len(weights), len(tail), *histograms.shape[1:]).transpose(1, 0, 2, 3)
    shapes = by_image[:, :, :n_layers] * weights[:, 0, None, None]
    pairs = by_image[:, :, n_layers:] * weights[:, 1, None, None]
    parts = [part.astype(np.float32, order="C").reshape(len(tail), -1) for part in (shapes, pairs)]
    return np.concatenate([*parts, tail], axis=1)


def _normalize(histograms: np.ndarray, normalization: Normalization) -> np.ndarray:
    if normalization == Normalization.MINMAX:
        low = histograms.min(axis=2, keepdims=True)
        return (histograms - low) * _inverse(histograms.max(axis=2, keepdims=True) - low)
    whole = np.rint(histograms * (_inverse(histograms.max(axis=(1, 2), keepdims=True)) * PEAK_UNITS))
    sums = whole.sum(axis=2, keepdims=True)
    if normalization == Normalization.SUM:
        return whole * _inverse(sums)
    shares = np.rint(np.sqrt(sums) * SUM_ROOT_PARTS) if normalization == Normalization.BALANCED else sums
    return whole * (shares * _inverse(shares.sum(axis=1, keepdims=True)) * _inverse(sums))


def _inverse(values: np.ndarray) -> np.ndarray:
    """Return 1 / values, with 0 for 0."""
    return 1 / np.where(values > 0, values, np.inf)
