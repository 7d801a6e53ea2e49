"""Finding the groups of a scene's regions that may be objects, among the regions that no object explains yet."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ...runtime.graphs import components
from ..imaging.drawing import LocalMask
from .counts import Group
from .forest import Forest, GroupingRules, Vertices
from .graph import RegionGraph
from .scoring import GroupScorer

# These budgets are for a scene with the area of this many typical views, as 640 × 480 has of COIL's.
# A larger scene's budgets grow with its area, up to a bound.
_VIEWS_PER_SCENE = 37
_MAX_EFFORT = 6
_MAX_REGIONS = 1200
_MAX_FOREST_VERTICES = 160
# The fractions of a group's area that something in front of its object may take.
_MIN_OCCLUDER_FRACTION = 0.1
_MAX_OCCLUDER_FRACTION = 0.5


class RegionGrouper:
    """Segments an RGBA scene into a `graph`, and proposes groups of its regions in three ways.

    `typical_size` is the square root of a typical view's area, in the scene's pixels.
    """

    def __init__(
        self, scene: np.ndarray, scorer: GroupScorer, rules: GroupingRules, typical_size: float
    ) -> None:
        self._scorer = scorer
        self._rules = rules
        self._effort = min(max(scene[..., 0].size / (_VIEWS_PER_SCENE * typical_size**2), 1), _MAX_EFFORT)
        max_regions = int(_MAX_REGIONS * math.sqrt(self._effort))
        self.graph = RegionGraph(scene, rules.least_area, max_regions)
        self._explained_areas = np.zeros(len(self.graph))  # the pixels of each region that found objects hold
        # The groups that `best_distinct` has yielded: a column of memberships and an area for each.
        self._yielded = np.zeros((len(self.graph), 0), bool)
        self._yielded_areas = np.zeros(0)

    def set_explained(self, objects: Iterable[LocalMask]) -> None:
        """Record which pixels belong to the objects that have been found."""
        self._explained_areas[:] = 0
        for window, mask in objects:
            labels_from_1 = self.graph.label_map[window][mask] + 1
            self._explained_areas += np.bincount(labels_from_1, minlength=len(self.graph) + 1)[1:]

    @property
    def _is_free(self) -> np.ndarray:
        """Whether found objects hold less than half of each region."""
        return self._explained_areas < 0.5 * self.graph.areas

    def _distances(self, groups: list[Group]) -> np.ndarray:
        """Return each group's distance from the views, without shape features."""
        return self._scorer.nearest_distances(self.graph.counts.describe(groups))

    def best_distinct(self, groups: list[Group], max_count: int, max_overlap: float) -> Iterator[Group]:
        """Yield the groups that are near enough to a view, nearest first. `max_count` grows for a large scene.

        A group is skipped if found objects hold much of it by then, or if its intersection over union with a group
        that any call has yielded is above `max_overlap`.
        """
        graph = self.graph
        n_left = int(max_count * self._effort)
        distances = self._distances(groups)
        order = np.argsort(distances, kind="stable")
        for i in order[distances[order] <= self._rules.object_distance].tolist():
            members = np.array(groups[i])
            area = graph.areas[members].sum()
            if self._explained_areas[members].sum() > 0.4 * area:
                continue
            intersections = graph.areas[members] @ self._yielded[members]
            unions = self._yielded_areas + area - intersections
            if (intersections > max_overlap * unions).any():
                continue
            is_member = np.bincount(members, minlength=len(graph)) > 0
            self._yielded = np.column_stack([self._yielded, is_member])
            self._yielded_areas = np.append(self._yielded_areas, area)
            yield groups[i]
            n_left -= 1
            if not n_left:
                return

    def segment_groups(self) -> list[Group]:
        """Return the groups of an object's area that the segmentation suggests, using only free regions.

        At every level these are the segments themselves, and the islands that remain without the segments which are
        too large for an object. Those large segments are probably background.
        """
        graph = self.graph
        min_area, max_area = self._rules.least_area, self._rules.most_area
        is_free = self._is_free
        groups: dict[Group, None] = {}  # an ordered set
        was_foreground = np.zeros(len(graph), bool)
        for level in graph.levels:
            partitions = [level]
            is_foreground = (np.bincount(level, graph.areas)[level] <= max_area) & is_free
            if not np.array_equal(is_foreground, was_foreground):
                was_foreground = is_foreground
                foreground_edges = graph.edges[:, is_foreground[graph.edges].all(axis=0)]
                partitions.append(components(foreground_edges, len(graph)))
            for segments in partitions:
                areas = np.bincount(segments, graph.areas * is_free)
                is_in_range = (areas >= min_area) & (areas <= max_area)
                regions = np.flatnonzero(is_in_range[segments] & is_free)
                groups |= dict.fromkeys(_split_by_segment(regions, segments[regions]))
        return list(groups)

    def occluded_groups(self) -> list[Group]:
        """Return `segment_groups`, and then each without any smaller one within it that may be something in front."""
        graph = self.graph
        whole_groups = self.segment_groups()
        groups = whole_groups[-_MAX_REGIONS:]
        membership = np.zeros((len(groups), len(graph)), np.float32)
        for row, group in zip(membership, groups, strict=True):
            row[list(group)] = 1
        shared_areas = (membership * graph.areas.astype(np.float32)) @ membership.T
        areas = shared_areas.diagonal()
        # Entry (i, j) says whether group j may hide a part of the object in group i.
        may_occlude = (
            (shared_areas == areas)
            & (shared_areas > _MIN_OCCLUDER_FRACTION * areas[:, None])
            & (shared_areas < _MAX_OCCLUDER_FRACTION * areas[:, None])
        )
        pairs = np.argwhere(may_occlude)[: int(_MAX_REGIONS * self._effort)]
        return whole_groups + [
            tuple(np.flatnonzero(membership[whole] > membership[occluder]).tolist())
            for whole, occluder in pairs.tolist()
        ]

    def forest_groups(
        self, shape_distances: Callable[[list[LocalMask]], Sequence[float]], budget_fraction: float
    ) -> list[Group]:
        """Return the hypotheses of the paper's forest search, run on the finest level with few enough free segments.

        `shape_distances` maps masks of the scene to their distances from the views by all features. The search scores
        `budget_fraction` of the sets that the rules allow.
        """
        graph = self.graph
        free_regions = np.flatnonzero(self._is_free)
        max_vertices = _MAX_FOREST_VERTICES * self._effort
        levels = (level for level in graph.levels if 0 < len(np.unique(level[free_regions])) <= max_vertices)
        if (level := next(levels, None)) is None:
            return []

        # The forest's vertices are that level's segments, without their explained regions.
        _, free_vertices = np.unique(level[free_regions], return_inverse=True)
        vertex_of_region = np.full(len(graph), -1)
        vertex_of_region[free_regions] = free_vertices
        regions_of_vertex = _split_by_segment(free_regions, free_vertices)
        edges = vertex_of_region[graph.edges]

        def as_groups(sets: Iterable[Vertices]) -> list[Group]:
            return [tuple(chain.from_iterable(regions_of_vertex[i] for i in vertices)) for vertices in sets]

        most_groups = int(self._rules.most_groups * self._effort * budget_fraction)
        forest = Forest(
            areas=np.bincount(free_vertices, graph.areas[free_regions]),
            edges=edges[:, (edges >= 0).all(axis=0)],
            rules=replace(self._rules, most_groups=most_groups),
            distances=lambda sets: self._distances(as_groups(sets)).tolist(),
            shape_distances=lambda sets: shape_distances([graph.mask(group) for group in as_groups(sets)]),
        )
        return as_groups(forest.hypotheses())


def _split_by_segment(regions: np.ndarray, segments: np.ndarray) -> list[Group]:
    """Return the given regions as one group for each segment that they are in, in the order of the segments."""
    order = np.argsort(segments, kind="stable")
    parts = np.split(regions[order], np.flatnonzero(np.diff(segments[order])) + 1)
    return [tuple(part.tolist()) for part in parts if len(part)]
