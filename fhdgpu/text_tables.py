"""Reading tables as text, and CSV files as people write them: in any usual encoding and separator, below any titles."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

SEPARATORS = ",;\t|"
#: Titles and notes can stand above the header, in up to this many rows.
MAX_ROWS_TO_HEADER = 50
_MAX_BYTES = 1 << 30  # Ten million rows need less.
# The first bytes of a zip file, such as .xlsx, and of an OLE file, such as .xls.
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A table for `str.translate`. It deletes NUL, the soft hyphen, the zero-width space, the word joiner, the two marks
# of direction and the byte order mark, and turns each of Unicode's spaces, such as the no-break one, into a plain one.
_INVISIBLE = dict.fromkeys(map(ord, "\0\xad\u200b\u2060\u200e\u200f\ufeff"))
_INVISIBLE |= dict.fromkeys([0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " ")


def clean_text(text: str) -> str:
    """Return text with composed accents and plain spaces, without the margins and invisible marks of pasting."""
    if text.isascii() and "\0" not in text:
        return text.strip()
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE).strip()


def cell_text(value: Any) -> str:
    """Return one spelling of a value: "7" for 7 and for the 7.0 that pandas makes of it, and "" for None and NaN."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_text(file: str | os.PathLike) -> str:
    """Return a file's text, decoded by its byte order mark, or else as UTF-8 or Windows-1252."""
    from bs4 import UnicodeDammit

    with Path(file).open("rb") as stream:
        content = stream.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise ValueError(f"{file} is larger than 1 GiB, which is too large for a table.")
    if content.startswith(_WORKBOOK_SIGNATURES):
        raise ValueError(f"{file} is a workbook or an archive. Save the sheet as CSV.")
    return (content and UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup) or ""


def split_rows(text: str, separator: str, file: str | os.PathLike) -> list[list[str]]:
    """Return the cleaned cells of each row of CSV text. `file` is the name for error messages."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        return [list(map(clean_text, row)) for row in reader]
    except csv.Error as error:
        raise ValueError(f"{file}, line {reader.line_num}: {error}. Is a quote left open?") from None


def simplify(heading: str) -> str:
    """Return a heading in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", heading.casefold())


class Columns(NamedTuple):
    """Some named columns of a table."""

    headings: dict[str, str]  # each column's simplified heading, which is empty in a table without a header
    rows: dict[int, dict[str, str]]  # the cells of each row that is not blank, by its number from 1


def read_columns(
    source: Any,
    headings: Mapping[str, Sequence[str]],
    optional: Collection[str] = (),
    needs_header: bool = False,
) -> Columns:
    """Return some columns of a CSV or Parquet file, a data frame, an Arrow table, or a list of tuples or dictionaries.

    `headings` has each column's simplified headings, the most certain first. Unless a table `needs_header`, it may
    instead hold exactly these columns in this order, either with or without all the `optional` ones.
    """
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The table"
    if not isinstance(source, str | os.PathLike):
        rows = _rows_in_memory(source) or [[accepted[0] for accepted in headings.values()]]
        needs_header |= isinstance(source, Mapping) or hasattr(source, "columns")
    elif name.lower().endswith(".parquet"):
        from pyarrow import parquet

        rows = _rows_in_memory(parquet.ParquetFile(name).read())
    else:
        rows = _rows_of_csv(name, headings, optional)

    for start, header in enumerate(rows[:MAX_ROWS_TO_HEADER], 1):  # noqa: B007 (`start` is used below)
        positions = _positions(header, headings, optional)
        if positions:
            break
    else:
        start, header = 0, []
        required = [column for column in headings if column not in optional]
        filled = sorted({position for row in rows for position, cell in enumerate(row) if cell})
        if needs_header or len(filled) not in (len(required), len(headings)):
            raise ValueError(f"{name} needs the columns {', '.join(required)}, under these headings.")
        positions = dict(zip(required if len(filled) == len(required) else headings, filled, strict=True))

    chosen = {}
    for number, row in enumerate(rows[start:], start + 1):
        cells = {column: row[at] if at < len(row) else "" for column, at in positions.items()}
        check_quoting(row, header, cells.values(), f"{name}, row {number}")
        if any(row) and row != header:  # Joined files repeat their header.
            chosen[number] = cells
    return Columns(
        {column: simplify(header[at]) if header else "" for column, at in positions.items()}, chosen
    )


def _rows_of_csv(
    file: str, headings: Mapping[str, Sequence[str]], optional: Collection[str]
) -> list[list[str]]:
    """Return the cells of a CSV file, split at the separator that suits the wanted columns best."""
    text = read_text(file)
    lines = text.splitlines()[: 2 * MAX_ROWS_TO_HEADER]

    def fit(separator: str) -> tuple[bool, int]:
        """Return whether a separator gives a header, and how many of the first rows get enough cells."""
        rows = [line.split(separator) for line in lines]
        has_header = any(_positions(row, headings, optional) for row in rows)
        return has_header, sum(len(row) >= len(headings) - len(optional) for row in rows)

    return split_rows(text, max(SEPARATORS, key=fit), file)


def _rows_in_memory(table: Any) -> list[list[str]]:
    """Return the cells of a table in memory as text, below its header if it has one."""
    table = table.to_pydict() if hasattr(table, "to_pydict") else table
    if isinstance(table, Mapping) or hasattr(table, "columns"):
        header = list(getattr(table, "columns", table))
        table = [header, *zip(*(table[name] for name in header), strict=True)]
    rows = list(table)
    if any(isinstance(row, str) for row in rows):
        raise ValueError("A table must be a list of rows, each of them a tuple or a dictionary.")
    if rows and isinstance(rows[0], Mapping):
        header = list(dict.fromkeys(key for row in rows for key in row))
        rows = [header, *([row.get(key) for key in header] for row in rows)]
    return [[clean_text(cell_text(value)) for value in row] for row in rows]


def check_quoting(row: Sequence[Any], header: Sequence[str], used_cells: Iterable[Any], source: str) -> None:
    """Raise ValueError if a row, or those of its cells that are used, show signs of wrong quoting."""
    if any(isinstance(cell, str) and ("\n" in cell or "\r" in cell) for cell in used_cells):
        raise ValueError(f"{source}: a cell goes on over several lines. Is a quote left open?")
    if header and any(row[len(header) :]):
        raise ValueError(f"{source} has more cells than the header. Quote any cell with a separator in it.")


def _positions(
    header: Sequence[str], headings: Mapping[str, Sequence[str]], optional: Collection[str]
) -> dict[str, int]:
    """Return the position of each column that a row has a heading for, or nothing if it lacks a required one."""
    unused = list(map(simplify, header))
    positions = {}
    for column, accepted in headings.items():
        heading = next((heading for heading in accepted if heading in unused), None)
        if heading is not None:
            positions[column] = unused.index(heading)
            unused[positions[column]] = ""
        elif column not in optional:
            return {}
    return positions
