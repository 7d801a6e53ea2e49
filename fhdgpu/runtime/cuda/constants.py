"""Constants that kernels take from their one definition in Python.

A kernel file names them in a line such as

    #pragma python from fhdgpu.runtime.data import MAX_SIDE, RasterField

A number becomes a `#define`, and an `IntEnum` becomes a scoped enumeration: Python's `RasterField.WIDTH` is
`RasterField::WIDTH` in the kernel, and `len(RasterField)` is `RasterField::COUNT`.
"""

import importlib
import re
from enum import IntEnum
from numbers import Integral
from typing import Any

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
