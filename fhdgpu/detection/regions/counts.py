"""Compass's histogram counts by region, which describe any group of regions without a pass over its pixels."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from ...descriptors.compass import histogram_values
from ...descriptors.ops.count_layout import PAIR_OFFSETS
from ...descriptors.ops.region_counts import count_regions
from ...runtime import offsets_of

#: A group of regions, as their numbers.
Group = tuple[int, ...]


class RegionCounts:
    """Histogram counts for each region, and for each two regions that co-occurring pixels lie in.

    A group's counts are the sum of the rows whose two regions are both in the group.

    Parameters
    ----------
    pairs : (2, rows) array
        Each row's two regions, sorted, with the lower region first. A region's own row pairs it with itself.
    rows : (rows, counts) float32
    """

    def __init__(self, pairs: np.ndarray, rows: np.ndarray) -> None:
        self._pairs = pairs
        self._rows = rows
        # This sparse (regions, rows) matrix says how many of each row's two regions are this region.
        positions = pairs.ravel(), np.tile(np.arange(len(rows)), 2)
        self._incidence = csr_array((np.ones(pairs.size, np.float32), positions))

    @classmethod
    def of(cls, scene: np.ndarray, label_map: np.ndarray, n_regions: int) -> "RegionCounts":
        """Count the pixels of an RGBA scene. In `label_map`, −1 marks pixels that are in no region."""
        # With regions and rows numbered from 1, whatever involves a pixel in no region goes to row 0 and is dropped.
        shifted = label_map + 1
        pairs = np.array(np.nonzero(_cooccurring_regions(shifted, n_regions + 1)[1:, 1:]))
        first, second = pairs + 1
        row_of_pair = np.zeros((n_regions + 1, n_regions + 1), np.int32)
        row_of_pair[first, second] = row_of_pair[second, first] = np.arange(len(first)) + 1
        return cls(pairs, count_regions(scene, shifted, row_of_pair)[1:].astype(np.float32))

    def merged(self, segments: np.ndarray) -> "RegionCounts":
        """Return the counts of larger segments. `segments` says which one each region joins, or is −1 for none."""
        pairs = np.sort(segments[self._pairs], axis=0)
        old_rows = np.flatnonzero(pairs[0] >= 0)
        keys, new_rows = np.unique(
            pairs[0, old_rows] * len(segments) + pairs[1, old_rows], return_inverse=True
        )
        ones = np.ones(len(old_rows), np.float32)
        summation = csr_array((ones, (new_rows, old_rows)), (len(keys), pairs.shape[1]))
        return RegionCounts(np.array(np.divmod(keys, len(segments))), summation @ self._rows)

    def describe(self, groups: Sequence[Group]) -> np.ndarray:
        """Return the (groups, 164) uint8 histograms and co-occurrences that Compass gives for each group's union."""
        offsets = offsets_of([len(group) for group in groups])
        members = np.fromiter(itertools.chain.from_iterable(groups), np.int64, offsets[-1])
        shape = len(groups), self._incidence.shape[0]
        n_members = csr_array((np.ones(len(members), np.float32), members, offsets), shape) @ self._incidence
        n_members.data -= 1  # This leaves 1 for the rows whose two regions are both members, and else 0.
        n_members.eliminate_zeros()
        return histogram_values(n_members @ self._rows)


def _cooccurring_regions(label_map: np.ndarray, n_regions: int) -> np.ndarray:
    """Return an upper triangular bool matrix of the regions that hold two pixels which Compass counts as a pair."""
    cooccur = np.eye(n_regions, dtype=bool)
    height, width = label_map.shape
    for down, across in PAIR_OFFSETS:
        if down < height and abs(across) < width:
            first = label_map[: height - down, max(-across, 0) : width - max(across, 0)]
            second = label_map[down:, max(across, 0) : width - max(-across, 0)]
            differ = first != second
            cooccur[first[differ], second[differ]] = True
    return np.triu(cooccur | cooccur.T)
