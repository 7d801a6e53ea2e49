"""Splitting objects into layers: one module for each layering."""

from .composite import Composite
from .layering import Layering, Layers
from .layout import Layout
from .levels import Levels
from .mean_shift import mean_colors, mean_shift, number_regions
from .palette import Palette
from .quantiles import Quantiles
from .segments import Segments

#: Each layering's class, by its name.
LAYERINGS: dict[str, type[Layering]] = {
    layering.name: layering for layering in (Composite, Quantiles, Segments, Levels, Palette, Layout)
}
