"""A baseline: color alone."""

from ..backends import COLOR_BINS, Array, Backend
from ..distances import Metric
from ..images import Objects
from .descriptor import Descriptor
from .feature_names import color_names


class ColorHistogram(Descriptor):
    """The object's L*a*b* histogram, as in the default `FHD`: 605 soft bins, compared by χ².

    Its parameters are those of `FHD` from `object` on.
    """

    name = "colors"

    @property
    def metric(self) -> Metric:
        return Metric("chi2", other=COLOR_BINS, other_part="color")

    def _feature_names(self) -> list[str]:
        return color_names(COLOR_BINS)

    def _describe(self, backend: Backend, objects: Objects) -> Array:
        return backend.color_histograms(backend.to_lab(objects.pixels), objects.pixels)
