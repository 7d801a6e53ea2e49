"""Gray level sets."""

import numpy as np

from ..backends import OUTSIDE, Backend, Batch
from .layering import Layering, Layers
from .quantiles import equal_widths


class Levels(Layering):
    """Bands of equal width in gray level, darkest first: the baseline of the colour FHD paper.

    Parameters
    ----------
    n_layers : int
    """

    name = "levels"
    channels = {"gray": 1.0}  # noqa: RUF012

    def __init__(self, n_layers: int = 4) -> None:
        self.n_layers = n_layers

    def split(self, backend: Backend, objects: Batch) -> Layers:
        xp = backend.xp
        red, green, blue, inside = objects.values.T.astype(np.uint16, order="C")
        gray = xp.minimum((77 * red + 150 * green + 29 * blue + 128) >> 8, OUTSIDE - 1) | (OUTSIDE - inside)
        thresholds = equal_widths(np.array([[0, 256]]), self.n_layers)
        return Layers(backend.cut_layers(objects, [gray.astype(np.uint8)[None]], thresholds))
