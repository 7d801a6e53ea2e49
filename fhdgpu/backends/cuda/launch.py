"""Loading kernels, and launching them on the current stream."""

import functools
import os
import re
from importlib import resources
from typing import Any

import cupy
import numpy as np

from ..arrays import is_cupy
from ..data import Array, Batch

# Compile-time sizes. FHDGPU_TUNING="DISTANCE_ROWS=4,PAIR_THREADS=64" overrides them, for benchmarks.
TUNING = {
    "THREADS": 256,  # a block, wherever nothing below applies
    "PAIR_THREADS": 128,
    "CLIMBS": 6,  # pixels for each lane of the mean-shift filter
    "DISTANCE_ROWS": 4,  # a thread's share of a tile of distances is this many rows by
    "DISTANCE_COLUMNS": 4,  # this many columns
}
TUNING |= {name: int(size) for name, size in re.findall(r"(\w+)=(\d+)", os.environ.get("FHDGPU_TUNING", ""))}
THREADS = TUNING["THREADS"]

_C_TYPES = {"uint8": "u8", "int32": "int", "int64": "i64", "float32": "float", "float64": "double"}


def source(file: str) -> str:
    """A kernel file with its headers written out, since CuPy's cache does not notice a changed header."""
    text = (resources.files("fhdgpu") / "kernels" / file).read_text(encoding="utf-8")
    return re.sub(r'^#include "(.+)"$', lambda include: source(include[1]), text, flags=re.MULTILINE)


def options(**defines: Any) -> tuple[str, ...]:
    return ("-std=c++17", *(f"-D{name}={value}" for name, value in (TUNING | defines).items()))


@functools.cache
def _module(file: str, defines: tuple[tuple[str, Any], ...]) -> Any:
    return cupy.RawModule(code=source(file), options=options(**dict(defines)))


def c_type(array: Array) -> str:
    return _C_TYPES[array.dtype.name]


def launch(kernel: str, grid: int | tuple[int, ...], block: int, *args: Any, **defines: Any) -> None:
    """Run `"file.name"`. Integers arrive as `i64`, floats as `double`, and host arrays are uploaded."""
    grid = tuple(map(int, grid)) if isinstance(grid, tuple) else (int(grid),)
    if 0 in grid:
        return
    file, name = kernel.split(".")
    function = _module(f"{file}.cu", tuple(defines.items())).get_function(name)
    function(grid, (block,), tuple(map(_argument, args)))


def _argument(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return to_device(value)
    if not is_cupy(value):
        return np.float64(value) if isinstance(value, float) else np.int64(value)
    if not value.flags.c_contiguous:  # CuPy would pass it regardless
        raise ValueError("A kernel was handed a strided array.")
    return value


def to_device(array: Array) -> Array:
    if not is_cupy(array):
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    return cupy.ascontiguousarray(cupy.asarray(array))


def layout(batch: Batch) -> Array:
    """(images, 3): each raster's first pixel, height and width. Kernels read it as `Raster`."""
    return to_device(np.column_stack([batch.offsets[:-1], batch.shapes]))


def blocks(count: int, size: int = THREADS) -> int:
    return -(-int(count) // size)


def over_pixels(batch: Batch, per_thread: int = 4) -> tuple[int, int]:
    """A grid for `FOR_PIXELS`: images along x, and blocks that share an image along y."""
    return len(batch), min(blocks(np.diff(batch.offsets).max(initial=0), THREADS * per_thread), 1024)


def words(objects: Batch) -> Array:
    """RGBA pixels as one 32-bit word each."""
    return objects.values.view(np.uint32)
