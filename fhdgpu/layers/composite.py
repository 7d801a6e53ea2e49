"""The default method: layers of two channels, with histograms of edges, contour, texture and color."""

from typing import ClassVar

import numpy as np

from ..parameters import check_range
from ..runtime import Backend, Batch
from .layering import MAX_COLOR_WEIGHT, Layering, Layers
from .ops.canvas import CELLS, canvas_counts
from .ops.cut_layers import EQUAL_AREAS, cut_layers

DEFAULT_COLOR_WEIGHT = 0.13


class Composite(Layering):
    """Split an object by lightness and by edge strength, and add histograms of edges, contour, texture and color.

    This is the default layering of `FHD`. The object is first centered and scaled to a fixed radius of gyration, so
    that its position and size do not matter. Both channels are cut into layers of equal area. It needs no fitting.

    Parameters
    ----------
    n_layers : int
        The number of layers for each channel, from 1 to 32.
    color_weight : float
        The color histogram's weight in the distance; 0 leaves it out. To try other weights without
        extracting again, compare with `weights={"color": factor}`.

    Attributes
    ----------
    channels : dict
        Each channel's name and its weight in the distance.

    Examples
    --------
    >>> import fhdgpu
    >>> list(fhdgpu.FHD(fhdgpu.Composite(color_weight=0)).metric.parts)
    ['layers', 'edges', 'outline', 'texture']
    """

    name = "composite"
    # The weights were tuned with those of the other parts, in `fhdgpu.descriptors.composite`.
    channels: ClassVar[dict[str, float]] = {"lightness": 1.5, "edge strength": 3.4}
    _default_directions = 16
    _seconds_per_image = 3.5e-4

    def __init__(self, n_layers: int = 3, *, color_weight: float = DEFAULT_COLOR_WEIGHT) -> None:
        self.n_layers = n_layers
        self.color_weight = color_weight

    def _check(self) -> None:
        """Raise ValueError if a setting is invalid."""
        super()._check()
        check_range("color_weight", self.color_weight, 0, MAX_COLOR_WEIGHT)

    def _split(self, backend: Backend, objects: Batch) -> Layers:
        # The layers are made of the canvas's cells, not of the object's own pixels.
        counts, channels = canvas_counts(backend, objects)
        cells = Batch.of(channels[0], np.full((len(objects), 2), CELLS))
        thresholds = np.full((len(self.channels), self.n_layers - 1), EQUAL_AREAS)
        return Layers(cut_layers(backend, cells, channels, thresholds), counts=counts)
