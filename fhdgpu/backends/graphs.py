"""Connected components of a graph that is given as a list of edges."""

import numpy as np


def components(edges: np.ndarray, n_vertices: int) -> np.ndarray:
    """Return the int64 component number of each vertex of an undirected graph with these (2, edges) edges.

    Components are numbered from 0 in the order of their lowest vertices.
    """
    # SciPy's graph routines are slow to import, and most commands never need them.
    from scipy.sparse import csgraph, csr_array

    graph = csr_array((np.ones(edges.shape[1]), (edges[0], edges[1])), (n_vertices, n_vertices))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)
