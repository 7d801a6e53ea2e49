"""Decoding files in other processes, for jobs with many files and many threads.

Opening a small file is partly Python, which threads cannot run at once. The standard library's pools do not
serve here: they run the caller's script again, and pass all pixels through one pipe, 64 kB at a time.
"""

import itertools
import os
import pickle
import socket
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
from PIL import Image

from .files import ImageError
from .pictures import Stack
from .samples import portable

# A process takes as long to start as a thousand small files to decode, and few threads seldom wait for each other.
_LEAST_FILES, _LEAST_THREADS = 3000, 5
_MOST_PIXELS = 1 << 22  # in one answer; large pictures hold threads up for too short a share of their time

#: Decodes what it can of a list of samples. Similar images come as one stack, under the index of the first.
Decode = Callable[[list[Any]], dict[int, Stack]]


@contextmanager
def decoders(n_samples: int, threads: int, load: Callable[[Any], Stack]) -> Iterator[Decode]:
    """Provide a function that runs `load`, which must be picklable, in a process for each calling thread.

    A sample that is missing from the result is left to the caller, who thus meets every error first hand.
    """
    wanted = n_samples >= _LEAST_FILES and threads >= _LEAST_THREADS
    if not (wanted and _can_start(threads)):
        yield lambda samples: {}
        return
    own = threading.local()

    def decode(samples: list[Any]) -> dict[int, Stack]:
        with suppress(OSError, EOFError, ImageError):
            if not hasattr(own, "line") and any(map(portable, samples)):
                own.line = None
                own.line = started.enter_context(_process())
            if line := getattr(own, "line", None):
                if not hasattr(own, "greeting"):  # until it comes this raises, and the caller decodes
                    own.greeting = line.recv(1, socket.MSG_DONTWAIT)
                _send(line, (list(map(portable, samples)), load, Image.MAX_IMAGE_PIXELS))
                return _receive(line)
        return {}

    with ExitStack() as started:
        yield decode


def _can_start(count: int) -> bool:
    """Starting a process takes a few open files, which pictures and shards must not go short of."""
    return (
        os.name == "posix"
        and not getattr(sys, "frozen", False)
        and os.sysconf("SC_OPEN_MAX") >= 64 + 8 * count
    )


@contextmanager
def _process() -> Iterator[socket.socket]:
    """It ends when the line closes, however this process does; Ctrl-C does not reach it."""
    near, far = socket.socketpair()
    for end in near, far:
        end.settimeout(None)
    variables = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    with near:
        with far:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as own; own.serve({far.fileno()})"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[far.fileno()],
                env=os.environ | variables,
                start_new_session=True,
            )
        try:
            yield near
        finally:
            process.kill()
            threading.Thread(target=process.wait, daemon=True).start()


def serve(descriptor: int) -> None:
    line = socket.socket(fileno=descriptor)
    line.sendall(b"!")
    warnings.simplefilter("error")  # the caller may want to see them, or to stop at them
    while True:
        files, load, Image.MAX_IMAGE_PIXELS = _receive(line)
        _send(line, _stacks(files, load))


def _stacks(files: list[Any], load: Callable[[Any], Stack]) -> dict[int, Stack]:
    """By the position of their first file."""
    loaded, pixels = {}, 0
    for at, sample in enumerate(files):
        if sample is not None and pixels < _MOST_PIXELS:
            with suppress(OSError, ValueError, Warning):
                loaded[at] = load(sample)
                pixels += loaded[at].n_pixels
    runs = itertools.groupby(range(len(files)), lambda at: loaded[at].kind if at in loaded else None)
    members = [list(run) for kind, run in runs if kind]
    return {run[0]: Stack.of([loaded[at] for at in run]) for run in members}


def _send(line: socket.socket, value: Any) -> None:
    """The number of parts, their sizes, then the pickle and each array's bytes."""
    arrays: list[pickle.PickleBuffer] = []
    parts = [memoryview(pickle.dumps(value, 5, buffer_callback=arrays.append)), *(a.raw() for a in arrays)]
    for part in np.array([len(parts), *map(len, parts)], np.int64).data, *parts:
        line.sendall(part)


def _receive(line: socket.socket) -> Any:
    """All pixels arrive in one call, during which other threads run."""

    def read(count: int, dtype: type) -> np.ndarray:
        array: np.ndarray = np.empty(count, dtype)
        rest = array.view(np.uint8).data
        while len(rest):
            if not (size := line.recv_into(rest, 0, socket.MSG_WAITALL)):
                raise EOFError
            rest = rest[size:]
        return array

    ends = read(read(1, np.int64)[0], np.int64).cumsum().tolist()
    data = read(ends[-1], np.uint8).data
    return pickle.loads(data[: ends[0]], buffers=map(data.__getitem__, map(slice, ends, ends[1:])))
