"""Hierarchical segmentation of a scene by region growing, from specks of one color up to the whole image."""

from typing import NamedTuple

import cv2
import numpy as np

from ...layers import number_regions
from ...layers.ops.color_tables import FIXED
from ...layers.ops.colors import to_lab
from ...layers.ops.merge_regions import merge_regions
from ...runtime import use_device
from ...runtime.graphs import components
from ..imaging.cutouts import batch_of

# These were tuned on synthetic scenes, for the fraction of objects that some level holds in a few regions.
_SPECK_TOLERANCE = 3  # the distance in L*a*b* up to which neighboring pixels start in one region
_FIRST_TOLERANCE = 2.0
_TOLERANCE_GROWTH = 1.12
_LAST_TOLERANCE = 70
_COLOR_WEIGHT = 0.3
_TEXTURE_WEIGHT = 2.0

# The rows of a table of sums over each region's pixels.
_AREA = 0
_COLOR = slice(1, 4)
_TEXTURE = 4


class _Borders(NamedTuple):
    """The borders between neighboring segments."""

    edges: np.ndarray  # (2, borders): the two segments
    lengths: np.ndarray  # in pairs of adjacent pixels
    slope_sums: np.ndarray  # the magnitude of the color gradient, summed along the border

    def renumbered(self, numbers: np.ndarray, n_segments: int) -> "_Borders":
        """Return the borders once each side has its entry of `numbers`. Those of the same two segments become one."""
        first, second = np.sort(numbers[self.edges], axis=0).astype(np.int64)
        is_border = (first != second) & (first >= 0)
        keys, borders = np.unique((first * n_segments + second)[is_border], return_inverse=True)
        sums = (np.bincount(borders, values[is_border]) for values in (self.lengths, self.slope_sums))
        return _Borders(np.array(np.divmod(keys, n_segments)), *sums)


def segment(
    scene: np.ndarray, min_object_area: float, max_regions: int
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Segment one RGBA scene by merging similar neighbors under a rising tolerance, and keep every level.

    Return the `label_map`, `edges` and `levels` of a `RegionGraph`. The finest level that is returned is the first with
    at most `max_regions` regions.
    """
    min_speck_area = int(max(min_object_area / 50, scene[..., 0].size / (12 * max_regions), 1))
    colors, specks = _find_specks(scene, min_speck_area)
    squared_slopes = cv2.Sobel(colors, -1, 1, 0, ksize=1) ** 2 + cv2.Sobel(colors, -1, 0, 1, ksize=1) ** 2
    slopes = np.sqrt(squared_slopes.reshape(-1, 3) @ np.ones(3, np.float32))
    n_segments = int(specks.max()) + 1
    sums = _region_sums(specks, n_segments, colors, slopes)
    borders = _find_borders(specks, n_segments, slopes)

    levels = [np.arange(n_segments)]
    edges_by_level = [borders.edges]
    tolerance = _FIRST_TOLERANCE
    while borders.edges.size and (tolerance < _LAST_TOLERANCE or n_segments > max_regions):
        costs = _merge_costs(sums, borders, min_object_area)
        is_merged = _is_first_choice(borders.edges, costs, sums[_AREA]) & (costs < tolerance)
        tolerance *= _TOLERANCE_GROWTH
        if not is_merged.any():
            continue
        parents = components(borders.edges[:, is_merged], n_segments)
        n_segments = int(parents.max()) + 1
        sums = np.array([np.bincount(parents, row) for row in sums])
        borders = borders.renumbered(parents, n_segments)
        levels.append(parents[levels[-1]])
        edges_by_level.append(borders.edges)

    small_enough = (i for i, level in enumerate(levels) if level.max(initial=0) < max_regions)
    finest = next(small_enough, len(levels) - 1)
    # Islands among transparent pixels cannot merge, so those beyond `max_regions` are left out.
    speck_regions = np.where(levels[finest] < max_regions, levels[finest], -1)
    # The index −1 of transparent pixels gives −1.
    speck_regions = np.append(speck_regions, -1).astype(np.int32)
    speck_of_region = np.unique(levels[finest], return_index=True)[1][:max_regions]
    region_levels = [np.unique(level[speck_of_region], return_inverse=True)[1] for level in levels[finest:]]
    return speck_regions[specks], edges_by_level[finest], region_levels


def _find_specks(scene: np.ndarray, min_area: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a scene's (H, W, 3) float32 L*a*b* colors, and the label map of its connected areas of one color."""
    with use_device("cpu") as cpu:
        # `to_lab` packs L*a*b* into bytes, and marks transparent pixels with a lightness of 255.
        lightness, a, b = to_lab(cpu, batch_of([scene])).reshape(3, *scene.shape[:2])
        colors = cv2.merge([lightness * np.float32(1 / 2.54), a - np.float32(128), b - np.float32(128)])
        fixed_point = np.dstack([(colors * FIXED).astype(np.int16), lightness != 255])
        specks = merge_regions(cpu, batch_of([fixed_point]), _SPECK_TOLERANCE * FIXED, min_area)
        return colors, number_regions(cpu, specks[0])


def _region_sums(label_map: np.ndarray, n_regions: int, colors: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Return the (5, regions) sums over each region's pixels, in the rows `_AREA`, `_COLOR` and `_TEXTURE`."""
    bins = label_map.ravel().astype(np.intp) + 1  # Bin 0 takes the transparent pixels.
    texture = np.sqrt(np.minimum(slopes, 16))
    summands = [None, *colors.reshape(-1, 3).T, texture]
    return np.array([np.bincount(bins, values, n_regions + 1)[1:] for values in summands], float)


def _find_borders(label_map: np.ndarray, n_regions: int, slopes: np.ndarray) -> _Borders:
    """Return the borders between the regions of a label map. `slopes` has each pixel's gradient magnitude."""
    pixels = np.arange(label_map.size).reshape(label_map.shape)
    across = pixels[:, :-1][label_map[:, :-1] != label_map[:, 1:]]
    down = pixels[:-1][label_map[:-1] != label_map[1:]]
    pairs = np.hstack([[across, across + 1], [down, down + label_map.shape[1]]])
    return _Borders(pairs, np.ones(pairs.shape[1]), slopes[pairs].max(axis=0)).renumbered(
        label_map.ravel(), n_regions
    )


def _merge_costs(sums: np.ndarray, borders: _Borders, min_object_area: float) -> np.ndarray:
    """Return how unlike each two neighbors are in border contrast, mean color and texture. Small ones cost less."""
    means = sums / sums[_AREA]
    differences = means[:, borders.edges[0]] - means[:, borders.edges[1]]
    dissimilarity = (
        borders.slope_sums / borders.lengths
        + _COLOR_WEIGHT * np.linalg.norm(differences[_COLOR], axis=0)
        + _TEXTURE_WEIGHT * np.abs(differences[_TEXTURE])
    )
    smaller_areas = sums[_AREA, borders.edges].min(axis=0)
    return dissimilarity * np.minimum(smaller_areas / min_object_area, 1) ** 0.3


def _is_first_choice(edges: np.ndarray, costs: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Return, for each edge, whether it is the cheapest edge of the smaller of its two segments.

    Only the smaller segment chooses, so that no speck bridges two large ones.
    """
    cheapest = np.full(len(areas), np.inf)
    np.minimum.at(cheapest, edges.ravel(), np.tile(costs, 2))
    smaller = np.where(areas[edges[0]] <= areas[edges[1]], edges[0], edges[1])
    return costs <= cheapest[smaller]
