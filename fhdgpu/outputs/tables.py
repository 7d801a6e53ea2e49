"""A table of results, which becomes CSV, JSON or Parquet for a command, and an Arrow table in Python."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from .text import path_cell, text_cell, unicode_name

_ROWS_PER_BATCH = 100_000
_ARROW_TYPES = {Path: pa.string(), str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_CSV_FORMATS: dict[Any, Callable[[Any], str]] = {
    Path: path_cell,
    str: lambda value: text_cell(str(value)),
    int: str,
    float: "{:.6g}".format,
    bool: lambda value: "true" if value else "false",
}


@dataclass(frozen=True)
class ResultTable:
    """Typed columns and their rows. The rows may be an iterator, so that a large table is written as it is made.

    A column's type is `Path` for file names, `str`, `int`, `float` or `bool`. A format string such as "{:.3f}"
    stands for floats that CSV shows in that format. Any value may be None.
    """

    columns: Mapping[str, Any]
    rows: Iterable[Sequence[Any]]
    #: The same rows as one or more Arrow tables, if they were made as such. Only one of the two can be read.
    parts: Iterable[pa.Table] | None = None

    @classmethod
    def from_arrow(cls, schema: pa.Schema, parts: Iterable[pa.Table]) -> "ResultTable":
        """Return the table that consists of Arrow tables of one schema."""
        python_types = {arrow_type: python_type for python_type, arrow_type in _ARROW_TYPES.items()}
        batches = (batch for part in parts for batch in part.to_batches(_ROWS_PER_BATCH))
        rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
        return cls({field.name: python_types.get(field.type, str) for field in schema}, rows, parts)

    def csv_rows(self) -> Iterator[list[str]]:
        """Yield the header and the rows, as text, escaped so that a spreadsheet takes none for a formula."""
        yield list(self.columns)
        formatters = [_CSV_FORMATS.get(kind) or kind.format for kind in self.columns.values()]
        for row in self.rows:
            cells = zip(formatters, row, strict=True)
            yield ["" if value is None else formatter(value) for formatter, value in cells]

    def records(self) -> Iterator[dict[str, Any]]:
        """Yield each row as JSON data. JSON has no infinity or NaN, so these become None."""
        for row in self.rows:
            values = (
                None if isinstance(value, float) and not math.isfinite(value) else value for value in row
            )
            yield dict(zip(self.columns, values, strict=True))

    def to_arrow(self) -> pa.Table:
        """Return the table as an Arrow table."""
        return pa.concat_tables(self.parts or self._converted_parts())

    def write_parquet(self, file: IO[bytes]) -> None:
        """Write the table as Parquet, while its rows are made."""
        from pyarrow import parquet

        parts = iter(self.parts or self._converted_parts())
        pending = [next(parts)]
        n_pending_rows = len(pending[0])
        with parquet.ParquetWriter(file, pending[0].schema) as writer:
            # Small parts are joined, since each write makes a row group, and many small ones are slow to read.
            for part in parts:
                if n_pending_rows >= _ROWS_PER_BATCH:
                    writer.write_table(pa.concat_tables(pending))
                    pending = []
                    n_pending_rows = 0
                pending.append(part)
                n_pending_rows += len(part)
            writer.write_table(pa.concat_tables(pending))

    def _converted_parts(self) -> Iterator[pa.Table]:
        """Yield the rows as Arrow tables. The first is empty, so that a table without rows has its schema too."""
        schema = pa.schema(
            {name: _ARROW_TYPES.get(kind, pa.float64()) for name, kind in self.columns.items()}
        )
        yield schema.empty_table()
        remaining = iter(self.rows)
        while rows := list(itertools.islice(remaining, _ROWS_PER_BATCH)):
            columns = []
            for field, values in zip(schema, zip(*rows, strict=True), strict=True):
                if field.type == pa.string():
                    values = tuple(None if value is None else unicode_name(str(value)) for value in values)
                columns.append(values)
            yield pa.table(columns, schema=schema)
