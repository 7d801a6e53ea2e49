"""Connecting to a Dask cluster whose workers share the coordinator's storage, and describing files on it."""

import functools
import importlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..backends import ALL_GPUS, DeviceError, names_a_gpu, own_device, resolve_device, split_into_batches
from ..descriptors import Descriptor
from ..images import SECONDS_PER_BYTE
from ..inputs import Entry
from ..store import Shard, StoreError
from .results import describe, write_shards

_TASK_SECONDS = 2.0  # of one core: what a lost worker takes with it


def _needed(module: str, advice: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise DeviceError(f"This needs {module}, which is not installed. {advice}") from None


@contextmanager
def connected(scheduler: Any, device: str) -> Iterator[Any]:
    """A client for an address, a client, or the device "cuda:all"; else None."""
    if scheduler is None and device == ALL_GPUS:
        resolve_device(own_device(device))
        cluster = _needed("dask_cuda", "Run `pip install dask-cuda`.").LocalCUDACluster(
            dashboard_address=None
        )
        with cluster, cluster.get_client() as client:
            yield client
    elif isinstance(scheduler, str):
        with _needed("distributed", "Install fhdgpu's extra: `pip install '.[dask]'`.").Client(
            scheduler, set_as_default=False
        ) as client:
            yield client
    else:
        yield scheduler


def _count_slots(client: Any) -> int:
    return max(sum(client.nthreads().values()), 1)


def _in_order(client: Any, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
    """Only a few tasks ahead, so that the scheduler never holds the whole job."""
    ahead = 3 * _count_slots(client)
    futures: deque[Any] = deque()
    try:
        for arguments in calls:
            # In a partial, Dask does not search the arguments for tasks.
            futures.append(client.submit(functools.partial(function, *arguments), pure=False))
            if len(futures) > ahead:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        client.cancel(list(futures))


def worker_threads(device: str) -> int:
    """A CPU worker runs a task on each of its threads; a GPU's one task decodes on many."""
    return -1 if names_a_gpu(device) else 1


def _describe_and_write(
    descriptor: Descriptor, entries: Sequence[Entry], store: Path, root: str
) -> tuple[list[Shard], list[Shard]]:
    if not store.is_dir():
        raise StoreError(
            f"A worker does not see {store}. Workers need the images and the store under the same paths."
        )
    return write_shards(store, root, entries, describe(descriptor, entries))


def describe_on_cluster(
    client: Any, descriptor: Descriptor, entries: Sequence[Entry], store: Path, root: str
) -> Iterator[tuple[Sequence[Entry], tuple[list[Shard], list[Shard]]]]:
    """Runs of entries, in order, each with the shards that a worker wrote for it."""
    descriptor.set_params(n_jobs=worker_threads(descriptor.device))
    sizes = np.array([entry.file.size for entry in entries])
    costs = ((sizes * SECONDS_PER_BYTE + descriptor._seconds_per_image) * 1e6).astype(np.int64)
    longest = _TASK_SECONDS * 1e6 * (10 if descriptor.n_jobs == -1 else 1)
    pieces = split_into_batches(costs, min(longest, costs.sum() / (4 * _count_slots(client))))
    done = _in_order(
        client,
        _describe_and_write,
        ((descriptor, entries[piece], store.absolute(), root) for piece in pieces),
    )
    return zip((entries[piece] for piece in pieces), done, strict=False)
