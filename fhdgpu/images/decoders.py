"""Decoding files in loky's processes, for jobs with many files and many threads.

Opening a small file is partly Python, which threads cannot run at once, so each thread hands its files to a process.
Unlike the standard library's pools, loky's does not run the caller's script again.

Pixels come back through a temporary file for each thread. The pool has one pipe for all results, which would limit
a job to the rate at which one thread reads it.
"""

import functools
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from PIL import Image

from ..runtime.interrupts import deferred_interrupt
from .files import ImageError
from .samples import portable
from .stacks import ImageStack

# A process takes as long to start as a thousand small files to decode, and few threads seldom wait for each other.
_MIN_FILES = 3000
_MIN_THREADS = 5
# One reply holds about this many pixels. Large images hardly need processes, since little of their time is Python.
_MAX_PIXELS = 1 << 22

#: Decodes what it can of a list of samples. Similar images come as one stack, under the index of the first.
Decode = Callable[[list[Any]], dict[int, ImageStack]]
Load = Callable[[Any], ImageStack]


@contextmanager
def decoders(n_samples: int, threads: int, load: Load) -> Iterator[Decode]:
    """Provide a function that runs `load`, which must be picklable, in as many processes as there are threads.

    A sample that is missing from the result is left to the caller, who thus meets every error first hand. So are all
    samples until a process is ready, and after one has died.
    """
    if n_samples < _MIN_FILES or threads < _MIN_THREADS or not _can_start(threads):
        yield lambda samples: {}
        return
    starting = threading.Lock()

    @functools.cache
    def pool() -> Decode:
        """Start the processes. This waits for the first file, since a job on arrays needs none."""
        with suppress(OSError, NotImplementedError):  # The system may lack a temporary folder or semaphores.
            return cleanup.enter_context(_pool(threads, load))
        return lambda files: {}

    @deferred_interrupt()
    def decode(samples: list[Any]) -> dict[int, ImageStack]:
        with suppress(OSError, ImageError, BrokenExecutor):
            files = list(map(portable, samples))
            if any(files):
                with starting:
                    decode_in_pool = pool()
                return decode_in_pool(files)
        return {}

    with ExitStack() as cleanup:
        yield decode


def _can_start(n_processes: int) -> bool:
    """Return whether this process can start so many interpreters, and leave enough open files for images and shards.

    It allows 8 open files for each process, and 64 for everything else. A frozen application has no interpreter.
    """
    if getattr(sys, "frozen", False) or multiprocessing.current_process().daemon:
        return False
    return os.name == "posix" and os.sysconf("SC_OPEN_MAX") >= 64 + 8 * n_processes


@contextmanager
def _pool(n_processes: int, load: Load) -> Iterator[Decode]:
    """Start the processes, and provide a function that decodes paths or bytes in one of them."""
    from joblib.externals.loky import ProcessPoolExecutor
    from joblib.externals.loky.backend import resource_tracker

    def decode(files: list[Any]) -> dict[int, ImageStack]:
        if not first_answer.done():
            return {}
        reply = Path(folder, str(threading.get_ident()))
        reply.touch()
        if executor.submit(_decode_into, reply, files, load, Image.MAX_IMAGE_PIXELS).exception():
            return {}
        with reply.open("rb") as file:
            return pickle.load(file)

    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fhdgpu-"))
        their_end, _ = map(cleanup.enter_context, multiprocessing.Pipe(duplex=False))
        with safe_import_path():
            # The tracker is a process that removes the folder if this one is killed.
            resource_tracker.register(folder, "folder")
            cleanup.callback(resource_tracker.unregister, folder, "folder")
            executor = ProcessPoolExecutor(
                n_processes,
                initializer=_prepare_process,
                initargs=[their_end],
                env={"OPENBLAS_NUM_THREADS": "1"},
            )
            cleanup.enter_context(executor)
            first_answer = executor.submit(os.getpid)
        yield decode


@contextmanager
def safe_import_path() -> Iterator[None]:
    """Keep interpreters that start in this context from importing modules out of the current folder."""
    if "PYTHONSAFEPATH" in os.environ:
        yield
        return
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        del os.environ["PYTHONSAFEPATH"]


def _prepare_process(connection: Connection) -> None:
    """Make a decoding process leave Ctrl-C to its parent, and end when the parent's end of `connection` closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("error")  # A file that warns is left to the caller, whose filters then apply.

    def end_with_parent() -> None:
        connection.poll(None)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _decode_into(reply: Path, files: list[Any], load: Load, max_image_pixels: int | None) -> None:
    """Decode files with the caller's limit on image size, and pickle the stacks into the file `reply`."""
    Image.MAX_IMAGE_PIXELS = max_image_pixels
    # The file is overwritten without being emptied, so that its pages stay in memory.
    with reply.open("r+b") as file:
        pickle.dump(_decode_files(files, load), file, protocol=5)


def _decode_files(files: list[Any], load: Load) -> dict[int, ImageStack]:
    """Decode files until there are enough pixels, and return stacks by the index of their first file.

    Consecutive images of one size become one stack. Files that are None, fail or warn are left out.
    """
    loaded = {}
    n_pixels = 0
    for index, sample in enumerate(files):
        if sample is not None and n_pixels < _MAX_PIXELS:
            with suppress(OSError, ValueError, Warning):
                loaded[index] = load(sample)
                n_pixels += loaded[index].n_pixels
    stacks = {}
    runs = itertools.groupby(
        range(len(files)), lambda index: loaded[index].merge_key if index in loaded else None
    )
    for merge_key, run in runs:
        if merge_key is not None:
            indices = list(run)
            stacks[indices[0]] = ImageStack.concatenate([loaded[index] for index in indices])
    return stacks
