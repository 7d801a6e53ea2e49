"""Best-first search over the connected vertex sets of a graph, under the rules of the MEMORI paper's section 5.3.

Each vertex is the root of a tree. A node of a tree is a connected set of vertices, and each of its children adds one
neighboring vertex. A set's *distance* is that of its descriptor from the nearest view. A *hypothesis* is a set that
has an object's area and a small distance.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

#: A connected set of vertices, in the order in which they were added.
Vertices = tuple[int, ...]

# The priorities of nodes that wait to be expanded. The lowest goes first.
_PROMISING, _LARGE_ENOUGH, _TOO_SMALL, _IN_FULL_SUBTREE = range(4)


@dataclass(frozen=True)
class GroupingRules:
    """The thresholds of the search for groups of regions. Each comment starts with the paper's symbol."""

    least_area: float  # A_min: the area of the smallest object
    most_area: float  # A_max: the area of the largest object
    shape_area: float  # A_shape: shape features are computed for sets of at least this area,
    shape_distance: float  # d_shape: if their distance without shape is under this
    promising_distance: float  # d_c: sets with a smaller distance are expanded first
    object_distance: float  # d_0: the greatest distance of a hypothesis
    most_regions: int = 20  # l: the vertices in a set
    most_setbacks: int = 12  # k: the steps along a branch without a new least distance
    most_factor: float = 2.5  # f: a branch ends at this many times its least distance
    most_expansions: int = 90  # K: the nodes that one tree expands
    subtree_length: int = 4  # N_s: sets of this many vertices are the roots of subtrees,
    subtree_hypotheses: int = 10  # s: and a subtree goes last once it holds this many hypotheses
    most_groups: int = 6000  # not in the paper: the sets in the whole forest, which bounds the time


@dataclass(eq=False)
class _Tree:
    """The state of the search from one root."""

    earlier_vertices: int  # the bit set of the vertices that come before its root, which it may not add
    n_expansions: int = 0
    queue: list[tuple[int, float, int]] = field(default_factory=list)  # a heap of priority, distance, index
    n_hypotheses: Counter[Vertices] = field(default_factory=Counter)  # by the root of their subtree


@dataclass(eq=False, slots=True)
class _Node:
    """A connected set of vertices in a tree."""

    tree: _Tree
    parent: "_Node | None"
    vertices: Vertices
    area: float
    # These are set when the node is scored.
    distance: float = math.inf
    best_distance: float = math.inf  # the least distance on the node's branch
    setbacks: int = 0  # the steps since that least distance
    # These bit sets of vertices are set when it is expanded.
    neighbors: int = 0
    excluded: int = 0  # what the node's children may not add; it grows as they are expanded

    def score(self, distance: float) -> None:
        """Give the node its distance, and update its branch's least distance and setbacks."""
        self.distance = self.best_distance = distance
        if self.parent and distance >= self.parent.best_distance:
            self.best_distance = self.parent.best_distance
            self.setbacks = self.parent.setbacks + 1


