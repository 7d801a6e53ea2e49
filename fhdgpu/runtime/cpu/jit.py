"""The decorators that compile the CPU loops: `jit`, `inner` and `inline`.

No loop may allocate memory, so callers pass scratch arrays in. No loop may hold a closure or a comprehension.

Loops need only what Numba documents, so they run on releases that came after this package. On the releases that it
has been tested with, `compiler` makes them compile and load sooner.
"""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event

from ..interrupts import deferred_interrupt
from .code_cache import own_locator

#: Add a release once the tests pass with it here.
_TESTED_RELEASES = ("0.64.", "0.65.", "0.66.", "0.67.", "0.68.")
_IS_TESTED = numba.__version__.startswith(_TESTED_RELEASES)

# Loops release the GIL, and divide by zero as NumPy does.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
_CALLEE_OPTIONS = _OPTIONS
if _IS_TESTED:
    from . import compiler

    _OPTIONS = _OPTIONS | compiler.OPTIONS
    _CALLEE_OPTIONS = _OPTIONS | compiler.CALLEE_OPTIONS


def jit(function: Callable[..., Any]) -> Any:
    """Compile a loop that Python calls. It is cached on disk, with all that it calls."""
    try:
        with own_locator():
            dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
            if _IS_TESTED:
                compiler.replace_cache(dispatcher)
    except RuntimeError:  # No folder is both writable and safe.
        dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher.compile = deferred_interrupt()(dispatcher.compile)
    return dispatcher


#: Compiles a function that only other compiled functions call.
inner: Any = numba.njit(**_CALLEE_OPTIONS)
#: Like `inner`, but always inlined: for small steps, and for anything that takes or returns a SIMD vector.
inline: Any = numba.njit(forceinline=True, **_CALLEE_OPTIONS)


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


class _CompilationListener(event.Listener):
    """Logs a message when the first of our loops is missing from the disk cache."""

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("fhdgpu."):
            _log_first_compilation()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompilationListener())
