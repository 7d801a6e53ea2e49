"""Decoding files in other processes, for jobs with many files and many threads.

Opening a small file is partly Python, which threads cannot run at once. So each thread has a process, which writes
pixels to a slot of shared memory. For a GPU the slots are pinned, and a thread uploads its slot before it is refilled.

The standard library's pools would run the caller's script again. loky's pool takes longer to start and more of the
caller's time for each file, which `bench/decoders.py` measures.
"""

import itertools
import math
import mmap
import os
import pickle
import socket
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image

from ..backends import Array, Backend, start_python
from .files import ImageError
from .samples import portable
from .stacks import ImageStack

# A process takes as long to start as a thousand small files to decode, and few threads seldom wait for each other.
_MIN_FILES = 3000
_MIN_THREADS = 5
# One reply holds about this many pixels. Large images hardly need processes, since little of their time is Python.
_MAX_PIXELS = 1 << 22

#: The size of the shared memory through which one process returns its pixels.
SLOT_BYTES = 3 * _MAX_PIXELS
_ALIGNMENT = 16  # Each stack starts at a multiple of this in a slot, so that kernels can load whole words.

#: Decodes what it can of a list of samples. Similar images come as one stack, under the index of the first.
Decode = Callable[[list[Any]], dict[int, ImageStack]]


class Reply(NamedTuple):
    """The stacks that a process decoded. Both dictionaries are by the index of a stack's first file."""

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
    wanted = n_samples >= _MIN_FILES and threads >= _MIN_THREADS
    if not (wanted and _can_start(threads)):
        yield lambda samples: {}
        return
    this_thread = threading.local()
    staging = backend.staging()

    def decode(samples: list[Any]) -> dict[int, ImageStack]:
        """Decode samples in the calling thread's process, which is started for its first file."""
        with suppress(OSError, EOFError, ImageError):
            if not hasattr(this_thread, "connection") and any(map(portable, samples)):
                this_thread.connection = None  # If starting fails, this stays, and it is not tried again.
                new_connection, this_thread.slot = cleanup.enter_context(_start_process())
                cleanup.enter_context(staging.pinned(this_thread.slot))
                this_thread.connection = new_connection
            connection = getattr(this_thread, "connection", None)
            if connection:
                if not hasattr(this_thread, "ready_byte"):
                    # This raises until the process is ready, and meanwhile the caller decodes.
                    this_thread.ready_byte = connection.recv(1, socket.MSG_DONTWAIT)
                _send(connection, (list(map(portable, samples)), load, Image.MAX_IMAGE_PIXELS))
                return from_slot(_receive(connection), this_thread.slot, staging.take)
        return {}

    with ExitStack() as cleanup:
        yield decode


def _can_start(n_processes: int) -> bool:
    """Return whether this system can pass files to so many processes, and leave enough for images and shards.

    It allows 8 open files for each process, and 64 for everything else.
    """
    return os.name == "posix" and os.sysconf("SC_OPEN_MAX") >= 64 + 8 * n_processes


@contextmanager
def _start_process() -> Iterator[tuple[socket.socket, np.ndarray]]:
    """Start a decoding process, and provide the connection to it and its slot.

    The process ends when the connection closes, however this process ends. Ctrl-C does not reach it.
    """
    our_end, their_end = socket.socketpair()
    for end in our_end, their_end:
        end.settimeout(None)
    with our_end:
        with their_end, _anonymous_file() as file:
            file.truncate(SLOT_BYTES)
            slot = _map_slot(file.fileno())
            descriptors = their_end.fileno(), file.fileno()
            code = f"import {__name__} as module; module.serve{descriptors}"
            process = start_python(code, pass_fds=descriptors, start_new_session=True)
        try:
            yield our_end, slot
        finally:
            process.kill()
            threading.Thread(target=process.wait, daemon=True).start()


