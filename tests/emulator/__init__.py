"""A stand-in for CuPy, so that the CUDA backend's kernels and launch code run without a GPU.

It has two GPUs, and also stands in for PyTorch's CUDA tensors and cuML. It compiles the .cu files with g++ and runs
each block's threads as fibers, in both orders. It raises:

- `KernelError`, quoting the kernel's lines, for a data race in shared or global memory; a read of shared memory that
  the block has not written; an access outside the kernel's arguments; signed overflow, a bad shift, index, alignment
  or cast from float; arguments of the wrong type.
- `StreamError`, naming both calls, for two streams that use an array with no order between them; an array of another
  GPU; memory that is reused while another stream may read it; pinned memory that changes during its upload.
- `TypeError`, for a host array where CuPy would refuse it.

Races are found by happens-before, so the order in which threads ran does not matter. Only `__syncthreads` and
`__syncwarp` order memory; shuffles and votes do not. Stores of equal values race too: make them `volatile` or atomic,
which never race with each other. `tests/runtime/test_kernel_checker.py` and `test_stream_checker.py` plant each
fault.

The emulator does not model time, `__threadfence`, or the order of `volatile` accesses. Its CuPy, PyTorch and cuML
follow those libraries' sources and documentation, and have only the calls that fhdgpu makes. Its 16-bit matrix
product truncates each partial sum, as tensor cores do.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from . import arrays, cublas, kernels, memory, pinned, streams, torch
from .counts import counting
from .streams import StreamError

__all__ = ["StreamError", "arrays", "counting", "install", "kernels", "memory", "streams", "torch"]

# Each exists in CuPy with the arguments that fhdgpu uses. Check that before adding one.
_FUNCTIONS = (
    "abs",
    "amax",
    "amin",
    "any",
    "arange",
    "arccos",
    "arctan2",
    "argmax",
    "argpartition",
    "argsort",
    "ascontiguousarray",
    "bincount",
    "broadcast_to",
    "clip",
    "concatenate",
    "conj",
    "cos",
    "cumsum",
    "exp",
    "flatnonzero",
    "flip",
    "full",
    "hypot",
    "isfinite",
    "log",
    "matmul",
    "maximum",
    "minimum",
    "moveaxis",
    "nonzero",
    "ones",
    "repeat",
    "rint",
    "roll",
    "searchsorted",
    "sign",
    "sin",
    "sort",
    "sqrt",
    "stack",
    "sum",
    "take",
    "take_along_axis",
    "tile",
    "where",
    "zeros",
    "zeros_like",
)
_ALGEBRA = ("cholesky", "eigh", "inv", "solve")
_TRANSFORMS = ("fft", "ifft", "irfft", "irfftn", "rfft", "rfftn")
_PROPERTIES = {"name": b"Emulator", "totalGlobalMem": memory.DEVICE_BYTES, "major": 0, "minor": 0}


def install():
    """Make `import cupy` give the emulator."""
    cupy = ModuleType("cupy")
    cupy.__spec__ = ModuleSpec("cupy", None)
    cupy.__version__ = "14.1.0"
    vars(cupy).update({name: arrays.on_device(getattr(np, name), name) for name in _FUNCTIONS})
    cupy.fft = SimpleNamespace(**{name: arrays.on_device(getattr(np.fft, name)) for name in _TRANSFORMS})
    cupy.linalg = SimpleNamespace(**{name: arrays.on_device(getattr(np.linalg, name)) for name in _ALGEBRA})
    cupy.finfo = np.finfo
    cupy.float32 = np.float32
    cupy.float64 = np.float64
    cupy.ndarray = arrays.ndarray
    cupy.RawModule = kernels.RawModule
    cupy.asarray = arrays.asarray
    cupy.empty = arrays.empty
    cupy.empty_like = lambda array: arrays.empty(array.shape, array.dtype)
    cupy.from_dlpack = arrays.from_dlpack
    cupy.get_default_memory_pool = lambda: memory.default_pool
    cupy.cuda = SimpleNamespace(
        cublas=cublas,
        get_cublas_handle=lambda: 0,
        Device=streams.Device,
        Event=streams.Event,
        Stream=streams.Stream,
        get_current_stream=streams.get_current_stream,
        get_elapsed_time=lambda start, end: 1000 * (end.time - start.time),
        get_allocator=memory.get_allocator,
        set_allocator=memory.set_allocator,
        using_allocator=memory.using_allocator,
        nvrtc=SimpleNamespace(getVersion=lambda: (0, 0)),
        runtime=SimpleNamespace(
            CUDARuntimeError=pinned.CUDARuntimeError,
            getDeviceCount=lambda: streams.N_DEVICES,
            getDevice=streams.current_device,
            driverGetVersion=lambda: 0,
            getDeviceProperties=lambda gpu: _PROPERTIES,
            hostRegister=pinned.register,
            hostUnregister=pinned.unregister,
            pointerGetAttributes=lambda address: SimpleNamespace(type=int(pinned.is_pinned(address))),
            memGetInfo=memory.memory_info,
        ),
    )
    sys.modules["cupy"] = cupy
