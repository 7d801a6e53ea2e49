"""CuPy's `RawModule`, on kernels that g++ compiles under cuda.h."""

import ctypes
import hashlib
import os
import re
import subprocess
import tempfile
import threading
from pathlib import Path

import numpy as np

from .arrays import ndarray
from .counts import count

HEADER = Path(__file__).with_name("cuda.h")
CACHE = Path(__file__).parents[2] / ".pytest_cache" / "kernels"
SANITIZE = ["-fsanitize=address", "-g1"] if os.environ.get("EMULATOR_SANITIZE") else []

#: Whether threads and blocks run from last to first.
backward = False
#: The name of every kernel that was launched.
launched = []
_one_at_a_time = threading.Lock()


def names_in(code):
    return re.findall(r"^KERNEL (?:__launch_bounds__\(.*?\) )?(\w+)", code, re.MULTILINE)


class RawModule:
    def __init__(self, *, code, options):
        text = "\n".join([HEADER.read_text(), code, *(f"EXPORT({name})" for name in names_in(code))])
        flags = [
            *options,
            "-O1",
            "-ffp-contract=off",
            "-fno-strict-aliasing",
            "-fcf-protection=none",  # fibers jump between stacks
            "-shared",
            "-fPIC",
            "-fno-gnu-unique",  # or two variants of a kernel would share their shared memory
            "-w",
            *SANITIZE,
        ]
        path = CACHE / f"{hashlib.sha1(repr((text, flags)).encode()).hexdigest()}.so"
        if not path.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                built = Path(folder, "kernels.so")
                environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
                subprocess.run(
                    ["g++", "-x", "c++", "-", *flags, "-o", built],
                    input=text.encode(),
                    check=True,
                    env=environment,
                )
                built.replace(path)
        self._library = ctypes.CDLL(str(path))

    def get_function(self, name):
        function = getattr(self._library, f"launch_{name}")
        function.restype = ctypes.c_char_p

        def launch(grid, block, args):
            (x, y), (threads,) = (*grid, 1)[:2], block
            if not (0 < x < 2**31 and 0 < y < 2**16 and 0 < threads <= 1024 and threads % 32 == 0):
                raise RuntimeError(f"{name}: CUDA refuses the grid {grid} with the block {block}")
            values, types = zip(*map(_packed, args), strict=True)
            pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            given = "".join(f"{code} " for code in types)
            with _one_at_a_time:
                launched.append(name)
                count("launches", name)
                failure = function((ctypes.c_uint * 3)(x, y, threads), pointers, given.encode(), backward)
            if failure:
                raise RuntimeError(f"{name}, given {given}: {failure.decode()}")

        return launch


def _packed(argument):
    if isinstance(argument, ndarray):
        return np.array(argument.host.ctypes.data, np.uintp), f"*{argument.dtype.str[1:]}"
    if type(argument) not in (int, float):
        raise TypeError(f"a kernel cannot take {type(argument)}")
    return np.array(argument), np.array(argument).dtype.str[1:]
