"""The nearest points of two objects, by branch and bound over trees of bounding boxes. CPU only.

An object is made of *pieces*, each given by two points in a plane or in space: the ends of an edge, or the opposite
corners of a filled box. An object of n pieces has the nodes 1 to 2n − 1, counted from twice its first piece's index.
Node k has the children 2k and 2k + 1, and piece i is the leaf n + i. So neighbors in the list share their nodes.
"""

import math
from typing import NamedTuple

import numpy as np

from fhdgpu.runtime.cpu.jit import inline, jit
from fhdgpu.runtime.cpu.stack import local_zeros

# Each step down one of the two trees adds one pair of nodes to those that wait.
_MAX_WAITING = 128


class BoxTrees(NamedTuple):
    """The trees of some objects."""

    pieces: np.ndarray  # (pieces, 2, axes) float64
    starts: np.ndarray  # (objects + 1,) int64: each object's first piece
    boxes: (
        np.ndarray
    )  # (nodes, 2, axes) float64: the least and the greatest corner of each node's bounding box
    are_edges: bool  # Otherwise the pieces are filled boxes.


class Nearest(NamedTuple):
    """Where the two objects of each pair are nearest."""

    distances: np.ndarray  # (pairs,) float64
    edges: np.ndarray  # (pairs, 2) int64: the index of each object's nearest piece, if those are edges
    fractions: np.ndarray  # (pairs, 2) float64: how far along that edge the nearest point is, from 0 to 1


def build_trees(pieces: np.ndarray, starts: np.ndarray, are_edges: bool) -> BoxTrees:
    """Return the trees of some objects, given the `pieces` of all and the index of each one's first."""
    trees = BoxTrees(pieces, starts, np.empty((2 * len(pieces), *pieces.shape[1:])), are_edges)
    _fill_boxes(trees)
    return trees


def edge_trees(points: np.ndarray, successors: np.ndarray, starts: np.ndarray) -> BoxTrees:
    """Return the trees of outlines, in which an edge runs from each of the `points` to its successor."""
    return build_trees(np.stack([points, points[successors]], axis=1), starts, are_edges=True)


def find_nearest(trees: BoxTrees, pairs: np.ndarray, shifts: np.ndarray | None = None) -> Nearest:
    """Return where (pairs, 2) objects are nearest. None may be empty, and edges of the two may not cross.

    If the pieces are filled boxes, the first object of each pair may be moved by its row of the (pairs, axes) `shifts`.
    """
    shifts = np.zeros((len(pairs), trees.pieces.shape[2])) if shifts is None else shifts
    nearest = Nearest(np.empty(len(pairs)), np.empty((len(pairs), 2), np.int64), np.empty((len(pairs), 2)))
    _search(trees, np.ascontiguousarray(pairs), shifts, nearest)
    return nearest


@jit
def _fill_boxes(trees: BoxTrees) -> None:
    """Write the boxes of all nodes, from the leaves up."""
    pieces, starts, boxes, _ = trees
    for number in range(len(starts) - 1):
        tree = boxes[2 * starts[number] :]
        n_pieces = starts[number + 1] - starts[number]
        for node in range(2 * n_pieces - 1, 0, -1):
            piece = starts[number] + node - n_pieces
            for axis in range(boxes.shape[2]):
                if node >= n_pieces:
                    tree[node, 0, axis] = min(pieces[piece, 0, axis], pieces[piece, 1, axis])
                    tree[node, 1, axis] = max(pieces[piece, 0, axis], pieces[piece, 1, axis])
                else:
                    tree[node, 0, axis] = min(tree[2 * node, 0, axis], tree[2 * node + 1, 0, axis])
                    tree[node, 1, axis] = max(tree[2 * node, 1, axis], tree[2 * node + 1, 1, axis])


@inline
def _squared_gap(boxes: np.ndarray, a: int, b: int, shift: np.ndarray) -> float:
    """Return the squared distance between box a, moved by `shift`, and box b."""
    total = 0.0
    for axis in range(len(shift)):
        ahead = boxes[a, 0, axis] + shift[axis] - boxes[b, 1, axis]
        behind = boxes[b, 0, axis] - shift[axis] - boxes[a, 1, axis]
        total += max(ahead, behind, 0.0) ** 2
    return total


@inline
def _to_edge(point: np.ndarray, edge: np.ndarray) -> tuple[float, float]:
    """Return the squared distance from a point to an edge, and how far along the edge the nearest point is."""
    start, end = edge[0], edge[1]
    along = squared_length = squared_distance = 0.0
    for axis in range(len(point)):
        along += (point[axis] - start[axis]) * (end[axis] - start[axis])
        squared_length += (end[axis] - start[axis]) ** 2
    fraction = min(along / squared_length, 1.0) if along > 0 else 0.0
    for axis in range(len(point)):
        squared_distance += (point[axis] - start[axis] - fraction * (end[axis] - start[axis])) ** 2
    return squared_distance, fraction


@jit
def _search(trees: BoxTrees, pairs: np.ndarray, shifts: np.ndarray, nearest: Nearest) -> None:
    """Fill the result of `find_nearest`."""
    pieces, starts, boxes, are_edges = trees
    waiting = local_zeros((_MAX_WAITING, 2), np.int64)
    for number in range(len(pairs)):
        a, b = pairs[number]
        shift = shifts[number]
        sizes = starts[a + 1] - starts[a], starts[b + 1] - starts[b]
        least = math.inf
        waiting[0] = 1, 1
        n_waiting = 1
        while n_waiting:
            n_waiting -= 1
            nodes = waiting[n_waiting, 0], waiting[n_waiting, 1]
            bound = _squared_gap(boxes, 2 * starts[a] + nodes[0], 2 * starts[b] + nodes[1], shift)
            if bound >= least:
                continue
            if nodes[0] < sizes[0] or nodes[1] < sizes[1]:
                # Open the node that has more pieces, and visit its nearer child first.
                side = 0 if sizes[0] * nodes[1] > sizes[1] * nodes[0] else 1
                a_box = 2 * starts[a] + nodes[0] * (2 - side)
                b_box = 2 * starts[b] + nodes[1] * (1 + side)
                second_gap = _squared_gap(boxes, a_box + 1 - side, b_box + side, shift)
                farther = 2 * nodes[side] + (_squared_gap(boxes, a_box, b_box, shift) < second_gap)
                waiting[n_waiting + 1] = nodes
                waiting[n_waiting, side], waiting[n_waiting + 1, side] = farther, farther ^ 1
                n_waiting += 2
            elif are_edges:
                # Edges that do not cross are nearest at a vertex, and every vertex starts an edge.
                edges = starts[a] + nodes[0] - sizes[0], starts[b] + nodes[1] - sizes[1]
                for side in range(2):
                    squared, fraction = _to_edge(pieces[edges[1 - side], 0], pieces[edges[side]])
                    if squared < least:
                        least = squared
                        nearest.edges[number] = edges
                        nearest.fractions[number, side], nearest.fractions[number, 1 - side] = fraction, 0.0
            else:
                least = bound
        nearest.distances[number] = math.sqrt(least)
