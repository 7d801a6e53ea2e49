"""Compiling kernels on first use, and launching them on the current stream."""

import functools
import os
import re
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from ..data import Array, Batch
from .constants import expand_imports
from .transfers import table

#: The number of threads in a warp.
WARP_SIZE = 32

#: Sizes that are worth tuning for a GPU. Every kernel sees them as macros.
#: For benchmarks, FHDGPU_TUNING="DISTANCE_ROWS=4,PAIR_THREADS=64" overrides them.
TUNING = {
    "THREADS": 256,  # the threads in a block, wherever nothing below applies
    "WIDE": 1024,  # in a block that has a whole image to itself, so that the images in flight fit the cache
    "PAIR_THREADS": 128,  # in a block that works on one pair of objects
    "CLIMBS": 6,  # the pixels of a large batch for each thread of the mean-shift filter
    "DISTANCE_ROWS": 4,  # the rows of a tile of distances that one thread computes
    "DISTANCE_COLUMNS": 4,  # and its columns
}
TUNING |= {name: int(size) for name, size in re.findall(r"(\w+)=(\d+)", os.environ.get("FHDGPU_TUNING", ""))}
THREADS = TUNING["THREADS"]
WIDE = TUNING["WIDE"]
PAIR_THREADS = TUNING["PAIR_THREADS"]

#: This many blocks of `THREADS` keep a GPU busy. Kernels that loop over their work get no more.
FULL_GRID_BLOCKS = 2048
_MAX_BLOCKS_PER_IMAGE = 1024

_PACKAGE = Path(__file__).parents[2]
_KERNEL_NAME = re.compile(r"^KERNEL\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)", re.MULTILINE)
_C_TYPES = {np.dtype("u1"): "u8", np.dtype("i4"): "int", np.dtype("f4"): "float", np.dtype("f8"): "double"}


@functools.cache
def kernel_files() -> dict[str, Path]:
    """Return the file of each kernel in the operations' folders, by the kernel's name, which no other may have."""
    files = _PACKAGE.glob("*/ops/*/*.cu")
    return {name: file for file in files for name in _KERNEL_NAME.findall(file.read_text(encoding="utf-8"))}


def source(file: Path) -> str:
    """Return a kernel file with its headers and Python constants written out, so that CuPy's cache sees changes.

    A header is named alone if it lies beside the file that includes it, and else by its path within the package.
    """

    def header(include: re.Match[str]) -> str:
        return source((_PACKAGE if "/" in include[1] else file.parent) / include[1])

    text = expand_imports(file.read_text(encoding="utf-8"))
    return re.sub(r'^#include "(.+)"$', header, text, flags=re.MULTILINE)


def options(**defines: Any) -> tuple[str, ...]:
    """Return the compiler's options for the variant of a kernel that these macros select."""
    return ("-std=c++17", *(f"-D{name}={value}" for name, value in (TUNING | defines).items()))


@functools.cache
def _module(file: Path, defines: tuple[tuple[str, Any], ...]) -> Any:
    """Return CuPy's `RawModule` for one variant of a kernel file."""
    return cupy.RawModule(code=source(file), options=options(**dict(defines)))


@functools.cache
def _function(kernel: str, defines: tuple[tuple[str, Any], ...]) -> Any:
    """Return one variant of a kernel, compiling it if needed."""
    return _module(kernel_files()[kernel], defines).get_function(kernel)


def c_type(array: Array) -> str:
    """Return the name that kernels use for an array's element type."""
    return _C_TYPES[array.dtype]


def launch(kernel: str, grid: int | tuple[int, ...], block: int, *args: Any, **defines: Any) -> None:
    """Launch the kernel of this name on a grid of blocks with `block` threads each. An empty grid does nothing.

    Integers arrive as `i64` and floats as `double`. Host arrays are uploaded, and must only be read. Keyword
    arguments become macros, and each combination of them is compiled once.
    """
    grid = tuple(map(int, grid)) if isinstance(grid, tuple) else (int(grid),)
    if 0 not in grid:
        converted = tuple([value if type(value) is int else _convert_argument(value) for value in args])
        _function(kernel, tuple(defines.items()))(grid, (block,), converted)


def _convert_argument(value: Any) -> Any:
    """Return a kernel's argument as a contiguous CuPy array, a Python float or a Python integer."""
    if isinstance(value, cupy.ndarray):
        if not value.flags.c_contiguous:  # CuPy would pass it regardless.
            raise ValueError("A kernel was handed a strided array.")
        return value
    if isinstance(value, np.ndarray):
        return table(value)
    return float(value) if isinstance(value, float) else int(value)


def count_blocks(n_items: int, items_per_block: int = THREADS) -> int:
    """Return how many blocks it takes to cover `n_items`."""
    return -(-int(n_items) // items_per_block)


def pixel_grid(batch: Batch, pixels_per_thread: int = 4) -> tuple[int, int]:
    """Return the grid for a kernel that loops with `FOR_GRID_STRIDE`, in blocks of `THREADS`.

    The images lie along x. Along y there are enough blocks for the largest image.
    """
    largest_size = (batch.offsets[1:] - batch.offsets[:-1]).max(initial=0)
    return len(batch), min(count_blocks(largest_size, THREADS * pixels_per_thread), _MAX_BLOCKS_PER_IMAGE)


def rgba_words(objects: Batch) -> Array:
    """Return a view of a batch's RGBA pixels as one 32-bit word each."""
    return objects.values.view(np.uint32)


def layout(batch: Batch) -> Array:
    """Return a batch's (images, `RasterField`) table on the GPU, which kernels read through `Raster`."""
    if batch.layout.rasters is None:
        batch.layout.rasters = table(np.column_stack([batch.offsets[:-1], batch.shapes]))
    return batch.layout.rasters
