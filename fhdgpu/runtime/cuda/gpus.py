"""Finding a GPU and making it current. This module can be imported without CuPy."""

import functools
import os
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

_INSTALL = (
    "Install fhdgpu's extra for your driver's CUDA version: `pip install '.[cuda13]'` or `'.[cuda12]'`."
)

# Before this version, a sort that runs out of memory can return wrong values instead of raising.
_OLDEST_CUPY = (14, 1)

_cuda_process: int | None = None  # the id of the process that started CUDA, if one has
_importing_process = os.getpid()


def is_started() -> bool:
    """Return whether CUDA has been started, by this process or by one that it was forked from."""
    return _cuda_process is not None


def is_safe_choice() -> bool:
    """Return whether `device="auto"` may move host data to a GPU: one is usable, and this process is no fork."""
    import multiprocessing

    if os.getpid() != _importing_process:
        return False
    if multiprocessing.parent_process() is not None and multiprocessing.get_start_method() == "fork":
        return False
    return why_unusable(None) is None


def why_unusable(gpu: int | None) -> str | None:
    """Return a sentence that says why a GPU cannot be used, or None if it can. `gpu=None` stands for any GPU."""
    if _cuda_process not in (None, os.getpid()):
        return "CUDA does not survive a fork. Start workers with the 'spawn' method."
    if problem := _installation_problem():
        return problem
    if gpu is not None and gpu >= count_gpus():
        return f"there is no cuda:{gpu}; GPUs here are numbered from 0 to {count_gpus() - 1}."
    return None


@functools.cache
def _installation_problem() -> str | None:
    """Start CUDA, and return a sentence about what is wrong with CuPy, the driver or NVRTC, or else None."""
    global _cuda_process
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
    _cuda_process = os.getpid()
    try:
        cupy.cuda.nvrtc.getVersion()
    except Exception as error:
        return f"CUDA's compiler NVRTC does not load ({error}). {_INSTALL}"
    return None


def count_gpus() -> int:
    """Return the number of GPUs that this process can see."""
    return sys.modules["cupy"].cuda.runtime.getDeviceCount()


def current_gpu() -> int:
    """Return the number of this thread's current GPU."""
    return sys.modules["cupy"].cuda.runtime.getDevice()


def describe(gpu: int) -> str:
    """Return a line of text with a GPU's name, memory, architecture and driver version."""
    cuda = sys.modules["cupy"].cuda.runtime
    properties = cuda.getDeviceProperties(gpu)
    driver = cuda.driverGetVersion()
    return (
        f"cuda:{gpu} {properties['name'].decode()}, {properties['totalGlobalMem'] / 2**30:.0f} GiB, "
        f"sm_{properties['major']}{properties['minor']}, driver for CUDA {driver // 1000}.{driver % 1000 // 10}"
    )


def time_call(function: Callable[[], Any]) -> float:
    """Call `function`, and return the seconds that the current stream took for its work, by CUDA events."""
    cuda = sys.modules["cupy"].cuda
    start = cuda.Event()
    end = cuda.Event()
    start.record()
    function()
    end.record()
    end.synchronize()
    return cuda.get_elapsed_time(start, end) / 1000


def activate(gpu: int) -> AbstractContextManager[Any]:
    """Return a context in which that GPU is the current one."""
    return sys.modules["cupy"].cuda.Device(gpu)


def require_cupy() -> None:
    """Raise `RuntimeError` unless CuPy works, which it must to read a caller's data on a GPU."""
    if problem := why_unusable(None):
        raise RuntimeError(
            f"Cannot read data on the GPU: {problem} Or move it to the host, as with `.cpu()`."
        )
