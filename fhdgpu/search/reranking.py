"""Re-ranking each query's nearest rows by diffusion over their neighbor graph.

A query's result depends on its own candidates alone, so its cost does not grow with the index. Queries whose candidates
overlap share one table of distances, which saves time and changes no result.

The query and its nearest rows are the nodes of a graph; no other row takes part. Each named part of the descriptor,
in its own best pose, links each node to its 12 nearest, and so does the sum of the parts. With matched layers or
`invariance="mode"` there is only the whole vector. A link weighs exp(−2 d / s), where s is the mean length of its
ends' links, and a tenth of that if only one end chose it. A part that makes up under 5% of the distance counts less.

Rows are ordered by personalized PageRank from the query (20 steps, damping 0.95), divided by their degree. Exact
copies of the query, and then the nearest other row, stay first. Distances come from the chosen device; the walk runs
on the CPU.
"""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..distances import Comparator
from ..parameters import check_range
from ..runtime import map_threads, to_host, use_device
from .part_distances import PartDistances

if TYPE_CHECKING:
    from .index import Index

DEFAULT_DEPTH = 1000
MAX_DEPTH = 4000  # the tables among this many rows take 64 MB for each part

#: A part that makes up a smaller fraction of the distance, such as a silhouette's texture, is mostly noise.
_FULL_WEIGHT_FRACTION = 0.05

_QUERIES_AT_ONCE = 4096
#: The most candidates in a table that several queries share.
_MAX_SHARED_ROWS = 3072


def rerank_depth(rerank: Any) -> int:
    """Return how many candidates the argument `rerank` asks to reorder; 0 for none."""
    if isinstance(rerank, bool | np.bool_):
        return DEFAULT_DEPTH if rerank else 0
    if not (isinstance(rerank, int | np.integer) and 2 <= int(rerank) <= MAX_DEPTH):
        raise ValueError(f"`rerank` must be True, False or a depth from 2 to {MAX_DEPTH:,}, not {rerank!r}.")
    return int(rerank)


def find_reranked(
    index: "Index",
    options: dict[str, Any],
    find: Callable[[slice, int], tuple[np.ndarray, Any]],
    n_queries: int,
    k: int,
    depth: int,
) -> list[np.ndarray]:
    """Return the arrays of `Neighbors` on the host, with the first `depth` neighbors of each query reordered.

    `find(batch, count)` returns the vectors of a slice of the queries, and their `count` nearest `Neighbors`.
    `options` are those of `Comparator`.
    """
    check_range("k", k, 1, math.inf, whole=True)
    k = int(k)
    comparator = Comparator(index.metric, index.width, **options)
    batches = []
    for first in range(0, max(n_queries, 1), _QUERIES_AT_ONCE):
        queries, found = find(slice(first, first + _QUERIES_AT_ONCE), max(k, depth))
        arrays = [to_host(array) for array in found]
        distances, ids, _angles, _mirrored = arrays

        # Copies of the query stay first and out of the graph, so a stored query fares like one from outside.
        # The id −1 means no candidate, and its score of −1 sorts after all others.
        candidates = np.where(distances > 0, ids, -1)[:, :depth]
        scores = np.full(ids.shape, -1.0)
        scores[:, :depth] = _diffusion_scores(index, comparator, to_host(queries), candidates)
        # The nearest other row keeps its place too: it names a query better than diffusion's first choice does.
        n_copies = np.count_nonzero(distances == 0, axis=1)
        scores[np.arange(ids.shape[1]) <= n_copies[:, None]] = np.inf

        order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        batches.append([np.take_along_axis(array, order, axis=1) for array in arrays])
    return [np.concatenate(arrays) for arrays in zip(*batches, strict=True)]


