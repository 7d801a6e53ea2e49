"""The baseline descriptor of color alone."""

from ..distances import Metric, VectorLayout
from ..images import Objects
from ..layers.ops.color_tables import COLOR_BINS
from ..layers.ops.colors import color_histograms, to_lab
from ..runtime import Array, Backend
from .descriptor import Descriptor
from .feature_names import color_names


class ColorHistogram(Descriptor):
    """Describe an object by its color histogram alone, as a baseline.

    The histogram is the one that `Quantiles` appends: 5 × 11 × 11 soft bins in CIELAB, which are narrow near gray. It
    holds the square root of each bin's area, adds up to 1, and is compared by χ².

    Parameters
    ----------
    object, max_side, channel_axis, on_empty, device, n_jobs
        As in `FHD`.

    Attributes
    ----------
    metric : Metric
        The distance between the vectors, for `Index`.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> colors = fhdgpu.ColorHistogram(object="whole")
    >>> x = colors.transform([np.full((8, 8, 3), 255, np.uint8)])
    >>> x.shape
    (1, 605)
    >>> colors.get_feature_names_out()[x.argmax()]
    'color_L4_a5_b5'
    """

    name = "colors"

    @property
    def metric(self) -> Metric:
        """The χ² distance between color histograms."""
        return Metric("chi2", layout=VectorLayout(other=COLOR_BINS, other_part="color"))

    def _feature_names(self) -> list[str]:
        """Name each bin by its place along the three axes, such as `color_L2_a5_b5`."""
        return color_names(COLOR_BINS)

    def _describe(self, backend: Backend, objects: Objects) -> Array:
        """Return the (objects, 605) float32 histograms."""
        return color_histograms(backend, to_lab(backend, objects.pixels), objects.pixels)
