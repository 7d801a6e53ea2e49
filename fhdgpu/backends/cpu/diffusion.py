"""Diffusion from one query over the fused neighbor graphs of its candidates."""

import math
from typing import NamedTuple

import numpy as np

from .jit import inline, inner, jit

_SPARE = 6  # each row lists this many times the neighbors that it needs


class DiffusionSettings(NamedTuple):
    n_neighbors: int  # links from each node in each graph
    sharpness: float  # a link's weight is exp(−sharpness · distance / its ends' usual distance)
    one_way: float  # the share of its weight that a link keeps if only one end chose it
    n_steps: int
    damping: float  # the share of the score that moves on at each step


class _Links(NamedTuple):
    """Each node's links, nearest first, as (..., nodes, neighbors) arrays. A query is the last node."""

    targets: np.ndarray
    values: np.ndarray  # distances at first, then weights


class NeighborGraphs:
    """Several k-nearest-neighbor graphs over the same rows, for any subset of them that a query joins.

    `tables` is (graphs, rows, rows) float32 distances.
    """

    def __init__(self, tables: np.ndarray, settings: DiffusionSettings) -> None:
        self._tables = tables
        self._settings = settings
        # A subset usually holds enough of each row's nearest rows, and then its distances need no scan.
        shape = (*tables.shape[:2], min(_SPARE * settings.n_neighbors, tables.shape[1] - 1))
        self._nearest = _Links(np.empty(shape, np.int32), np.empty(shape, np.float32))
        if shape[2]:
            _list_nearest(tables, np.arange(tables.shape[1]), self._nearest)

    def diffuse(self, members: np.ndarray, from_query: np.ndarray, graph_weights: np.ndarray) -> np.ndarray:
        """Return how much of the query's score reaches each member, for each unit of that member's degree.

        `members` lists the rows that take part, in increasing order, and `from_query` is (graphs, members) float32
        distances. This is personalized PageRank on the weighted sum of the graphs.
        """
        n_nodes = len(members) + 1
        nodes = np.full(self._tables.shape[1], -1)
        nodes[members] = np.arange(len(members))
        graphs = np.flatnonzero(graph_weights)
        shape = (len(graphs), n_nodes, min(self._settings.n_neighbors, len(members)))
        links = _Links(np.empty(shape, np.int32), np.empty(shape, np.float32))
        for place, graph in enumerate(graphs):
            nearest = _Links(self._nearest.targets[graph], self._nearest.values[graph])
            own = _Links(links.targets[place], links.values[place])
            _choose_neighbors(self._tables[graph], nearest, from_query[graph], members, nodes, own)
        degrees, scores, current, following = np.zeros((4, n_nodes))
        _weigh(
            links, links.values.mean(axis=2, dtype=np.float64), graph_weights[graphs], self._settings, degrees
        )
        _spread(links, degrees, self._settings, current, following, scores)
        return scores[:-1]


@inline
def _insert(targets: np.ndarray, distances: np.ndarray, target: int, distance: float) -> None:
    """Put a neighbor into a sorted list, whose last entry it beats."""
    place = len(targets) - 1
    while place > 0 and distances[place - 1] > distance:
        targets[place] = targets[place - 1]
        distances[place] = distances[place - 1]
        place -= 1
    targets[place] = target
    distances[place] = distance


@inner
def _scan(row: np.ndarray, members: np.ndarray, own: int, targets: np.ndarray, distances: np.ndarray) -> None:
    """List the positions in `members`, but `own`, at which the row is least. Ties go to the first."""
    # A place that stays empty, because distances overflowed, links the node to itself.
    targets[:] = own
    distances[:] = np.inf
    limit = distances[-1]
    for other in range(len(members)):
        distance = row[np.uintp(members[other])]
        if distance < limit and other != own:
            _insert(targets, distances, other, distance)
            limit = distances[-1]


@jit
def _list_nearest(tables: np.ndarray, rows: np.ndarray, nearest: _Links) -> None:
    for graph in range(len(tables)):
        for row in range(len(rows)):
            _scan(tables[graph, row], rows, row, nearest.targets[graph, row], nearest.values[graph, row])


@jit
def _choose_neighbors(
    table: np.ndarray,
    nearest: _Links,
    from_query: np.ndarray,
    members: np.ndarray,
    nodes: np.ndarray,
    links: _Links,
) -> None:
    """Fill in one graph's links. `nodes` has each row's position in `members`, or −1."""
    query = len(members)
    links.targets[query] = query
    links.values[query] = np.inf
    for node in range(query):
        row = members[node]
        targets = links.targets[node]
        distances = links.values[node]
        count = 0
        for place in range(nearest.targets.shape[1]):
            if count == len(targets):
                break
            targets[count] = nodes[nearest.targets[row, place]]
            distances[count] = nearest.values[row, place]
            count += targets[count] >= 0
        if count < len(targets):
            _scan(table[row], members, node, targets, distances)
        if from_query[node] < distances[-1]:
            _insert(targets, distances, query, from_query[node])
        if from_query[node] < links.values[query, -1]:
            _insert(links.targets[query], links.values[query], node, from_query[node])


@inner
def _is_among(targets: np.ndarray, node: int) -> bool:
    found = False
    for target in targets:
        found |= target == node
    return found


@jit
def _weigh(
    links: _Links,
    usual: np.ndarray,
    graph_weights: np.ndarray,
    settings: DiffusionSettings,
    degrees: np.ndarray,
) -> None:
    """Turn distances into weights. A link acts both ways, so each half of a mutual pair gets half of the weight."""
    n_graphs, n_nodes, n_neighbors = links.targets.shape
    for graph in range(n_graphs):
        for node in range(n_nodes):
            for place in range(n_neighbors):
                target = links.targets[graph, node, place]
                distance = links.values[graph, node, place]
                relative = 2 * distance / (usual[graph, node] + usual[graph, target]) if distance else 0.0
                share = 0.5 if _is_among(links.targets[graph, target], node) else settings.one_way
                weight = graph_weights[graph] * share * math.exp(-settings.sharpness * relative)
                links.values[graph, node, place] = weight if distance < np.inf else 0.0
                degrees[node] += links.values[graph, node, place]
                degrees[target] += links.values[graph, node, place]


@jit
def _spread(
    links: _Links,
    degrees: np.ndarray,
    settings: DiffusionSettings,
    current: np.ndarray,
    following: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Sum the steps of a damped random walk. `current` holds each node's probability over its degree."""
    n_graphs, n_nodes, n_neighbors = links.targets.shape
    current[-1] = 1.0
    for _ in range(settings.n_steps):
        for graph in range(n_graphs):
            for node in range(n_nodes):
                own = current[node]
                arriving = 0.0
                for place in range(n_neighbors):
                    target = np.uintp(links.targets[graph, node, place])
                    arriving += links.values[graph, node, place] * current[target]
                    following[target] += links.values[graph, node, place] * own
                following[node] += arriving
        for node in range(n_nodes):
            current[node] = settings.damping * following[node] / degrees[node] if degrees[node] else 0.0
            scores[node] += current[node]
            following[node] = 0.0
