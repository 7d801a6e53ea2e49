"""From the host or another GPU to the current GPU, on the current stream."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

from ..arrays import is_cupy, to_plain
from ..data import Array, Batch
from .streams import to_current_gpu

_PAGEABLE = 0  # cudaMemoryTypeUnregistered
_KEPT_BYTES = 1 << 12  # looking up a table this small by its content is quicker than sending it
_SENT_ALONE_BYTES = 1 << 17  # from here on, one more transfer is quicker than one more copy on the host


def _send(array: np.ndarray) -> Array:
    array = to_plain(array)
    sent = cupy.empty(array.shape, array.dtype)
    sent.set(array, cupy.cuda.get_current_stream())
    return sent


def _wait_if_pinned(array: np.ndarray) -> None:
    """CUDA reads pinned memory after the call that sends it has returned, but stages other memory at once."""
    if array.size and cupy.cuda.runtime.pointerGetAttributes(array.ctypes.data).type != _PAGEABLE:
        cupy.cuda.get_current_stream().synchronize()


def to_device(array: Array) -> Array:
    if is_cupy(array):
        return cupy.ascontiguousarray(to_current_gpu(array))
    sent = _send(array)
    _wait_if_pinned(array)
    return sent


def table(array: np.ndarray) -> Array:
    is_constant = array.base is None and not array.flags.writeable
    if array.nbytes > _KEPT_BYTES and not is_constant:
        return _send(array)
    # Each stream has its own copies, so that they arrive and are freed in its order; and a thread may have its own.
    place = cupy.cuda.runtime.getDevice(), cupy.cuda.get_current_stream().ptr, threading.get_ident()
    if array.nbytes > _KEPT_BYTES:
        return _kept_constant(_Constant(array), place)
    return _kept(array.tobytes(), array.dtype, array.shape, place)


@functools.lru_cache(maxsize=512)
def _kept(content: bytes, dtype: np.dtype, shape: tuple[int, ...], place: Any) -> Array:
    return _send(np.frombuffer(content, dtype).reshape(shape))


@dataclass(frozen=True)
class _Constant:
    """A read-only array as the key of a cache, by identity. The key keeps it alive."""

    array: np.ndarray

    def __hash__(self) -> int:
        return id(self.array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Constant) and self.array is other.array


@functools.lru_cache(maxsize=64)
def _kept_constant(constant: _Constant, place: Any) -> Array:
    return _send(constant.array)


def layout(batch: Batch) -> Array:
    """(images, 3): each raster's first pixel, height and width. Kernels read it as `Raster`."""
    if batch.layout.rasters is None:
        batch.layout.rasters = table(np.column_stack([batch.offsets[:-1], batch.shapes]))
    return batch.layout.rasters


def join(arrays: Sequence[Array]) -> Array:
    if len(arrays) == 1:
        return to_device(arrays[0])
    if not any(map(is_cupy, arrays)) and sum(array.nbytes for array in arrays) < _SENT_ALONE_BYTES * len(
        arrays
    ):
        return to_device(np.concatenate(arrays))
    if all(map(is_cupy, arrays)) and {array.device.id for array in arrays} == {cupy.cuda.runtime.getDevice()}:
        return cupy.concatenate(arrays)
    dtype = np.result_type(*{array.dtype for array in arrays})
    joined, first = cupy.empty((sum(map(len, arrays)), *arrays[0].shape[1:]), dtype), 0
    for array in arrays:
        part = joined[first : (first := first + len(array))]
        if is_cupy(array):
            part[...] = to_current_gpu(array)
        else:
            part.set(np.ascontiguousarray(array, dtype), cupy.cuda.get_current_stream())
            _wait_if_pinned(array)
    return joined
