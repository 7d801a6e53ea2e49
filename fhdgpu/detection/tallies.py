"""Compass's counts by region, which describe any group of regions without a pass over its pixels."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from ..backends import Array, Backend, Batch, offsets_of, to_host
from ..backends.region_counts import PAIR_OFFSETS
from ..descriptors.compass import histogram_values

#: The numbers of some regions.
Group = tuple[int, ...]


class Tallies:
    """A row for each region with itself, and for each two regions that share pairs of pixels.

    `pairs` is (2, rows) and sorted, with the lower region first.
    """

    def __init__(self, backend: Backend, pairs: np.ndarray, rows: Array) -> None:
        self._backend, self._pairs, self._rows = backend, pairs, rows
        self._starts = backend.to_device(offsets_of(np.bincount(pairs[0])))
        self._partners = backend.to_device(pairs[1])

    @classmethod
    def of(cls, backend: Backend, scene: Batch, regions: np.ndarray, count: int) -> "Tallies":
        shifted = regions + 1  # whatever involves a pixel in no region is counted in row 0, and dropped
        pairs = np.array(np.nonzero(_meetings(shifted, count + 1)[1:, 1:]))
        table = np.zeros((count + 1, count + 1), np.int32)
        table[1:, 1:][pairs[0], pairs[1]] = table[1:, 1:][pairs[1], pairs[0]] = np.arange(pairs.shape[1]) + 1
        rows = backend.count_regions(
            scene, backend.to_device(shifted.ravel()), backend.to_device(table), pairs.shape[1] + 1
        )
        return cls(backend, pairs, rows[0, 1:].astype(np.float32))

    def merged(self, parts: np.ndarray) -> "Tallies":
        """Of larger regions. `parts` says which one each region joins, or is −1."""
        pairs = np.sort(parts[self._pairs], axis=0)
        kept = np.flatnonzero(pairs[0] >= 0)
        keys, homes = np.unique(pairs[0, kept] * len(parts) + pairs[1, kept], return_inverse=True)
        adding = csr_array((np.ones(len(kept), np.float32), (homes, kept)), (len(keys), pairs.shape[1]))
        rows = self._backend.to_device(adding @ to_host(self._rows))
        return Tallies(self._backend, np.array(np.divmod(keys, len(parts))), rows)

    def values(self, groups: Sequence[Group]) -> Array:
        """(groups, 164) uint8: the histograms and co-occurrences that Compass gives for each union."""
        ends = offsets_of([len(group) for group in groups])
        members = np.fromiter(itertools.chain.from_iterable(groups), np.int64, ends[-1])
        sums = self._backend.sum_region_groups(self._rows, self._starts, self._partners, members, ends)
        return histogram_values(self._backend, sums)


def _meetings(regions: np.ndarray, count: int) -> np.ndarray:
    """(count, count) bool, upper triangle: whether some pixel of one region has a partner in the other."""
    met, (height, width) = np.eye(count, dtype=bool), regions.shape
    for down, across in PAIR_OFFSETS:
        if down < height and abs(across) < width:
            own = regions[: height - down, max(-across, 0) : width - max(across, 0)]
            other = regions[down:, max(across, 0) : width - max(-across, 0)]
            apart = own != other
            met[own[apart], other[apart]] = True
    return np.triu(met | met.T)
