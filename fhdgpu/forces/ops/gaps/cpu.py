"""The gap between the nearest points of two crisp rasters, which is that of the nearest two runs of their rows.

A *run* is a stretch of a row that is inside the object. Pixels are filled rectangles, so adjacent ones have no gap.
"""

import numpy as np

from fhdgpu.runtime import Batch, offsets_of

from .. import PairColumn
from ..box_trees import build_trees, find_nearest


def gaps(objects: Batch, pairs: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """Return the (pairs,) gaps between placed pairs of uint8 masks, for pixels of height and width `spacing`."""
    runs, starts = _list_runs(objects)
    corners = pairs[:, PairColumn.ARGUMENT_TOP : PairColumn.REFERENT_LEFT + 1].reshape(-1, 2, 2)
    pixel_size = np.array(spacing, float)
    trees = build_trees(runs * pixel_size, starts, are_edges=False)
    shifts = (corners[:, 0] - corners[:, 1]) * pixel_size
    return find_nearest(trees, pairs[:, : PairColumn.REFERENT + 1], shifts).distances


def _list_runs(objects: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Return the (runs, 2, 2) row and column of two opposite corners of each run, and each object's first run."""
    # Cut the batch's flat pixels wherever the value changes or a row ends, and keep the stretches that are inside.
    heights, widths = objects.shapes.T
    is_cut = np.empty(objects.n_pixels + 1, bool)
    np.not_equal(objects.values[1:], objects.values[:-1], out=is_cut[1:-1])
    is_cut[offsets_of(widths.repeat(heights))] = True
    cuts = np.flatnonzero(is_cut)
    inside = np.flatnonzero(objects.values[cuts[:-1]])
    firsts = cuts[inside]

    owners = objects.offsets.searchsorted(firsts, side="right") - 1
    rows, columns = np.divmod(firsts - objects.offsets[owners], widths[owners])
    runs = np.column_stack([rows, columns, rows + 1, columns + cuts[inside + 1] - firsts])
    return runs.reshape(-1, 2, 2), firsts.searchsorted(objects.offsets)
