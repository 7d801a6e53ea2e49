import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph

from fhdgpu.backends.host import components


@pytest.mark.parametrize("n_edges", [0, 20, 60, 400])
def test_components_are_numbered_as_scipy_numbers_them(rng, n_edges):
    edges = rng.integers(100, size=(2, n_edges), dtype=np.int32)
    graph = coo_array((np.ones(n_edges), tuple(edges)), (100, 100))
    assert components(edges, 100).tolist() == csgraph.connected_components(graph, directed=False)[1].tolist()
