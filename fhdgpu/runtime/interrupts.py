"""Holding back Ctrl-C during a step that must not be cut short."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupt() -> Iterator[None]:
    """Deliver a Ctrl-C that arrives within this context when the context ends.

    Numba, llvmlite and pools of workers take and release their locks in Python code, so a `KeyboardInterrupt` can
    leave the main thread holding one. Every other thread that needs it would then wait for ever, and so would the
    pool that waits for that thread.
    """
    # Only the main thread is interrupted, and only by a handler that is written in Python.
    if threading.current_thread() is not threading.main_thread() or not callable(
        signal.getsignal(signal.SIGINT)
    ):
        yield
        return
    received = []
    handler = signal.signal(signal.SIGINT, lambda number, frame: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            signal.raise_signal(signal.SIGINT)
