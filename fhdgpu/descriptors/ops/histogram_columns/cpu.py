"""Normalizing the force histograms of label maps, and arranging them as a vector's columns. Twin of kernel.cu."""

import numpy as np

from . import PEAK_UNITS, SUM_ROOT_PARTS, Normalization


def histogram_columns(
    histograms: np.ndarray,
    scales: np.ndarray,
    normalization: Normalization,
    weights: np.ndarray,
    n_layers: int,
    tail: np.ndarray,
) -> np.ndarray:
    """Return (images, width) float32 vectors: every channel's shape histograms, its spatial ones, then `tail`.

    `histograms` is (channels · images, histograms, directions), with the `n_layers` shape histograms first. They are
    multiplied by each direction's scale, normalized, and multiplied by the (channels, 2) `weights` for shape and
    spatial histograms. `tail` is (images, any number) float32.
    """
    n_images = len(tail)
    normalized = _normalize(histograms * scales, normalization)
    by_image = normalized.reshape(len(weights), n_images, *histograms.shape[1:]).transpose(1, 0, 2, 3)
    shape_part = by_image[:, :, :n_layers] * weights[:, 0, None, None]
    spatial_part = by_image[:, :, n_layers:] * weights[:, 1, None, None]
    parts = [shape_part.reshape(n_images, -1), spatial_part.reshape(n_images, -1), tail]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _normalize(histograms: np.ndarray, normalization: Normalization) -> np.ndarray:
    """Return the (label maps, histograms, directions) float64 `histograms`, scaled as `normalization` says."""
    if normalization == Normalization.MINMAX:
        lowest = histograms.min(axis=2, keepdims=True)
        return (histograms - lowest) * _inverse(histograms.max(axis=2, keepdims=True) - lowest)
    # Sums of integers do not depend on their order, so all devices get the same bits.
    peaks = histograms.max(axis=(1, 2), keepdims=True)
    integers = np.rint(histograms * (_inverse(peaks) * PEAK_UNITS))
    sums = integers.sum(axis=2, keepdims=True)
    if normalization == Normalization.SUM:
        return integers * _inverse(sums)
    # Each histogram ends with a sum in proportion to its weight, and those of one label map add up to 1.
    weights = np.rint(np.sqrt(sums) * SUM_ROOT_PARTS) if normalization == Normalization.BALANCED else sums
    return integers * (weights * _inverse(weights.sum(axis=1, keepdims=True)) * _inverse(sums))


def _inverse(values: np.ndarray) -> np.ndarray:
    """Return 1 / values, with 0 for 0."""
    return 1 / np.where(values > 0, values, np.inf)