def _diffusion_scores(
    index: "Index", comparator: Comparator, queries: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """Return a score for each of the (queries, depth) candidate ids, or −1 where the id is −1.

    The score is how much of a random walk from the query reaches the candidate, in the graph that links each
    candidate to its nearest others. A higher score ranks first.
    """
    scores = np.full(candidates.shape, -1.0)
    for batch, ids in _overlapping_batches(candidates):
        with use_device(index.device) as backend:
            parts = PartDistances(backend, comparator, index.n_jobs)
            rows = index.vectors(ids)
            among_rows = _distance_tables(parts, None, rows)
            from_queries = _distance_tables(parts, queries[batch], rows)
        scores[batch] = _score_batch(among_rows, from_queries, ids, candidates[batch], index.n_jobs)
    return scores


def _distance_tables(parts: PartDistances, queries: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """Return (tables, queries, rows) distances: of the whole vector, and then of each part if there are several.

    Without queries, the rows are compared with each other.

    A part is a named range of a vector's columns, such as "color". The whole vector's table is the sum of theirs.
    """
    n_queries = len(rows if queries is None else queries)
    has_several_parts = len(parts) > 1
    tables = np.empty((len(parts) + has_several_parts, n_queries, len(rows)), np.float32)
    with np.errstate(over="ignore"):
        parts.fill(queries, rows, tables[-len(parts) :])
        if has_several_parts:
            tables[1:].sum(axis=0, out=tables[0])
    return tables


def _score_batch(
    among_rows: np.ndarray,
    from_queries: np.ndarray,
    ids: np.ndarray,
    candidates: np.ndarray,
    n_jobs: int | None,
) -> list[np.ndarray]:
    """Return the diffusion scores of each query's candidates, all of which are among the sorted `ids`.

    `among_rows` and `from_queries` are the `_distance_tables` for the rows with those ids.
    """
    from .ops.diffusion import NeighborGraphs

    graphs = NeighborGraphs(among_rows)

    def score_query(query: int) -> np.ndarray:
        # Take the query's candidates in the order of their ids, without the −1s, which sort first.
        n_missing = np.count_nonzero(candidates[query] < 0)
        places = np.argsort(candidates[query])[n_missing:]
        members = np.searchsorted(ids, candidates[query, places])
        from_query = np.ascontiguousarray(from_queries[:, query, members])

        # Each table gives a graph, whose weight falls if its part makes up little of the whole distance.
        totals = from_query.sum(axis=1, dtype=np.float64)
        whole_total = totals[0]
        graph_weights = np.ones(len(totals))
        if 0 < whole_total < np.inf:
            graph_weights = np.minimum(totals / whole_total / _FULL_WEIGHT_FRACTION, 1) ** 2

        scores = np.full(candidates.shape[1], -1.0)
        scores[places] = graphs.diffuse(members, from_query, graph_weights)
        return scores

    return list(map_threads(score_query, range(len(candidates)), n_jobs))


def _overlapping_batches(candidates: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of queries for which one table of distances is cheaper than one each, with their candidates.

    `candidates` is (queries, depth) ids, with −1 for none. Each batch comes as the queries' numbers and the sorted
    ids of all their candidates. It starts from one query, and greedily adds those that bring the fewest new rows.
    """
    depth = candidates.shape[1]
    waiting = np.flatnonzero((candidates >= 0).any(axis=1))
    # Whether each id is in the batch's table. The extra last entry stands for the id −1, which is never new.
    is_held = np.zeros(candidates.max(initial=0) + 2, bool)
    is_held[-1] = True
    while len(waiting):
        seed_candidates = candidates[waiting[0]]
        is_held[seed_candidates] = True
        n_held = np.count_nonzero(seed_candidates >= 0)
        n_new = np.count_nonzero(~is_held[candidates[waiting]], axis=1)
        waiting = waiting[np.argsort(n_new, kind="stable")]
        n_joined = 0
        for query in waiting:
            n_with_query = n_held + np.count_nonzero(~is_held[candidates[query]])
            is_too_large = n_with_query > n_held and n_with_query > _MAX_SHARED_ROWS
            costs_more_than_separate_tables = n_with_query**2 > (n_joined + 1) * depth**2
            if is_too_large or costs_more_than_separate_tables:
                break
            is_held[candidates[query]] = True
            n_held = n_with_query
            n_joined += 1
        ids = np.flatnonzero(is_held[:-1])
        yield waiting[:n_joined], ids
        is_held[ids] = False
        waiting = waiting[n_joined:]
