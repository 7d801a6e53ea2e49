"""The connected components of a graph."""

import numpy as np

from fhdgpu.runtime.graphs import components


def test_components_are_numbered_in_the_order_of_their_lowest_vertices():
    edges = np.array([[5, 4, 3, 3], [0, 1, 4, 4]])
    assert components(edges, 6).tolist() == [0, 1, 2, 1, 1, 0]


def test_without_edges_every_vertex_is_its_own_component():
    no_edges = np.zeros((2, 0), np.int64)
    assert components(no_edges, 3).tolist() == [0, 1, 2]
    assert components(no_edges, 0).tolist() == []
