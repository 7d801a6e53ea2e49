"""Connected components of a graph that is given as a list of edges."""

import numpy as np


def components(edges: np.ndarray, n_vertices: int) -> np.ndarray:
    """Return the int64 component number of each vertex of an undirected graph with these (2, edges) edges.

    Components are numbered from 0 in the order of their lowest vertices.
    """
    # SciPy's graph routines are slow to import, and most commands never need them.
    from scipy.sparse import csgraph, csr_array

    # Detection calls this dozens of times for a scene, and SciPy's own conversion to CSR would take most of the time.
    order = np.argsort(edges[0], kind="stable")
    row_starts = np.searchsorted(edges[0][order], np.arange(n_vertices + 1)).astype(np.int32)
    graph = csr_array(
        (np.ones(len(order)), edges[1][order].astype(np.int32), row_starts), (n_vertices, n_vertices)
    )
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)
