"""The decorators that compile the CPU loops: `jit`, `inner` and `inline`.

No loop may allocate memory, so callers pass scratch arrays in.
"""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event

from ..compilation import COMPILE_EVENT, compilation_listener
from .code_cache import open_cache
from .compiler import LoopCompiler

# Loops release the GIL, and divide by zero as NumPy does. Without Numba's runtime ("_nrt"), passing or slicing an
# array costs no atomic reference count.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "pipeline_class": LoopCompiler,
}


def jit(function: Callable[..., Any]) -> Any:
    """Compile a loop that Python calls. It is cached on disk, with all that it calls."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = open_cache(function)  # This is what `cache=True` sets; Numba has no public hook.
    return dispatcher


#: Compiles a function that only other compiled functions call.
inner: Any = numba.njit(no_cpython_wrapper=True, **_OPTIONS)
#: Like `inner`, but always inlined: for small steps, and for anything that takes or returns a SIMD vector.
inline: Any = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def readonly(array: np.ndarray) -> np.ndarray:
    """Return a read-only view of an array.

    Numba compiles a loop separately for writable and read-only arrays, so callers' arrays always enter as the latter.
    """
    view = array.view()
    view.flags.writeable = False
    return view


@functools.cache
def _log_first_compilation() -> None:
    """Log a message that explains the wait. The cache makes every later call do nothing."""
    logging.getLogger("fhdgpu").info("Compiling for this processor; later runs skip this.")


event.register(COMPILE_EVENT, compilation_listener(lambda dispatcher: _log_first_compilation()))
