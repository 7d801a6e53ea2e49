"""Compass: MEMORI's descriptor of a region's color, texture and shape."""

from .descriptor import Compass
from .features import COUNTED_FEATURES, FEATURES, columns_of
from .histograms import histogram_values
