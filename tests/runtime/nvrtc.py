"""Compiling a kernel for a real GPU with NVRTC, which needs no GPU, and reading what the result uses."""

import ctypes
import functools
import re
import sys
from pathlib import Path
from typing import NamedTuple

import pytest


class Resources(NamedTuple):
    """This is what one thread of a kernel needs."""

    registers: int
    spilled_bytes: int


@functools.cache
def _library():
    """Load NVRTC, or skip the test if it is not installed."""
    # This is the wheel of the `test` extra. PyTorch's own works only once PyTorch has loaded its other libraries.
    found = [path for folder in sys.path for path in Path(folder).glob("nvidia/cuda_nvrtc/lib/libnvrtc.so*")]
    if not found:
        pytest.skip("NVRTC is not installed")
    return ctypes.CDLL(str(found[0]))


@functools.cache
def resources_of(code, options, architecture):
    """Compile as CuPy does, and return the `Resources` of each kernel by name."""
    nvrtc = _library()
    flags = [flag.encode() for flag in (*options, f"-arch={architecture}", "-ftz=true", "--ptxas-options=-v")]
    program = ctypes.c_void_p()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), code.encode(), b"kernel.cu", 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*flags))
    size = ctypes.c_size_t()
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0, log.value.decode()

    resources = {}
    for report in log.value.decode().split("Compiling entry function '")[1:]:
        registers = int(re.search(r"Used (\d+) registers", report)[1])
        spilled_bytes = sum(map(int, re.findall(r"(\d+) bytes spill", report)))
        resources[report.partition("'")[0]] = Resources(registers, spilled_bytes)
    return resources
