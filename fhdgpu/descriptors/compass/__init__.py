"""Compass: MEMORI's descriptor of a region's color, texture and shape."""

from .descriptor import Compass
from .features import COUNTED_FEATURES, FEATURES, columns_of
from .histograms import histogram_values

__all__ = ["COUNTED_FEATURES", "FEATURES", "Compass", "columns_of", "histogram_values"]
