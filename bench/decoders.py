"""fhdgpu's decoding processes beside loky's process pool, on the same files and the same shared memory.

    python -m bench.decoders DATA [--processes N] [--files N]

With many cores, the calling process is the bottleneck, so its processor time for each file is reported too.
"""

import argparse
import functools
import mmap
import os
import queue
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from joblib.externals import loky

from fhdgpu.backends import map_threads, use_device
from fhdgpu.images import decoders, load

from .measures import print_table

FILES_PER_TASK = 64
ROUNDS = 5


@contextmanager
def own_processes(count):
    """Provide a function that decodes files in fhdgpu's own processes."""
    with (
        use_device("cpu") as backend,
        decoders.decoders(10**6, max(count, 5), load, backend) as decode,
    ):
        yield decode


@contextmanager
def loky_through_pipes(count):
    """Provide a function that decodes files in loky's pool, which returns the pixels through pipes."""
    pool = loky.ProcessPoolExecutor(count)
    try:
        yield lambda files: pool.submit(decoders.decode_files, files, load).result()
    finally:
        pool.shutdown(kill_workers=True)


@functools.cache
def _mapped(path):
    """Map a slot of shared memory as an array of bytes, once in each process."""
    with Path(path).open("r+b") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0), np.uint8)


def _decode_into(path, files):
    """Decode files into the slot at a path. This runs in one of loky's processes."""
    return decoders.to_slot(decoders.decode_files(files, load), _mapped(path))


@contextmanager
def loky_through_shared_memory(count):
    """Provide a function that decodes files in loky's pool, which returns the pixels in shared slots."""
    pool = loky.ProcessPoolExecutor(count)
    slots = queue.SimpleQueue()
    for _ in range(count):
        descriptor = os.memfd_create("slot")
        os.ftruncate(descriptor, decoders.SLOT_BYTES)
        slots.put(f"/proc/{os.getpid()}/fd/{descriptor}")

    def decode(files):
        path = slots.get()
        stacks = decoders.from_slot(pool.submit(_decode_into, path, files).result(), _mapped(path), np.copy)
        slots.put(path)
        return stacks

    try:
        yield decode
    finally:
        pool.shutdown(kill_workers=True)


def measure(open_pool, files, count):
    """Return files a second and the caller's microseconds a file once started, and the seconds to start."""
    tasks = [files[first : first + FILES_PER_TASK] for first in range(0, len(files), FILES_PER_TASK)]
    start = time.perf_counter()
    with open_pool(count) as decode:

        def decode_when_ready(task):
            while not (stacks := decode(task)):
                time.sleep(0.005)
            return sum(map(len, stacks.values()))

        counts = map_threads(decode_when_ready, tasks[: 2 * count] + tasks, count)
        for _ in range(2 * count):
            next(counts)
        started = time.perf_counter()
        cpu_start = time.process_time()
        assert sum(counts) == len(files)
        seconds = time.perf_counter() - started
        used = time.process_time() - cpu_start
    return len(files) / seconds, 1e6 * used / len(files), started - start


def main():
    """Measure each pool several times in turn, and print the medians."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--processes", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--files", type=int, default=7200)
    options = parser.parse_args()
    files = sorted(map(str, options.data.glob("coil-100/*.webp")))[: options.files]
    pools = own_processes, loky_through_pipes, loky_through_shared_memory
    rounds = [[measure(pool, files, options.processes) for pool in pools] for _ in range(ROUNDS)]
    print_table(
        ["pool", "files a second", "caller's µs a file", "seconds to start"],
        [
            [pool.__name__.replace("_", " "), f"{rate:,.0f}", f"{used:.1f}", f"{start:.2f}"]
            for pool, (rate, used, start) in zip(pools, np.median(rounds, axis=0), strict=True)
        ],
    )


if __name__ == "__main__":
    from bench.decoders import main  # so that workers find this module's functions by name

    main()