def _anonymous_file() -> IO[bytes]:
    """Open a file that vanishes with its last user. Where possible it is in memory, but not in a small /dev/shm."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("fhdgpu"), "r+b")
    return tempfile.TemporaryFile()


def _map_slot(descriptor: int) -> np.ndarray:
    """Map a slot's file into this process's memory, as an array of bytes."""
    return np.frombuffer(mmap.mmap(descriptor, SLOT_BYTES), np.uint8)


def serve(connection_descriptor: int, slot_descriptor: int) -> None:
    """Answer requests to decode files until the connection closes. This is a decoding process's main function."""
    connection = socket.socket(fileno=connection_descriptor)
    slot = _map_slot(slot_descriptor)
    # One byte, of any value, tells the other end that this process is ready.
    connection.sendall(b"!")
    warnings.simplefilter("error")  # A file that warns is left to the caller, whose filters then apply.
    while True:
        files, load, Image.MAX_IMAGE_PIXELS = _receive(connection)
        _send(connection, to_slot(decode_files(files, load), slot))


def decode_files(files: list[Any], load: Callable[[Any], ImageStack]) -> dict[int, ImageStack]:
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


def to_slot(stacks: dict[int, ImageStack], slot: np.ndarray) -> Reply:
    """Move the RGB pixels of the stacks into `slot`, as far as they fit.

    A slot is a byte array in memory that a decoding process shares with its parent. A stack is decoded images of one
    size, keyed by the index of its first file. One that does not fit keeps its pixels in the reply.
    """
    reply = Reply(dict(stacks), {})
    start = 0
    for index, stack in stacks.items():
        span = slice(start, start + stack.rgb.size)
        if span.stop <= len(slot):
            slot[span] = stack.rgb.reshape(-1)
            reply.stacks[index] = replace(stack, rgb=None)
            reply.places[index] = span, stack.rgb.shape
            start = math.ceil(span.stop / _ALIGNMENT) * _ALIGNMENT
    return reply


def from_slot(reply: Reply, slot: np.ndarray, take: Callable[[np.ndarray], Array]) -> dict[int, ImageStack]:
    """Return a reply's stacks with their pixels. All leave the slot in one call of `take`, after which it is free.

    The slot is the shared memory into which a decoding process wrote the pixels. `take` copies bytes out of it to the
    backend's device.
    """
    stacks = dict(reply.stacks)
    if reply.places:
        pixels = take(slot[: max(span.stop for span, _ in reply.places.values())])
        for index, (span, shape) in reply.places.items():
            stacks[index] = replace(stacks[index], rgb=pixels[span].reshape(shape))
    return stacks


def _send(connection: socket.socket, value: Any) -> None:
    """Send a pickled value, without copying its arrays.

    The message is a header of int64 with the number of parts and their sizes, and then the parts: the pickle,
    followed by the bytes of each array.
    """
    arrays: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    parts = [memoryview(pickled), *(array.raw() for array in arrays)]
    header = np.array([len(parts), *map(len, parts)], np.int64)
    for part in header.data, *parts:
        connection.sendall(part)


def _receive(connection: socket.socket) -> Any:
    """Return the value that `_send` sent. All its parts arrive in one call, during which other threads run."""
    (n_parts,) = _receive_array(connection, 1, np.int64)
    ends = _receive_array(connection, n_parts, np.int64).cumsum().tolist()
    data = _receive_array(connection, ends[-1], np.uint8).data
    arrays = [data[start:stop] for start, stop in itertools.pairwise(ends)]
    return pickle.loads(data[: ends[0]], buffers=arrays)


def _receive_array(connection: socket.socket, count: int, dtype: type) -> np.ndarray:
    """Receive exactly `count` values, or raise an EOFError if the other end closes first."""
    array: np.ndarray = np.empty(count, dtype)
    unfilled = array.view(np.uint8).data
    while len(unfilled):
        n_bytes = connection.recv_into(unfilled, 0, socket.MSG_WAITALL)
        if not n_bytes:
            raise EOFError
        unfilled = unfilled[n_bytes:]
    return array
