"""A table of results, which becomes CSV for a command and an Arrow table in Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import pyarrow as pa

from .text import path_cell, text_cell, unicode_name


class ColumnType(Enum):
    """What a column holds. Any cell may also be None."""

    PATH = auto()
    TEXT = auto()
    INTEGER = auto()
    NUMBER = auto()
    BOOLEAN = auto()


_ARROW_TYPES = {
    ColumnType.PATH: pa.string(),
    ColumnType.TEXT: pa.string(),
    ColumnType.INTEGER: pa.int64(),
    ColumnType.NUMBER: pa.float64(),
    ColumnType.BOOLEAN: pa.bool_(),
}
_CSV_FORMATS: dict[ColumnType, Callable[[Any], str]] = {
    ColumnType.PATH: path_cell,
    ColumnType.TEXT: lambda value: text_cell(str(value)),
    ColumnType.INTEGER: str,
    ColumnType.NUMBER: "{:.6g}".format,
    ColumnType.BOOLEAN: lambda value: "true" if value else "false",
}


@dataclass(frozen=True)
class ResultTable:
    """Named columns, and rows that may be produced while they are written."""

    columns: dict[str, ColumnType]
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
            if kind in (ColumnType.PATH, ColumnType.TEXT):
                column = tuple(None if value is None else unicode_name(str(value)) for value in column)
            arrays[name] = pa.array(column, _ARROW_TYPES[kind])
        return pa.table(arrays)
