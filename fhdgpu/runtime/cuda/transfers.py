"""Copying arrays from the host or another GPU to the current GPU, on the current stream."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

from ..arrays import gpu_of, is_cupy, to_plain
from ..data import Array
from .streams import to_current_gpu

_PAGEABLE = 0  # cudaMemoryTypeUnregistered
_SMALL_TABLE_BYTES = 1 << 12  # looking up a table this small by its content is quicker than sending it
_SEPARATE_UPLOAD_BYTES = 1 << 17  # from here on, one more transfer is quicker than one more copy on the host


def _upload(array: np.ndarray) -> Array:
    """Start copying a host array to a new array on the GPU, and return that."""
    array = to_plain(array)
    uploaded = cupy.empty(array.shape, array.dtype)
    uploaded.set(array, cupy.cuda.get_current_stream())
    return uploaded


def _wait_if_pinned(array: np.ndarray) -> None:
    """Wait for the upload of an array if it is in pinned memory, so that the caller may overwrite it.

    CUDA reads pinned memory after the call that uploads it has returned, but stages other memory at once.
    """
    if array.size and cupy.cuda.runtime.pointerGetAttributes(array.ctypes.data).type != _PAGEABLE:
        cupy.cuda.get_current_stream().synchronize()


def to_device(array: Array) -> Array:
    """Return an array on the current GPU in C order, without a copy if it is there already."""
    if is_cupy(array):
        return cupy.ascontiguousarray(to_current_gpu(array))
    uploaded = _upload(array)
    _wait_if_pinned(array)
    return uploaded


def table(array: np.ndarray) -> Array:
    """Return a GPU copy of a host array that kernels only read, from a cache if possible.

    Small arrays are cached by their content. Larger ones are cached by identity if they are read-only and own
    their memory.
    """
    is_constant = array.base is None and not array.flags.writeable
    if array.nbytes > _SMALL_TABLE_BYTES and not is_constant:
        return _upload(array)
    # Each stream has its own copies, so that they arrive and are freed in its order; and a thread may have its own.
    stream_key = cupy.cuda.runtime.getDevice(), cupy.cuda.get_current_stream().ptr, threading.get_ident()
    if array.nbytes > _SMALL_TABLE_BYTES:
        return _cached_by_identity(_Constant(array), stream_key)
    return _cached_by_content(array.tobytes(), array.dtype, array.shape, stream_key)


@functools.lru_cache(maxsize=512)
def _cached_by_content(content: bytes, dtype: np.dtype, shape: tuple[int, ...], stream_key: Any) -> Array:
    """Upload the array with these bytes, once for each GPU, stream and thread in `stream_key`."""
    return _upload(np.frombuffer(content, dtype).reshape(shape))


@dataclass(frozen=True)
class _Constant:
    """This makes a read-only array the key of a cache, by identity. The key keeps the array alive."""

    array: np.ndarray

    def __hash__(self) -> int:
        return id(self.array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Constant) and self.array is other.array


@functools.lru_cache(maxsize=64)
def _cached_by_identity(constant: _Constant, stream_key: Any) -> Array:
    """Upload a read-only array, once for each GPU, stream and thread in `stream_key`."""
    return _upload(constant.array)


def join(arrays: Sequence[Array]) -> Array:
    """Concatenate arrays from the host or any GPU along their first axis, on the current GPU."""
    if len(arrays) == 1:
        return to_device(arrays[0])
    gpus = {gpu_of(array) for array in arrays}
    if gpus == {None} and sum(array.nbytes for array in arrays) < _SEPARATE_UPLOAD_BYTES * len(arrays):
        return to_device(np.concatenate(arrays))
    if gpus == {cupy.cuda.runtime.getDevice()}:
        return cupy.concatenate(arrays)

    # Copy each array straight to its place, so that none is on the GPU twice.
    dtype = np.result_type(*{array.dtype for array in arrays})
    joined = cupy.empty((sum(map(len, arrays)), *arrays[0].shape[1:]), dtype)
    start = 0
    for array in arrays:
        target = joined[start : start + len(array)]
        start += len(array)
        if is_cupy(array):
            target[...] = to_current_gpu(array)
        else:
            target.set(np.ascontiguousarray(array, dtype), cupy.cuda.get_current_stream())
            _wait_if_pinned(array)
    return joined
