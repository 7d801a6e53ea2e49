"""A table of results, which becomes CSV for a command and an Arrow table in Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import pyarrow as pa

from .text import path_cell, text_cell, unicode_name


class Cell(Enum):
    """What a column holds. Any cell may also be None."""

    PATH = auto()
    TEXT = auto()
    INTEGER = auto()
    NUMBER = auto()
    BOOLEAN = auto()


_ARROW_TYPES = {
    Cell.PATH: pa.string(),
    Cell.TEXT: pa.string(),
    Cell.INTEGER: pa.int64(),
    Cell.NUMBER: pa.float64(),
    Cell.BOOLEAN: pa.bool_(),
}
_CSV_FORMATS: dict[Cell, Callable[[Any], str]] = {
    Cell.PATH: path_cell,
    Cell.TEXT: lambda value: text_cell(str(value)),
    Cell.INTEGER: str,
    Cell.NUMBER: "{:.6g}".format,
    Cell.BOOLEAN: lambda value: "true" if value else "false",
}


@dataclass(frozen=True)
class Table:
    """Named columns, and rows that may be produced while they are written."""

    columns: dict[str, Cell]
    rows: Iterable[Sequence[Any]]

    def csv_rows(self) -> Iterator[list[str]]:
        """Yield the header and the rows, spelled so that a spreadsheet takes no text for a formula."""
        yield list(self.columns)
        formats = [_CSV_FORMATS[kind] for kind in self.columns.values()]
        for row in self.rows:
            yield ["" if value is None else spell(value) for spell, value in zip(formats, row, strict=True)]

    def to_arrow(self) -> pa.Table:
        values = list(zip(*self.rows, strict=True)) or [()] * len(self.columns)
        arrays = {}
        for (name, kind), column in zip(self.columns.items(), values, strict=True):
            if kind in (Cell.PATH, Cell.TEXT):
                column = tuple(None if value is None else unicode_name(str(value)) for value in column)
            arrays[name] = pa.array(column, _ARROW_TYPES[kind])
        return pa.table(arrays)
