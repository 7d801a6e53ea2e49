"""k-means on each image's regions, in integers and without chance."""

import numpy as np

from ..data import OUTSIDE, Batch
from ..segmentation import MAX_ROUNDS
from .jit import inline, inner, jit


def cluster_regions(objects: Batch, regions: Batch, n_layers: int) -> Batch:
    labels = np.empty(objects.n_pixels, np.uint8)
    size = int(np.diff(objects.offsets).max())
    _cluster(
        objects.values, regions.values, objects.offsets, labels, np.empty((size, 4), np.int64),
        np.empty(size, np.int32), np.empty((n_layers, 4), np.int64), np.empty((n_layers, 4), np.int64),
    )  # fmt: skip
    return objects.with_values(labels)


@inline
def _nearest(color: np.ndarray, centers: np.ndarray, count: int) -> tuple[int, int]:
    best, least = 0, 1 << 26
    for k in range(count):
        apart = 0
        for c in range(3):
            apart += (color[c] - centers[k, c]) * (color[c] - centers[k, c])
        if apart < least:
            best, least = k, apart
    return best, least


@inner
def _seed(colors: np.ndarray, roots: np.ndarray, centers: np.ndarray) -> int:
    """The largest region, then each time the one whose area times squared distance is greatest."""
    for count in range(len(centers)):
        best, most = 0, 0
        for root in roots:
            gain = colors[root, 3] * _nearest(colors[root], centers, count)[1]
            if gain > most:
                best, most = root, gain
        if most == 0:
            return count
        for c in range(3):
            centers[count, c] = colors[best, c]
    return len(centers)


@inline
def _brightness(centers: np.ndarray, sums: np.ndarray, k: int) -> int:
    return 299 * centers[k, 0] + 587 * centers[k, 1] + 114 * centers[k, 2] if sums[k, 3] else -1


@jit
def _cluster(
    pixels: np.ndarray, regions: np.ndarray, offsets: np.ndarray, labels: np.ndarray,
    colors: np.ndarray, all_roots: np.ndarray, centers: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    for image in range(len(offsets) - 1):
        start, size, n_roots = offsets[image], offsets[image + 1] - offsets[image], 0
        for p in range(size):
            root = regions[start + p]
            if root == p:
                colors[p, 0] = colors[p, 1] = colors[p, 2] = colors[p, 3] = 0
                all_roots[n_roots] = p
                n_roots += 1
            if root >= 0:
                for c in range(3):
                    colors[root, c] += pixels[start + p, c]
                colors[root, 3] += 1
        roots = all_roots[:n_roots]
        for root in roots:
            for c in range(3):
                colors[root, c] = (16 * colors[root, c] + colors[root, 3] // 2) // colors[root, 3]
        count = _seed(colors, roots, centers)
        for _ in range(MAX_ROUNDS):
            for k in range(count):
                sums[k, 0] = sums[k, 1] = sums[k, 2] = sums[k, 3] = 0
            for root in roots:
                k = labels[start + root] = _nearest(colors[root], centers, count)[0]
                for c in range(3):
                    sums[k, c] += colors[root, c] * colors[root, 3]
                sums[k, 3] += colors[root, 3]
            moved = False
            for k in range(count):
                for c in range(3 if sums[k, 3] else 0):
                    center = (sums[k, c] + sums[k, 3] // 2) // sums[k, 3]
                    moved, centers[k, c] = moved or center != centers[k, c], center
            if not moved:
                break
        for k in range(count):
            centers[k, 3], own = 0, _brightness(centers, sums, k)
            for other in range(count):
                theirs = _brightness(centers, sums, other)
                centers[k, 3] += theirs > own or (theirs == own and other < k)
        for p in range(size):
            root = regions[start + p]
            if root == p:
                labels[start + p] = centers[labels[start + p], 3]
            else:
                labels[start + p] = labels[start + root] if root >= 0 else OUTSIDE
