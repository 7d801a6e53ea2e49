"""Compiling on two cores in the first run after installing.

Numba compiles one loop at a time in each process. A first extraction needs two sets of loops that take about equally
long: those that find objects, and those that describe them. So while this process compiles the first set, a helper
process compiles the second into the disk cache, by describing a made-up object.
"""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from ..backends import Backend, Batch, on_compilation, start_python, use_device
from ..descriptors import Descriptor, from_settings, to_settings
from ..images import Objects
from .results import describe_for_store

_SIDE = 32  # The made-up object is a square of this many pixels a side.


@contextmanager
def precompiling(descriptor: Descriptor, backend: Backend) -> Iterator[Callable[[], None]]:
    """Start the helper process if a loop has to be compiled, and provide a function that waits for it.

    Call that function before describing objects. The helper only saves time: whatever it fails to compile is
    compiled here as usual.
    """
    if backend.count_threads(descriptor.n_jobs) == 1:
        yield lambda: None
        return
    helper: subprocess.Popen[bytes] | None = None
    may_start = True

    def start() -> None:
        nonlocal helper, may_start
        if may_start:
            may_start = False
            code = f"import sys, {__name__} as module; module.describe_made_up_object(sys.argv[1])"
            with suppress(OSError):
                helper = start_python(code, json.dumps(to_settings(descriptor)))

    def wait() -> None:
        nonlocal may_start
        may_start = False  # From now on, this process compiles the same loops that a helper would.
        if helper is not None:
            helper.wait()

    try:
        with on_compilation(start):
            yield wait
    finally:
        if helper is not None:
            helper.kill()
            helper.wait()


def describe_made_up_object(settings_json: str) -> None:
    """Describe a square of random colors with a descriptor's settings. This is all that the helper does."""
    descriptor = from_settings(json.loads(settings_json), device="cpu", n_jobs=1)
    rgba = np.random.default_rng(0).integers(256, size=(_SIDE * _SIDE, 4), dtype=np.uint8)
    # Every pixel is opaque, and so belongs to the object. Its bounding box is (top, left, height, width).
    rgba[:, 3] = 255
    objects = Objects(
        pixels=Batch.of(rgba, np.array([[_SIDE, _SIDE]])),
        boxes=np.array([[0, 0, _SIDE, _SIDE]]),
        sources=np.zeros(1, np.uint8),
        flags=np.zeros(1, np.uint8),
    )
    with use_device("cpu") as backend:
        describe_for_store(descriptor, backend, objects)
