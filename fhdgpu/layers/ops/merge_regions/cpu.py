"""Turning the modes of mean shift into regions, as EDISON does. Twin of kernel.cu.

Pixels of one mode are connected, similar neighbors are fused, and small regions are merged into a neighbor. Regions
are sets of a union-find over the pixels, and are known by their first pixel, the *root*. Each round decides on the
colors of the round before, so the order of its joins does not matter.
"""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu.jit import inline, inner, jit
from fhdgpu.runtime.cpu.union_find import find, join

from ..color_tables import FIXED
from ..mean_shift import DOUBLING_LIGHTNESS
from . import FUSING_ROUNDS, SAME_COLOR

#: The column after L*, u* and v*. In modes it is 1 inside the object, so in sums of modes it is the area.
_AREA = 3
#: The (down, right) offsets of the four neighbors that come before a pixel in reading order.
_EARLIER_NEIGHBORS = ((-1, -1), (-1, 0), (-1, 1), (0, -1))
_NO_RANK = np.iinfo(np.int64).max


class _Graph(NamedTuple):
    """The region adjacency graph of one image. The last three arrays are indexed by a region's root."""

    edges: np.ndarray  # (edges, 2) int32: the roots of adjacent regions, with repeats
    roots: np.ndarray  # (regions,) int32
    sums: np.ndarray  # (pixels, 4) int64: the sum of the region's colors, and its area
    means: np.ndarray  # (pixels, 3) int32: its mean color
    best_ranks: np.ndarray  # (pixels,) int64: the least `_merge_rank` among its neighbors


def merge_regions(modes: Batch, range_radius: int, min_size: int, by_first: bool = False) -> Batch:
    """Return the int32 index, within its image, of the first pixel of each pixel's region, or −1 outside.

    `modes` is from `mean_shift_filter`. A connected component of one mode starts with its mean color or, if
    `by_first` is true, with its first pixel's. Regions under `min_size` pixels join a neighbor.
    """
    size = int(modes.shapes.prod(axis=1).max())
    graph = _Graph(
        edges=np.empty((2 * size, 2), np.int32),
        roots=np.empty(size, np.int32),
        sums=np.empty((size, 4), np.int64),
        means=np.empty((size, 3), np.int32),
        best_ranks=np.empty(size, np.int64),
    )
    regions = np.empty(modes.n_pixels, np.int32)
    _merge(modes.values, modes.offsets, modes.shapes, range_radius, min_size, by_first, graph, regions)
    return modes.with_values(regions)


@inline
def _have_same_mode(modes: np.ndarray, p: int, q: int) -> bool:
    """Return whether the modes of two pixels differ by less than `SAME_COLOR` in every channel."""
    lightness = abs(modes[p, 0] - modes[q, 0])
    u = abs(modes[p, 1] - modes[q, 1])
    v = abs(modes[p, 2] - modes[q, 2])
    return max(lightness, u, v) < SAME_COLOR


@inner
def _connect_pixels(
    modes: np.ndarray, height: int, width: int, parents: np.ndarray, edges: np.ndarray
) -> int:
    """Join 8-adjacent pixels of one mode, list the 4-adjacent pairs of different modes, and return their number.

    `modes` is (pixels, 4): the L*u*v* color at which mean shift left each pixel, and 1 inside the object or else 0.
    `parents` becomes a union-find over the pixels, and `edges` gets the pairs.
    """
    n_edges = 0
    for y in range(height):
        for x in range(width):
            p = y * width + x
            parents[p] = p
            if not modes[p, _AREA]:
                continue
            for neighbor in range(len(_EARLIER_NEIGHBORS)):
                down, right = _EARLIER_NEIGHBORS[neighbor]
                q = p + down * width + right
                if y + down < 0 or not 0 <= x + right < width or not modes[q, _AREA]:
                    continue
                if _have_same_mode(modes, p, q):
                    join(parents, p, q)
                elif down == 0 or right == 0:
                    edges[n_edges, 0] = p
                    edges[n_edges, 1] = q
                    n_edges += 1
    return n_edges


@inner
def _update_regions(parents: np.ndarray, graph: _Graph, n_roots: int) -> int:
    """Bring the graph's roots, sums and means up to date after some joins, and return the new number of roots.

    A region is known by its *root* in the union-find `parents`. A former root hands its sums of color and area to its
    new one, and leaves the list of the first `n_roots`.
    """
    _, roots, sums, means, _ = graph
    n_kept = 0
    for i in range(n_roots):
        former_root = roots[i]
        root = find(parents, former_root)
        if root == former_root:
            roots[n_kept] = root
            n_kept += 1
        else:
            for column in range(4):
                sums[root, column] += sums[former_root, column]
    for i in range(n_kept):
        for channel in range(3):
            means[roots[i], channel] = np.rint(sums[roots[i], channel] / sums[roots[i], _AREA])
    return n_kept


