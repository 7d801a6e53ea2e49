"""Talking to the user. Data goes to standard output; progress and messages go to standard error."""

import itertools
import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NoReturn

import typer

from .flags import with_flags

SOME_SKIPPED = 3
_MOST_SKIPS = 10
_ROWS_AT_ONCE = 10_000
_SOURCES = {
    "mask": "by a mask",
    "alpha": "by transparency",
    "background": "by removing a plain background",
    "whole": "as the whole picture",
}


def print_message(message: str) -> None:
    from ..outputs import printable

    print(printable(message), file=sys.stderr, flush=True)


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(with_flags(record.getMessage()))


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=1))


def print_table(rows: Iterable[Sequence[Any]], numbers: Sequence[int] = ()) -> None:
    """Aligned, and never wrapped or cut. The columns `numbers` go to the right."""
    from rich.cells import cell_len

    from ..outputs import printable

    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        print(
            "  ".join(
                gaps[i] + cell if i in numbers else cell + gaps[i] for i, cell in enumerate(row)
            ).rstrip()
        )


def print_heading(text: str, is_first: bool) -> None:
    """Above one of several tables."""
    if not is_first:
        print()
    print_table([[text]])


def quantity(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_sources(sources: dict[str, int]) -> str:
    return ", ".join(f"{sources[name]:,} {how}" for name, how in _SOURCES.items() if name in sources)


def mention_several_objects(flags: Any, name_of: Callable[[int], str], object: str) -> None:
    """Say which images hold several objects, given their `ObjectFlag` bits, unless only one was asked for."""
    from ..images import ObjectFlag

    (positions,) = (flags & ObjectFlag.SEVERAL).nonzero()
    if len(positions) and object == "auto":
        verb = "holds" if len(positions) == 1 else "hold"
        print_message(
            f"{quantity(len(positions), 'image')} {verb} several separate objects of similar size, which are "
            f"described as one: for example {name_of(int(positions[0]))}. `fhdgpu split` cuts them apart, and "
            "--object largest or central takes one."
        )


def fail_with_skip(skips: Sequence[tuple[str, str]]) -> NoReturn:
    """For when every file was skipped: the first one's cause is then the command's error."""
    path, cause = skips[0]
    raise ValueError(f"{path}: {cause}")


def end_with_skips(skips: Sequence[tuple[str, str]], all_of_them: str = "") -> None:
    """If files were skipped, name some and exit with the status that says so."""
    if not skips:
        return
    print_message(f"Skipped {quantity(len(skips), 'file')}:")
    for path, cause in skips[:_MOST_SKIPS]:
        print_message(f"  {path}: {with_flags(cause)}")
    if len(skips) > _MOST_SKIPS:
        print_message(f"  and {len(skips) - _MOST_SKIPS:,} more. {all_of_them}".rstrip())
    raise typer.Exit(SOME_SKIPPED)


@contextmanager
def _data_output(file: Path | None, overwrite: bool) -> Iterator[IO[bytes]]:
    """Open the file that the user named for a result, or else standard output."""
    from ..outputs import output_file

    if file is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with output_file(file, overwrite) as output:
        yield output
    print_message(f"Wrote {file}")


def save_figure(figure: Any, file: Path, overwrite: bool = False) -> None:
    """Write a figure in the format that the file's ending names."""
    from ..figures.canvas import write_figure

    with _data_output(file, overwrite) as output:
        write_figure(figure, output, file.suffix[1:] or "png")


def write_csv(rows: Iterable[Sequence[Any]], file: Path | None, overwrite: bool = False) -> None:
    """Write a table to a file, or else to standard output. Its text has been through `path_cell` or `text_cell`."""
    from ..outputs import csv_bytes, printable

    is_terminal = file is None and sys.stdout.isatty()
    remaining = (list(map(printable, row)) if is_terminal else row for row in rows)
    with _data_output(file, overwrite) as output:
        while piece := csv_bytes(itertools.islice(remaining, _ROWS_AT_ONCE)):
            output.write(piece)


def write_json(data: Any, file: Path | None, overwrite: bool = False) -> None:
    """Write JSON to a file, or else to standard output."""
    with _data_output(file, overwrite) as output:
        output.write(json.dumps(data, indent=1).encode() + b"\n")
