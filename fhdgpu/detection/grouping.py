"""The groups of a scene's regions that may be objects, among those that are not yet explained."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ..backends import Backend, Batch
from .forest import Forest, Rules, Vertices
from .graph import RegionGraph
from .placement import Part, Window
from .scoring import Scorer
from .segmentation import distinct_edges, segment
from .tallies import Group

# What one frame's worth of scene may cost. A frame has the area of this many usual views, as 640 × 480 has
# of COIL's; larger scenes get more, up to a bound.
_FRAME, _MOST_FRAMES = 37, 6
_REGIONS, _VERTICES = 1200, 160


class Grouping:
    """Segments an RGBA scene, and proposes groups in three ways: `natural`, `uncovered` and `grown`."""

    def __init__(
        self, backend: Backend, scene: Batch, scorer: Scorer, rules: Rules, usual_side: float
    ) -> None:
        self._scorer, self._rules = scorer, rules
        self._frames = min(max(scene.n_pixels / (_FRAME * usual_side**2), 1), _MOST_FRAMES)
        most_regions = int(_REGIONS * math.sqrt(self._frames))
        self.graph = RegionGraph(backend, scene, segment(backend, scene, rules.least_area, most_regions))
        self._explained = np.zeros(len(self.graph))  # pixels of each region that sure fits hold
        self._given, self._given_areas = np.zeros((len(self.graph), 0), bool), np.zeros(0)  # groups so far

    def explain(self, window: Window, mask: np.ndarray) -> None:
        """These pixels belong to an object that has been found."""
        self._explained += np.bincount(self.graph.regions[window][mask] + 1, minlength=len(self.graph) + 1)[
            1:
        ]

    def is_explained(self, group: Group) -> bool:
        members = np.array(group)
        return self._explained[members].sum() > 0.4 * self.graph.areas[members].sum()

    def distinct(self, groups: list[Group], count: int, same: float) -> Iterator[Group]:
        """Up to `count` hypotheses a frame, nearest first. Groups that are explained by the time of their
        turn are passed over, like those that overlap one given before by more than `same`."""
        graph, count = self.graph, int(count * self._frames)
        distances = self._scorer.least(graph.tallies.values(groups))
        order = np.argsort(distances, kind="stable")
        for i in order[distances[order] <= self._rules.object_distance].tolist():
            members = np.array(groups[i])
            area, shared = graph.areas[members].sum(), graph.areas[members] @ self._given[members]
            if self.is_explained(groups[i]) or (shared > same * (self._given_areas + area - shared)).any():
                continue
            self._given = np.column_stack([self._given, np.bincount(members, minlength=len(graph)) > 0])
            self._given_areas = np.append(self._given_areas, area)
            yield groups[i]
            if not (count := count - 1):
                return

    @property
    def _free(self) -> np.ndarray:
        return self._explained < 0.5 * self.graph.areas

    def natural(self) -> list[Group]:
        rules = self._rules
        return self.graph.natural_groups(rules.least_area, rules.most_area, self._free)

    def uncovered(self) -> list[Group]:
        """Objects that touch one that is found, or that something lies across."""
        groups = self.natural()
        return groups + self.graph.remainders(groups[-_REGIONS:], int(_REGIONS * self._frames))

    def grown(self, shape_distances: Callable[[list[Part]], Sequence[float]]) -> list[Group]:
        """From the forest over the finest level that has few enough parts left to explain.

        `shape_distances` gives each part of the scene its distance from the views by all features.
        """
        graph, rules = self.graph, self._rules
        free = np.flatnonzero(self._free)
        levels = (np.unique(level[free], return_inverse=True)[1] for level in graph.levels)
        parts = next((own for own in levels if own.max(initial=0) < _VERTICES * self._frames), None)
        if parts is None or not len(free):
            return []
        vertices = np.full(len(graph), -1)
        vertices[free] = parts
        members = [free[parts == part].tolist() for part in range(parts.max() + 1)]
        edges = vertices[graph.edges]
        edges = distinct_edges(edges[:, (edges >= 0).all(axis=0)], len(members))[0]

        def regions(sets: Iterable[Vertices]) -> list[Group]:
            return [tuple(chain.from_iterable(members[vertex] for vertex in own)) for own in sets]

        tallies = graph.tallies.merged(vertices)
        forest = Forest(
            np.bincount(parts, graph.areas[free]),
            edges,
            replace(rules, most_groups=int(rules.most_groups * self._frames)),
            lambda sets: self._scorer.least(tallies.values(sets)).tolist(),
            lambda sets: shape_distances(list(map(graph.mask, regions(sets)))),
        )
        return regions(forest.hypotheses())
