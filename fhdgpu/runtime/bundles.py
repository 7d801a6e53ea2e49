"""Packing several arrays into one buffer, so that they cross between the host and a GPU in one transfer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import to_host
from .data import Array

_ALIGNMENT = 8  # bytes; enough for every type of element


@dataclass(frozen=True)
class Bundle:
    """A bundle is several arrays of one shape and of different types, which are views of one buffer."""

    buffer: Array  # (bytes,) uint8
    shape: tuple[int, ...]
    dtypes: Sequence[Any]

    @classmethod
    def empty(cls, xp: Any, shape: tuple[int, ...], dtypes: Sequence[Any]) -> "Bundle":
        """Allocate one uninitialized array for each type, with the array library `xp`."""
        n_bytes = sum(_aligned(math.prod(shape) * np.dtype(dtype).itemsize) for dtype in dtypes)
        return cls(xp.empty(n_bytes, np.uint8), shape, dtypes)

    def arrays(self) -> list[Array]:
        """Return the arrays, in the order of `dtypes`."""
        views = []
        start = 0
        for dtype in self.dtypes:
            n_bytes = math.prod(self.shape) * np.dtype(dtype).itemsize
            views.append(self.buffer[start : start + n_bytes].view(dtype).reshape(self.shape))
            start += _aligned(n_bytes)
        return views

    def to_host(self) -> "Bundle":
        """Return the same bundle on the host, after one transfer."""
        return Bundle(to_host(self.buffer), self.shape, self.dtypes)


def _aligned(n_bytes: int) -> int:
    """Round a number of bytes up to a multiple of `_ALIGNMENT`."""
    return -(-n_bytes // _ALIGNMENT) * _ALIGNMENT