@inner
def _update_edges(parents: np.ndarray, edges: np.ndarray, n_edges: int) -> int:
    """Point the edges at their regions' current roots, drop those within one region, and return how many are left."""
    n_kept = 0
    for edge in range(n_edges):
        a = find(parents, edges[edge, 0])
        b = find(parents, edges[edge, 1])
        edges[n_kept, 0] = a
        edges[n_kept, 1] = b
        n_kept += a != b
    return n_kept


@inline
def _squared_distance(means: np.ndarray, a: int, b: int, lightness_weight: int) -> int:
    """Return the squared L*u*v* distance between the mean colors of two regions, with L*'s term weighted."""
    dl = means[a, 0] - means[b, 0]
    du = means[a, 1] - means[b, 1]
    dv = means[a, 2] - means[b, 2]
    return dl * dl * lightness_weight + du * du + dv * dv


@inner
def _fuse_similar(parents: np.ndarray, edges: np.ndarray, means: np.ndarray, range_radius: int) -> None:
    """Join the adjacent regions whose mean colors are closer than half the range radius.

    `edges` holds the pairs of adjacent regions, `means` their L*u*v* colors in 1/`FIXED` of a unit, and `parents` is
    their union-find. The *range radius* is mean shift's radius in color. Between light regions, differences in L*
    count double.
    """
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        are_light = min(means[a, 0], means[b, 0]) > DOUBLING_LIGHTNESS * FIXED
        if 4 * _squared_distance(means, a, b, 4 if are_light else 1) < range_radius * range_radius:
            join(parents, a, b)


@inline
def _merge_rank(means: np.ndarray, sums: np.ndarray, small: int, other: int) -> int:
    """Return a key that is least for the neighbor of the region `small` that is closest to it in color.

    Ties go by a hash of the neighbor's color and area, not by its position, so that rotating the image changes nothing.
    """
    # The multipliers only mix the bits, but must equal those of kernel.cu.
    color_hash = (means[other, 0] * 40_503 + means[other, 1]) * 40_503 + means[other, 2]
    tie_break = (color_hash * 613 + sums[other, _AREA]) & 0xFFFFFFFF
    return (_squared_distance(means, small, other, np.int64(1)) << 32) | tie_break


@inner
def _merge_small(parents: np.ndarray, graph: _Graph, n_roots: int, n_edges: int, min_size: int) -> bool:
    """Join each region of under `min_size` pixels to its closest neighbor in color, and return whether any was."""
    edges, roots, sums, means, best_ranks = graph
    for i in range(n_roots):
        best_ranks[roots[i]] = _NO_RANK
    any_joined = False
    # The first pass finds each small region's best rank, and the second joins the neighbor that has it.
    for joins in (False, True):
        for edge in range(n_edges):
            for end in range(2):
                small, other = edges[edge, end], edges[edge, 1 - end]
                if sums[small, _AREA] >= min_size:
                    continue
                rank = _merge_rank(means, sums, small, other)
                best_ranks[small] = min(best_ranks[small], rank)
                if joins and rank == best_ranks[small]:
                    join(parents, small, other)
                    any_joined = True
    return any_joined


@jit
def _merge(
    all_modes: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    range_radius: int,
    min_size: int,
    by_first: bool,
    graph: _Graph,
    regions: np.ndarray,
) -> None:
    """Write to `regions` the first pixel of each pixel's region within its image, or −1 outside the object.

    `all_modes` is (pixels, 4): the L*u*v* color at which mean shift left each pixel, and 1 inside the object or else
    0. Adjacent pixels of one such *mode* are connected, neighbors within half of `range_radius` in color are fused,
    and regions under `min_size` pixels join their most similar neighbor. Until the end, `regions` holds union-find's
    parents.
    """
    for image in range(len(shapes)):
        modes = all_modes[offsets[image] : offsets[image + 1]]
        parents = regions[offsets[image] :]
        n_edges = _connect_pixels(modes, shapes[image, 0], shapes[image, 1], parents, graph.edges)
        # Each pixel inside is listed as a root. Its sums start as its own mode or, with `by_first`, as that of its
        # component's first pixel, which then is the mean once the first update has gathered them.
        n_roots = 0
        for p in range(len(modes)):
            color_source = find(parents, p) if by_first else p
            for column in range(4):
                graph.sums[p, column] = modes[color_source, column]
            graph.roots[n_roots] = p
            n_roots += modes[p, _AREA]

        n_rounds = 0
        while True:
            n_roots = _update_regions(parents, graph, n_roots)
            n_edges = _update_edges(parents, graph.edges, n_edges)
            n_rounds += 1
            if n_rounds <= FUSING_ROUNDS:
                _fuse_similar(parents, graph.edges[:n_edges], graph.means, range_radius)
            elif not _merge_small(parents, graph, n_roots, n_edges, min_size):
                break

        # A parent comes before its children, so it points at the root already.
        for p in range(len(modes)):
            parents[p] = parents[parents[p]] if modes[p, _AREA] else -1
