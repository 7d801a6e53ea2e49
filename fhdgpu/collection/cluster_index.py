"""Searching a store on a Dask cluster."""

import functools
import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..distances import as_rows
from ..runtime import offsets_of, own_device, to_host
from ..search import Index, Neighbors, find_reranked, rerank_depth
from ..store import Manifest, Store, as_store
from .cluster import worker_threads


@functools.lru_cache(maxsize=64)
def _index_of(path: Path, manifest: Manifest, device: str) -> Index:
    """Return an index of the shards that a manifest lists. A worker keeps it for later searches."""
    return Store(path, manifest).index(device=device, n_jobs=worker_threads(device))


def _search_shards(
    path: Path, manifest: Manifest, device: str, queries: np.ndarray, k: int, options: dict[str, Any]
) -> Neighbors:
    """Search the shards that a manifest lists. This is the task that a worker runs."""
    return _index_of(path, manifest, device).search(queries, k, **options)


class ClusterIndex:
    """An index that searches a store on a Dask cluster, where each worker takes some of the shards.

    Its results equal those of `store.index()`.

    Parameters
    ----------
    store : Store or path
        The store, under a path that the workers see too.
    client : dask.distributed.Client
        The cluster to search on.
    device : {"auto", "cpu", "cuda"}
        The device that each worker uses.

    Attributes
    ----------
    store : Store
        The store, as it stood when the index was made.

    Examples
    --------
    >>> from dask.distributed import LocalCluster
    >>> from PIL import Image
    >>> import fhdgpu
    >>> for color in ("blue", "red"):
    ...     Image.new("RGB", (32, 32), color).save(f"{color}.png")
    >>> store = fhdgpu.extract(["blue.png", "red.png"], "cluster.fhd", fhdgpu.ColorHistogram(object="whole"))
    >>> cluster = LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None)
    >>> with cluster, cluster.get_client() as client:
    ...     fhdgpu.ClusterIndex(store, client).search(store.vectors(), k=1).ids
    array([[0],
           [1]])
    """

    def __init__(self, store: Any, client: Any, *, device: str = "auto") -> None:
        self.store = as_store(store)
        self.client = client
        self.device = own_device(device)

    def __len__(self) -> int:
        return len(self.store)

    def search(self, queries: Any, k: int = 10, *, rerank: bool | int = False, **options: Any) -> Neighbors:
        """Find each query's nearest rows, as `Index.search` does.

        Parameters
        ----------
        queries : (queries, width) array
            The vectors to search for.
        k : int
            The number of neighbors for each query.
        rerank : bool or int
            As in `Index.search`. The cluster finds the candidates, and this process reorders them.
        **options
            The other options of `Index.search`.

        Returns
        -------
        Neighbors
            The results, as NumPy arrays.
        """
        vectors = to_host(as_rows(queries, "queries"))
        local_index = self.store.index(device="cpu")
        # A worker's index may be older than the store's tuning.
        options = local_index.comparison(**options)
        depth = rerank_depth(rerank)
        if not depth:
            return self._search_on_workers(vectors, k, options)

        def find_candidates(batch: slice, count: int) -> tuple[np.ndarray, Neighbors]:
            return vectors[batch], self._search_on_workers(vectors[batch], count, options)

        distance_options = {name: options[name] for name in options.keys() - {"max_distance", "shortlist"}}
        return Neighbors(
            *find_reranked(local_index, distance_options, find_candidates, len(vectors), k, depth)
        )

    def _search_on_workers(self, queries: np.ndarray, k: int, options: dict[str, Any]) -> Neighbors:
        """Give each worker thread a range of consecutive shards to search, and merge the results."""
        manifest = self.store.manifest
        threads_by_worker = sorted(self.client.nthreads().items())
        # An address for each thread. While the cluster has no workers, one task goes to whichever comes (None).
        workers = [address for address, threads in threads_by_worker for _ in range(threads)] or [None]
        bounds = np.unique(np.linspace(0, len(manifest.shards), len(workers) + 1).astype(int)).tolist()
        shard_ranges = [manifest.shards[start:stop] for start, stop in itertools.pairwise(bounds)] or [()]
        path = self.store.path.absolute()
        futures = []
        for shards, worker in zip(shard_ranges, workers, strict=False):
            task_manifest = replace(manifest, shards=shards, skipped=())
            task = functools.partial(_search_shards, path, task_manifest, self.device, queries, k, options)
            # A range goes to the same worker each time, which has it in memory, unless that worker is lost.
            futures.append(
                self.client.submit(task, pure=False, workers=worker, allow_other_workers=worker is not None)
            )
        first_ids = offsets_of([sum(shard.n_live for shard in shards) for shards in shard_ranges])
        return _merge_neighbors(self.client.gather(futures), first_ids, k)


def _merge_neighbors(results: list[Neighbors], first_ids: np.ndarray, k: int) -> Neighbors:
    """Return the k nearest rows among the results for several ranges of rows, which start at `first_ids`."""
    # Each result counts ids from the start of its own range. The id −1 means no neighbor, and stays.
    renumbered = [
        replace(result, ids=np.where(result.ids < 0, -1, result.ids + first_id))
        for result, first_id in zip(results, first_ids, strict=False)
    ]
    # The ranges are in order, so a stable sort breaks ties by id.
    order = np.argsort(np.hstack([result.distances for result in renumbered]), axis=1, kind="stable")[:, :k]
    fields = (np.hstack(field) for field in zip(*renumbered, strict=True))
    return Neighbors(*(np.take_along_axis(field, order, axis=1) for field in fields))
