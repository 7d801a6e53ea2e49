"""Connecting to a Dask cluster whose workers share the coordinator's storage, and describing files on it."""

import functools
import importlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..descriptors import Descriptor
from ..images import SECONDS_PER_BYTE
from ..inputs import Entry
from ..runtime import ALL_GPUS, DeviceError, names_a_gpu, own_device, resolve_device, split_into_batches
from ..store import StoreError
from .describing import describe
from .results import NewShards, write_shards

_TASK_SECONDS = 2.0  # A task takes one core this long, which is the work that a lost worker takes with it.
_GPU_TASK_FACTOR = 10  # A GPU worker gets tasks that are this many times larger.
_TASKS_PER_THREAD = 4  # Even a small job has this many tasks for each thread, so that all end together.
_TASKS_AHEAD = 3  # This many tasks for each thread are submitted before their results are needed.


def _import_optional(module: str, advice: str) -> Any:
    """Import an optional dependency, or raise a DeviceError that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise DeviceError(f"This needs {module}, which is not installed. {advice}") from None


@contextmanager
def connected(scheduler: Any, device: str) -> Iterator[Any]:
    """Provide the Dask client to work with, or None if the work stays in this process.

    `scheduler` is an address, a client or None. With None, the device "cuda:all" starts a local cluster that has
    a worker for each GPU.
    """
    if scheduler is None and device == ALL_GPUS:
        resolve_device(own_device(device))
        dask_cuda = _import_optional("dask_cuda", "Run `pip install dask-cuda`.")
        with dask_cuda.LocalCUDACluster(dashboard_address=None) as cluster, cluster.get_client() as client:
            yield client
    elif isinstance(scheduler, str):
        distributed = _import_optional("distributed", "Install fhdgpu's extra: `pip install '.[dask]'`.")
        with distributed.Client(scheduler, set_as_default=False) as client:
            yield client
    else:
        yield scheduler


def _count_worker_threads(client: Any) -> int:
    """Return how many tasks the cluster runs at once, and 1 if it has no workers yet."""
    return max(sum(client.nthreads().values()), 1)


def _map_in_order(
    client: Any, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]
) -> Iterator[Any]:
    """Yield `function(*arguments)` for each item of `calls`, computed on the cluster, in order.

    Only a few tasks are submitted ahead, so that the scheduler never holds the whole job.
    """
    ahead = _TASKS_AHEAD * _count_worker_threads(client)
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
    """Return `n_jobs` for a worker's task.

    A CPU worker runs a task on each of its threads. A GPU worker runs one task, which decodes on all cores.

    So the result is 1 for a CPU, and −1, which means all cores, for a GPU.
    """
    return -1 if names_a_gpu(device) else 1


def _describe_and_write(
    descriptor: Descriptor, entries: Sequence[Entry], store: Path, root: str
) -> NewShards:
    """Describe files and write their shards into the store. This is the task that a worker runs."""
    if not store.is_dir():
        raise StoreError(
            f"A worker does not see {store}. Workers need the images and the store under the same paths."
        )
    return write_shards(store, root, descriptor.metric, entries, describe(descriptor, entries))


def describe_on_cluster(
    client: Any, descriptor: Descriptor, entries: Sequence[Entry], store: Path, root: str
) -> Iterator[tuple[Sequence[Entry], NewShards]]:
    """Describe files on a cluster, and yield each task's entries, in order, with the shards that it wrote."""
    descriptor.set_params(n_jobs=worker_threads(descriptor.device))
    # Estimate each file's time in microseconds. Tasks are then cut short enough to give every thread several.
    sizes = np.fromiter((entry.file.size for entry in entries), np.int64, len(entries))
    microseconds = ((sizes * SECONDS_PER_BYTE + descriptor._seconds_per_image) * 1e6).astype(np.int64)
    longest_task = _TASK_SECONDS * 1e6 * (_GPU_TASK_FACTOR if names_a_gpu(descriptor.device) else 1)
    even_task = microseconds.sum() / (_TASKS_PER_THREAD * _count_worker_threads(client))
    spans = split_into_batches(microseconds, min(longest_task, even_task))
    calls = ((descriptor, entries[span], store.absolute(), root) for span in spans)
    shards = _map_in_order(client, _describe_and_write, calls)
    return zip((entries[span] for span in spans), shards, strict=False)
