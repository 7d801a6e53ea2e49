"""Working on the caller's GPU and stream, and ordering work between streams.

CuPy and PyTorch each have a current stream for each GPU. A caller's array is valid on its own library's current
stream, and the caller may overwrite or free it on that stream as soon as a call returns.
"""

import os
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

import cupy

from ..arrays import gpu_of, is_cupy
from ..data import Array


class _Thread(threading.local):
    """This holds the state that each thread has for itself."""

    #: Whether `use_callers_streams` has chosen this thread's streams. Arrays may have been allocated on them since.
    has_chosen_streams = False


_thread = _Thread()
# For each owner given to `retain`, the last event on each stream that has used it.
_last_uses: weakref.WeakKeyDictionary[Any, dict[tuple[int, int, int], Any]] = weakref.WeakKeyDictionary()


@contextmanager
def use_callers_streams(arrays: Sequence[Any]) -> Iterator[None]:
    """Make the first array's GPU current, and order all work with the streams on which `arrays` are valid.

    On a GPU that has only tensors, work runs on PyTorch's stream itself. Where CuPy's stream is in use too,
    work stays on that, and the two streams wait for each other before and after it.
    """
    cupy_gpus = {array.device.id for array in arrays if is_cupy(array)}
    tensor_gpus = {array.device.index for array in arrays if not is_cupy(array)}
    was_chosen = _thread.has_chosen_streams
    with ExitStack() as stack:
        for gpu in tensor_gpus:
            handle = sys.modules["torch"].cuda.current_stream(gpu).cuda_stream
            if handle != cupy.cuda.get_current_stream(gpu).ptr:
                stack.enter_context(cupy.cuda.Device(gpu))
                stream = _stream_of(handle)
                must_keep_cupys_stream = was_chosen or gpu in cupy_gpus
                stack.enter_context(_ordered_with(stream) if must_keep_cupys_stream else stream)
        stack.enter_context(cupy.cuda.Device(gpu_of(arrays[0])))
        _thread.has_chosen_streams = True
        try:
            yield
        finally:
            _thread.has_chosen_streams = was_chosen


def _stream_of(handle: int) -> Any:
    """Return the CuPy stream that wraps a raw CUDA stream handle."""
    if not handle:
        return cupy.cuda.Stream.null
    return cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, handle)))


@contextmanager
def _ordered_with(other: Any) -> Iterator[None]:
    """Order the context's work on the current stream after the earlier work of `other`, and before its later
    work.
    """
    current = cupy.cuda.get_current_stream()
    current.wait_event(record_event(other))
    try:
        yield
    finally:
        other.wait_event(record_event(current))
        # PyTorch may have been given a copy to make, from memory that is about to return to CuPy's pool.
        current.wait_event(record_event(other))


def record_event(stream: Any) -> Any:
    """Return an event that follows all work so far on `stream`, which must belong to the current GPU."""
    return stream.record(cupy.cuda.Event(disable_timing=True))


def to_current_gpu(array: Array) -> Array:
    """Return a CuPy array itself if it is on the current GPU, or else a copy there.

    CuPy copies on the target's stream without regard to the source's. Here the copy waits for the source's
    current stream, which in turn waits for the copy before it can overwrite or reuse the memory.
    """
    if array.device.id == cupy.cuda.runtime.getDevice():
        return array
    target = cupy.cuda.get_current_stream()
    with array.device:
        contiguous = array if array.flags.c_contiguous else array.copy()
        ready = record_event(cupy.cuda.get_current_stream())
    target.wait_event(ready)
    copy = contiguous.copy()
    copied = record_event(target)
    with array.device:
        cupy.cuda.get_current_stream().wait_event(copied)
    return copy


def wait() -> None:
    """Block the host until the current stream has finished its work."""
    cupy.cuda.get_current_stream().synchronize()


def retain(owner: Any) -> None:
    """Make the deletion of `owner` wait for the current stream's work so far.

    A pool reuses freed memory at once on the stream that allocated it, whatever other streams still read it.
    """
    fresh: dict[tuple[int, int, int], Any] = {}
    events = _last_uses.setdefault(owner, fresh)
    if events is fresh:
        weakref.finalize(owner, _wait_for, events, os.getpid()).atexit = False
    stream = cupy.cuda.get_current_stream()
    # The handle of the per-thread default stream is the same for all threads.
    key = cupy.cuda.runtime.getDevice(), stream.ptr, threading.get_ident()
    if key not in events:
        # Forget finished events, so that short-lived streams and threads do not pile up.
        for other, event in events.copy().items():
            if event.done and events.get(other) is event:
                events.pop(other, None)
    events[key] = record_event(stream)


def _wait_for(events: dict[Any, Any], process: int) -> None:
    """Block until all events are done, unless this is a fork of the `process` that recorded them."""
    if os.getpid() == process:  # CUDA does not survive a fork.
        for event in events.values():
            event.synchronize()
