"""Callers' arrays, in and out: NumPy, CuPy and PyTorch.

Neither CuPy nor PyTorch is imported here: a caller who holds their arrays has done that.
"""

import functools
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import is_dataclass
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .data import Array

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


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


def is_compiling() -> bool:
    """Tell whether `torch.compile` or `torch.export` is tracing the caller."""
    return "torch" in sys.modules and sys.modules["torch"].compiler.is_compiling()


def is_transformed(tensor: Any) -> bool:
    """Tell whether a tensor belongs to `vmap`, `grad` or another of `torch.func`. No public function does."""
    return sys.modules["torch"]._C._functorch.is_functorch_wrapped_tensor(tensor)


def _needs_gradient(tensor: Any) -> bool:
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def needs_pytorch(*data: Any) -> bool:
    """Tell whether a result must come from PyTorch's own operations on these tensors, or lists of them.

    That is so if a tensor needs a gradient, is being compiled or transformed, or has values that no backend can read.
    """
    if "torch" not in sys.modules:
        return False
    for item in data:
        if is_tensor(item) and (is_compiling() or _is_opaque(item)):
            return True
        if (
            isinstance(item, list | tuple)
            and item
            and not isinstance(item[0], int | float)
            and needs_pytorch(*item)
        ):
            return True
    return False


def _is_opaque(tensor: Any) -> bool:
    if is_transformed(tensor) or _needs_gradient(tensor):
        return True
    if tensor.device.type == "meta" or type(tensor).__name__ == "FakeTensor":
        return True
    if not (tensor.is_cuda and tensor.is_floating_point()):
        return False
    from .cuda import runtime

    return runtime.problem(None) is not None  # so a model that trains without CuPy also validates without it


def detached(data: Any) -> Any:
    """Return a tensor without its gradient, and anything else as it is. It is for results such as pictures."""
    return data.detach() if is_tensor(data) else data


def as_array(data: Any) -> Array:
    """A NumPy or CuPy array that shares `data`'s memory where it can, and stays where `data` is.

    The masked entries of a NumPy masked array become 0, which is outside every object. A tensor that needs a
    gradient is refused, since whatever is computed from the array would silently have none.
    """
    if is_tensor(data):
        if _needs_gradient(data):
            raise RuntimeError(
                "This tensor requires a gradient, which this function cannot give. Pass `tensor.detach()`. Only "
                "relation_loss, force_histogram, volume_force_histogram and pairwise_force_histograms of masks "
                "are differentiable."
            )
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


def on_gpu_of(*data: Any) -> AbstractContextManager[Any]:
    """Return a context for work on `data`: arrays or tensors, alone or within lists, tuples and dataclasses.

    The GPU of the first one that is on a GPU becomes the current one. Work is ordered after whatever the caller
    has begun on these arrays, and before whatever the caller does next. For host data it does nothing.
    """
    torch = sys.modules.get("torch")
    if "cupy" not in sys.modules and not (torch and torch.cuda.is_initialized()):
        return nullcontext()
    arrays = _on_gpus(data)
    if not arrays:
        return nullcontext()
    from .cuda import runtime

    return runtime.follow(arrays)


def _on_gpus(items: Iterable[Any]) -> list[Any]:
    # A look at the types alone is quick, and is all that a long list of paths or numbers needs.
    if set(map(type, items)) <= {str, int, float, np.ndarray, type(None)}:
        return []
    found = []
    for item in items:
        if isinstance(item, list | tuple):
            found += _on_gpus(item)
        elif gpu_of(item) is not None:
            found.append(item)
        elif is_dataclass(item):
            found += _on_gpus(getattr(item, "__dict__", {}).values())
    return found


def on_gpu_of_arguments(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a function so that it runs `on_gpu_of` its arguments. Public functions that take GPU data need it."""

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with on_gpu_of(*args, *kwargs.values()):
            return function(*args, **kwargs)

    return call


def to_host(array: Array) -> np.ndarray:
    if not is_cupy(array):
        return np.asarray(array)
    with array.device:  # or CuPy would copy on the stream of whichever GPU is current
        return array.get()


def to_plain(array: np.ndarray) -> np.ndarray:
    """In C order and native byte order."""
    return np.ascontiguousarray(array, None if array.dtype.isnative else array.dtype.newbyteorder("="))


def convert_like(result: Array, data: Any) -> Any:
    """Return `result` as the kind of array that `data` is, where `data` lives."""
    torch = sys.modules["torch"] if is_tensor(data) else None
    if gpu_of(data) is None:
        return torch.from_numpy(to_host(result)).to(data.device) if torch else to_host(result)
    from .cuda import transfers

    with on_gpu_of(data, result):
        placed = transfers.to_device(result).reshape(result.shape)
        # The copy belongs to PyTorch's allocator. `record_stream` does nothing for memory that CuPy owns.
        return torch.from_dlpack(placed).clone() if torch else placed
