"""Constants that kernels take from their one definition in Python.

A kernel file names them in a line such as

    #pragma python from fhdgpu.backends.data import OUTSIDE, Finding

A number becomes a `#define`, and an `IntEnum` becomes a scoped enumeration: Python's `Finding.GIVEN` is
`Finding::GIVEN` in the kernel, and `len(Finding)` is `Finding::COUNT`.
"""

import importlib
import re
from enum import IntEnum
from numbers import Integral
from typing import Any

#: The number of threads in a warp.
WARP_SIZE = 32

# The sizes below are fixed by the design of the kernel file that is named. Its launch code needs them too.

#: sweep.cu: the warps in a block, the layers in a tile, and the packed labels in a 32-bit word.
SWEEP_WARPS = 4
TILE_SLOTS = 4
LABELS_PER_WORD = 8
#: pairs.cu: the rows of scratch memory that a block needs.
PAIR_SCRATCH_ROWS = 3
#: distances.cu: the threads in a block, which computes one tile of a table of distances.
TILE_THREADS = 256
#: gathered.cu: the threads in a block.
GATHER_THREADS = 128
#: bounds.cu: the rows that one lane takes.
ROWS_PER_LANE = 8
#: approximate.cu: how far float32 arithmetic can move a row's features, as a fraction of their length.
FEATURE_ERROR = 4e-5
#: matching.cu: the warps in a block.
MATCHING_WARPS = 4
#: mean_shift.cu: how far the filter may read beyond a window, in rows and then in pixels.
OVERREAD_ROWS = 3
OVERREAD_PIXELS = 16


class RoundingField(IntEnum):
    """These are the columns in which approximate.cu describes a row's 16-bit features."""

    UNIT = 0  # what a rounded value of 1 stands for
    NORM = 1  # the squared length of the rounded features
    ERROR = 2  # the greatest distance between them and the exact ones


# A backslash continues the line, as for any preprocessor directive.
_IMPORT = re.compile(r"^#pragma python from (fhdgpu[\w.]*) import ((?:.*\\\n)*.*)$", re.MULTILINE)


def expand_imports(code: str) -> str:
    """Return CUDA source with each `#pragma python` line replaced by the definitions that it names."""

    def definitions(line: re.Match[str]) -> str:
        module = importlib.import_module(line[1])
        names = re.findall(r"\w+", line[2])
        return "\n".join(_definition(name, getattr(module, name)) for name in names)

    return _IMPORT.sub(definitions, code)


def _definition(name: str, value: Any) -> str:
    """Return C++ that defines a constant. It can safely be repeated, as when a kernel and its header both
    import it.
    """
    if isinstance(value, Integral):
        return f"#define {name} ({int(value)})"
    if isinstance(value, float):
        return f"#define {name} ({value.hex()})"  # hexadecimal keeps every bit
    if isinstance(value, type) and issubclass(value, IntEnum):
        members = ", ".join(f"{label} = {member.value}" for label, member in value.__members__.items())
        # Unlike those of an `enum class`, the members of a plain enum in a namespace can be used as indices.
        enumeration = f"namespace {name} {{ enum {{ {members}, COUNT = {len(value)} }}; }}"
        return f"#ifndef HAS_{name}\n#define HAS_{name}\n{enumeration}\n#endif"
    raise TypeError(f"A kernel can import a number or an IntEnum, but {name} is {value!r}.")
