"""The CPU's `Backend`."""

# ruff: noqa: F401
from collections.abc import Sequence

import numpy as xp

from ..arrays import gpu_of, to_host, to_plain
from ..data import Array
from ..driver import count_threads
from ..sizes import CPU_SIZES

# Numba loads here, on the caller's thread, because importing it on several worker threads at once is not safe.
from . import jit, simd

KIND = "cpu"
BUDGET = 1_100_000  # a piece's planes stay in the last-level cache
SIZES = CPU_SIZES


def holds(array: Array) -> bool:
    return gpu_of(array) is None


def to_device(array: Array) -> Array:
    return to_plain(to_host(array))


def table(array: Array) -> Array:
    return array


def join(arrays: Sequence[Array]) -> Array:
    return to_device(arrays[0] if len(arrays) == 1 else xp.concatenate(list(map(to_host, arrays))))


def wait() -> None:
    """Do nothing: work on the CPU is done when its call returns."""


def retain(owner: object) -> None:
    """Do nothing, for the same reason."""


def spare_bytes() -> float:
    return 0  # what a GPU holds stays there, and is fetched as needed
