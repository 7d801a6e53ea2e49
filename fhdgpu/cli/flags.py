"""Rewording the library's messages for the command line.

The library names Python arguments: in backticks, as in "`prune=True`", or as a message's first word, as in
"n_layers must be ...". A command shows the flag of each argument that it has.
"""

import re
from collections.abc import Iterable
from contextvars import ContextVar

#: The library's arguments whose flags have other names.
_RENAMED = {"n_layers": "layers", "n_directions": "directions", "n_jobs": "jobs"}
_ARGUMENTS = (
    re.compile(r"`(?P<name>\w+)(?:=(?P<value>[^`]*))?`"),
    re.compile(r"^(?P<name>\w+)(?:=(?P<value>'\w+')|(?= must ))"),
)

_options: ContextVar[frozenset[str]] = ContextVar("options", default=frozenset())


def set_options(names: Iterable[str]) -> None:
    """Say which options the running command has, by their parameters' names."""
    _options.set(frozenset(names))


def with_flags(message: str) -> str:
    """Return a message of the library with flags in place of the Python arguments that it names."""
    for pattern in _ARGUMENTS:
        message = pattern.sub(_as_flag, message)
    return message


def _as_flag(match: re.Match[str]) -> str:
    name = _RENAMED.get(match["name"], match["name"])
    if name not in _options.get():
        return match[0]
    flag = name.replace("_", "-")
    value = match["value"]
    if value == "False":
        return f"--no-{flag}"
    flag = f"-{flag}" if len(flag) == 1 else f"--{flag}"
    return flag if value in (None, "True", "", "...") else " ".join([flag, value.strip("'\"")])
