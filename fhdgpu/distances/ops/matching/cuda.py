"""χ² distances between FHD vectors whose layers are first matched."""

import cupy

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import WARP_SIZE, c_type, count_blocks, launch

from .. import DistanceFormula

#: The warps in a block.
MATCHING_WARPS = 4


def matched_distances(
    x: Array,
    y: Array,
    i: Array,
    j: Array,
    n_layers: int,
    optimal: bool,
    weights: tuple[float, ...],
    formula: DistanceFormula,
) -> Array:
    """Return the χ² distance from each `x[i]` to its `y[j]`, after matching their layers optimally or greedily."""
    distances = cupy.empty(len(i), x.dtype)
    shape_weight, spatial_weight = map(float, weights)
    pairs = (x, y, x.shape[1], i, j, len(i))
    launch(
        "matched_distances",
        count_blocks(len(i), MATCHING_WARPS),
        WARP_SIZE * MATCHING_WARPS,
        *pairs,
        shape_weight,
        spatial_weight,
        formula.min_trusted,
        distances,
        REAL=c_type(x),
        MEASURE=int(formula.measure),
        LAYERS=n_layers,
        OPTIMAL=int(optimal),
    )
    return distances
