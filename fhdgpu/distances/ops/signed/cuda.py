"""The distance between the signed columns of rows."""

import numpy as np

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import FULL_GRID_BLOCKS, THREADS, WARP_SIZE, c_type, count_blocks, launch

from .. import SignedColumns
from ..pruning import Pairs, pair_arguments

#: Stands for the lists that a table does not have.
_NO_LIST = np.zeros(1, np.int64)


def add_signed(x: Array, y: Array, pairs: Pairs | None, signed: SignedColumns, out: Array) -> None:
    """Add the distances of the listed pairs to `out`, or without a list, those of all pairs."""
    listed = (_NO_LIST, _NO_LIST, out.size, _NO_LIST, False) if pairs is None else pair_arguments(pairs)
    grid = min(count_blocks(out.size * WARP_SIZE), FULL_GRID_BLOCKS)
    is_table = pairs is None
    launch("add_signed", grid, THREADS, x, len(x), y, len(y), is_table, *listed, *signed, out, REAL=c_type(x))
