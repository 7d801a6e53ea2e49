"""The region adjacency graph of a segmented scene."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from ...runtime import offsets_of
from ...runtime.graphs import components
from ..imaging.drawing import LocalMask
from .counts import Group, RegionCounts
from .segmentation import Segmentation

# The fractions of a group's area that something in front of its object may take.
_MIN_OCCLUDER_FRACTION = 0.1
_MAX_OCCLUDER_FRACTION = 0.5


class RegionGraph:
    """A scene's regions, with their `areas` and histogram `counts` beside the fields of the `Segmentation`."""

    def __init__(self, scene: np.ndarray, segmentation: Segmentation) -> None:
        self.label_map, self.edges, self.levels = segmentation
        labels_from_1 = self.label_map + 1
        self.areas = np.bincount(labels_from_1.ravel())[1:]
        self.counts = RegionCounts.of(scene, self.label_map, len(self))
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

    def segment_groups(self, min_area: float, max_area: float, is_free: np.ndarray) -> list[Group]:
        """Return the groups within the area range that the segmentation suggests, using only free regions.

        At every level these are the segments themselves, and the islands that remain without the segments which are
        too large for an object. Those large segments are probably background.
        """
        groups: dict[Group, None] = {}  # an ordered set
        was_foreground = np.zeros(len(self), bool)
        for level in self.levels:
            partitions = [level]
            is_foreground = (np.bincount(level, self.areas)[level] <= max_area) & is_free
            if not np.array_equal(is_foreground, was_foreground):
                was_foreground = is_foreground
                foreground_edges = self.edges[:, is_foreground[self.edges].all(axis=0)]
                partitions.append(components(foreground_edges, len(self)))
            for segments in partitions:
                areas = np.bincount(segments, self.areas * is_free)
                is_in_range = (areas >= min_area) & (areas <= max_area)
                regions = np.flatnonzero(is_in_range[segments] & is_free)
                groups |= dict.fromkeys(_split_by_segment(regions, segments[regions]))
        return list(groups)

    def without_occluders(self, groups: list[Group], max_count: int) -> list[Group]:
        """Return differences of two groups, where the smaller lies within the larger and may be something in front."""
        membership = np.zeros((len(groups), len(self)), np.float32)
        for row, group in zip(membership, groups, strict=True):
            row[list(group)] = 1
        shared_areas = (membership * self.areas.astype(np.float32)) @ membership.T
        areas = shared_areas.diagonal()
        # Entry (i, j) says whether group j may hide a part of the object in group i.
        may_occlude = (
            (shared_areas == areas)
            & (shared_areas > _MIN_OCCLUDER_FRACTION * areas[:, None])
            & (shared_areas < _MAX_OCCLUDER_FRACTION * areas[:, None])
        )
        return [
            tuple(np.flatnonzero(membership[whole] > membership[occluder]).tolist())
            for whole, occluder in np.argwhere(may_occlude)[:max_count].tolist()
        ]


def _split_by_segment(regions: np.ndarray, segments: np.ndarray) -> list[Group]:
    """Return the given regions as one group for each segment that they are in, in the order of the segments."""
    ordered = regions[np.argsort(segments, kind="stable")].tolist()
    counts = np.bincount(segments)
    return [tuple(ordered[start:stop]) for start, stop in pairwise(offsets_of(counts[counts > 0]).tolist())]
