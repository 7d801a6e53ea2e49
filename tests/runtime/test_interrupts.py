"""Ctrl-C while a loop is compiled, or a pool is handed a task."""

import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
from numba.core.compiler_lock import global_compiler_lock

from fhdgpu.runtime import map_threads
from fhdgpu.runtime.cpu.jit import jit


@pytest.fixture
def interruptible():
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


def test_ctrl_c_as_the_compiler_lock_is_taken_leaves_it_free_for_other_threads(monkeypatch):
    @jit
    def double(x):
        return 2 * x

    acquire = global_compiler_lock.acquire

    def acquire_and_interrupt():
        acquire()
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(global_compiler_lock, "acquire", acquire_and_interrupt)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            double(1)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    # A lock that was left taken is released, so that the test fails instead of hanging the suite.
    was_locked = global_compiler_lock.is_locked()
    if was_locked:
        global_compiler_lock.release()
    assert not was_locked
    assert list(map_threads(double, [1.5, 2.5], 2)) == [3, 5]


@pytest.mark.parametrize(("owner", "name"), [(ThreadPoolExecutor, "submit"), (Future, "add_done_callback")])
def test_ctrl_c_waits_for_a_pools_own_code_which_takes_locks(interruptible, monkeypatch, owner, name):
    method = getattr(owner, name)
    finished = []

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        finished.append(method(*arguments))
        return finished[-1]

    monkeypatch.setattr(owner, name, interrupted)
    with pytest.raises(KeyboardInterrupt):
        list(map_threads(abs, [1, 2], 2))
    assert len(finished) == 1
