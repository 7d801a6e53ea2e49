"""χ² between FHDs whose layers are first matched."""

import cupy

from ..data import Array
from .launch import blocks, c_type, launch


def matched_distances(
    x: Array,
    min_trusted: Array,
    y: Array,
    i: Array,
    j: Array,
    n_layers: int,
    optimal: bool,
    weights: tuple[float, float],
) -> Array:
    out = cupy.empty(len(i), x.dtype)
    launch(
        "matching.matched_distances", blocks(len(i), 4), 128, x, min_trusted, y, x.shape[1], i, j, len(i),
        *map(float, weights), out,
        REAL=c_type(x), CHI2=1, LAYERS=n_layers, OPTIMAL=int(optimal),
    )  # fmt: skip
    return out
