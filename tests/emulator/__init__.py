"""A stand-in for CuPy, so that the CUDA backend's kernels and launch code run without a GPU."""

import sys
import time
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from . import arrays, kernels
from .counts import count, counting

__all__ = ["arrays", "counting", "install", "kernels"]

# Each exists in CuPy with the arguments that fhdgpu uses. Check that before adding one.
_FUNCTIONS = (
    *(
        "arange",
        "arctan2",
        "argmax",
        "argsort",
        "ascontiguousarray",
        "concatenate",
        "cos",
        "cumsum",
        "flatnonzero",
    ),
    *(
        "full",
        "hypot",
        "maximum",
        "minimum",
        "nonzero",
        "ones",
        "repeat",
        "rint",
        "roll",
        "searchsorted",
        "sign",
    ),
    *("sin", "sort", "sqrt", "stack", "take", "take_along_axis", "tile", "where", "zeros"),
)


def _empty(shape, dtype=float):
    """Filled with junk, so that an element that no kernel writes shows."""
    host = np.empty(shape, dtype)
    host.reshape(-1).view(np.uint8).fill(0x7B)
    return arrays.ndarray(host)


def _asarray(data):
    if isinstance(data, arrays.ndarray):
        return data
    count("uploads", "asarray")
    return arrays.ndarray(np.array(data))


class _Event:
    def record(self):
        self.time = time.perf_counter()

    def synchronize(self):
        count("synchronizations", "synchronize")


def install():
    cupy = ModuleType("cupy")
    cupy.__spec__ = ModuleSpec("cupy", None)
    vars(cupy).update({name: arrays.on_device(getattr(np, name)) for name in _FUNCTIONS})
    cupy.ndarray, cupy.RawModule, cupy.asarray, cupy.empty = (
        arrays.ndarray,
        kernels.RawModule,
        _asarray,
        _empty,
    )
    cupy.empty_like = lambda array: _empty(array.shape, array.dtype)
    facts = {"name": b"Emulator", "totalGlobalMem": 2**30, "major": 0, "minor": 0}
    cupy.cuda = SimpleNamespace(
        Device=arrays.Device,
        Event=_Event,
        get_current_stream=lambda: SimpleNamespace(ptr=0, synchronize=arrays.Device().synchronize),
        get_elapsed_time=lambda start, end: 1000 * (end.time - start.time),
        nvrtc=SimpleNamespace(getVersion=lambda: (0, 0)),
        runtime=SimpleNamespace(
            getDeviceCount=lambda: 1,
            getDevice=lambda: 0,
            driverGetVersion=lambda: 0,
            getDeviceProperties=lambda gpu: facts,
            pointerGetAttributes=lambda address: SimpleNamespace(type=0),
            memGetInfo=lambda: (2**30, 2**30),
        ),
    )
    sys.modules["cupy"] = cupy
