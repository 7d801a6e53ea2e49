"""The default method: layers of two channels, with histograms of edges, outline, texture and color."""

from typing import ClassVar

import numpy as np

from ..backends import EQUAL_AREAS, Backend, Batch
from ..backends.canvas import CELLS
from ..parameters import check_range
from .layering import Layering, Layers

DEFAULT_COLOR_WEIGHT = 0.13


class Composite(Layering):
    """Layers of lightness and of edge strength, with histograms of edges, outline, texture and color.

    The object is first centered and scaled to a fixed radius of gyration, so that its position and size do
    not matter. Both channels are cut into layers of equal area. It needs no fitting.

    Parameters
    ----------
    n_layers : int
        Layers for each channel.
    color_weight : float
        The color histogram's weight in the distance; 0 leaves it out. To try other weights without
        extracting again, compare with `weights={"color": factor}`.

    Examples
    --------
    >>> list(FHD(Composite(color_weight=0)).metric.parts)
    ['layers', 'edges', 'outline', 'texture']
    """

    name = "composite"
    # The weights were tuned with those of the other parts, in `fhdgpu.descriptors.composite`.
    channels: ClassVar[dict[str, float]] = {"lightness": 1.5, "edge strength": 3.4}
    default_directions = 16
    seconds = 3.5e-4

    def __init__(self, n_layers: int = 3, *, color_weight: float = DEFAULT_COLOR_WEIGHT) -> None:
        self.n_layers = n_layers
        self.color_weight = color_weight

    def check(self) -> None:
        super().check()
        check_range("color_weight", self.color_weight, 0, 1000)

    def split(self, backend: Backend, objects: Batch) -> Layers:
        counts, channels = backend.canvas_counts(objects)
        cells = Batch.of(channels[0], np.full((len(objects), 2), CELLS))
        thresholds = np.full((len(self.channels), self.n_layers - 1), EQUAL_AREAS)
        return Layers(backend.cut_layers(cells, [channels], thresholds), counts=counts)
