"""Loading kernels, and launching them on the current stream."""

import functools
import os
import re
from importlib import resources
from typing import Any

import cupy
import numpy as np

from ..data import Array, Batch
from .constants import expand_imports
from .transfers import table

# Compile-time sizes. FHDGPU_TUNING="DISTANCE_ROWS=4,PAIR_THREADS=64" overrides them, for benchmarks.
TUNING = {
    "THREADS": 256,  # a block, wherever nothing below applies
    "WIDE": 1024,  # a block that has a whole image to itself: few images at a time stay in the cache
    "PAIR_THREADS": 128,
    "CLIMBS": 6,  # pixels for each lane of the mean-shift filter
    "DISTANCE_ROWS": 4,  # a thread's share of a tile of distances is this many rows by
    "DISTANCE_COLUMNS": 4,  # this many columns
}
TUNING |= {name: int(size) for name, size in re.findall(r"(\w+)=(\d+)", os.environ.get("FHDGPU_TUNING", ""))}
THREADS, WIDE = TUNING["THREADS"], TUNING["WIDE"]

_C_TYPES = {np.dtype("u1"): "u8", np.dtype("i4"): "int", np.dtype("f4"): "float", np.dtype("f8"): "double"}


def source(file: str) -> str:
    """A kernel file with its headers and Python constants written out, so that CuPy's cache sees a change."""
    text = (resources.files("fhdgpu") / "kernels" / file).read_text(encoding="utf-8")
    text = expand_imports(text)
    return re.sub(r'^#include "(.+)"$', lambda include: source(include[1]), text, flags=re.MULTILINE)


def options(**defines: Any) -> tuple[str, ...]:
    return ("-std=c++17", *(f"-D{name}={value}" for name, value in (TUNING | defines).items()))


@functools.cache
def _module(file: str, defines: tuple[tuple[str, Any], ...]) -> Any:
    return cupy.RawModule(code=source(file), options=options(**dict(defines)))


@functools.cache
def _function(kernel: str, defines: tuple[tuple[str, Any], ...]) -> Any:
    file, name = kernel.split(".")
    return _module(f"{file}.cu", defines).get_function(name)


def c_type(array: Array) -> str:
    return _C_TYPES[array.dtype]


def launch(kernel: str, grid: int | tuple[int, ...], block: int, *args: Any, **defines: Any) -> None:
    """Run `"file.name"`. Integers arrive as `i64` and floats as `double`. Host arrays are uploaded, to be read."""
    grid = tuple(map(int, grid)) if isinstance(grid, tuple) else (int(grid),)
    if 0 not in grid:
        packed = tuple([value if type(value) is int else _argument(value) for value in args])
        _function(kernel, tuple(defines.items()))(grid, (block,), packed)


def _argument(value: Any) -> Any:
    if isinstance(value, cupy.ndarray):
        if not value.flags.c_contiguous:  # CuPy would pass it regardless
            raise ValueError("A kernel was handed a strided array.")
        return value
    if isinstance(value, np.ndarray):
        return table(value)
    return float(value) if isinstance(value, float) else int(value)


def blocks(count: int, size: int = THREADS) -> int:
    return -(-int(count) // size)


def over_pixels(batch: Batch, per_thread: int = 4) -> tuple[int, int]:
    """A grid for `FOR_PIXELS`: images along x, and blocks that share an image along y."""
    return len(batch), min(
        blocks((batch.offsets[1:] - batch.offsets[:-1]).max(initial=0), THREADS * per_thread), 1024
    )


def words(objects: Batch) -> Array:
    """RGBA pixels as one 32-bit word each."""
    return objects.values.view(np.uint32)
