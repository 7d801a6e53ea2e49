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

    `scene` is RGBA, and in `label_map`, −1 marks pixels that are in no region.
    """

    def __init__(self, scene: np.ndarray, label_map: np.ndarray, n_regions: int) -> None:
        # With regions and rows numbered from 1, whatever involves a pixel in no region goes to row 0 and is dropped.
        shifted = label_map + 1
        # Each row has two regions, the lower one first. A region's own row pairs it with itself.
        pairs = np.array(np.nonzero(_cooccurring_regions(shifted, n_regions + 1)[1:, 1:]))
        first, second = pairs + 1
        row_of_pair = np.zeros((n_regions + 1, n_regions + 1), np.int32)
        row_of_pair[first, second] = row_of_pair[second, first] = np.arange(len(first)) + 1
        self._rows = count_regions(scene, shifted, row_of_pair)[1:].astype(np.float32)
        # This sparse (regions, rows) matrix says how many of each row's two regions are this region.
        positions = pairs.ravel(), np.tile(np.arange(len(first)), 2)
        self._incidence = csr_array((np.ones(pairs.size, np.float32), positions))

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
