"""Printing and writing a command's output. Data goes to standard output; progress and messages go to standard error."""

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

#: The exit status of a command that did its work but skipped some files.
SOME_SKIPPED = 3
_MAX_LISTED_SKIPS = 10
_CSV_ROWS_PER_WRITE = 10_000
#: The words for each way in which an object can be found, by its name in `Store.sources`.
_SOURCE_PHRASES = {
    "mask": "by a mask",
    "alpha": "by transparency",
    "background": "by removing a plain background",
    "whole": "as the whole image",
}


def print_message(message: str) -> None:
    """Print a line to standard error, with any control characters of file names escaped."""
    from ..outputs import printable

    print(printable(message), file=sys.stderr, flush=True)


class MessageHandler(logging.Handler):
    """Shows the library's log records as the command's own messages."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print a record, with flags in place of the Python arguments that it names."""
        print_message(with_flags(record.getMessage()))


def print_table(rows: Iterable[Sequence[Any]], numbers: Sequence[int] = ()) -> None:
    """Print rows in aligned columns, never wrapped or cut. The columns at the positions `numbers` align right."""
    from rich.cells import cell_len  # This knows that some characters take two columns of a terminal.

    text_rows = [[_cell_text(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*text_rows, strict=True)]
    for row in text_rows:
        cells = []
        for column, text in enumerate(row):
            padding = " " * (widths[column] - cell_len(text))
            cells.append(padding + text if column in numbers else text + padding)
        print("  ".join(cells).rstrip())


def print_records(records: Iterable[dict[str, Any]], formats: dict[str, str]) -> None:
    """Print a table with a column for each name in `formats`. A number's format is like "{:.2f}"; text has ""."""
    rows = [
        [spec.format(row[name]) if spec else row[name] for name, spec in formats.items()] for row in records
    ]
    numbers = [position for position, spec in enumerate(formats.values()) if spec]
    print_table([list(formats), *rows], numbers)


def _cell_text(value: Any) -> str:
    """Return a value as a table shows it."""
    from ..outputs import printable

    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else printable(value)


def print_heading(text: str, is_first: bool) -> None:
    """Print the heading of one of several tables, after a blank line unless it is the first."""
    from ..outputs import printable

    if not is_first:
        print()
    print(printable(text))


def quantity(number: int, noun: str) -> str:
    """Return a number with a regular noun in the singular or plural, as in "1 file" and "1,200 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_sources(sources: dict[str, int]) -> str:
    """Return `Store.sources` in words, as in "3 by a mask, 9 by transparency"."""
    return ", ".join(
        f"{sources[name]:,} {phrase}" for name, phrase in _SOURCE_PHRASES.items() if name in sources
    )


def warn_about_objects(flags: Any, name_of: Callable[[int], str], object: str) -> None:
    """Warn of doubtful objects, and of images with several unless the rule `object` picks one or the whole image.

    `flags` has each image's `ObjectFlag` bits, and `name_of` returns the name of the image at a position.
    """
    from ..images import ObjectFlag

    (positions,) = (flags & ObjectFlag.SEVERAL).nonzero()
    if len(positions) and object == "auto":
        verb = "holds" if len(positions) == 1 else "hold"
        print_message(
            f"{quantity(len(positions), 'image')} {verb} several separate objects of similar size, which are "
            f"described as one: for example {name_of(int(positions[0]))}. `fhdgpu split` cuts them apart, and "
            "--object largest or central takes one."
        )
    (positions,) = (flags & ObjectFlag.DOUBTFUL).nonzero()
    if len(positions):
        print_message(
            f"The object may have been found wrongly in {quantity(len(positions), 'image')}: for example "
            f"{name_of(int(positions[0]))}. `fhdgpu show` draws it, and --masks or --object whole corrects it."
        )


def fail_with_skip(skips: Sequence[tuple[str, str]]) -> NoReturn:
    """Fail with the first of some (path, cause) pairs as the error. This is for when every file was skipped."""
    path, cause = skips[0]
    raise ValueError(f"{path}: {cause}")


def end_with_skips(skips: Sequence[tuple[str, str]], where_to_see_all: str = "", noun: str = "file") -> None:
    """If there are any (path, cause) pairs of skipped files, list the first few and exit with `SOME_SKIPPED`."""
    if not skips:
        return
    print_message(f"Skipped {quantity(len(skips), noun)}:")
    for path, cause in skips[:_MAX_LISTED_SKIPS]:
        print_message(f"  {path}: {with_flags(cause)}")
    if len(skips) > _MAX_LISTED_SKIPS:
        print_message(f"  and {len(skips) - _MAX_LISTED_SKIPS:,} more. {where_to_see_all}".rstrip())
    raise typer.Exit(SOME_SKIPPED)


def end_with_unlabelled(
    paths: Sequence[str], labels: Sequence[Any], skips: Sequence[tuple[str, str]]
) -> None:
    """Report the stored images without a label, and then the skipped files. With either, exit with `SOME_SKIPPED`."""
    n_unlabelled = labels.count(None)
    if n_unlabelled:
        example = paths[labels.index(None)]
        print_message(f"Found {quantity(n_unlabelled, 'stored image')} without a label, such as {example}.")
    end_with_skips(skips)
    if n_unlabelled:
        raise typer.Exit(SOME_SKIPPED)


@contextmanager
def data_output(file: Path | None, overwrite: bool) -> Iterator[IO[bytes]]:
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
    """Write a figure in the format that the file's suffix names, or else as PNG."""
    from ..figures.canvas import write_figure

    with data_output(file, overwrite) as output:
        write_figure(figure, output, file.suffix[1:] or "png")


def write_csv(rows: Iterable[Sequence[Any]], file: Path | None, overwrite: bool = False) -> None:
    """Write rows as CSV to a file, or else to standard output, while they are produced.

    The caller must have escaped users' text with `path_cell` or `text_cell`.
    """
    from ..outputs import csv_bytes, printable

    with data_output(file, overwrite) as output:
        is_terminal = output.isatty()  # A named file can be one too, such as /dev/stdout.
        remaining = (list(map(printable, row)) if is_terminal else row for row in rows)
        while encoded := csv_bytes(itertools.islice(remaining, _CSV_ROWS_PER_WRITE)):
            output.write(encoded)


def write_json(data: Any, file: Path | None, overwrite: bool = False) -> None:
    """Write JSON to a file, or else to standard output. An iterator becomes an array, while its items are made."""
    with data_output(file, overwrite) as output:
        if isinstance(data, Iterator):
            output.write(b"[")
            for number, item in enumerate(data):
                output.write((b",\n" if number else b"\n") + json.dumps(item).encode())
            output.write(b"\n]\n")
        else:
            output.write(json.dumps(data, indent=1).encode() + b"\n")
