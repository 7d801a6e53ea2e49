"""From filtered colors to regions. Each round decides on the colors of the round before."""

import numpy as np

from ..data import Batch
from ..segmentation import SAME_COLOR
from ..tables import FIXED
from .jit import inline, inner, jit
from .union_find import find, join


def merge_regions(modes: Batch, range_radius: int, min_size: int, by_first: bool = False) -> Batch:
    regions = np.empty(modes.n_pixels, np.int32)
    size = int(np.diff(modes.offsets).max())
    _merge(
        modes.values, modes.offsets, modes.shapes, range_radius, min_size, by_first, regions,
        np.empty((2 * size, 2), np.int32), np.empty(size, np.int32),
        np.empty((size, 4), np.int64), np.empty((size, 3), np.int32), np.empty(size, np.int64),
    )  # fmt: skip
    return modes.with_values(regions)


@inline
def _same(modes: np.ndarray, p: int, q: int) -> bool:
    differs = max(
        abs(modes[p, 0] - modes[q, 0]), abs(modes[p, 1] - modes[q, 1]), abs(modes[p, 2] - modes[q, 2])
    )
    return modes[q, 3] != 0 and differs < SAME_COLOR


@inner
def _connect(modes: np.ndarray, height: int, width: int, parents: np.ndarray, edges: np.ndarray) -> int:
    """Join 8-adjacent pixels of one color; list the 4-adjacent pairs that are left apart."""
    count = 0
    for y in range(height):
        for x in range(width):
            p = y * width + x
            parents[p] = p
            if not modes[p, 3]:
                continue
            for side in range(4):
                q = p - 1 if side == 3 else p - width + side - 1
                if (y == 0 and side < 3) or (x == 0 and side % 3 == 0) or (x == width - 1 and side == 2):
                    continue
                if _same(modes, p, q):
                    join(parents, p, q)
                elif side % 2 and modes[q, 3]:
                    edges[count, 0], edges[count, 1] = p, q
                    count += 1
    return count


@inner
def _gather(parents: np.ndarray, roots: np.ndarray, count: int, sums: np.ndarray, means: np.ndarray) -> int:
    """Move the sums of former roots to their new ones, and keep those that are roots still."""
    kept = 0
    for i in range(count):
        former = roots[i]
        root = find(parents, former)
        if root == former:
            roots[kept] = root
            kept += 1
        else:
            for c in range(4):
                sums[root, c] += sums[former, c]
    for i in range(kept):
        for c in range(3):
            means[roots[i], c] = np.rint(sums[roots[i], c] / sums[roots[i], 3])
    return kept


@inner
def _between_roots(parents: np.ndarray, edges: np.ndarray, count: int) -> int:
    kept = 0
    for edge in range(count):
        a, b = find(parents, edges[edge, 0]), find(parents, edges[edge, 1])
        edges[kept, 0], edges[kept, 1] = a, b
        kept += a != b
    return kept


@inline
def _apart(means: np.ndarray, a: int, b: int, doubling: int) -> int:
    dl, du, dv = means[a, 0] - means[b, 0], means[a, 1] - means[b, 1], means[a, 2] - means[b, 2]
    return dl * dl * doubling + du * du + dv * dv


@inline
def _rank(means: np.ndarray, sums: np.ndarray, small: int, other: int) -> int:
    """Closeness in color. Ties go by what the neighbor is, not where, so that turning changes nothing."""
    mark = ((means[other, 0] * 40_503 + means[other, 1]) * 40_503 + means[other, 2]) * 613 + sums[other, 3]
    return _apart(means, small, other, np.int64(1)) << 32 | mark & 0xFFFFFFFF


@jit
def _merge(
    all_modes: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, range_radius: int, min_size: int,
    by_first: bool, regions: np.ndarray, edges: np.ndarray, roots: np.ndarray, sums: np.ndarray, means: np.ndarray,
    closest: np.ndarray,
) -> None:  # fmt: skip
    none = np.iinfo(np.int64).max
    for image in range(len(shapes)):
        modes, parents = all_modes[offsets[image] : offsets[image + 1]], regions[offsets[image] :]
        n_edges, n_roots = _connect(modes, shapes[image, 0], shapes[image, 1], parents, edges), 0
        for p in range(len(modes)):
            model = find(parents, p) if by_first else p
            for c in range(4):
                sums[p, c] = modes[model, c]
            roots[n_roots] = p
            n_roots += modes[p, 3]
        fusions, merging = 2, True
        while merging:
            n_roots, n_edges = (
                _gather(parents, roots, n_roots, sums, means),
                _between_roots(parents, edges, n_edges),
            )
            if fusions:
                fusions -= 1
                for edge in range(n_edges):
                    a, b = edges[edge, 0], edges[edge, 1]
                    doubling = 4 if min(means[a, 0], means[b, 0]) > 80 * FIXED else 1
                    if 4 * _apart(means, a, b, doubling) < range_radius * range_radius:
                        join(parents, a, b)
                continue
            for i in range(n_roots):
                closest[roots[i]] = none
            merging = False
            for joining in range(2):
                for end in range(2 * n_edges):
                    small, other = edges[end >> 1, end & 1], edges[end >> 1, 1 - (end & 1)]
                    if sums[small, 3] < min_size:
                        rank = _rank(means, sums, small, other)
                        closest[small] = min(closest[small], rank)
                        if joining and rank == closest[small]:
                            join(parents, small, other)
                            merging = True
        for p in range(len(modes)):
            parents[p] = parents[parents[p]] if modes[p, 3] else -1
