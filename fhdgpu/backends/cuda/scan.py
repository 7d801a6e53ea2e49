"""A whole scan of a tile of rows for a few queries, in three launches and without a wait."""

from typing import Any

import cupy
import numpy as np

from ..data import Array, DistanceFormula, Nearest
from ..search import ScanQueries, ScanRows, Stages
from .bounds import limit_arguments, list_near_pairs
from .launch import blocks, launch
from .nearest import CountedNearest, keep_listed

_WARPS = 4  # in a block of scan.cu; each refines one pair at a time
_MOST_BLOCKS = 2048  # enough to fill a GPU


def scan_rows(
    nearest: Nearest, queries: ScanQueries, rows: ScanRows, tile: slice, formulas: Stages[DistanceFormula]
) -> None:
    assert isinstance(nearest, CountedNearest)
    coarse_rows = rows.matrices.coarse[tile]
    shape = (len(nearest.keys), len(coarse_rows))
    room = shape[0] * shape[1]

    # Every list has room for all pairs, so the host never needs to know how many passed.
    pairs = cupy.empty((2, room), np.int64)
    list_near_pairs(
        nearest, queries.matrices.coarse, coarse_rows, tile.start, formulas.coarse, pairs, nearest.n_near
    )

    distances = cupy.empty(shape, np.float32)
    keys = cupy.empty(shape, np.int64)
    launch(
        "scan.refine_pairs",
        min(blocks(room, _WARPS), _MOST_BLOCKS),
        32 * _WARPS,
        *(pairs, room, nearest.n_near),
        *_stage_arguments(queries.matrices.fine, rows.matrices.fine, formulas.fine),
        *_stage_arguments(queries.matrices.exact, rows.matrices.exact, formulas.exact),
        queries.min_trusted,
        *(cupy.empty(0, np.int64) if rows.ids is None else rows.ids, rows.ids is not None, rows.first_id),
        *(*limit_arguments(nearest), nearest.n_poses),
        *(distances, keys, len(coarse_rows), nearest.n_listed),
        REAL="float",
        CHI2=int(formulas.exact.chi2),
        TEAM=32,
    )
    keep_listed(nearest, distances, keys)


def _stage_arguments(queries: Array, rows: Array, formula: DistanceFormula) -> tuple[Any, ...]:
    return queries, rows, rows.shape[1], formula.edges, formula.weights, len(formula.weights)
