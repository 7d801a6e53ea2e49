"""Rewording the library's messages for the command line.

The library names Python arguments: in backticks, as in "`prune=True`", or as a message's first word, as in
"n_layers must be ...". Where the running command has an option for such an argument, its flag is shown instead.
"""

import inspect
import re
import shlex
from collections.abc import Callable
from contextvars import ContextVar

from typer.models import OptionInfo

#: The library's arguments whose options have other names.
_OPTION_OF_ARGUMENT = {"n_layers": "layers", "n_directions": "directions", "n_jobs": "jobs"}
_ARGUMENT_PATTERNS = (
    re.compile(r"`(?P<name>\w+)(?:=(?P<value>[^`]*))?`"),  # `prune` or `prune=True`, anywhere
    re.compile(r"^(?P<name>\w+)(?:=(?P<value>'\w+')|(?= must ))"),  # "matching='greedy' ..." or "k must ..."
)

#: The parameter names of the running command's options.
_option_names: ContextVar[frozenset[str]] = ContextVar("option_names", default=frozenset())


def set_running_command(command: Callable[..., None]) -> None:
    """Tell `with_flags` which command is running. Its parameters must be `Annotated` for Typer."""
    names = (
        name
        for name, parameter in inspect.signature(command).parameters.items()
        if isinstance(parameter.annotation.__metadata__[0], OptionInfo)  # Positional arguments have no flag.
    )
    _option_names.set(frozenset(names))


def with_flags(message: str) -> str:
    """Return a message of the library with flags in place of the Python arguments that it names."""
    for pattern in _ARGUMENT_PATTERNS:
        message = pattern.sub(_as_flag, message)
    return message


def _as_flag(match: re.Match[str]) -> str:
    """Return a matched argument and its value as they are typed on the command line, if there is such an option."""
    name = _OPTION_OF_ARGUMENT.get(match["name"], match["name"])
    if name not in _option_names.get():
        return match[0]
    word = name.replace("_", "-")
    value = match["value"]
    if value == "False":
        return f"--no-{word}"
    flag = f"-{word}" if len(word) == 1 else f"--{word}"
    if value in (None, "True", "", "..."):
        return flag
    unquoted_value = value.strip("'\"")
    return f"{flag} {shlex.quote(unquoted_value)}"
