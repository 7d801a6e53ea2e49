"""Search on a Dask cluster."""

import functools
import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..backends import offsets_of, own_device, to_host
from ..distances import as_rows
from ..search import Index, Neighbors, find_reranked, rerank_depth
from ..store import Manifest, Store, as_store
from .cluster import worker_threads


@functools.lru_cache(maxsize=64)
def _index_of(path: Path, manifest: Manifest, device: str) -> Index:
    return Store(path, manifest).index(device=device, n_jobs=worker_threads(device))


def _search_part(
    path: Path, manifest: Manifest, device: str, queries: np.ndarray, k: int, options: dict[str, Any]
) -> Neighbors:
    return _index_of(path, manifest, device).search(queries, k, **options)


class ClusterIndex:
    """Searches a store on a Dask cluster: each worker takes some shards. Results equal `store.index()`'s.

    Parameters
    ----------
    store : Store or path
        Under a path that the workers see too.
    client : dask.distributed.Client
    device : "auto", "cpu" or "cuda"
        On each worker.
    """

    def __init__(self, store: Any, client: Any, *, device: str = "auto") -> None:
        self.store = as_store(store)
        self.client, self.device = client, own_device(device)

    def __len__(self) -> int:
        return len(self.store)

    def search(self, queries: Any, k: int = 10, *, rerank: bool | int = False, **options: Any) -> Neighbors:
        """As `Index.search`, with NumPy results. The cluster finds the rows that `rerank` reorders here."""
        rows, manifest = to_host(as_rows(queries, "queries")), self.store.manifest
        if depth := rerank_depth(rerank):

            def find(own: slice, count: int) -> tuple[np.ndarray, Neighbors]:
                return rows[own], self.search(rows[own], count, **options)

            comparing = {name: options[name] for name in options.keys() - {"max_distance", "shortlist"}}
            return Neighbors(
                *find_reranked(self.store.index(device="cpu"), comparing, find, len(rows), k, depth)
            )
        workers = sorted(self.client.nthreads().items())
        slots = [address for address, threads in workers for _ in range(threads)] or [None]
        cuts = np.unique(np.linspace(0, len(manifest.shards), len(slots) + 1).astype(int)).tolist()
        parts = [manifest.shards[low:high] for low, high in itertools.pairwise(cuts)] or [()]
        tasks = (
            functools.partial(
                _search_part,
                self.store.path.absolute(),
                replace(manifest, shards=part, skipped=()),
                self.device,
                rows,
                k,
                options,
            )
            for part in parts
        )
        # A part goes to the same worker each time, which has it in memory; to another if that one is lost.
        futures = [
            self.client.submit(task, pure=False, workers=slot, allow_other_workers=slot is not None)
            for task, slot in zip(tasks, slots, strict=False)
        ]
        firsts = offsets_of([sum(shard.n_live for shard in part) for part in parts])
        found = [
            replace(one, ids=np.where(one.ids < 0, -1, one.ids + first))
            for one, first in zip(self.client.gather(futures), firsts, strict=False)
        ]
        columns = [np.hstack(column) for column in zip(*found, strict=True)]
        order = np.argsort(columns[0], axis=1, kind="stable")[:, :k]  # parts are in the order of their ids
        return Neighbors(*(np.take_along_axis(column, order, axis=1) for column in columns))
