"""The forest of connected vertex sets, explored under the heuristic rules of the paper's section 5.3."""

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

Vertices = tuple[int, ...]


@dataclass(frozen=True)
class Rules:
    """The thresholds of the grouping, with the paper's names for them."""

    least_area: float  # A_min
    most_area: float  # A_max
    shape_area: float  # A_shape: shape counts from this area on,
    shape_distance: float  # d_shape: and under this distance
    promising_distance: float  # d_c: nearer groups are expanded first
    object_distance: float  # d_0: a group is a hypothesis up to this distance
    most_regions: int = 20  # l
    most_setbacks: int = 12  # k: steps along a branch without a new least distance
    most_factor: float = 2.5  # f: times the branch's least distance
    most_expansions: int = 90  # K, in one tree
    subtree_length: int = 4  # N_s: sets of this length are the roots of subtrees,
    subtree_hypotheses: int = 10  # s: which go last once they hold this many hypotheses
    most_groups: int = 6000  # in the whole forest, to bound the time


@dataclass(eq=False)
class _Tree:
    marked: int  # the roots of earlier trees, as bits
    expansions: int = 0
    waiting: list[tuple[int, float, int]] = field(default_factory=list)  # a heap of rank, distance and node
    hypotheses: Counter[Vertices] = field(default_factory=Counter)  # by subtree


class _Nodes:
    """The sets that have been made, in columns; a node is a position in them.

    An object for each would set off the garbage collector's full passes, which take a tenth of a second
    in a process that has imported the usual scientific packages.
    """

    def __init__(self) -> None:
        self.trees: list[_Tree] = []
        self.parents: list[int | None] = []
        self.vertices: list[Vertices] = []  # in the order of joining
        self.areas: list[float] = []
        # Of those that have been scored:
        self.distances: list[float] = []
        self.bests: list[float] = []  # the least distance on its branch
        self.setbacks: list[int] = []  # steps since then
        # Of those that have been expanded, as bits:
        self.neighbors: dict[int, int] = {}
        self.barred: dict[int, int] = {}  # what its children may not add; it grows as they are expanded

    def add(self, tree: _Tree, parent: int | None, vertices: Vertices, area: float) -> None:
        self.trees.append(tree)
        self.parents.append(parent)
        self.vertices.append(vertices)
        self.areas.append(area)

    def unscored(self, most: int) -> range:
        """Among the first `most`."""
        return range(len(self.distances), min(len(self.vertices), most))

    def measure(self, distance: float) -> None:
        """Score the first node that has no distance yet."""
        parent = self.parents[len(self.distances)]
        best, setbacks = distance, 0
        if parent is not None and distance >= self.bests[parent]:
            best, setbacks = self.bests[parent], self.setbacks[parent] + 1
        self.distances.append(distance)
        self.bests.append(best)
        self.setbacks.append(setbacks)


class Forest:
    """One tree for each vertex, largest first. All trees take a step together, which makes one batch.

    Parameters
    ----------
    areas : (vertices,) array
    edges : (2, edges) array
    rules : Rules
    distances, shape_distances : function
        From sets of vertices to their distances from the database, without and with shape.
    """

    def __init__(
        self,
        areas: np.ndarray,
        edges: np.ndarray,
        rules: Rules,
        distances: Callable[[list[Vertices]], Sequence[float]],
        shape_distances: Callable[[list[Vertices]], Sequence[float]],
    ) -> None:
        self._areas, self._rules = areas.tolist(), rules
        self._distances, self._shape_distances = distances, shape_distances
        self._adjacent = [0] * len(areas)
        for a, b in edges.T.tolist():
            self._adjacent[a] |= 1 << b
            self._adjacent[b] |= 1 << a
        self._nodes = _Nodes()

    def hypotheses(self) -> dict[Vertices, float]:
        """The sets with an object's area that are near the database, with their distances."""
        rules, nodes, trees, found = self._rules, self._nodes, self._plant(), {}
        while batch := nodes.unscored(rules.most_groups):
            for node, distance in zip(batch, self._score(batch), strict=True):
                nodes.measure(distance)
                tree, vertices = nodes.trees[node], nodes.vertices[node]
                if nodes.areas[node] >= rules.least_area and distance <= rules.object_distance:
                    found[vertices] = distance
                    tree.hypotheses[vertices[: rules.subtree_length]] += 1
                if self._may_expand(node):
                    heapq.heappush(tree.waiting, (self._rank(tree, node), distance, node))
            while trees and len(nodes.vertices) == batch.stop:
                trees = [tree for tree in trees if tree.waiting and tree.expansions < rules.most_expansions]
                for tree in trees:
                    self._expand(tree)
        return found

    def _plant(self) -> list[_Tree]:
        trees, marked = [], 0
        for root in sorted(range(len(self._areas)), key=lambda vertex: -self._areas[vertex]):
            if self._areas[root] <= self._rules.most_area:
                trees.append(_Tree(marked))
                self._nodes.add(trees[-1], None, (root,), self._areas[root])
            marked |= 1 << root
        return trees

    def _score(self, batch: range) -> list[float]:
        rules, nodes = self._rules, self._nodes
        sets = nodes.vertices[batch.start : batch.stop]
        distances = np.array(self._distances(sets), float)
        close = np.flatnonzero(distances < rules.shape_distance)
        if near := [i for i in close if nodes.areas[batch[i]] >= rules.shape_area]:
            distances[near] = self._shape_distances([sets[i] for i in near])
        return distances.tolist()

    def _may_expand(self, node: int) -> bool:
        rules, nodes = self._rules, self._nodes
        distance, best = nodes.distances[node], nodes.bests[node]
        return (
            len(nodes.vertices[node]) < rules.most_regions
            and nodes.setbacks[node] < rules.most_setbacks
            and (distance < rules.most_factor * best or distance == best)
        )

    def _rank(self, tree: _Tree, node: int) -> int:
        rules, nodes = self._rules, self._nodes
        if tree.hypotheses.get(nodes.vertices[node][: rules.subtree_length], 0) >= rules.subtree_hypotheses:
            return 3
        if nodes.distances[node] < rules.promising_distance:
            return 0
        return 1 if nodes.areas[node] >= rules.least_area else 2

    def _expand(self, tree: _Tree) -> None:
        """Add the children of the tree's first node in line."""
        rank, distance, node = heapq.heappop(tree.waiting)
        while (now := self._rank(tree, node)) != rank:  # its subtree has filled up since it joined the line
            rank, distance, node = heapq.heappushpop(tree.waiting, (now, distance, node))
        tree.expansions += 1
        nodes = self._nodes
        parent, vertices = nodes.parents[node], nodes.vertices[node]
        neighbors, barred = self._adjacent[vertices[-1]], tree.marked | 1 << vertices[-1]
        if parent is not None:
            # Siblings that are expanded later leave this vertex out, so no set is made twice.
            barred = nodes.barred[parent] = nodes.barred[parent] | 1 << vertices[-1]
            neighbors |= nodes.neighbors[parent]
        nodes.neighbors[node], nodes.barred[node] = neighbors, barred
        free = neighbors & ~barred
        while free:
            vertex = free.bit_length() - 1
            free ^= 1 << vertex
            if (area := nodes.areas[node] + self._areas[vertex]) <= self._rules.most_area:
                nodes.add(tree, node, (*vertices, vertex), area)
