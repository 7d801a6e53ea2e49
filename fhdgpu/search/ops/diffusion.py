"""Diffusion (personalized PageRank) from one query over the summed neighbor graphs of its candidates."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.cpu.jit import inline, inner, jit

#: Each row lists this many times the neighbors that it needs, since not all of them are among a query's candidates.
_SPARE_FACTOR = 6

# These were tuned for the default descriptor's retrieval scores on Leeds Butterfly and MPEG-7.
N_NEIGHBORS = 12  # links from each node in each graph
SHARPNESS = 2.0  # a link's weight is exp(−sharpness · distance / the mean length of its ends' links)
ONE_WAY = 0.1  # the fraction of its weight that a link keeps if only one end chose it
N_STEPS = 20
DAMPING = 0.95  # the fraction of the score that moves on at each step


class _Links(NamedTuple):
    """Each node's links, nearest first, as (..., nodes, neighbors) arrays. A query is the last node."""

    targets: np.ndarray
    values: np.ndarray  # distances at first, then weights


class NeighborGraphs:
    """Several k-nearest-neighbor graphs over the same rows, for any subset of them that a query joins.

    `tables` is (graphs, rows, rows) float32 distances.
    """

    def __init__(self, tables: np.ndarray) -> None:
        self._tables = tables
        # A subset usually holds enough of each row's nearest rows, and then its distances need no scan.
        n_graphs, n_rows, _ = tables.shape
        n_listed = min(_SPARE_FACTOR * N_NEIGHBORS, n_rows - 1)
        shape = (n_graphs, n_rows, n_listed)
        self._nearest = _Links(np.empty(shape, np.int32), np.empty(shape, np.float32))
        if n_listed:
            _list_nearest(tables, np.arange(n_rows), self._nearest)

    def diffuse(self, members: np.ndarray, from_query: np.ndarray, graph_weights: np.ndarray) -> np.ndarray:
        """Return how much of the query's score reaches each member, for each unit of that member's degree.

        `members` lists the rows that take part, in increasing order, and `from_query` is (graphs, members) float32
        distances. This is personalized PageRank on the weighted sum of the graphs.
        """
        n_nodes = len(members) + 1
        # The members are the nodes from 0 on, and the query is the last. `nodes` has each row's node, or −1.
        nodes = np.full(self._tables.shape[1], -1)
        nodes[members] = np.arange(len(members))
        graphs = np.flatnonzero(graph_weights)
        shape = (len(graphs), n_nodes, min(N_NEIGHBORS, len(members)))
        links = _Links(np.empty(shape, np.int32), np.empty(shape, np.float32))
        for place, graph in enumerate(graphs):
            nearest = _Links(self._nearest.targets[graph], self._nearest.values[graph])
            own = _Links(links.targets[place], links.values[place])
            _choose_neighbors(self._tables[graph], nearest, from_query[graph], members, nodes, own)
        degrees, scores, current, following = np.zeros((4, n_nodes))
        mean_lengths = links.values.mean(axis=2, dtype=np.float64)
        _weigh_links(links, mean_lengths, graph_weights[graphs], degrees)
        _spread(links, degrees, current, following, scores)
        return scores[:-1]


@inline
def _insert(targets: np.ndarray, distances: np.ndarray, target: int, distance: float) -> None:
    """Insert a neighbor into a list that is sorted by distance, dropping the last entry, which must be farther."""
    place = len(targets) - 1
    while place > 0 and distances[place - 1] > distance:
        targets[place] = targets[place - 1]
        distances[place] = distances[place - 1]
        place -= 1
    targets[place] = target
    distances[place] = distance


@inner
def _find_nearest(
    row: np.ndarray, members: np.ndarray, own: int, targets: np.ndarray, distances: np.ndarray
) -> None:
    """Write the members that are nearest to the member at position `own` into `targets` and `distances`.

    `row` holds the distances from that member to all rows. Members are given by their positions in `members`, and
    ties go to the first.
    """
    # A place that stays empty, because distances overflowed, links the node to itself.
    targets[:] = own
    distances[:] = np.inf
    threshold = distances[-1]
    for other in range(len(members)):
        distance = row[np.uintp(members[other])]
        if distance < threshold and other != own:
            _insert(targets, distances, other, distance)
            threshold = distances[-1]


