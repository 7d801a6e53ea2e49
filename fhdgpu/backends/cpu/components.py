"""The connected components of a graph."""

import numpy as np

from .jit import jit
from .union_find import find, join


def components(edges: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` vertices, its component under the (2, edges) links, numbered by lowest vertex."""
    numbers = np.empty(count, np.int64)
    _number(np.ascontiguousarray(edges, np.int64), np.arange(count), numbers)
    return numbers


@jit
def _number(edges: np.ndarray, parents: np.ndarray, numbers: np.ndarray) -> None:
    for edge in range(edges.shape[1]):
        join(parents, edges[0, edge], edges[1, edge])
    count = 0
    for vertex in range(len(parents)):
        root = find(parents, vertex)
        if root == vertex:
            numbers[vertex] = count
            count += 1
        else:
            numbers[vertex] = numbers[root]
