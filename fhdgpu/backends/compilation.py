"""Telling code above the backends that CPU loops are being compiled."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

#: The event that Numba sends around each compilation.
COMPILE_EVENT = "numba:compile"


def compilation_listener(callback: Callable[[Any], None]) -> Any:
    """Return a Numba listener that gives `callback` the dispatcher of each of our loops before it is compiled."""
    from numba.core import event  # Importing Numba is slow, and work on a GPU may never need it.

    class Listener(event.Listener):
        def on_start(self, started: Any) -> None:
            dispatcher = started.data["dispatcher"]
            if dispatcher.py_func.__module__.startswith("fhdgpu."):
                callback(dispatcher)

        def on_end(self, ended: Any) -> None:
            pass

    return Listener()


def on_compilation(callback: Callable[[], None]) -> AbstractContextManager[Any]:
    """Return a context in which `callback` runs whenever a loop is missing from the disk cache.

    It runs before the loop is compiled, on the thread that needs it. It does not run if there is no disk cache.
    """
    from numba.core import event

    def call_if_cached_on_disk(dispatcher: Any) -> None:
        if dispatcher.stats.cache_path:
            callback()

    return event.install_listener(COMPILE_EVENT, compilation_listener(call_if_cached_on_disk))
