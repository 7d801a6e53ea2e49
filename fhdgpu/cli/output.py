"""The options `-o`, `--json`, `--csv` and `--plot`, and the one function that prints or writes a command's table."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options
from .terminal import data_output, write_csv, write_json

if TYPE_CHECKING:
    from ..outputs import ResultTable

_FORMAT_BY_ENDING = {".csv": "csv", ".json": "json", ".parquet": "parquet", ".txt": "csv", "": "csv"}


@dataclass(frozen=True)
class Output:
    """Where a command's table goes, and in which format."""

    output: Annotated[
        Path | None,
        options.file_option("Write the table to this .csv, .json or .parquet file.", "--output", "-o"),
    ] = None
    json: options.Json = False
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False
    overwrite: options.Overwrite = False

    @property
    def format(self) -> str | None:
        """The format that a flag or else the file's ending names, or None if neither does."""
        if self.json or self.csv:
            return "json" if self.json else "csv"
        return None if self.output is None else _FORMAT_BY_ENDING.get(self.output.suffix.lower())

    @property
    def files(self) -> list[Path]:
        """All files that the options name."""
        return [value for value in vars(self).values() if isinstance(value, Path)]

    def check(self, *inputs: Any) -> None:
        """Refuse, before any work, files that would replace one of the `inputs`, a user's file, or each other."""
        options.check_exclusive(csv=self.csv or None, json=self.json or None)
        if len({file.resolve() for file in self.files}) < len(self.files):
            raise typer.BadParameter("Two outputs name the same file.")
        for file in self.files:
            options.check_output(file, self.overwrite, *inputs)
        if self.output is not None and self.format is None:
            raise typer.BadParameter(
                f"{self.output} must end in .csv, .json or .parquet, unless --csv or --json is given."
            )

    def write(
        self, table: "ResultTable", data: Any = None, print_text: Callable[[], None] | None = None
    ) -> None:
        """Print a table or write it to the file.

        `data` is what JSON holds in place of the table's rows. `print_text` prints the table for a reader, if no
        format is asked for; without it, CSV is printed.
        """
        if self.format == "json":
            write_json(table.records() if data is None else data, self.output, self.overwrite)
        elif self.format == "parquet":
            with data_output(self.output, self.overwrite) as file:
                table.write_parquet(file)
        elif self.format or self.output or print_text is None:
            write_csv(table.csv_rows(), self.output, self.overwrite)
        else:
            print_text()


@dataclass(frozen=True)
class PlottedOutput(Output):
    """The outputs of a command that can also draw its results."""

    plot: Annotated[
        Path | None, options.file_option("Also draw a figure into this PNG, PDF or SVG file.")
    ] = None
