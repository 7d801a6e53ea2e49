"""Grouping each image's regions into layers by area-weighted k-means on their RGB colors. Twin of kernel.cu.

It works in integers, with colors in sixteenths of a level, and its seeding uses no random numbers.
"""

import numpy as np

from fhdgpu.forces.ops import MAX_LAYERS, OUTSIDE
from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu.jit import inline, inner, jit
from fhdgpu.runtime.cpu.stack import local_zeros

from . import MAX_ROUNDS

#: The column after red, green and blue.
_AREA = 3
#: The drop-in `kmeans` may ask for one more cluster than a layering, for the background.
_MAX_CLUSTERS = MAX_LAYERS + 1
#: No two colors have a squared distance as great as this.
_FARTHEST = 1 << 26


def cluster_regions(objects: Batch, regions: Batch, n_layers: int) -> Batch:
    """Return uint8 label maps that put the `regions` of RGBA objects into `n_layers` layers, lightest first.

    `regions` is from `merge_regions`. Pixels outside an object are `OUTSIDE`.
    """
    max_pixels = int(objects.shapes.prod(axis=1).max())
    roots = np.empty(max_pixels, np.int32)
    colors = np.empty((max_pixels, 4), np.int64)
    label_maps = np.empty(objects.n_pixels, np.uint8)
    _cluster(objects.values, regions.values, objects.offsets, n_layers, roots, colors, label_maps)
    return objects.with_values(label_maps)


@inner
def _measure_regions(pixels: np.ndarray, regions: np.ndarray, roots: np.ndarray, colors: np.ndarray) -> int:
    """List the roots of one image's regions, set their mean colors and areas, and return their number.

    `regions` holds each RGBA pixel's *root*, the first pixel of its region, or −1 outside the object. `colors[root]`
    gets red, green and blue in sixteenths of a level, and the area.
    """
    n_roots = 0
    for p in range(len(pixels)):
        root = regions[p]
        if root == p:
            for column in range(4):
                colors[p, column] = 0
            roots[n_roots] = p
            n_roots += 1
        if root >= 0:
            for channel in range(3):
                colors[root, channel] += pixels[p, channel]
            colors[root, _AREA] += 1
    for root in roots[:n_roots]:
        area = colors[root, _AREA]
        for channel in range(3):
            colors[root, channel] = (16 * colors[root, channel] + area // 2) // area
    return n_roots


@inline
def _nearest_center(color: np.ndarray, centers: np.ndarray) -> tuple[int, int]:
    """Return the index of the center nearest to a color, and its squared distance, which is `_FARTHEST` without any."""
    nearest = 0
    least_distance = _FARTHEST
    for cluster in range(len(centers)):
        distance = 0
        for channel in range(3):
            difference = color[channel] - centers[cluster, channel]
            distance += difference * difference
        if distance < least_distance:
            nearest = cluster
            least_distance = distance
    return nearest, least_distance


@inner
def _seed_centers(colors: np.ndarray, roots: np.ndarray, centers: np.ndarray) -> int:
    """Choose the first centers by a greedy k-means++, and return how many distinct ones there are.

    The first is the largest region. Each next one is the region whose area times its squared distance from the nearest
    center is greatest. `roots` lists the regions, as rows of `colors`, which hold a mean RGB color and an area.
    """
    for n_centers in range(len(centers)):
        best_root = 0
        best_score = 0
        for root in roots:
            _, distance = _nearest_center(colors[root], centers[:n_centers])
            score = colors[root, _AREA] * distance
            if score > best_score:
                best_root = root
                best_score = score
        if best_score == 0:
            return n_centers
        for channel in range(3):
            centers[n_centers, channel] = colors[best_root, channel]
    return len(centers)


@inner
def _run_round(
    colors: np.ndarray, roots: np.ndarray, centers: np.ndarray, sums: np.ndarray, clusters: np.ndarray
) -> bool:
    """Run one round of Lloyd's algorithm, and return whether a center moved. Each root's cluster goes to `clusters`.

    `roots` lists the regions, as rows of `colors`, which hold a mean RGB color and an area. Regions count by their
    areas. The zeroed `sums` gets each cluster's weighted sum of colors, and its area.
    """
    for root in roots:
        cluster, _ = _nearest_center(colors[root], centers)
        clusters[root] = cluster
        for channel in range(3):
            sums[cluster, channel] += colors[root, channel] * colors[root, _AREA]
        sums[cluster, _AREA] += colors[root, _AREA]
    any_moved = False
    for cluster in range(len(centers)):
        area = sums[cluster, _AREA]
        if area == 0:
            continue
        for channel in range(3):
            mean = (sums[cluster, channel] + area // 2) // area
            any_moved |= mean != centers[cluster, channel]
            centers[cluster, channel] = mean
    return any_moved


@inline
def _luma(centers: np.ndarray, sums: np.ndarray, cluster: int) -> int:
    """Return 1,000 times the luma of a cluster's center, or −1 for an empty cluster."""
    if sums[cluster, _AREA] == 0:
        return -1
    return 299 * centers[cluster, 0] + 587 * centers[cluster, 1] + 114 * centers[cluster, 2]


@inner
def _rank_by_luma(centers: np.ndarray, sums: np.ndarray, layers: np.ndarray) -> None:
    """Set each cluster's layer to the number of lighter clusters. Of two equally light ones, the first goes first.

    `layers` starts as zeros.
    """
    for cluster in range(len(centers)):
        own_luma = _luma(centers, sums, cluster)
        for other in range(len(centers)):
            other_luma = _luma(centers, sums, other)
            if other_luma > own_luma or (other_luma == own_luma and other < cluster):
                layers[cluster] += 1


@jit
def _cluster(
    pixels: np.ndarray,
    all_regions: np.ndarray,
    offsets: np.ndarray,
    n_layers: int,
    all_roots: np.ndarray,
    colors: np.ndarray,
    label_maps: np.ndarray,
) -> None:
    """Cluster each image's regions, and write each pixel's layer to `label_maps`.

    This is area-weighted k-means on the regions' mean colors. A *layer* is a cluster, numbered from the lightest.
    `all_regions` holds each RGBA pixel's *root*, the first pixel of its region within its image, or −1 outside.
    `all_roots` and `colors` are scratch for `_measure_regions`.
    """
    for image in range(len(offsets) - 1):
        start, stop = offsets[image], offsets[image + 1]
        regions = all_regions[start:stop]
        label_map = label_maps[start:stop]
        roots = all_roots[: _measure_regions(pixels[start:stop], regions, all_roots, colors)]
        centers = local_zeros((_MAX_CLUSTERS, 3), np.int64)
        n_centers = _seed_centers(colors, roots, centers[:n_layers])
        for _ in range(MAX_ROUNDS):
            sums = local_zeros((_MAX_CLUSTERS, 4), np.int64)
            if not _run_round(colors, roots, centers[:n_centers], sums, label_map):
                break
        layers = local_zeros((_MAX_CLUSTERS,), np.uint8)
        _rank_by_luma(centers[:n_centers], sums, layers)
        # So far the label map holds a cluster at each root. A root comes before the rest of its region.
        for p in range(len(regions)):
            root = regions[p]
            if root == p:
                label_map[p] = layers[label_map[p]]
            else:
                label_map[p] = label_map[root] if root >= 0 else OUTSIDE
