"""Choosing the ordered pairs of a table, and measuring each of them once."""

import math

import numpy as np
import shapely

from ..forces import HistogramSettings
from ..forces.frames import EMPTY, ITSELF
from ..forces.regions import Regions
from ..forces.volumes import VolumeRegions
from .measures import PairMeasures, contact_tolerances, measure, pair_distances

#: One frame may have at most this many rows, which take about 4 GB.
MAX_ROWS = 20_000_000
# The neighbors of this many objects are looked up at once, so that too many pairs are noticed before memory runs out.
_QUERIES_AT_ONCE = 512


def all_pairs(n_objects: int) -> np.ndarray:
    """Return the sorted (pairs, 2) ordered pairs of different objects."""
    check_rows(n_objects * (n_objects - 1))
    return np.argwhere(~np.eye(n_objects, dtype=bool))


def check_rows(count: int) -> None:
    """Raise a ValueError if a frame's table would have too many rows."""
    if count > MAX_ROWS:
        raise ValueError(f"There are over {MAX_ROWS:,} pairs within `max_distance`. Choose a smaller one.")


def nearby_pairs(regions: Regions | VolumeRegions, max_distance: float) -> np.ndarray:
    """Return the sorted (pairs, 2) ordered pairs whose bounding boxes are within `max_distance` along each axis.

    They are found with an R-tree, and include every pair whose objects are that near.
    """
    present = np.flatnonzero(~regions.is_empty)
    lower, upper = np.hsplit(regions.bounds[present], 2)
    reach = max_distance + 2 * contact_tolerances(regions).max(initial=0)
    tree = shapely.STRtree(shapely.box(*lower.T[-2:], *upper.T[-2:]))
    widened = shapely.box(*lower.T[-2:] - reach, *upper.T[-2:] + reach)
    found = [np.empty((2, 0), np.int64)]
    count = 0
    for first in range(0, len(present), _QUERIES_AT_ONCE):
        queries, neighbors = tree.query(widened[first : first + _QUERIES_AT_ONCE])
        boxes = np.stack([queries + first, neighbors])
        # The tree has two axes, and so misses the first of a volume.
        found.append(boxes[:, lower[boxes, 0].max(axis=0) - upper[boxes, 0].min(axis=0) <= reach])
        count += found[-1].shape[1]
        check_rows(count)
    a, b = present[np.hstack(found)]
    return _pairs_of_keys(np.sort((a * len(regions) + b)[a != b]), len(regions))


def _pairs_of_keys(keys: np.ndarray, n_objects: int) -> np.ndarray:
    """Return the (pairs, 2) pairs a, b that the keys a · n_objects + b stand for. Keys sort faster than pairs."""
    return np.column_stack(np.divmod(keys, max(n_objects, 1)))


def measure_ordered(
    regions: Regions | VolumeRegions, ordered: np.ndarray, settings: HistogramSettings, max_distance: float
) -> tuple[np.ndarray, PairMeasures]:
    """Return those of the (pairs, 2) ordered pairs that are within `max_distance`, and their measures.

    A pair and its reverse are measured once, with the lower number as the argument.
    """
    a, b = ordered.T
    is_measurable = (a != b) & ~regions.is_empty[a] & ~regions.is_empty[b]
    keys = np.minimum(a, b) * len(regions) + np.maximum(a, b)
    distinct_keys, distinct_of_pair = np.unique(keys[is_measurable], return_inverse=True)
    distinct = _pairs_of_keys(distinct_keys, len(regions))
    distances = pair_distances(regions, distinct)

    is_near = distances <= max_distance
    # An object is at distance 0 from itself, and infinitely far from an empty one.
    is_kept = (a == b) | (max_distance == math.inf)
    is_kept[is_measurable] = is_near[distinct_of_pair]
    measures = measure(regions, distinct[is_near], settings, distances=distances[is_near])

    # Find each ordered pair's row in `in_both_orders`, where the reversed pairs follow all the measured ones.
    row_of_distinct = np.cumsum(is_near) - 1
    is_reversed = (a > b)[is_measurable]
    rows = np.where(a == b, ITSELF, EMPTY)
    rows[is_measurable] = row_of_distinct[distinct_of_pair] + is_reversed * is_near.sum()
    return ordered[is_kept], measures.in_both_orders().take(rows[is_kept])
