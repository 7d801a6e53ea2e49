"""Uploading from pinned buffers on a second stream, while the caller's stream computes."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import cupy
import numpy as np

from ..data import Array
from .streams import record_event


@functools.cache
def _upload_stream(gpu: int) -> "cupy.cuda.Stream":
    """Return the stream for uploads to a GPU.

    One stream serves all jobs, because CuPy's pool reuses memory only on the stream that allocated it.
    """
    with cupy.cuda.Device(gpu):
        return cupy.cuda.Stream(non_blocking=True)


class Staging:
    """This uploads parts of reused host buffers to the GPU that was current when it was made."""

    def __init__(self) -> None:
        self._gpu = cupy.cuda.runtime.getDevice()

    @contextmanager
    def pinned(self, buffer: np.ndarray) -> Iterator[None]:
        """Page-lock `buffer` within the context if the system allows it, so that the GPU can read it
        directly.
        """
        runtime = cupy.cuda.runtime
        try:
            with cupy.cuda.Device(self._gpu):
                runtime.hostRegister(buffer.ctypes.data, buffer.nbytes, 0)
        except runtime.CUDARuntimeError:
            is_pinned = False  # The system may limit pinned memory. Uploads still work, more slowly.
        else:
            is_pinned = True
        try:
            yield
        finally:
            if is_pinned:
                with cupy.cuda.Device(self._gpu):
                    runtime.hostUnregister(buffer.ctypes.data)

    def take(self, part: np.ndarray) -> Array:
        """Return a finished copy of part of a buffer: on the GPU or, if that is full, on the host."""
        with cupy.cuda.Device(self._gpu), _upload_stream(self._gpu) as stream:
            try:
                uploaded = cupy.empty(part.shape, part.dtype)
            except MemoryError:
                return part.copy()  # It is sent with its batch, which can be split until it fits.
            uploaded.set(part, stream)
            # Only this thread waits, and for far less time than it took to fill the buffer.
            record_event(stream).synchronize()
        return uploaded
