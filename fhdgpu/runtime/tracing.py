"""Calling Python that `torch.compile` cannot trace, from within a compiled function.

Importing this module loads PyTorch's compiler, which takes seconds, so it is imported only during a
compilation.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch


@torch.compiler.allow_in_graph
def call_in_graph(module: str, name: str, *arguments: Any) -> Any:
    """Call a function on stand-in tensors, so that its tensor operations join the graph and all else is constant.

    The function goes by its name, since only tensors and plain values can be a graph's arguments.
    """
    return getattr(sys.modules[module], name)(*map(_concrete, arguments))


@torch.compiler.disable
def call_outside_graph(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function as if nothing were being compiled."""
    return function(*arguments)


def _concrete(value: Any) -> Any:
    """Return the present value of a symbolic number, or of a list of them. Another value causes a
    recompilation.
    """
    if isinstance(value, list | tuple):
        return [_concrete(item) for item in value]
    if isinstance(value, torch.SymInt):
        return int(value)
    return float(value) if isinstance(value, torch.SymFloat) else value
