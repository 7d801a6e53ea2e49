"""A layering of several channels, each cut into layers that stay put between views of an object.

Lightness is the mean of L* in the near window, contrast is L* less that, and edge strength is the mean absolute
contrast there. Only the object's pixels count. The color histogram has 5 × 11 × 11 soft bins, narrow near gray, and
holds the square root of each bin's area.
"""

from typing import ClassVar

import numpy as np

from ..parameters import check_range
from ..runtime import Backend, Batch
from .layering import MAX_COLOR_WEIGHT, Layering, Layers
from .ops.color_tables import COLOR_BINS
from .ops.colors import color_histograms, to_lab
from .ops.cut_layers import EQUAL_AREAS, cut_layers
from .ops.local_channels import local_channels

# Radii, ranges and weights were tuned for recognition on half of the classes of COIL, Leeds and MPEG-7.

#: The radii of the near and the far window, as fractions of the square root of the object's area.
_NEAR_RADIUS = 0.11
_FAR_RADIUS = 0.35
#: For contrast, near thickness and far thickness: the range that is cut into equal layers. The end layers are open.
_FIXED_RANGES = np.array([[127 - 36, 127 + 37], [60, 210], [35, 245]])


class Quantiles(Layering):
    """Split an object by each of seven channels, and add a color histogram.

    It is best at telling known objects apart. Lightness, edge strength and the two chroma axes of CIELAB are cut into
    layers of equal area; equal values stay in one layer. Local contrast, and how much of a near and of a far window
    the object fills, are cut at fixed levels. Windows grow with the object, so that its size does not matter.

    Parameters
    ----------
    n_layers : int
        The number of layers for each channel, from 1 to 32.
    color_weight : float
        The color histogram's weight in the distance; 0 leaves it out.

    Attributes
    ----------
    channels : dict
        Each channel's name and its weight in the distance.

    Examples
    --------
    >>> import fhdgpu
    >>> metric = fhdgpu.FHD(fhdgpu.Quantiles(n_layers=2)).metric
    >>> list(metric.parts), metric.width
    (['shape', 'spatial', 'color'], 1277)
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
    _default_directions = 32

    def __init__(self, n_layers: int = 3, *, color_weight: float = 0.13) -> None:
        self.n_layers = n_layers
        self.color_weight = color_weight

    @property
    def _color_bins(self) -> tuple[int, ...]:
        """The shape of the color histogram, which is (0,) if it has no weight."""
        return COLOR_BINS if self.color_weight else (0,)

    def _check(self) -> None:
        """Raise ValueError if a setting is invalid."""
        super()._check()
        check_range("color_weight", self.color_weight, 0, MAX_COLOR_WEIGHT)

    def _split(self, backend: Backend, objects: Batch) -> Layers:
        lab = to_lab(backend, objects)
        chroma_channels = lab[1:]
        window_channels = local_channels(backend, objects.with_values(lab[0]), _NEAR_RADIUS, _FAR_RADIUS)
        channels = backend.xp.concatenate([chroma_channels, window_channels])
        by_area = np.full((len(self.channels) - len(_FIXED_RANGES), self.n_layers - 1), EQUAL_AREAS)
        thresholds = np.concatenate([by_area, equal_width_thresholds(_FIXED_RANGES, self.n_layers)])
        label_maps = cut_layers(backend, objects, channels, thresholds)
        colors = color_histograms(backend, lab, objects, self.color_weight) if self.color_weight else None
        return Layers(label_maps, colors)


def equal_width_thresholds(ranges: np.ndarray, n_layers: int) -> np.ndarray:
    """Cut each integer (low, high) range into equal layers, and return the lowest value of each layer but the first."""
    low = ranges[:, :1]
    high = ranges[:, 1:]
    # Dividing the negated width rounds the thresholds up.
    return low - (low - high) * np.arange(1, n_layers) // n_layers
