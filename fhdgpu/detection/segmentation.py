"""Region growing by color and texture, from specks of one color up to the whole scene."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..backends import FIXED, Backend, Batch, to_host
from ..backends.host import components
from ..layers import number_regions

# Tuned on synthetic scenes for the share of objects that some level holds in a few regions.
_SAME_COLOR = 3  # in L*a*b*
_FIRST_TOLERANCE, _GROWTH, _LAST_TOLERANCE = 2.0, 1.12, 70
_COLOR_WEIGHT, _TEXTURE_WEIGHT = 0.3, 2.0


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Nested partitions of a scene."""

    regions: np.ndarray  # (H, W) int32: the finest partition, numbered from 0; −1 for transparent pixels
    edges: np.ndarray  # (2, edges): the regions that touch, each pair once
    levels: list[np.ndarray]  # for each level, ever coarser, the part that each region is in


def distinct_edges(edges: np.ndarray, count: int, *weights: np.ndarray) -> list[np.ndarray]:
    """Each pair of different vertices once, and for each of `weights` its sums by pair."""
    apart = edges[0] != edges[1]
    first, second = edges[0][apart].astype(np.int64), edges[1][apart]
    keys, which = np.unique(
        np.minimum(first, second) * count + np.maximum(first, second), return_inverse=True
    )
    return [np.array(np.divmod(keys, count)), *(np.bincount(which, weight[apart]) for weight in weights)]


def segment(backend: Backend, scene: Batch, least_area: float, most_regions: int) -> Segmentation:
    """Grow regions under a rising tolerance. `least_area` is that of the smallest object."""
    shape = tuple(scene.shapes[0])
    lab = to_host(backend.to_lab(scene)).reshape(3, *shape)
    colors = cv2.merge([lab[0] * np.float32(1 / 2.54), lab[1] - np.float32(128), lab[2] - np.float32(128)])
    colors = colors.reshape(*shape, 3)
    modes = np.dstack([(colors * FIXED).astype(np.int16), lab[0] != 255]).reshape(-1, 4)
    speck = int(max(least_area / 50, scene.n_pixels / (12 * most_regions), 1))
    specks = backend.merge_regions(scene.with_values(backend.to_device(modes)), _SAME_COLOR * FIXED, speck)
    regions = to_host(number_regions(backend, specks[0]))

    squares = cv2.Sobel(colors, -1, 1, 0, ksize=1) ** 2 + cv2.Sobel(colors, -1, 0, 1, ksize=1) ** 2
    slopes = np.sqrt(squares.reshape(-1, 3) @ np.ones(3, np.float32))
    count, flat = int(regions.max()) + 1, regions.ravel().astype(np.intp) + 1
    measured = [None, *colors.reshape(-1, 3).T, np.sqrt(np.minimum(slopes, 16))]
    sums = np.array([np.bincount(flat, values, count + 1)[1:] for values in measured], float)
    edges, lengths, strengths = _borders(regions, slopes, count)

    levels, finest_edges, tolerance = [np.arange(count)], [edges], _FIRST_TOLERANCE
    while edges.size and (tolerance < _LAST_TOLERANCE or count > most_regions):
        costs = _costs(sums, edges, strengths / lengths, least_area)
        cheapest = np.full(count, np.inf)
        np.minimum.at(cheapest, edges.ravel(), np.tile(costs, 2))
        # Only the smaller region chooses, so that no speck bridges two large ones.
        choosers = np.where(sums[0, edges[0]] <= sums[0, edges[1]], edges[0], edges[1])
        joined = (costs <= cheapest[choosers]) & (costs < tolerance)
        tolerance *= _GROWTH
        if not joined.any():
            continue
        parts = components(edges[:, joined], count)
        count = int(parts.max()) + 1
        sums = np.array([np.bincount(parts, row) for row in sums])
        edges, lengths, strengths = distinct_edges(parts[edges], count, lengths, strengths)
        levels.append(parts[levels[-1]])
        finest_edges.append(edges)

    first = next(
        (i for i, level in enumerate(levels) if level.max(initial=0) < most_regions), len(levels) - 1
    )
    # Islands among transparent pixels cannot merge; beyond the bound, they are left out.
    numbers = np.append(np.where(levels[first] < most_regions, levels[first], -1), -1).astype(np.int32)
    examples = np.unique(levels[first], return_index=True)[1][:most_regions]
    coarser = [np.unique(level[examples], return_inverse=True)[1] for level in levels[first:]]
    return Segmentation(numbers[regions], finest_edges[first], coarser)


def _borders(regions: np.ndarray, slopes: np.ndarray, count: int) -> list[np.ndarray]:
    """The pairs of regions that touch, their borders' lengths, and the color's slope summed along them."""
    width, flat = regions.shape[1], regions.ravel()
    across, down = np.flatnonzero(flat[:-1] != flat[1:]), np.flatnonzero(flat[:-width] != flat[width:])
    across = across[across % width != width - 1]
    pixels = np.array([np.concatenate([across, down]), np.concatenate([across + 1, down + width])])
    pixels = pixels[:, (flat[pixels] >= 0).all(axis=0)]
    return distinct_edges(flat[pixels], count, np.ones(pixels.shape[1]), slopes[pixels].max(axis=0))


def _costs(sums: np.ndarray, edges: np.ndarray, strengths: np.ndarray, least_area: float) -> np.ndarray:
    """How unlike two neighbors are. A small region joins sooner."""
    means = sums[1:] / sums[0]
    apart = means[:, edges[0]] - means[:, edges[1]]
    unlike = (
        strengths + _COLOR_WEIGHT * np.linalg.norm(apart[:3], axis=0) + _TEXTURE_WEIGHT * np.abs(apart[3])
    )
    return unlike * np.minimum(sums[0, edges].min(axis=0) / least_area, 1) ** 0.3
