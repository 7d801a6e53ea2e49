"""A layering of several channels, each cut into layers that stay put between views."""

from typing import ClassVar

import numpy as np

from ..backends import COLOR_BINS, EQUAL_AREAS, Backend, Batch
from ..parameters import check_range
from .layering import Layering, Layers

# Radii, levels and weights were tuned for recognition on half of the classes of COIL, Leeds and MPEG-7.
_RADII = np.array([0.11, 0.35])  # of the near and far window, as shares of the square root of the area
# For the channels with fixed levels, the range that is cut into equal layers. Its ends are open.
_RANGES = np.array([[127 - 36, 127 + 37], [60, 210], [35, 245]])


class Quantiles(Layering):
    """Layers of seven channels, and a color histogram. It is best at telling known objects apart.

    Lightness, edge strength, a* and b* are cut into layers of equal area; equal values share a layer.
    Local contrast, and how much of a near and of a far window the object fills, are cut at fixed
    levels. Windows grow with the object, so that its size does not matter.

    Parameters
    ----------
    n_layers : int
        Layers for each channel.
    color_weight : float
        The color histogram's weight in the distance; 0 leaves it out.
    """

    name = "quantiles"
    channels: ClassVar[dict[str, float]] = {
        "a*": 0.12,
        "b*": 0.12,
        "lightness": 0.45,
        "edge strength": 1.45,
        "contrast": 1.75,
        "near thickness": 0.72,
        "far thickness": 0.66,
    }
    default_directions = 32

    def __init__(self, n_layers: int = 3, *, color_weight: float = 0.13) -> None:
        self.n_layers = n_layers
        self.color_weight = color_weight

    @property
    def color_bins(self) -> tuple[int, ...]:
        return COLOR_BINS if self.color_weight else (0,)

    def check(self) -> None:
        super().check()
        check_range("color_weight", self.color_weight, 0, 1000)

    def split(self, backend: Backend, objects: Batch) -> Layers:
        lab = backend.to_lab(objects)
        lightness = objects.with_values(lab[0])
        local = backend.local_channels(lightness, backend.window_radii(lightness, _RADII))
        by_area = np.full((len(self.channels) - len(_RANGES), self.n_layers - 1), EQUAL_AREAS)
        thresholds = np.concatenate([by_area, equal_widths(_RANGES, self.n_layers)])
        labels = backend.cut_layers(objects, [lab[1:], local], thresholds)
        colors = backend.color_histograms(lab, objects, self.color_weight) if self.color_weight else None
        return Layers(labels, colors)


def equal_widths(ranges: np.ndarray, n_layers: int) -> np.ndarray:
    """(ranges, n_layers − 1): the lowest value of each layer but the first."""
    low, high = ranges[:, :1], ranges[:, 1:]
    return low - (low - high) * np.arange(1, n_layers) // n_layers
