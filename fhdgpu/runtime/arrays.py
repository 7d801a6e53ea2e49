"""Telling NumPy, CuPy and PyTorch arrays apart, and copying arrays to the host.

Neither CuPy nor PyTorch is imported here: a caller who holds their arrays has imported them already.
"""

import sys
from typing import Any

import numpy as np

from .data import Array


def is_tensor(data: Any) -> bool:
    """Return whether `data` is a PyTorch tensor."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(data, torch.Tensor)


def is_cupy(data: Any) -> bool:
    """Return whether `data` is a CuPy array."""
    return isinstance(data, getattr(sys.modules.get("cupy"), "ndarray", ()))


def gpu_of(data: Any) -> int | None:
    """Return the number of the GPU that holds an array or tensor, or None for anything on the host."""
    if is_cupy(data):
        return data.device.id
    if is_tensor(data) and data.is_cuda:
        return data.device.index
    return None


def is_compiling() -> bool:
    """Return whether `torch.compile` or `torch.export` is tracing the caller."""
    return "torch" in sys.modules and sys.modules["torch"].compiler.is_compiling()


def is_transformed(tensor: Any) -> bool:
    """Return whether a tensor is being traced by `vmap`, `grad` or another transform of `torch.func`."""
    # PyTorch has no public function for this.
    return sys.modules["torch"]._C._functorch.is_functorch_wrapped_tensor(tensor)


def needs_gradient(tensor: Any) -> bool:
    """Return whether results from a tensor must carry a gradient, in reverse or in forward mode."""
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def detached(data: Any) -> Any:
    """Return a tensor without its gradient, and anything else as it is."""
    return data.detach() if is_tensor(data) else data


def namespace(array: Array) -> Any:
    """Return the module `cupy` for a CuPy array, and `numpy` for anything else."""
    return sys.modules["cupy"] if is_cupy(array) else np


def to_host(array: Array) -> np.ndarray:
    """Return a NumPy or CuPy array as a NumPy array. For a CuPy array, this waits for the GPU."""
    if not is_cupy(array):
        return np.asarray(array)
    with array.device:  # Otherwise CuPy would copy on the stream of whichever GPU is current.
        return array.get()


def to_plain(array: np.ndarray) -> np.ndarray:
    """Return a host array in C order and native byte order, without a copy if it is so already."""
    return np.ascontiguousarray(array, None if array.dtype.isnative else array.dtype.newbyteorder("="))
