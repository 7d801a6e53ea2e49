"""The region adjacency graph of a segmented scene."""

import numpy as np
from scipy import ndimage

from ..imaging.drawing import LocalMask
from .counts import Group, RegionCounts
from .segmentation import segment


class RegionGraph:
    """Nested partitions of an RGBA scene. The finest has *regions*, and coarser ones join them into *segments*.

    Attributes
    ----------
    pixels : (H, W, 4) uint8
        The scene.
    label_map : (H, W) int32
        Region numbers from 0, and −1 for transparent pixels.
    edges : (2, edges) array
        The regions that touch, each pair once.
    levels : list of (regions,) arrays
        For each level, from fine to coarse, the segment that each region is in.
    areas, counts : (regions,) array and RegionCounts
    """

    def __init__(self, scene: np.ndarray, min_object_area: float, max_regions: int) -> None:
        self.pixels = scene
        self.label_map, self.edges, self.levels = segment(scene, min_object_area, max_regions)
        labels_from_1 = self.label_map + 1
        self.areas = np.bincount(labels_from_1.ravel())[1:]
        self.counts = RegionCounts(scene, self.label_map, len(self))
        windows = ndimage.find_objects(labels_from_1)
        # Each row is top, left, −bottom and −right, so that one minimum gives the bounding box of a union.
        self._corners = np.array([(ys.start, xs.start, -ys.stop, -xs.stop) for ys, xs in windows])

    def __len__(self) -> int:
        return len(self.areas)

    def mask(self, group: Group) -> LocalMask:
        """Return the pixels of a group's regions, within their bounding box."""
        top, left, bottom, right = np.abs(self._corners[list(group)].min(axis=0)).tolist()
        window = slice(top, bottom), slice(left, right)
        is_member = np.zeros(len(self) + 1, bool)  # The spare last entry serves the label −1.
        is_member[list(group)] = True
        return LocalMask(window, is_member.take(self.label_map[window]))
