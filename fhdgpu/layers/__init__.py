"""Splitting objects into layers: one module for each layering."""

from .composite import Composite
from .layering import Layering, Layers
from .levels import Levels
from .mean_shift import mean_colors, mean_shift, number_regions
from .palette import Palette
from .quantiles import Quantiles
from .segments import Segments

LAYERINGS: dict[str, type[Layering]] = {
    kind.name: kind for kind in (Composite, Quantiles, Segments, Levels, Palette)
}

__all__ = [
    "LAYERINGS",
    "Composite",
    "Layering",
    "Layers",
    "Levels",
    "Palette",
    "Quantiles",
    "Segments",
    "mean_colors",
    "mean_shift",
    "number_regions",
]
