"""Accepting a caller's NumPy, CuPy or PyTorch arrays, and returning results of the same kind."""

import functools
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import is_dataclass
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .arrays import gpu_of, is_compiling, is_cupy, is_tensor, is_transformed, needs_gradient, to_host
from .cuda import gpus
from .data import Array

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

#: The context that `on_gpu_of` returns for data on the host. It does nothing.
ON_HOST = nullcontext()
_HOST_TYPES = {str, int, float, np.ndarray, type(None)}


def needs_pytorch(*data: Any) -> bool:
    """Return whether a result must come from PyTorch's own operations on these tensors, or lists of them.

    That is so if a tensor needs a gradient, is being compiled or transformed, or has values that no backend
    can read.
    """
    if "torch" not in sys.modules:
        return False
    for item in data:
        if is_tensor(item) and (is_compiling() or _is_unusable_by_backends(item)):
            return True
        may_hold_tensors = isinstance(item, list | tuple) and item and not isinstance(item[0], int | float)
        if may_hold_tensors and needs_pytorch(*item):
            return True
    return False


def _is_unusable_by_backends(tensor: Any) -> bool:
    """Return whether a tensor has no readable values, or would lose its gradient as a plain array."""
    if is_transformed(tensor) or needs_gradient(tensor):
        return True
    if tensor.device.type == "meta" or type(tensor).__name__ == "FakeTensor":
        return True
    # Soft masks on a GPU fall back to PyTorch, so that a model that trains without CuPy also validates without it.
    return tensor.is_cuda and tensor.is_floating_point() and gpus.why_unusable(None) is not None


def as_array(data: Any) -> Array:
    """Return `data` as a NumPy or CuPy array on the same device, sharing its memory where possible.

    The masked entries of a NumPy masked array become 0, which is outside every object. A tensor that needs a
    gradient is refused, since whatever is computed from the array would silently have none.
    """
    if is_tensor(data):
        if needs_gradient(data):
            raise RuntimeError(
                "This tensor requires a gradient, which this function cannot give. Pass `tensor.detach()`. Only "
                "relation_loss, relation_map, and the force histograms of masks and volumes are differentiable."
            )
        tensor = data.detach()
        if tensor.dtype == sys.modules["torch"].bfloat16:
            tensor = tensor.float()
        if not tensor.is_cuda:
            return tensor.numpy(force=True)
        gpus.require_cupy()
        # Through DLPack, CuPy's current stream on that GPU waits for PyTorch's.
        with gpus.activate(tensor.device.index):
            return sys.modules["cupy"].from_dlpack(tensor)
    if isinstance(data, np.ma.MaskedArray):
        return data.filled(0)
    return data if is_cupy(data) else np.asarray(data)


def on_gpu_of(*data: Any) -> AbstractContextManager[Any]:
    """Return a context in which work runs on the GPU of `data`, in order with the caller's streams.

    `data` is arrays or tensors, alone or within lists, tuples and dataclasses. The GPU of the first one that is
    on a GPU becomes the current one. Work is ordered after whatever the caller has begun on these arrays, and
    before whatever the caller does next. For host data the context does nothing.
    """
    torch = sys.modules.get("torch")
    if "cupy" not in sys.modules and not (torch and torch.cuda.is_initialized()):
        return ON_HOST
    arrays = _find_gpu_arrays(data)
    if not arrays:
        return ON_HOST
    gpus.require_cupy()
    from .cuda import streams

    return streams.use_callers_streams(arrays)


def _find_gpu_arrays(items: Iterable[Any]) -> list[Any]:
    """Return the items that are on a GPU, searching within lists, tuples and dataclasses."""
    # A look at the types alone is quick, and is all that a long list of paths or numbers needs.
    if set(map(type, items)) <= _HOST_TYPES:
        return []
    found = []
    for item in items:
        if isinstance(item, list | tuple):
            found += _find_gpu_arrays(item)
        elif gpu_of(item) is not None:
            found.append(item)
        elif is_dataclass(item):
            found += _find_gpu_arrays(getattr(item, "__dict__", {}).values())
    return found


def on_gpu_of_arguments(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a function to run within `on_gpu_of` its arguments. Public functions that take GPU data need it."""

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with on_gpu_of(*args, *kwargs.values()):
            return function(*args, **kwargs)

    return call


def convert_like(result: Array, like: Any) -> Any:
    """Return `result` as the same kind of array as `like`, on the device of `like`."""
    torch = sys.modules["torch"] if is_tensor(like) else None
    if gpu_of(like) is None:
        return torch.from_numpy(to_host(result)).to(like.device) if torch else to_host(result)
    from .cuda import transfers

    with on_gpu_of(like, result):
        placed = transfers.to_device(result).reshape(result.shape)
        # The copy belongs to PyTorch's allocator. `record_stream` does nothing for memory that CuPy owns.
        return torch.from_dlpack(placed).clone() if torch else placed
