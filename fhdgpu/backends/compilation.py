"""Telling code above the backends that CPU loops are being compiled."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any


def on_compilation(callback: Callable[[], None]) -> AbstractContextManager[Any]:
    """Return a context in which `callback` runs whenever a loop is missing from the disk cache.

    It runs before the loop is compiled, on the thread that needs it. It does not run if there is no disk cache.
    """
    from numba.core import event  # Importing Numba is slow, and work on a GPU may never need it.

    class Listener(event.Listener):
        def on_start(self, started: Any) -> None:
            dispatcher = started.data["dispatcher"]
            if dispatcher.py_func.__module__.startswith("fhdgpu.") and dispatcher.stats.cache_path:
                callback()

        def on_end(self, ended: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())