class Forest:
    """The search over one graph. All trees take a step together, so that their new sets are scored as one batch.

    Parameters
    ----------
    areas : (vertices,) array
    edges : (2, edges) array
    rules : GroupingRules
    distances, shape_distances : callable
        Each maps a list of vertex sets to their distances from the views, without and with shape features.
    """

    def __init__(
        self,
        areas: np.ndarray,
        edges: np.ndarray,
        rules: GroupingRules,
        distances: Callable[[list[Vertices]], Sequence[float]],
        shape_distances: Callable[[list[Vertices]], Sequence[float]],
    ) -> None:
        self._areas = areas.tolist()
        self._rules = rules
        self._distances = distances
        self._shape_distances = shape_distances
        self._nodes: list[_Node] = []  # Queues hold indices into this, which break their ties.
        self._adjacent = [0] * len(areas)  # for each vertex, the bit set of its neighbors
        for first, second in edges.T.tolist():
            self._adjacent[first] |= 1 << second
            self._adjacent[second] |= 1 << first

    def hypotheses(self) -> dict[Vertices, float]:
        """Run the search, and return the sets that have an object's area and distance, each with its distance."""
        rules = self._rules
        nodes = self._nodes
        trees = self._add_roots()
        found = {}
        n_scored = 0
        while batch := nodes[n_scored : rules.most_groups]:
            for index, (node, distance) in enumerate(zip(batch, self._score(batch), strict=True), n_scored):
                node.score(distance)
                if node.area >= rules.least_area and distance <= rules.object_distance:
                    found[node.vertices] = distance
                    node.tree.n_hypotheses[node.vertices[: rules.subtree_length]] += 1
                if self._may_expand(node):
                    heapq.heappush(node.tree.queue, (self._priority(node), distance, index))
            n_scored += len(batch)
            # An expansion may have no children, so the trees step until there is something new to score.
            while trees and len(nodes) == n_scored:
                trees = [tree for tree in trees if tree.queue and tree.n_expansions < rules.most_expansions]
                for tree in trees:
                    self._expand(tree)
        return found

    def _add_roots(self) -> list[_Tree]:
        """Start a tree at each vertex that is not too large for an object, largest first, and return the trees.

        Each tree gets the bit set of all vertices visited before its root, and never adds those. A set with an earlier
        root belongs to that root's tree, and no object holds a vertex that is too large.
        """
        trees = []
        earlier_vertices = 0
        for root in sorted(range(len(self._areas)), key=lambda vertex: -self._areas[vertex]):
            if self._areas[root] <= self._rules.most_area:
                trees.append(_Tree(earlier_vertices))
                self._nodes.append(_Node(trees[-1], None, (root,), self._areas[root]))
            earlier_vertices |= 1 << root
        return trees

    def _score(self, batch: list[_Node]) -> list[float]:
        """Return the distances of nodes. Only large, near sets get the costly shape features."""
        distances = np.array(self._distances([node.vertices for node in batch]), float)
        near = np.flatnonzero(distances < self._rules.shape_distance)
        with_shape = [i for i in near if batch[i].area >= self._rules.shape_area]
        if with_shape:
            distances[with_shape] = self._shape_distances([batch[i].vertices for i in with_shape])
        return distances.tolist()

    def _may_expand(self, node: _Node) -> bool:
        """Return whether a node's branch may go on: its set is small enough, and its distance has not run away."""
        rules = self._rules
        return (
            len(node.vertices) < rules.most_regions
            and node.setbacks < rules.most_setbacks
            and (
                node.distance < rules.most_factor * node.best_distance or node.distance == node.best_distance
            )
        )

    def _priority(self, node: _Node) -> int:
        """Return the class in which a node waits for expansion. Within a class, the least distance goes first."""
        rules = self._rules
        subtree = node.vertices[: rules.subtree_length]
        if node.tree.n_hypotheses.get(subtree, 0) >= rules.subtree_hypotheses:
            return _IN_FULL_SUBTREE
        if node.distance < rules.promising_distance:
            return _PROMISING
        return _LARGE_ENOUGH if node.area >= rules.least_area else _TOO_SMALL

    def _pop(self, tree: _Tree) -> _Node:
        """Remove and return the first node of a tree's queue, requeuing those whose subtrees have filled up."""
        queued_priority, distance, index = heapq.heappop(tree.queue)
        while (priority := self._priority(self._nodes[index])) != queued_priority:
            queued_priority, distance, index = heapq.heappushpop(tree.queue, (priority, distance, index))
        return self._nodes[index]

    def _expand(self, tree: _Tree) -> None:
        """Add the children of the first node in a tree's queue: one for each neighboring vertex that it may add."""
        node = self._pop(tree)
        tree.n_expansions += 1
        newest = node.vertices[-1]
        if node.parent is None:
            node.neighbors = self._adjacent[newest]
            node.excluded = tree.earlier_vertices | 1 << newest
        else:
            # Siblings that are expanded later leave this vertex out, so no set is made twice.
            node.parent.excluded |= 1 << newest
            node.neighbors = self._adjacent[newest] | node.parent.neighbors
            node.excluded = node.parent.excluded

        addable = node.neighbors & ~node.excluded
        while addable:
            vertex = addable.bit_length() - 1
            addable ^= 1 << vertex
            area = node.area + self._areas[vertex]
            if area <= self._rules.most_area:
                self._nodes.append(_Node(tree, node, (*node.vertices, vertex), area))
