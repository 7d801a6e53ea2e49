"""Counting the work that a block of code asks of the GPU.

Each launch, array operation, upload and synchronization costs the host tens of microseconds on a real
GPU, whatever its size, so these counts show when the host would keep the GPU waiting.
"""

import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]
# A call is attributed to the nearest frame outside these, which only pass it on.
_PLUMBING = (
    "tests/emulator/",
    "runtime/arrays.py",
    "runtime/interop.py",
    "runtime/cuda/",
    "contextlib.py",
)


@dataclass
class Counts:
    """This lists what a block of code did. Each entry names a call and the line that made it.

    Attributes
    ----------
    launches
        The project's own kernels.
    operations
        CuPy calls that run at least one kernel or copy on the device. Views and `empty` run none.
        A sort or a mask counts once, though CuPy needs several kernels for it.
    uploads
        Copies from the host.
    synchronizations
        Waits of the host for the device: downloads, explicit waits, scalars that are read, and operations
        whose result has a shape that depends on the data.
    """

    launches: list[str] = field(default_factory=list)
    operations: list[str] = field(default_factory=list)
    uploads: list[str] = field(default_factory=list)
    synchronizations: list[str] = field(default_factory=list)

    @property
    def work(self):
        """Return the number of launches and array operations together."""
        return len(self.launches) + len(self.operations)

    def assert_within(self, *, work, synchronizations, uploads):
        """Fail with the list of calls if any count is over its budget."""
        assert self.work <= work, f"over {work} launches and operations\n{self}"
        assert len(self.synchronizations) <= synchronizations, f"over {synchronizations} waits\n{self}"
        assert len(self.uploads) <= uploads, f"over {uploads} uploads\n{self}"

    def __str__(self):
        lines = []
        for kind, calls in vars(self).items():
            lines.append(f"{len(calls)} {kind}")
            lines.extend(f"  {count:3} × {call}" for call, count in Counter(calls).items())
        return "\n".join(lines)


_active = []


@contextmanager
def counting():
    """Yield the `Counts` of the block, on all threads."""
    counts = Counts()
    _active.append(counts)
    try:
        yield counts
    finally:
        _active[:] = [other for other in _active if other is not counts]


def count(kind, name):
    """Note one call, where `kind` is a field of `Counts`."""
    for counts in _active:
        getattr(counts, kind).append(f"{name} at {caller()}")


def caller():
    """Return the file and line that asked for the current emulated call."""
    frame = sys._getframe()
    while frame.f_back and any(part in frame.f_code.co_filename for part in _PLUMBING):
        frame = frame.f_back
    return f"{frame.f_code.co_filename.removeprefix(f'{ROOT}/')}:{frame.f_lineno}"
