"""CuPy's `RawModule`, on kernels that g++ compiles under cuda.h."""

import ctypes
import threading
from typing import NamedTuple

import numpy as np

from . import memory
from .arrays import ndarray
from .compiler import compile_kernels, source_lines
from .counts import count

#: Whether threads and blocks run from last to first.
backward = False
#: The name of every kernel that was launched.
launched = []
_one_at_a_time = threading.Lock()


class KernelError(AssertionError):
    """A kernel did something whose outcome on a GPU is undefined."""


class Region(ctypes.Structure):
    """This describes an array that a kernel may access. `Region` in runtime.h has the same layout."""

    _fields_ = (
        ("start", ctypes.c_size_t),
        ("size", ctypes.c_size_t),
        ("item_size", ctypes.c_size_t),
        ("writable", ctypes.c_bool),
    )


class Failure(ctypes.Structure):
    """This says why a launch was stopped. `Failure` in runtime.h has the same layout."""

    _fields_ = (("message", ctypes.c_char * 256), ("code_offsets", ctypes.c_size_t * 2))


class Launch(ctypes.Structure):
    """This describes a launch to the scheduler. `Launch` in runtime.h has the same layout."""

    _fields_ = (
        ("blocks_x", ctypes.c_uint),
        ("blocks_y", ctypes.c_uint),
        ("threads", ctypes.c_uint),
        ("backward", ctypes.c_bool),
        ("arguments", ctypes.POINTER(ctypes.c_void_p)),
        ("regions", ctypes.POINTER(Region)),
        ("n_regions", ctypes.c_size_t),
        ("failure", Failure),
    )


class Parameter(NamedTuple):
    """This is the type of one of a kernel's parameters."""

    access: str  # "r" for a pointer to const, "w" for another pointer, "-" for a value
    type_code: str  # as NumPy writes it

    def __str__(self):
        return self.type_code if self.access == "-" else f"*{self.type_code}"


class RawModule:
    """This stands in for `cupy.RawModule`, and compiles its source at once."""

    def __init__(self, *, code, options):
        self._path = compile_kernels(code, options)

    def get_function(self, name):
        """Return the kernel with this name."""
        return RawKernel(self._path, name)


class RawKernel:
    """This stands in for `cupy.RawKernel`. A call checks the grid and the arguments, and runs the kernel to
    its end.
    """

    def __init__(self, path, name):
        self._path = path
        self._name = name
        library = ctypes.CDLL(str(path))
        self._launch = library[f"launch_{name}"]
        description = ctypes.create_string_buffer(4096)
        library[f"describe_{name}"](description)
        self._parameters = [Parameter(*line.split()) for line in description.value.decode().splitlines()]

    def __call__(self, grid, block, args):
        if len(grid) > 2 or len(block) > 1:
            raise KernelError(f"{self._name}: the emulator has grids of two dimensions, and blocks of one")
        x, y = (*grid, 1)[:2]
        (threads,) = block
        if not (0 < x < 2**31 and 0 < y < 2**16 and 0 < threads <= 1024 and threads % 32 == 0):
            raise KernelError(f"{self._name}: CUDA refuses the grid {grid} with the block {block}")
        values, types = zip(*map(_packed, args), strict=True)
        expected = tuple(map(str, self._parameters))
        if types != expected:
            raise KernelError(f"{self._name} takes {' '.join(expected)}, but was given {' '.join(types)}")

        pairs = list(zip(args, self._parameters, strict=True))
        reads = [argument for argument, parameter in pairs if parameter.access == "r"]
        writes = [argument for argument, parameter in pairs if parameter.access == "w"]
        memory.submit(self._name, reads, writes)
        regions = _regions(reads, writes)
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        launch = Launch(x, y, threads, backward, pointers, (Region * len(regions))(*regions), len(regions))
        with _one_at_a_time:
            launched.append(self._name)
            count("launches", self._name)
            self._launch(ctypes.byref(launch))
        if launch.failure.message:
            raise KernelError(self._explain(launch.failure))

    def _explain(self, failure):
        """Return a failure's message with the source lines of the instructions at fault."""
        lines = [f"{self._name}: {failure.message.decode()}"]
        for title, offset in zip(("at", "and"), failure.code_offsets, strict=True):
            if offset:
                lines.append(f"  {title}: " + "\n    in: ".join(source_lines(self._path, offset)))
        return "\n".join(lines)


def _packed(argument):
    """Return a kernel's argument as a 0-D array of the bytes that are passed, and the code of its type."""
    if isinstance(argument, ndarray):
        return np.array(argument.host.ctypes.data, np.uintp), f"*{argument.dtype.str[1:]}"
    if type(argument) not in (int, float):
        raise TypeError(f"a kernel cannot take {type(argument)}")
    return np.array(argument), np.array(argument).dtype.str[1:]


def _regions(reads, writes):
    """Return the memory that a kernel may touch. Arguments that overlap make one region."""
    given = [
        Region(array.host.ctypes.data, array.nbytes, array.dtype.itemsize, writable)
        for arrays, writable in ((reads, False), (writes, True))
        for array in arrays
        if array.size
    ]
    merged = []
    for region in sorted(given, key=lambda region: region.start):
        if merged and region.start < merged[-1].start + merged[-1].size:
            last = merged[-1]
            last.size = max(last.size, region.start + region.size - last.start)
            last.writable |= region.writable
        else:
            merged.append(region)
    return merged
