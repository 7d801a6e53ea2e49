"""Splitting a large training set into overlapping cells, so that the time to fit grows only linearly.

Each row's *home* is the cell with the nearest k-means center, and a query goes to its own nearest center. A cell also
holds the rows that lie nearest beyond its border, so that a query near the border still meets its neighbors.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..runtime import Backend, cluster_centers
from ..runtime.learning import principal_axes

#: k-means runs on this many principal components, which are found on a sample of this many rows.
_DIMENSIONS = 48
_SAMPLE_ROWS = 2048
#: Rows are projected this many at a time, which bounds the memory.
_BATCH_ROWS = 2048
#: k-means runs on a sample of this many rows for each center.
_ROWS_PER_CENTER = 50
#: Home rows make up the first fraction of a cell on average. A cell with more than the second is split.
_USUAL_HOME_FRACTION = 0.45
_MAX_HOME_FRACTION = 0.85
#: Splitting a cell moves other rows too, and equal rows never part, so the rounds of splitting are bounded.
_MAX_SPLIT_ROUNDS = 4


class Router(NamedTuple):
    """A router assigns each point to the cell with the nearest center, among the principal components."""

    axes: np.ndarray  # (dimensions, a point's coordinates): the principal axes
    centers: np.ndarray  # (cells, dimensions)

    def cells_of(self, points: np.ndarray) -> np.ndarray:
        """Return the number of each point's cell."""
        return _nearest_centers(points @ self.axes.T, self.centers)


class Members(NamedTuple):
    """This record lists the training rows of one cell."""

    rows: np.ndarray  # their sorted numbers in the training set
    at_home: np.ndarray  # whether this cell is each row's home


def partition(
    backend: Backend,
    points_of: Callable[[np.ndarray], np.ndarray],
    n_rows: int,
    cell_size: int,
    map_batches: Callable,
) -> tuple[Router, list[Members]]:
    """Split `n_rows` training rows into overlapping cells of `cell_size` rows each, by k-means.

    `points_of` returns the points of some row numbers, and `map_batches` works like `map`, perhaps on threads.
    """
    rng = np.random.default_rng(0)
    sample = points_of(np.sort(rng.permutation(n_rows)[:_SAMPLE_ROWS]))
    axes = principal_axes(backend, sample, min(_DIMENSIONS, *sample.shape))
    batches = np.split(np.arange(n_rows), range(_BATCH_ROWS, n_rows, _BATCH_ROWS))
    projected = np.concatenate(list(map_batches(lambda rows: points_of(rows) @ axes.T, batches)))

    def centers_for(rows: np.ndarray) -> np.ndarray:
        """Return as many k-means centers as these rows need to fill their cells to the usual fraction."""
        count = int(np.ceil(len(rows) / (_USUAL_HOME_FRACTION * cell_size)))
        chosen = rng.permutation(rows)[: _ROWS_PER_CENTER * count]
        return cluster_centers(backend, projected[chosen], count).astype(np.float32)

    centers = centers_for(np.arange(n_rows))
    homes = _nearest_centers(projected, centers)
    for _ in range(_MAX_SPLIT_ROUNDS):
        is_crowded = np.bincount(homes, minlength=len(centers)) > _MAX_HOME_FRACTION * cell_size
        if not is_crowded.any():
            break
        splits = [centers_for(np.flatnonzero(homes == cell)) for cell in np.flatnonzero(is_crowded)]
        centers = np.concatenate([centers[~is_crowded], *splits])
        homes = _nearest_centers(projected, centers)
    used, homes = np.unique(homes, return_inverse=True)
    centers = centers[used]

    # Fill each cell with the rows whose squared distance to its center exceeds that to their home by the least.
    # Both distances leave out the row's own squared norm, which cancels.
    to_home = np.square(projected - centers[homes]).sum(axis=1) - np.square(projected).sum(axis=1)
    cells = []
    for cell, center in enumerate(centers):
        beyond_border = center @ center - 2 * (projected @ center) - to_home
        # Home rows come first, in random order in case there are too many.
        beyond_border[homes == cell] = -1 - rng.random(np.count_nonzero(homes == cell))
        rows = np.sort(np.argpartition(beyond_border, cell_size)[:cell_size])
        cells.append(Members(rows, homes[rows] == cell))
    return Router(axes, centers), cells


def _nearest_centers(projected: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return the number of the nearest center to each of the (points, dimensions) projected points."""
    squared_norms = np.square(centers).sum(axis=1)
    batches = np.split(projected, range(_BATCH_ROWS, len(projected), _BATCH_ROWS))
    return np.concatenate([(squared_norms - 2 * batch @ centers.T).argmin(axis=1) for batch in batches])
