"""Callers' arrays, in and out: NumPy, CuPy and PyTorch.

Neither CuPy nor PyTorch is imported here: a caller who holds their arrays has done that.
"""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .data import Array


def is_tensor(data: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(data, torch.Tensor)


def is_cupy(data: Any) -> bool:
    return isinstance(data, getattr(sys.modules.get("cupy"), "ndarray", ()))


def gpu_of(data: Any) -> int | None:
    """The number of the GPU that holds `data`, or None on the host."""
    if is_cupy(data):
        return data.device.id
    return data.device.index if is_tensor(data) and data.is_cuda else None


def as_array(data: Any) -> Array:
    """A NumPy or CuPy array that shares `data`'s memory where it can, and stays where `data` is.

    The masked entries of a NumPy masked array become 0, which is outside every object.
    """
    if is_tensor(data):
        tensor = data.detach()
        if tensor.dtype == sys.modules["torch"].bfloat16:
            tensor = tensor.float()
        if not tensor.is_cuda:
            return tensor.numpy(force=True)
        from .cuda import runtime

        return runtime.from_tensor(tensor)
    if isinstance(data, np.ma.MaskedArray):
        return data.filled(0)
    return data if is_cupy(data) else np.asarray(data)


def namespace(array: Array) -> Any:
    """`numpy` or `cupy`, whichever made `array`."""
    return sys.modules["cupy"] if is_cupy(array) else np


def beside(array: Array) -> AbstractContextManager[Any]:
    """Makes `array`'s GPU the current one, for work on it outside `use_device`."""
    return array.device if is_cupy(array) else nullcontext()


def to_host(array: Array) -> np.ndarray:
    return array.get() if is_cupy(array) else np.asarray(array)


def to_plain(array: np.ndarray) -> np.ndarray:
    """In C order and native byte order."""
    return np.ascontiguousarray(array, None if array.dtype.isnative else array.dtype.newbyteorder("="))


def like(result: Array, data: Any) -> Any:
    """`result` as the kind of array that `data` is, where `data` lives."""
    if is_tensor(data):
        torch = sys.modules["torch"]
        return (torch.from_dlpack(result) if is_cupy(result) else torch.from_numpy(result)).to(data.device)
    if is_cupy(data):
        with data.device:
            return sys.modules["cupy"].asarray(result)
    return to_host(result)
