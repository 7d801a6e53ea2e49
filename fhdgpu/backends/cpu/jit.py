"""How the CPU loops are compiled."""

import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event

from .code_cache import open_cache

# No loop allocates. Without Numba's runtime, passing or slicing an array costs no atomic reference count.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def jit(function: Callable[..., Any]) -> Any:
    """Compile a loop that Python calls. It is cached on disk, with all that it calls."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = open_cache(function)  # This is what `cache=True` sets; Numba has no public hook.
    return dispatcher


#: For loops that only other loops call.
inner: Any = numba.njit(no_cpython_wrapper=True, **_OPTIONS)
#: For small steps, and for anything that takes or returns a vector.
inline: Any = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def readonly(array: np.ndarray) -> np.ndarray:
    """Numba compiles a loop again for a read-only array, so callers' arrays always enter as one."""
    view = array.view()
    view.flags.writeable = False
    return view


class _CompilationNotice(event.Listener):
    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("fhdgpu."):
            self.given = True
            logging.getLogger("fhdgpu").info("Compiling for this processor; later runs skip this.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
