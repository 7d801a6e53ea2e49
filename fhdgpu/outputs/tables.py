"""A table of results, which becomes CSV for a command and an Arrow table in Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import pyarrow as pa

from .text import path_cell, text_cell, unicode_name


class ColumnType(Enum):
    """The type of the values in a column of a `ResultTable`. Any value may also be None."""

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
    """Typed columns and their rows. The rows may be an iterator, so that a large table is written as it is made."""

    columns: dict[str, ColumnType]
    rows: Iterable[Sequence[Any]]

    def csv_rows(self) -> Iterator[list[str]]:
        """Yield the header and the rows, as text, escaped so that a spreadsheet takes none for a formula."""
        yield list(self.columns)
        formatters = [_CSV_FORMATS[column_type] for column_type in self.columns.values()]
        for row in self.rows:
            cells = zip(formatters, row, strict=True)
            yield ["" if value is None else formatter(value) for formatter, value in cells]

    def to_arrow(self) -> pa.Table:
        """Return the table as an Arrow table."""
        values_by_column = list(zip(*self.rows, strict=True)) or [()] * len(self.columns)
        arrays = {}
        for (name, column_type), values in zip(self.columns.items(), values_by_column, strict=True):
            if column_type in (ColumnType.PATH, ColumnType.TEXT):
                values = tuple(None if value is None else unicode_name(str(value)) for value in values)
            arrays[name] = pa.array(values, _ARROW_TYPES[column_type])
        return pa.table(arrays)
