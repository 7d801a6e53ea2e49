"""Splitting a large training set into overlapping cells, so that the time to fit grows only linearly.

Each row's home is the cell with the nearest k-means center, and a query goes to its own nearest center. A cell also
holds the rows that lie nearest beyond its border, so that a query near the border still meets its neighbors.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..backends import Backend, cluster_centers
from ..backends.learning import principal_axes
from .points import Points

_DIMENSIONS = 48
_SAMPLE_ROWS = 2048
_BATCH_ROWS = 2048
_ROWS_PER_CENTER = 50  # k-means runs on a sample of this many rows for each center.
#: A cell's home rows are on average this share of it, and at most the second.
_USUAL_HOME_SHARE = 0.45
_GREATEST_HOME_SHARE = 0.85


class Router(NamedTuple):
    """Finds the cell for each point."""

    axes: np.ndarray  # (dimensions, coordinates of a point's summary)
    centers: np.ndarray  # (cells, dimensions)

    @classmethod
    def single(cls) -> "Router":
        return cls(np.empty((0, 0), np.float32), np.empty((1, 0), np.float32))

    def cells_of(self, points: Points) -> np.ndarray:
        if len(self.centers) == 1:
            return np.zeros(len(points), np.int64)
        return _nearest(_summaries(points) @ self.axes.T, self.centers)


class Members(NamedTuple):
    """The rows of one cell, in order, and whether each is at home there."""

    rows: np.ndarray
    at_home: np.ndarray


def partition(
    backend: Backend,
    points_of: Callable[[np.ndarray], Points],
    n_rows: int,
    cell_size: int,
    map_batches: Callable,
) -> tuple[Router, list[Members]]:
    """Return cells of `cell_size` rows. `points_of` takes row numbers, and `map_batches` works like `map`."""
    rng = np.random.default_rng(0)
    sample = _summaries(points_of(np.sort(rng.permutation(n_rows)[:_SAMPLE_ROWS])))
    axes = principal_axes(backend, sample, min(_DIMENSIONS, *sample.shape))
    batches = np.split(np.arange(n_rows), range(_BATCH_ROWS, n_rows, _BATCH_ROWS))
    places = np.concatenate(list(map_batches(lambda rows: _summaries(points_of(rows)) @ axes.T, batches)))

    def centers_for(rows: np.ndarray) -> np.ndarray:
        count = int(np.ceil(len(rows) / (_USUAL_HOME_SHARE * cell_size)))
        chosen = rng.permutation(rows)[: _ROWS_PER_CENTER * count]
        return cluster_centers(backend, places[chosen], count).astype(np.float32)

    centers = centers_for(np.arange(n_rows))
    homes = _nearest(places, centers)
    # Crowded cells are split. That moves other rows too, and equal rows never part, so it is not repeated forever.
    for _ in range(4):
        is_crowded = np.bincount(homes, minlength=len(centers)) > _GREATEST_HOME_SHARE * cell_size
        if not is_crowded.any():
            break
        splits = [centers_for(np.flatnonzero(homes == cell)) for cell in np.flatnonzero(is_crowded)]
        centers = np.concatenate([centers[~is_crowded], *splits])
        homes = _nearest(places, centers)
    used, homes = np.unique(homes, return_inverse=True)
    centers = centers[used]

    to_home = np.square(places - centers[homes]).sum(axis=1) - np.square(places).sum(axis=1)
    cells = []
    for cell, center in enumerate(centers):
        beyond_border = center @ center - 2 * (places @ center) - to_home
        beyond_border[homes == cell] = -1 - rng.random(np.count_nonzero(homes == cell))
        rows = np.sort(np.argpartition(beyond_border, cell_size)[:cell_size])
        cells.append(Members(rows, homes[rows] == cell))
    return Router(axes, centers), cells


def _summaries(points: Points) -> np.ndarray:
    """Return the linear coordinates, and the square root of the diagonal of each quadratic block's matrix."""
    magnitudes = []
    for block in points.quadratic:
        squares = np.einsum("nvd,nvd->nd", block, block)
        magnitudes.append(np.sqrt(squares * squares.sum(axis=1, keepdims=True)))
    return np.hstack([points.linear, *magnitudes])


def _nearest(places: np.ndarray, centers: np.ndarray) -> np.ndarray:
    lengths = np.square(centers).sum(axis=1)
    batches = np.split(places, range(_BATCH_ROWS, len(places), _BATCH_ROWS))
    return np.concatenate([(lengths - 2 * batch @ centers.T).argmin(axis=1) for batch in batches])
