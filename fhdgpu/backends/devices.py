"""Choosing where a call runs."""

import os
import platform
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .arrays import gpu_of, on_gpu_of
from .driver import count_threads
from .protocol import Backend

#: For extraction: a worker for each GPU.
ALL_GPUS = "cuda:all"

# Jobs are weighed in seconds of one CPU core. Starting CUDA takes about a second, and a call on a
# started GPU some hundred microseconds; both are estimates, not measurements.
_WORTH_STARTING_A_GPU = 8.0
_WORTH_A_STARTED_GPU = 0.02


class DeviceError(RuntimeError):
    """The device that was asked for cannot be used."""


def names_a_gpu(device: str) -> bool:
    return re.fullmatch(r"cuda(:\d+|:all)?", device) is not None


def own_device(device: str) -> str:
    """What one worker takes of `device`."""
    return "cuda" if device == ALL_GPUS else device


def device_of(array: Any) -> str:
    return "cpu" if (gpu := gpu_of(array)) is None else f"cuda:{gpu}"


def resolve_device(device: str | None, data: Any = None, seconds: float = 0.0) -> str:
    """`"cpu"` or `"cuda:N"`, for a job on `data` that would take one CPU core about `seconds`."""
    if device is None or device == "auto":
        device = os.environ.get("FHDGPU_DEVICE") or "auto"
    name = str(device)
    if name == "cpu":
        return name
    if name == "auto":
        gpu = gpu_of(data)
        if gpu is None and not (seconds >= _WORTH_A_STARTED_GPU and _gpu_gains(seconds)):
            return "cpu"
    elif match := re.fullmatch(r"cuda(?::(\d+))?", name):
        gpu = int(match[1]) if match[1] else gpu_of(data)
    else:
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")

    from .cuda import runtime

    if problem := runtime.problem(gpu):
        raise DeviceError(f"Cannot run on the GPU: {problem} Or choose the device 'cpu'.")
    return f"cuda:{runtime.current_gpu() if gpu is None else gpu}"


def _gpu_gains(seconds: float) -> bool:
    from .cuda import runtime

    return (seconds >= _WORTH_STARTING_A_GPU or runtime.started()) and runtime.is_safe_choice()


@contextmanager
def use_device(device: str | None, data: Any = None, seconds: float = 0.0) -> Iterator[Backend]:
    """The backend for a job; on a GPU, with that GPU and the stream of `data`'s owner made current."""
    name = resolve_device(device, data, seconds)
    with on_gpu_of(data):
        if name == "cpu":
            from .cpu import operations as cpu

            yield cpu
        else:
            from .cuda import operations, runtime

            with runtime.activate(int(name.partition(":")[2])):
                yield operations


def describe_gpus() -> list[str]:
    """A line for each GPU, or one that says why none is usable."""
    from .cuda import runtime

    if problem := runtime.problem(None):
        return [f"not usable: {problem}"]
    return [runtime.describe(gpu) for gpu in range(runtime.count())]


def time_call(device: str, function: Callable[[], Any]) -> float:
    """Seconds: by the clock on the CPU, and by events on a GPU's current stream."""
    if resolve_device(device) == "cpu":
        start = time.perf_counter()
        function()
        return time.perf_counter() - start
    from .cuda import runtime

    with use_device(device):
        return runtime.time_call(function)


def describe_device(device: str) -> str:
    if (name := resolve_device(device)) == "cpu":
        about = Path("/proc/cpuinfo")
        model = about.exists() and re.search(r"model name\s*: (.*)", about.read_text())
        return f"{model[1] if model else platform.machine()}, {count_threads()} threads"
    from .cuda import runtime

    return runtime.describe(int(name.partition(":")[2]))
