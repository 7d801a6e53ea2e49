"""Constants that kernels take from their one definition in Python.

A kernel file names them in a line such as

    #pragma python from fhdgpu.backends.data import OUTSIDE, Finding

A number becomes a `#define`, and an `IntEnum` becomes an `enum` with the same members.
"""

import importlib
import re
from enum import IntEnum
from numbers import Integral
from typing import Any

_IMPORT = re.compile(r"^#pragma python from (fhdgpu[\w.]*) import (.+)$", re.MULTILINE)


def expand_imports(code: str) -> str:
    """Return CUDA source with each `#pragma python` line replaced by the definitions that it names."""

    def definitions(line: re.Match[str]) -> str:
        module = importlib.import_module(line[1])
        names = [name.strip() for name in line[2].split(",")]
        return "\n".join(_definition(name, getattr(module, name)) for name in names)

    return _IMPORT.sub(definitions, code)


def _definition(name: str, value: Any) -> str:
    """Return C++ that defines `name`. It may be repeated, since a kernel and its headers can both ask."""
    if isinstance(value, Integral):
        return f"#define {name} ({int(value)})"
    if isinstance(value, float):
        return f"#define {name} ({value.hex()})"  # hexadecimal keeps every bit
    if isinstance(value, type) and issubclass(value, IntEnum):
        members = ", ".join(f"{label} = {member.value}" for label, member in value.__members__.items())
        return f"#ifndef HAS_{name}\n#define HAS_{name}\nenum {name} {{ {members} }};\n#endif"
    raise TypeError(f"A kernel can import a number or an IntEnum, but {name} is {value!r}.")
