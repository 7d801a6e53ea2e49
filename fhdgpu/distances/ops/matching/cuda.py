"""χ² distances between FHD vectors whose layers are first matched."""

import cupy

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import WARP_SIZE, c_type, count_blocks, launch

from .. import DistanceFormula
from ..pruning import Pairs

#: The warps in a block.
MATCHING_WARPS = 4


def matched_distances(
    x: Array,
    y: Array,
    pairs: Pairs,
    n_layers: int,
    optimal: bool,
    weights: tuple[float, ...],
    formula: DistanceFormula,
) -> Array:
    """Return χ² for each pair of rows of `x` and `y`, after matching their layers optimally or greedily."""
    distances = cupy.empty(len(pairs.rows), x.dtype)
    shape_weight, spatial_weight = map(float, weights)
    inputs = (x, y, x.shape[1], pairs.queries, pairs.rows, len(distances))
    launch(
        "matched_distances",
        count_blocks(len(distances), MATCHING_WARPS),
        WARP_SIZE * MATCHING_WARPS,
        *inputs,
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
