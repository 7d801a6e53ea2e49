"""Re-ranking each query's nearest rows by diffusion over their neighbor graph. docs/method.md describes it.

A query's result depends on its own candidates alone, so its cost does not grow with the index. Queries whose candidates
overlap share one table of distances, which saves time and changes no result.
"""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backends import map_threads, to_host, use_device
from ..backends.host import DiffusionSettings, NeighborGraphs
from ..distances import SECONDS_PER_TERM, Comparator
from ..parameters import check_range
from .part_distances import PartDistances

if TYPE_CHECKING:
    from .index import Index

DEFAULT_DEPTH = 1000
MAX_DEPTH = 4000  # the tables among this many rows take 64 MB for each part

# These were tuned for the retrieval scores of the default descriptor on Leeds Butterfly and MPEG-7.
_SETTINGS = DiffusionSettings(n_neighbors=12, sharpness=2.0, one_way=0.1, n_steps=20, damping=0.95)
#: A part that makes up less of the distance than this, such as a silhouette's texture, is mostly noise.
_FULL_SHARE = 0.05

_QUERIES_AT_ONCE = 4096
_SHARED_ROWS = 3072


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
    """Return the fields of `Neighbors` on the host, with the first `depth` neighbors of each query reordered.

    `find(own, count)` returns the vectors of a slice of the queries, and their `count` nearest `Neighbors`.
    `options` are those of `Comparator`.
    """
    check_range("k", k, 1, math.inf, whole=True)
    comparator = Comparator(index.metric, index.width, **options)
    chunks = []
    for first in range(0, max(n_queries, 1), _QUERIES_AT_ONCE):
        queries, found = find(slice(first, first + _QUERIES_AT_ONCE), max(int(k), depth))
        fields = [to_host(field) for field in found]
        distances, ids = (field[:, :depth] for field in fields[:2])
        # Copies of the query stay first and out of the graph, so a stored query fares like one from outside.
        scores = np.full(fields[0].shape, -1.0)
        scores[:, :depth] = _diffuse(index, comparator, to_host(queries), np.where(distances > 0, ids, -1))
        # The nearest other row keeps its place too: it names a query better than diffusion's first choice does.
        n_copies = np.count_nonzero(fields[0] == 0, axis=1)
        scores[np.arange(fields[0].shape[1]) <= n_copies[:, None]] = np.inf
        order = np.argsort(-scores, axis=1, kind="stable")[:, : int(k)]
        chunks.append([np.take_along_axis(field, order, axis=1) for field in fields])
    return [np.concatenate(field) for field in zip(*chunks, strict=True)]


def _diffuse(
    index: "Index", comparator: Comparator, queries: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """Return a score for each of the (queries, depth) candidates, or −1 where the id is −1."""
    scores = np.full(candidates.shape, -1.0)
    for group, ids in _overlapping_groups(candidates):
        seconds = len(ids) ** 2 * comparator.work * SECONDS_PER_TERM / 4
        with use_device(index.device, None, seconds) as backend:
            parts = PartDistances(backend, comparator, index.n_jobs)
            rows = index.vectors(ids)
            among = _tables(parts, None, rows)
            from_queries = _tables(parts, queries[group], rows)
        scores[group] = _diffuse_group(among, from_queries, ids, candidates[group], index.n_jobs)
    return scores


def _tables(parts: PartDistances, queries: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """Return the distances of the whole vector and then, if there are several, of each part."""
    n_queries = len(rows if queries is None else queries)
    tables = np.empty((len(parts) + (len(parts) > 1), n_queries, len(rows)), np.float32)
    with np.errstate(over="ignore"):
        parts.fill(queries, rows, tables[-len(parts) :])
        if len(parts) > 1:
            tables[1:].sum(axis=0, out=tables[0])
    return tables


def _diffuse_group(
    among: np.ndarray, from_queries: np.ndarray, ids: np.ndarray, candidates: np.ndarray, n_jobs: int | None
) -> list[np.ndarray]:
    """Score the candidates of the queries that share the rows `ids`."""
    graphs = NeighborGraphs(among, _SETTINGS)

    def score(query: int) -> np.ndarray:
        places = np.argsort(candidates[query])[np.count_nonzero(candidates[query] < 0) :]
        members = np.searchsorted(ids, candidates[query, places])
        from_query = np.ascontiguousarray(from_queries[:, query, members])
        totals = from_query.sum(axis=1, dtype=np.float64)
        weights = np.ones(len(totals))
        if 0 < totals[0] < np.inf:
            weights = np.minimum(totals / totals[0] / _FULL_SHARE, 1) ** 2
        scores = np.full(candidates.shape[1], -1.0)
        scores[places] = graphs.diffuse(members, from_query, weights)
        return scores

    return list(map_threads(score, range(len(candidates)), n_jobs))


def _overlapping_groups(candidates: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield groups of queries, with their candidates' ids in order, for which one table is cheaper than one each."""
    waiting = np.flatnonzero((candidates >= 0).any(axis=1))
    # The extra last place stands for the id −1, which is never new.
    is_held = np.zeros(candidates.max(initial=0) + 2, bool)
    is_held[-1] = True
    depth = candidates.shape[1]
    while len(waiting):
        is_held[candidates[waiting[0]]] = True
        n_held = np.count_nonzero(candidates[waiting[0]] >= 0)
        n_new = np.count_nonzero(~is_held[candidates[waiting]], axis=1)
        order = np.argsort(n_new, kind="stable")
        n_joined = 0
        for query in waiting[order]:
            own = candidates[query]
            grown = n_held + np.count_nonzero(~is_held[own])
            if (grown > n_held and grown > _SHARED_ROWS) or grown**2 > (n_joined + 1) * depth**2:
                break
            is_held[own] = True
            n_held = grown
            n_joined += 1
        ids = np.flatnonzero(is_held[:-1])
        yield waiting[order[:n_joined]], ids
        is_held[ids] = False
        waiting = waiting[order[n_joined:]]
