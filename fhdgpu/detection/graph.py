"""The region adjacency graph."""

from itertools import pairwise

import numpy as np

from ..backends import Backend, Batch, offsets_of
from ..backends.host import components
from .placement import Part
from .segmentation import Segmentation
from .tallies import Group, Tallies

_FRONT = 0.1, 0.5  # the shares of a group that something in front of its object may take


class RegionGraph:
    """A scene's finest regions."""

    def __init__(self, backend: Backend, scene: Batch, segmentation: Segmentation) -> None:
        self.regions, self.edges, self.levels = segmentation.regions, segmentation.edges, segmentation.levels
        count, shifted = len(self.levels[0]), self.regions + 1
        self.areas = np.bincount(shifted.ravel(), minlength=count + 1)[1:]
        boxes = backend.label_boxes(
            scene.with_values(backend.to_device(shifted.ravel())), offsets_of([count])
        )
        # With the far corner negated, one minimum gives the box of a union.
        self._boxes = np.hstack([boxes[:, :2], -boxes[:, :2] - boxes[:, 2:]])
        self.tallies = Tallies.of(backend, scene, self.regions, count)

    def __len__(self) -> int:
        return len(self.areas)

    def mask(self, group: Group) -> Part:
        """The union's bounding box, and its pixels within that."""
        top, left, bottom, right = np.abs(self._boxes[list(group)].min(axis=0)).tolist()
        window, chosen = (slice(top, bottom), slice(left, right)), np.zeros(len(self) + 1, bool)
        chosen[list(group)] = True
        return window, chosen.take(self.regions[window])

    def natural_groups(self, least_area: float, most_area: float, free: np.ndarray) -> list[Group]:
        """At every level: the parts of an object's size, and all that parts too large for one enclose.

        Only the regions that are `free` take part.
        """
        groups: dict[Group, None] = {}
        seen = np.zeros(len(self), bool)
        for level in self.levels:
            partitions = [level]
            small = (np.bincount(level, self.areas)[level] <= most_area) & free
            if not np.array_equal(small, seen):
                seen = small
                partitions.append(components(self.edges[:, small[self.edges].all(axis=0)], len(self)))
            for parts in partitions:
                areas = np.bincount(parts, self.areas * free)
                chosen = np.flatnonzero(((areas >= least_area) & (areas <= most_area))[parts] & free)
                groups |= dict.fromkeys(_grouped(chosen, parts[chosen]))
        return list(groups)

    def remainders(self, groups: list[Group], count: int) -> list[Group]:
        """Up to `count` of these groups without another of them, which may be something in front."""
        members = np.zeros((len(groups), len(self)), np.float32)
        for row, group in zip(members, groups, strict=True):
            row[list(group)] = 1
        shared = (members * self.areas.astype(np.float32)) @ members.T
        areas = shared.diagonal()
        fits = (
            (shared == areas) & (shared > _FRONT[0] * areas[:, None]) & (shared < _FRONT[1] * areas[:, None])
        )
        pairs = np.argwhere(fits)[:count]
        return [
            tuple(np.flatnonzero(members[whole] > members[part]).tolist()) for whole, part in pairs.tolist()
        ]


def _grouped(regions: np.ndarray, parts: np.ndarray) -> list[Group]:
    """The regions of each part that has any, in the order of the parts."""
    ordered, sizes = regions[np.argsort(parts, kind="stable")].tolist(), np.bincount(parts)
    return [tuple(ordered[start:stop]) for start, stop in pairwise(offsets_of(sizes[sizes > 0]).tolist())]
