"""The features of a homogeneous kernel map, which turns χ² into a squared Euclidean distance."""

from typing import NamedTuple

from fhdgpu.runtime import Array, Backend, operation


class FeatureMap(NamedTuple):
    """A homogeneous kernel map (Vedaldi and Zisserman, 2012), which turns χ² into a squared Euclidean distance.

    A value x gets two *features*, √(a x) · cos(ω ln x) and √(a x) · sin(ω ln x), for each frequency ω and its gain a.
    The squared distance between the features of x and y is then (x − y)² / (x + y) times a factor that depends only
    on ln(x / y), and lies within 1 ± `error`.
    """

    error: float
    frequencies: tuple[float, ...]
    gains: tuple[float, ...]

    @property
    def size(self) -> int:
        """Return the number of features for each value."""
        return 2 * len(self.frequencies)


#: From the smallest to the most accurate. A linear program over ln(x / y) gave each the least error for its size.
FEATURE_MAPS = (
    FeatureMap(0.092, (0.4972,), (0.913908,)),
    FeatureMap(0.015, (0.30162, 1.09056), (0.84271, 0.142563)),
    FeatureMap(0.0037, (0.23721, 0.76465, 1.54019), (0.748268, 0.213452, 0.034642)),
    FeatureMap(0.0012, (0.20174, 0.63499, 1.15212, 1.91841), (0.67669, 0.249078, 0.062594, 0.010504)),
)


def feature_map_within(rtol: float) -> FeatureMap | None:
    """Return the smallest feature map whose error is at most `rtol`, or None if there is none."""
    return next((feature_map for feature_map in FEATURE_MAPS if feature_map.error <= rtol), None)


@operation
def chi2_features(backend: Backend, rows: Array, feature_map: FeatureMap) -> Array:
    """Return the (rows, features of a value, width) features of a matrix, in its float type."""
