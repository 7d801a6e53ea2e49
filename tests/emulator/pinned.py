"""Pinned host memory. A copy from it may start at any time until the host has waited for the copy."""

from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from . import streams
from .counts import caller
from .streams import StreamError


class CUDARuntimeError(RuntimeError):
    """This stands in for the error of a failed call to the CUDA runtime."""

    pass


class _Upload(NamedTuple):
    """This records an upload from pinned memory, with the bytes that the memory held when it was started."""

    source: np.ndarray
    content: bytes
    queue: streams.Queue
    place: int
    origin: str


_ends = {}  # of each pinned range, by its start
_uploads = []  # those that may not have finished


def register(start, size, flags):
    """Pin a range of host memory, as `cudaHostRegister` does."""
    if is_pinned(start):
        raise CUDARuntimeError("cudaErrorHostMemoryAlreadyRegistered")
    _ends[start] = start + size


def unregister(start):
    """Unpin a range, which is a fault while an upload from it may be under way."""
    end = _ends.pop(start)
    for upload in _uploads:
        if start <= byte_bounds(upload.source)[0] < end:
            raise StreamError(f"Pinned memory was released before the end of the upload at {upload.origin}.")


def is_pinned(address):
    """Return whether an address lies in a pinned range."""
    return any(start <= address < end for start, end in _ends.items())


def note_upload(source, queue):
    """Remember what the newest work of `queue` sends. From memory that is not pinned, CUDA takes a copy at once."""
    if source.size and is_pinned(source.ctypes.data):
        with streams.lock:
            _uploads.append(_Upload(source, source.tobytes(), queue, queue.submitted, caller()))


def _check_finished_uploads():
    """Forget the uploads that the host has waited for, and fail if the source of one has changed."""
    finished = [upload for upload in _uploads if upload.place <= upload.queue.finished]
    _uploads[:] = [upload for upload in _uploads if upload.place > upload.queue.finished]
    for upload in finished:
        if upload.source.tobytes() != upload.content:
            raise StreamError(f"Pinned memory was changed before the end of the upload at {upload.origin}.")


streams.after_waiting.append(_check_finished_uploads)
