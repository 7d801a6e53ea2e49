"""Approximate search: a Euclidean shortlist, which the exact distance then ranks."""

import numpy as np

from ..backends import Array, Backend, Shortlister, offsets_of
from .blocks import NumberedBlock
from .scan import Request, Scan
from .summaries import sketch_merging


class Shortlist:
    """The squared Euclidean distance of square roots is within a factor of two of χ²."""

    def __init__(self, backend: Backend, blocks: list[NumberedBlock], request: Request) -> None:
        comparator = request.comparator
        formula = comparator.formula_for(*sketch_merging(comparator.metric, comparator.width).ends)
        self._backend, self._blocks, self._chi2 = backend, blocks, comparator.chi2
        self._weights = np.repeat(formula.weights, np.diff(formula.edges)).astype(np.float32)
        self._starts = offsets_of([len(block.vectors) for block in blocks])
        rows = backend.xp.empty((int(self._starts[-1]), len(self._weights)), np.float32)
        for block, first in zip(blocks, self._starts.tolist(), strict=False):
            rows[first : first + len(block.vectors)] = self._features(
                block.summaries[f"{request.prefix}sketch"]
            )
        self._n_deleted = sum(int((block.ids < 0).sum()) for block in blocks if block.ids is not None)
        self._nearest = Shortlister(backend, rows, l1=not self._chi2).nearest

    def _features(self, sketches: Array) -> Array:
        weighted = self._backend.to_device(sketches) * self._backend.to_device(self._weights)
        return self._backend.xp.sqrt(weighted) if self._chi2 else weighted

    def fill(self, scan: Scan, size: int) -> None:
        """Offer the `size` rows nearest to each pose of each query."""
        total = int(self._starts[-1])
        size = min(-(-size * total // max(total - self._n_deleted, 1)), total)
        found = self._nearest(self._features(scan.sketches), size).reshape(len(scan.nearest.keys), -1)
        rows, queries = np.divmod(np.unique(found * len(found) + np.arange(len(found))[:, None]), len(found))
        cuts = rows.searchsorted(self._starts)
        for block, first, own in zip(self._blocks, self._starts, map(slice, cuts, cuts[1:]), strict=False):
            scan.offer(
                block, self._backend.to_device(queries[own]), self._backend.to_device(rows[own] - first)
            )
