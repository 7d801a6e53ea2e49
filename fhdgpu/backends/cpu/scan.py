"""A whole scan of a tile of rows for a few queries: outlines, then sketches, then the distance itself."""

from typing import NamedTuple

import numpy as np

from ..data import BOUND_SLACK, LEAST_MARGIN, DistanceFormula, Nearest
from ..search import ScanQueries, ScanRows, Stages
from .distances import fast_distance
from .jit import inline, inner, jit, readonly
from .nearest import offer
from .terms import is_trusted, plain_distance

# Rows that pass through one stage before the next starts, so that their loads from memory overlap.
_GROUP = 256
_NO_IDS = np.empty(0, np.int64)


class _Stage(NamedTuple):
    queries: np.ndarray
    rows: np.ndarray
    chi2: bool
    edges: np.ndarray
    weights: np.ndarray


class _Heaps(NamedTuple):
    distances: np.ndarray
    keys: np.ndarray
    margins: np.ndarray
    n_poses: int


def scan_rows(
    nearest: Nearest, queries: ScanQueries, rows: ScanRows, tile: slice, formulas: Stages[DistanceFormula]
) -> None:
    _scan(
        _Heaps(nearest.distances, nearest.keys, nearest.margins, nearest.n_poses),
        _stage(queries.matrices.coarse, rows.matrices.coarse, formulas.coarse),
        _stage(queries.matrices.fine, rows.matrices.fine, formulas.fine),
        _stage(queries.matrices.exact, rows.matrices.exact, formulas.exact),
        queries.min_trusted,
        _NO_IDS if rows.ids is None else rows.ids,
        rows.first_id,
        tile.start,
        tile.stop,
        np.empty(_GROUP, np.int64),
        np.empty((_GROUP, nearest.n_poses)),
    )


def _stage(queries: np.ndarray, rows: np.ndarray, formula: DistanceFormula) -> _Stage:
    return _Stage(readonly(queries), readonly(rows), formula.chi2, formula.edges, formula.weights)


@inline
def _fast(stage: _Stage, query: int, row: int) -> float:
    return fast_distance(stage.queries, query, stage.rows, row, stage.chi2, stage.edges, stage.weights)


@inline
def _limit(heaps: _Heaps, query: int) -> float:
    return heaps.distances[query, 0] * BOUND_SLACK + (heaps.margins[query] + LEAST_MARGIN)


@inline
def _is_near(bound: float, limit: float) -> bool:
    """A bound that overflowed proves nothing."""
    return not ((limit < bound) & (bound < np.inf))


@inner
def _offer_best_pose(
    heaps: _Heaps,
    exact: _Stage,
    min_trusted: np.ndarray,
    bounds: np.ndarray,
    query: int,
    row: int,
    row_id: int,
) -> None:
    """Offer a row in the first pose with the least distance, among the poses whose bounds are near."""
    limit = _limit(heaps, query)
    best_pose = -1
    least = np.inf
    for pose in range(heaps.n_poses):
        if not _is_near(bounds[pose], limit):
            continue
        posed = query * heaps.n_poses + pose
        distance = _fast(exact, posed, row)
        if not is_trusted(distance, min_trusted[posed]):
            distance = plain_distance(
                exact.queries, posed, exact.rows, row, exact.chi2, exact.edges, exact.weights
            )
        rounded = float(np.float32(distance))
        if best_pose < 0 or rounded < least:
            best_pose = pose
            least = rounded
    if best_pose >= 0:
        offer(heaps.distances, heaps.keys, query, least, row_id * heaps.n_poses + best_pose)


@jit
def _scan(
    heaps: _Heaps,
    outline: _Stage,
    sketch: _Stage,
    exact: _Stage,
    min_trusted: np.ndarray,
    ids: np.ndarray,
    first_id: int,
    start: int,
    stop: int,
    near_rows: np.ndarray,
    bounds: np.ndarray,
) -> None:
    for first in range(start, stop, _GROUP):
        for query in range(len(heaps.keys)):
            limit = _limit(heaps, query)
            count = 0
            for row in range(first, min(first + _GROUP, stop)):
                near_rows[count] = row
                count += _is_near(_fast(outline, query, row), limit)
            for near in range(count):
                for pose in range(heaps.n_poses):
                    bounds[near, pose] = _fast(sketch, query * heaps.n_poses + pose, near_rows[near])
            for near in range(count):
                row = near_rows[near]
                row_id = ids[row] if len(ids) else first_id + row
                if row_id >= 0:
                    _offer_best_pose(heaps, exact, min_trusted, bounds[near], query, row, row_id)
