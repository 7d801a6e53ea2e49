"""The layering by bands of gray level."""

from typing import ClassVar

import numpy as np

from ..forces.ops import OUTSIDE
from ..runtime import Backend, Batch
from .layering import Layering, Layers
from .ops.cut_layers import cut_layers
from .quantiles import equal_width_thresholds


class Levels(Layering):
    """Split an object into bands of equal width in gray level, darkest first.

    This is the baseline that the color FHD paper compares with.

    Parameters
    ----------
    n_layers : int
        The number of bands, from 1 to 32.

    Attributes
    ----------
    channels : dict
        The single channel's name and its weight in the distance.

    References
    ----------
    M. Garnier, T. Hurtut and L. Wendling, "Object description based on spatial relations between level-sets",
    DICTA, 2012.

    Examples
    --------
    The dark layer of this image lies to the left of the light one, which is at 180°.

    >>> import numpy as np
    >>> import fhdgpu
    >>> image = np.zeros((20, 20), np.uint8)
    >>> image[:, 10:] = 255
    >>> fhd = fhdgpu.FHD(fhdgpu.Levels(2), n_directions=4, object="whole")
    >>> spatial = fhd.metric.parts["spatial"]
    >>> fhd.get_feature_names_out()[spatial][fhd.transform([image])[0, spatial].argmax()]
    'gray_layer1_from2_180deg'
    """

    name = "levels"
    channels: ClassVar[dict[str, float]] = {"gray": 1.0}

    def __init__(self, n_layers: int = 4) -> None:
        self.n_layers = n_layers

    def _split(self, backend: Backend, objects: Batch) -> Layers:
        red, green, blue, alpha = objects.values.T.astype(np.uint16, order="C")
        luma = (77 * red + 150 * green + 29 * blue + 128) >> 8
        # White must stay below `OUTSIDE`, which the pixels with an alpha of 0 get.
        gray = backend.xp.minimum(luma, OUTSIDE - 1) | (OUTSIDE - alpha)
        thresholds = equal_width_thresholds(np.array([[0, 256]]), self.n_layers)
        return Layers(cut_layers(backend, objects, gray.astype(np.uint8)[None], thresholds))
