"""χ² between FHD vectors whose layers are first matched by their shape histograms."""

from fhdgpu.runtime import Array, Backend, operation

from .. import DistanceFormula
from ..pruning import Pairs

#: The greatest number of layers for optimal matching, which visits all 2ᴺ subsets of them.
MAX_OPTIMAL_LAYERS = 10


@operation
def matched_distances(
    backend: Backend,
    x: Array,
    y: Array,
    pairs: Pairs,
    n_layers: int,
    optimal: bool,
    weights: tuple[float, ...],
    formula: DistanceFormula,
) -> Array:
    """Return the χ² distance of each pair of a row of `x` and a row of `y`, after pairing up their layers.

    A row holds `n_layers` *shape* histograms, one for each layer, then a *spatial* one for each two layers.
    Layers are paired by their shape histograms: for the least total χ² if `optimal`, and else each of x in
    turn takes the nearest free one of y. `weights` has the factors for the shape histograms and for the
    spatial ones. A float32 result below the formula's `min_trusted` is computed again in float64.
    """
