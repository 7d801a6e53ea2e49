"""The nearest points of two outlines in space, by branch and bound over trees of bounding boxes. CPU only.

An edge runs from each of the (vertices, 3) `vectors` to its entry of `successors`, and `starts` has each outline's
first vertex. An outline of n edges has the nodes 1 to 2n − 1, counted from twice its start. Node k has the children
2k and 2k + 1, and edge i is the leaf n + i.
"""

import math

import numpy as np

from fhdgpu.runtime.cpu.jit import inner, jit
from fhdgpu.runtime.cpu.stack import local_zeros

# Each step down one of the two trees adds one pair of nodes to those that wait.
_MAX_WAITING = 128


def box_trees(vectors: np.ndarray, successors: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the (nodes, 2, 3) least and greatest corner of the bounding box of each node's edges."""
    boxes = np.empty((2 * len(vectors), 2, 3))
    _fill_trees(vectors, successors, starts, boxes)
    return boxes


def nearest_edges(
    vectors: np.ndarray, successors: np.ndarray, starts: np.ndarray, boxes: np.ndarray, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (pairs, 2) edges at which pairs of outlines are nearest, and how far along each, from 0 to 1."""
    edges = np.empty((len(pairs), 2), np.int64)
    fractions = np.empty((len(pairs), 2))
    _search(vectors, successors, starts, boxes, np.ascontiguousarray(pairs), edges, fractions)
    return edges, fractions


@jit
def _fill_trees(vectors: np.ndarray, successors: np.ndarray, starts: np.ndarray, boxes: np.ndarray) -> None:
    """Write the result of `box_trees` to `boxes`, from the leaves up."""
    for outline in range(len(starts) - 1):
        tree = boxes[2 * starts[outline] :]
        n_edges = starts[outline + 1] - starts[outline]
        for node in range(2 * n_edges - 1, 0, -1):
            edge = starts[outline] + node - n_edges
            for axis in range(3):
                if node >= n_edges:
                    tree[node, 0, axis] = min(vectors[edge, axis], vectors[successors[edge], axis])
                    tree[node, 1, axis] = max(vectors[edge, axis], vectors[successors[edge], axis])
                else:
                    tree[node, 0, axis] = min(tree[2 * node, 0, axis], tree[2 * node + 1, 0, axis])
                    tree[node, 1, axis] = max(tree[2 * node, 1, axis], tree[2 * node + 1, 1, axis])


@inner
def _squared_gap(a: np.ndarray, b: np.ndarray) -> float:
    """Return the squared distance between two boxes."""
    total = 0.0
    for axis in range(3):
        total += max(a[0, axis] - b[1, axis], b[0, axis] - a[1, axis], 0.0) ** 2
    return total


@inner
def _to_edge(point: np.ndarray, start: np.ndarray, end: np.ndarray) -> tuple[float, float]:
    """Return the squared distance from a point to an edge, and how far along the edge the nearest point is."""
    along = squared_length = squared_distance = 0.0
    for axis in range(3):
        along += (point[axis] - start[axis]) * (end[axis] - start[axis])
        squared_length += (end[axis] - start[axis]) ** 2
    fraction = min(along / squared_length, 1.0) if along > 0 else 0.0
    for axis in range(3):
        squared_distance += (point[axis] - start[axis] - fraction * (end[axis] - start[axis])) ** 2
    return squared_distance, fraction


@jit
def _search(
    vectors: np.ndarray,
    successors: np.ndarray,
    starts: np.ndarray,
    boxes: np.ndarray,
    pairs: np.ndarray,
    edges: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """Write the results of `nearest_edges`."""
    waiting = local_zeros((_MAX_WAITING, 2), np.int64)
    for number in range(len(pairs)):
        a, b = pairs[number]
        sizes = starts[a + 1] - starts[a], starts[b + 1] - starts[b]
        trees = boxes[2 * starts[a] :], boxes[2 * starts[b] :]
        least = math.inf
        waiting[0] = 1, 1
        n_waiting = 1
        while n_waiting:
            n_waiting -= 1
            nodes = waiting[n_waiting, 0], waiting[n_waiting, 1]
            if _squared_gap(trees[0][nodes[0]], trees[1][nodes[1]]) >= least:
                continue
            if nodes[0] >= sizes[0] and nodes[1] >= sizes[1]:
                # Edges that do not cross are nearest at a vertex, and every vertex starts an edge.
                leaves = starts[a] + nodes[0] - sizes[0], starts[b] + nodes[1] - sizes[1]
                for side in range(2):
                    edge = leaves[side]
                    squared, fraction = _to_edge(
                        vectors[leaves[1 - side]], vectors[edge], vectors[successors[edge]]
                    )
                    if squared < least:
                        least = squared
                        edges[number] = leaves
                        fractions[number, side], fractions[number, 1 - side] = fraction, 0.0
                continue

            # Open the node that has more edges, and visit its nearer child first.
            side = 0 if sizes[0] * nodes[1] > sizes[1] * nodes[0] else 1
            child = 2 * nodes[side]
            other = trees[1 - side][nodes[1 - side]]
            child += _squared_gap(trees[side][child], other) < _squared_gap(trees[side][child + 1], other)
            waiting[n_waiting + 1] = nodes
            waiting[n_waiting, side], waiting[n_waiting + 1, side] = child, child ^ 1
            n_waiting += 2
