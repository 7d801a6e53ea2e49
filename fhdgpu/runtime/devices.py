"""Choosing the device on which a call runs, and describing and timing devices."""

import functools
import os
import platform
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from .arrays import gpu_of
from .backend import Backend
from .cuda import gpus
from .driver import count_threads
from .interop import ON_HOST, on_gpu_of

#: The device name that asks extraction for one worker on each GPU.
ALL_GPUS = "cuda:all"

# The seconds on all cores from which a job gains. Starting CUDA takes about a second. A hundred launches and twenty
# waits, at about 20 µs and 100 µs each, take 4 ms. Each limit leaves four or five times that.
_WORTH_STARTING_A_GPU = 4.0
_WORTH_A_STARTED_GPU = 0.02


class DeviceError(RuntimeError):
    """The device that was asked for cannot be used.

    It is raised for `device="cuda"` when CuPy or a GPU is missing, for a GPU that does not exist, and in a
    process that was forked after CUDA started. The message says what to do. `device="auto"` leaves host data on
    the CPU in those cases.

    Attributes
    ----------
    args : tuple of str
        The message, as for any `RuntimeError`.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> try:
    ...     fhdgpu.chi2_distances(np.eye(2), np.eye(2), device="cuda:99")
    ... except fhdgpu.DeviceError as error:
    ...     print(str(error).partition(":")[0])
    Cannot run on the GPU
    """


def names_a_gpu(device: str) -> bool:
    """Return whether a device name is `"cuda"`, `"cuda:N"` or `"cuda:all"`."""
    return re.fullmatch(r"cuda(:\d+|:all)?", device) is not None


def own_device(device: str) -> str:
    """Return the device for one worker process: `"cuda"`, its own GPU, for `"cuda:all"`, and else `device`."""
    return "cuda" if device == ALL_GPUS else device


def device_of(array: Any) -> str:
    """Return the name of the device that holds an array: `"cpu"` or `"cuda:N"`."""
    gpu = gpu_of(array)
    return "cpu" if gpu is None else f"cuda:{gpu}"


def resolve_device(device: str | None, data: Any = None, seconds: float = 0.0) -> str:
    """Return `"cpu"` or `"cuda:N"` for a job on `data` that would take one CPU core about `seconds`.

    None and `"auto"` defer to the variable FHDGPU_DEVICE. Without it, data on a GPU stay there, and host data
    go to a GPU only if the job is long enough to gain. A GPU that cannot be used raises `DeviceError`.

    Give `seconds` only for a job that has been measured to gain, or that needs at most a hundred launches and twenty
    waits for a whole batch of items. Without it, `"auto"` leaves host data on the CPU.
    """
    if device is None or device == "auto":
        device = os.environ.get("FHDGPU_DEVICE") or "auto"
    name = str(device)
    if name == "cpu":
        return name
    if name == "auto":
        gpu = gpu_of(data)
        if gpu is None and not (seconds and _gpu_gains(seconds)):
            return "cpu"
    elif match := re.fullmatch(r"cuda(?::(\d+))?", name):
        gpu = int(match[1]) if match[1] else gpu_of(data)
    else:
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")

    if problem := gpus.why_unusable(gpu):
        raise DeviceError(f"Cannot run on the GPU: {problem} Or choose the device 'cpu'.")
    return f"cuda:{gpus.current_gpu() if gpu is None else gpu}"


def _gpu_number(device: str) -> int:
    """Return N for the device `"cuda:N"`."""
    return int(device.removeprefix("cuda:"))


def _gpu_gains(seconds: float) -> bool:
    """Return whether a usable GPU would beat all cores at a job that takes one core this long."""
    least = _WORTH_A_STARTED_GPU if gpus.is_started() else _WORTH_STARTING_A_GPU
    # The first comparison spares tiny jobs the counting of cores.
    return seconds >= least and seconds / count_threads() >= least and gpus.is_safe_choice()


def use_device(device: str | None, data: Any = None, seconds: float = 0.0) -> AbstractContextManager[Backend]:
    """Return a context that gives the backend for the device that `resolve_device` chooses.

    Within the context, a chosen GPU is the current one, and work is ordered with the caller's work on `data`.
    """
    name = resolve_device(device, data, seconds)
    data_context = on_gpu_of(data)
    if name == "cpu" and data_context is ON_HOST:
        return _cpu_context()  # This shortcut matters for calls that take only microseconds.
    return _device_context(name, data_context)


@functools.cache
def _cpu_context() -> AbstractContextManager[Backend]:
    """Return a reusable context that gives the CPU backend, which is imported only now since Numba loads slowly."""
    from .cpu import backend

    return nullcontext(backend)


@contextmanager
def _device_context(device: str, data_context: AbstractContextManager[Any]) -> Iterator[Backend]:
    """Enter `data_context`, make `device` the current one, and yield its backend."""
    with data_context:
        if device == "cpu":
            with _cpu_context() as backend:
                yield backend
        else:
            from .cuda import backend

            with gpus.activate(_gpu_number(device)):
                yield backend


def describe_gpus() -> list[str]:
    """Return a line of text for each GPU, or one line that says why none is usable."""
    if problem := gpus.why_unusable(None):
        return [f"not usable: {problem}"]
    return [gpus.describe(gpu) for gpu in range(gpus.count_gpus())]


def time_call(device: str, function: Callable[[], Any]) -> float:
    """Call `function` and return its seconds: by the clock on the CPU, and by CUDA events on a GPU."""
    if resolve_device(device) == "cpu":
        start = time.perf_counter()
        function()
        return time.perf_counter() - start
    with use_device(device):
        return gpus.time_call(function)


def describe_device(device: str) -> str:
    """Return a line of text that names a device's hardware."""
    name = resolve_device(device)
    if name == "cpu":
        cpu_info = Path("/proc/cpuinfo")
        match = cpu_info.exists() and re.search(r"model name\s*: (.*)", cpu_info.read_text())
        processor = match[1] if match else platform.machine()
        return f"{processor}, {count_threads()} threads"
    return gpus.describe(_gpu_number(name))
