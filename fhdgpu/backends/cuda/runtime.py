"""Finding a GPU and making it current. This module can be imported without CuPy."""

import functools
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

_INSTALL = (
    "Install fhdgpu's extra for your driver's CUDA version: `pip install '.[cuda13]'` or `'.[cuda12]'`."
)

# Before this version, a sort that runs out of memory can return wrong values instead of raising.
_OLDEST_CUPY = (14, 1)

_started_in: int | None = None
_loaded_in = os.getpid()


def started() -> bool:
    return _started_in is not None


def is_safe_choice() -> bool:
    """Whether `auto` may move host data to a GPU. CUDA does not survive a fork."""
    import multiprocessing

    forked = os.getpid() != _loaded_in or (
        multiprocessing.parent_process() is not None and multiprocessing.get_start_method() == "fork"
    )
    return not forked and problem(None) is None


def problem(gpu: int | None) -> str | None:
    """Why that GPU, or any, cannot be used, as a sentence; None if it can."""
    if _started_in not in (None, os.getpid()):
        return "CUDA does not survive a fork. Start workers with the 'spawn' method."
    if found := _installation_problem():
        return found
    if gpu is not None and gpu >= count():
        return f"there is no cuda:{gpu}; GPUs here are numbered from 0 to {count() - 1}."
    return None


@functools.cache
def _installation_problem() -> str | None:
    global _started_in
    try:
        import cupy
    except ImportError:
        return f"CuPy is not installed, or does not load. {_INSTALL}"
    if tuple(map(int, re.findall(r"\d+", cupy.__version__)[:2])) < _OLDEST_CUPY:
        return f"CuPy {cupy.__version__} is too old; it must be 14.1 or later. {_INSTALL}"
    try:
        cupy.cuda.runtime.getDeviceCount()
    except Exception as error:
        return f"CUDA finds no GPU ({error}). Check the NVIDIA driver with `nvidia-smi`."
    _started_in = os.getpid()
    try:
        cupy.cuda.nvrtc.getVersion()
    except Exception as error:
        return f"CUDA's compiler NVRTC does not load ({error}). {_INSTALL}"
    return None


def count() -> int:
    return sys.modules["cupy"].cuda.runtime.getDeviceCount()


def current_gpu() -> int:
    return sys.modules["cupy"].cuda.runtime.getDevice()


def describe(gpu: int) -> str:
    cuda = sys.modules["cupy"].cuda.runtime
    facts, driver = cuda.getDeviceProperties(gpu), cuda.driverGetVersion()
    return (
        f"cuda:{gpu} {facts['name'].decode()}, {facts['totalGlobalMem'] / 2**30:.0f} GiB, "
        f"sm_{facts['major']}{facts['minor']}, driver for CUDA {driver // 1000}.{driver % 1000 // 10}"
    )


def time_call(function: Callable[[], Any]) -> float:
    cuda = sys.modules["cupy"].cuda
    start, end = cuda.Event(), cuda.Event()
    start.record()
    function()
    end.record()
    end.synchronize()
    return cuda.get_elapsed_time(start, end) / 1000


def activate(gpu: int) -> AbstractContextManager[Any]:
    """Return a context in which that GPU is the current one."""
    return sys.modules["cupy"].cuda.Device(gpu)


def follow(arrays: Sequence[Any]) -> AbstractContextManager[None]:
    """Return `streams.follow(arrays)`, once it is known that CuPy works."""
    _require_cupy()
    from . import streams

    return streams.follow(arrays)


def from_tensor(tensor: Any) -> Any:
    """Return a CuPy view of a PyTorch tensor on a GPU. DLPack makes CuPy's stream wait for PyTorch's."""
    _require_cupy()
    with activate(tensor.device.index):
        return sys.modules["cupy"].from_dlpack(tensor)


def _require_cupy() -> None:
    if found := problem(None):
        raise RuntimeError(f"Cannot read data on the GPU: {found} Or move it to the host, as with `.cpu()`.")
