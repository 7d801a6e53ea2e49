"""Decoding files in other processes, for jobs with many files and many threads.

Opening a small file is partly Python, which threads cannot run at once. So each thread has a process, which writes
pixels to a slot of shared memory. For a GPU the slots are pinned, and a thread uploads its slot before it is refilled.

The standard library's pools would run the caller's script again. loky's pool takes longer to start and more of the
caller's time for each file, which `bench/decoders.py` measures.
"""

import itertools
import mmap
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image

from ..backends import Array, Backend
from .files import ImageError
from .samples import portable
from .stacks import ImageStack

# A process takes as long to start as a thousand small files to decode, and few threads seldom wait for each other.
_LEAST_FILES, _LEAST_THREADS = 3000, 5
_MOST_PIXELS = 1 << 22  # in one answer; large pictures hold threads up for too short a share of their time

#: The size of the shared memory through which one process returns its pixels.
SLOT_BYTES = 3 * _MOST_PIXELS
_ALIGNMENT = 16  # of each stack in a slot, so that kernels can load whole words

#: Decodes what it can of a list of samples. Similar images come as one stack, under the index of the first.
Decode = Callable[[list[Any]], dict[int, ImageStack]]


class Answer(NamedTuple):
    """What a process made of some files. Both dictionaries are by the index of a stack's first file."""

    stacks: dict[int, ImageStack]  # `rgb` is None in those whose pixels are in the slot
    places: dict[int, tuple[slice, tuple[int, ...]]]  # where those pixels are, and their shape


@contextmanager
def decoders(
    n_samples: int, threads: int, load: Callable[[Any], ImageStack], backend: Backend
) -> Iterator[Decode]:
    """Provide a function that runs `load`, which must be picklable, in a process for each calling thread.

    RGB pixels come on the backend's device, as `Staging.take` returns them. A sample that is missing from the result is
    left to the caller, who thus meets every error first hand.
    """
    wanted = n_samples >= _LEAST_FILES and threads >= _LEAST_THREADS
    if not (wanted and _can_start(threads)):
        yield lambda samples: {}
        return
    own = threading.local()
    staging = backend.staging()

    def decode(samples: list[Any]) -> dict[int, ImageStack]:
        with suppress(OSError, EOFError, ImageError):
            if not hasattr(own, "line") and any(map(portable, samples)):
                own.line = None
                new_line, own.slot = started.enter_context(_process())
                started.enter_context(staging.pinned(own.slot))
                own.line = new_line
            if line := getattr(own, "line", None):
                if not hasattr(own, "greeting"):  # until it comes this raises, and the caller decodes
                    own.greeting = line.recv(1, socket.MSG_DONTWAIT)
                _send(line, (list(map(portable, samples)), load, Image.MAX_IMAGE_PIXELS))
                return from_slot(_receive(line), own.slot, staging.take)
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
def _process() -> Iterator[tuple[socket.socket, np.ndarray]]:
    """Start a process, and provide the line to it and its slot.

    It ends when the line closes, however this process does; Ctrl-C does not reach it.
    """
    near, far = socket.socketpair()
    for end in near, far:
        end.settimeout(None)
    variables = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    with near:
        with far, _nameless_file() as file:
            file.truncate(SLOT_BYTES)
            slot = _mapped(file.fileno())
            descriptors = far.fileno(), file.fileno()
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as own; own.serve{descriptors}"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=os.environ | variables,
                start_new_session=True,
            )
        try:
            yield near, slot
        finally:
            process.kill()
            threading.Thread(target=process.wait, daemon=True).start()


def _nameless_file() -> IO[bytes]:
    """Open a file that vanishes with its last user. Where possible it is in memory, but not in a small /dev/shm."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("fhdgpu"), "r+b")
    return tempfile.TemporaryFile()


def _mapped(descriptor: int) -> np.ndarray:
    return np.frombuffer(mmap.mmap(descriptor, SLOT_BYTES), np.uint8)


def serve(line_descriptor: int, slot_descriptor: int) -> None:
    line = socket.socket(fileno=line_descriptor)
    slot = _mapped(slot_descriptor)
    line.sendall(b"!")
    warnings.simplefilter("error")  # the caller may want to see them, or to stop at them
    while True:
        files, load, Image.MAX_IMAGE_PIXELS = _receive(line)
        _send(line, to_slot(decode_files(files, load), slot))


def decode_files(files: list[Any], load: Callable[[Any], ImageStack]) -> dict[int, ImageStack]:
    """Decode files until there are enough pixels, and return stacks by the position of their first file."""
    loaded, pixels = {}, 0
    for at, sample in enumerate(files):
        if sample is not None and pixels < _MOST_PIXELS:
            with suppress(OSError, ValueError, Warning):
                loaded[at] = load(sample)
                pixels += loaded[at].n_pixels
    runs = itertools.groupby(range(len(files)), lambda at: loaded[at].kind if at in loaded else None)
    members = [list(run) for kind, run in runs if kind]
    return {run[0]: ImageStack.of([loaded[at] for at in run]) for run in members}


def to_slot(stacks: dict[int, ImageStack], slot: np.ndarray) -> Answer:
    """Move the RGB pixels of the stacks into `slot`, as far as they fit."""
    answer = Answer(dict(stacks), {})
    start = 0
    for index, stack in stacks.items():
        span = slice(start, start + stack.rgb.size)
        if span.stop <= len(slot):
            slot[span] = stack.rgb.reshape(-1)
            answer.stacks[index] = replace(stack, rgb=None)
            answer.places[index] = span, stack.rgb.shape
            start = span.stop + -span.stop % _ALIGNMENT
    return answer


def from_slot(answer: Answer, slot: np.ndarray, take: Callable[[np.ndarray], Array]) -> dict[int, ImageStack]:
    """Undo `to_slot`. All pixels leave the slot in one call of `take`, after which it is free."""
    stacks = dict(answer.stacks)
    if answer.places:
        pixels = take(slot[: max(span.stop for span, _ in answer.places.values())])
        for index, (span, shape) in answer.places.items():
            stacks[index] = replace(stacks[index], rgb=pixels[span].reshape(shape))
    return stacks


def _send(line: socket.socket, value: Any) -> None:
    """The number of parts, their sizes, then the pickle and each array's bytes."""
    arrays: list[pickle.PickleBuffer] = []
    parts = [memoryview(pickle.dumps(value, 5, buffer_callback=arrays.append)), *(a.raw() for a in arrays)]
    for part in np.array([len(parts), *map(len, parts)], np.int64).data, *parts:
        line.sendall(part)


def _receive(line: socket.socket) -> Any:
    """All arrays arrive in one call, during which other threads run."""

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
