"""A table of χ² within a relative error, by a 16-bit matrix product.

χ² is nearly the squared distance |a|² + |b|² − 2 a·b between two rows' features. Up to half of the allowed error goes
to the feature map, and the rest is a budget for rounding. The rounding of each row's features is measured, and that of
the product is bounded by the rows' lengths. An entry that these could take over the budget is computed directly.

Both errors grow with the features' lengths, so the features of the mean row are subtracted from all.
"""

from enum import IntEnum

import cupy
import numpy as np

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import THREADS, c_type, count_blocks, launch
from fhdgpu.runtime.cuda.products import MAX_SUMMED_COLUMNS, dot_products

from .. import DistanceFormula
from ..chi2_features import feature_map_within
from ..chi2_features.cuda import chi2_features, map_arguments
from ..exact.cuda import distances, formula_arguments

#: How far float32 arithmetic can move a row's features, as a fraction of their length.
FEATURE_ERROR = 4e-5

#: Tensor cores are fastest if the length of a row is a multiple of this.
_ALIGNMENT = 64
#: The greatest relative error of one float32 addition that truncates.
_TRUNCATION = 2.0**-23
#: The roundings outside the product, in the norms and in the final sum, add up to fewer than this many such errors.
_OTHER_ROUNDINGS = 32


class RoundingField(IntEnum):
    """These are the columns in which kernel.cu describes a row's 16-bit features."""

    UNIT = 0  # what a rounded value of 1 stands for
    NORM = 1  # the squared length of the rounded features
    ERROR = 2  # the greatest distance between them and the exact ones


def approximate_chi2(x: Array, y: Array, formula: DistanceFormula, rtol: float) -> Array:
    """Return the (len(x), len(y)) χ² distances within `rtol`. The formula's weights must be 1, and len(x) under 2¹⁶."""
    feature_map = feature_map_within(rtol / 2)
    if feature_map is None or not (x.size and y.size):
        return distances(x, y, formula)
    width = x.shape[1]
    pitch = count_blocks(feature_map.size * width, _ALIGNMENT) * _ALIGNMENT
    center = y.mean(axis=0, keepdims=True).astype(np.float32, copy=False)
    constants = (width, center, chi2_features(center, feature_map), *map_arguments(feature_map, np.float32))
    macros = {"REAL": c_type(x), "MEASURE": int(formula.measure)}

    def round_features(rows: Array) -> tuple[Array, Array]:
        halves = cupy.empty((len(rows), pitch), np.uint16)
        rounding = cupy.empty((len(rows), len(RoundingField)), np.float32)
        launch(
            "round_features",
            len(rows),
            THREADS,
            rows,
            *constants,
            halves,
            pitch,
            rounding,
            **macros,
        )
        return halves.view(np.float16), rounding

    x_halves, x_rounding = round_features(x)
    y_halves, y_rounding = round_features(y)
    n_additions = min(pitch, MAX_SUMMED_COLUMNS) + pitch // MAX_SUMMED_COLUMNS + _OTHER_ROUNDINGS
    errors = (n_additions * _TRUNCATION, float(rtol - feature_map.error) / float(1 + rtol))
    products = (dot_products(x_halves, y_halves), x_rounding, y_rounding)
    table = cupy.empty((len(x), len(y)), x.dtype)
    exact = (x, y, len(y), *formula_arguments(formula))
    grid = (count_blocks(len(y)), len(x))
    launch("finish_products", grid, THREADS, *products, *errors, *exact, table, **macros)
    return table