@jit
def _list_nearest(tables: np.ndarray, rows: np.ndarray, nearest: _Links) -> None:
    """Write each row's nearest other rows in each table into `nearest`. `rows` counts from 0."""
    for graph in range(len(tables)):
        for row in range(len(rows)):
            _find_nearest(
                tables[graph, row], rows, row, nearest.targets[graph, row], nearest.values[graph, row]
            )


@jit
def _choose_neighbors(
    table: np.ndarray,
    nearest: _Links,
    from_query: np.ndarray,
    members: np.ndarray,
    nodes: np.ndarray,
    links: _Links,
) -> None:
    """Write each member's and the query's nearest nodes in one graph into `links`.

    `table` and `nearest` cover all rows. `nodes` has each row's position in `members`, or −1.
    """
    # The query is the last node. Its links start as empty places: to itself, at an infinite distance.
    query = len(members)
    links.targets[query] = query
    links.values[query] = np.inf
    for node in range(query):
        row = members[node]
        targets = links.targets[node]
        distances = links.values[node]
        # Take the row's listed neighbors that are members. If there are too few, go through all members.
        count = 0
        for place in range(nearest.targets.shape[1]):
            if count == len(targets):
                break
            targets[count] = nodes[nearest.targets[row, place]]
            distances[count] = nearest.values[row, place]
            count += targets[count] >= 0
        if count < len(targets):
            _find_nearest(table[row], members, node, targets, distances)
        # The query may be among the node's nearest, and the node among the query's.
        if from_query[node] < distances[-1]:
            _insert(targets, distances, query, from_query[node])
        if from_query[node] < links.values[query, -1]:
            _insert(links.targets[query], links.values[query], node, from_query[node])


@inner
def _is_among(targets: np.ndarray, node: int) -> bool:
    """Return whether a node is among the targets. Without an early exit, the loop is vectorized."""
    found = False
    for target in targets:
        found |= target == node
    return found


@jit
def _weigh_links(
    links: _Links, mean_lengths: np.ndarray, graph_weights: np.ndarray, degrees: np.ndarray
) -> None:
    """Replace the links' distances by weights, and add each weight to the `degrees` of both its ends.

    `mean_lengths` is the (graphs, nodes) mean distance of a node's links. A link acts both ways, so each link of a
    mutual pair gets half of the weight.
    """
    n_graphs, n_nodes, n_neighbors = links.targets.shape
    for graph in range(n_graphs):
        for node in range(n_nodes):
            for place in range(n_neighbors):
                target = links.targets[graph, node, place]
                distance = links.values[graph, node, place]
                # The link's length, relative to the mean length of the links at its two ends.
                relative = (
                    2 * distance / (mean_lengths[graph, node] + mean_lengths[graph, target])
                    if distance
                    else 0.0
                )
                fraction = 0.5 if _is_among(links.targets[graph, target], node) else ONE_WAY
                weight = graph_weights[graph] * fraction * math.exp(-SHARPNESS * relative)
                links.values[graph, node, place] = weight if distance < np.inf else 0.0
                degrees[node] += links.values[graph, node, place]
                degrees[target] += links.values[graph, node, place]


@jit
def _spread(
    links: _Links, degrees: np.ndarray, current: np.ndarray, following: np.ndarray, scores: np.ndarray
) -> None:
    """Add each step of a damped random walk from the query, which is the last node, to `scores`.

    `current` and `following` start as zeros. `current` holds each node's probability divided by its degree, and
    `following` collects the next step's probabilities.
    """
    n_graphs, n_nodes, n_neighbors = links.targets.shape
    current[-1] = 1.0
    for _ in range(N_STEPS):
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
            current[node] = DAMPING * following[node] / degrees[node] if degrees[node] else 0.0
            scores[node] += current[node]
            following[node] = 0.0
