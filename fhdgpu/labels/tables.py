"""Labels from a table, as people and spreadsheets write them."""

import csv
import io
import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .names import IMAGE_ENDING, NameFinder, assign_labels, no_match_error
from .values import clean_text

_SEPARATORS = ",;\t|"
_HEADER_ROWS = 50  # Titles and notes can stand above the header.
_MAX_BYTES = 1 << 30  # Ten million rows need less.
_MAX_COLUMNS = 1000
_FILE_HEADING = re.compile(r"(image|img|file|picture|photo)(file)?(name|path|id)?|path|fname")
#: Headings of the label column, in groups of falling certainty.
_LABEL_HEADINGS = (("label", "labels"), ("class", "classname"), ("category", "species"))
_ROW_NUMBER_HEADINGS = ("", "id", "index", "unnamed0")

Column = str | int | None


class Columns(NamedTuple):
    """The columns that the user chose, each by its heading or its number from 1."""

    file_column: Column = None
    label_column: Column = None


@dataclass(frozen=True)
class _Table:
    """Rows below the header, if there is one. `first_number` is the first row's number in a spreadsheet."""

    source: str
    header: list[str]
    rows: list[list[Any]]
    first_number: int

    @property
    def width(self) -> int:
        return max(map(len, [self.header, *self.rows]))

    def texts(self, column: int) -> list[str]:
        return [str(row[column]) if column < len(row) else "" for row in self.rows]

    def heading(self, column: int) -> str:
        return _simplify(self.header[column]) if column < len(self.header) else ""

    def describe(self, columns: Any) -> str:
        """Name some columns for a message."""
        return ", ".join(
            f"'{self.header[column]}'" if self.heading(column) else str(column + 1)
            for column in sorted(columns)
        )


def csv_labels(finder: NameFinder, file: str | os.PathLike, columns: Columns) -> list[Any]:
    """Return each image's label from a CSV file. Rows that name no image are passed over."""
    text = _read_text(file)
    # The right separator is the one that leaves the most cells that name an image.
    readings = (_parse(text, separator, file, columns) for separator in _SEPARATORS if separator in text)
    tables = [table for table in readings if 1 < table.width <= _MAX_COLUMNS]
    if not tables:
        raise ValueError(
            f"{file} needs a column of file names and one of labels, parted by commas, semicolons or tabs."
        )
    if len(tables) > 1:
        tables.sort(key=lambda table: _count_named_rows(finder, table), reverse=True)
    return _table_labels(finder, tables[0], columns)


def frame_labels(finder: NameFinder, frame: Any, columns: Columns) -> list[Any]:
    """Return each image's label from a DataFrame."""
    header = [clean_text(str(heading)) for heading in frame.columns]
    rows = list(map(list, zip(*(frame[heading].to_list() for heading in frame.columns), strict=True)))
    return _table_labels(finder, _Table("`labels`", header, rows, 1), columns)


def _read_text(file: str | os.PathLike) -> str:
    from bs4 import UnicodeDammit

    with Path(file).open("rb") as stream:
        content = stream.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise ValueError(f"{file} is larger than 1 GiB, which is too large for a table of labels.")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(f"{file} is a workbook or an archive. Save the sheet as CSV.")
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _parse(text: str, separator: str, file: str | os.PathLike, columns: Columns) -> _Table:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        rows = [list(map(clean_text, row)) for row in reader]
    except csv.Error as error:
        raise ValueError(f"{file}, line {reader.line_num}: {error}. Is a quote left open?") from None
    position = _find_header(rows, columns)
    header = [] if position is None else rows[position]
    start = 0 if position is None else position + 1
    return _Table(os.fspath(file), header, rows[start:], start + 1)


def _simplify(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def is_file_heading(heading: Any) -> bool:
    """Return whether a heading, such as "File name" or "image_id", says that its column names files."""
    return bool(_FILE_HEADING.fullmatch(_simplify(str(heading))))


def _find_header(rows: list[list[str]], columns: Columns) -> int | None:
    """Return the position of the row with the most known headings, above the first file name."""
    known = {*itertools.chain(*_LABEL_HEADINGS), "id", "name"}
    known |= {_simplify(column) for column in columns if isinstance(column, str) and not column.isdecimal()}
    scores = {}
    for position, row in enumerate(rows[:_HEADER_ROWS]):
        if any(map(IMAGE_ENDING.search, row)):
            break
        headings = [_simplify(cell) for cell in row if cell]
        n_known = sum(heading in known or is_file_heading(heading) for heading in headings)
        if n_known and len(row) > 1:
            scores[position] = (n_known, len(headings))
    return max(scores, key=scores.__getitem__, default=None)


def _count_named_rows(finder: NameFinder, table: _Table) -> int:
    rows = [row for row in table.rows if len(row) > 1]
    cells = [cell for row in rows for cell in row]
    return len({cell for cell, found in zip(cells, finder.find_all(cells), strict=True) if found is not None})


def _table_labels(finder: NameFinder, table: _Table, columns: Columns) -> list[Any]:
    file_column = _chosen_column(table, columns.file_column, "file_column")
    label_column = _chosen_column(table, columns.label_column, "label_column")
    candidates = _file_name_columns(table, label_column) if file_column is None else [file_column]
    file_column, positions = _match_file_column(finder, table, candidates)
    named = [row for row, position in zip(table.rows, positions, strict=True) if position is not None]
    if label_column is None:
        label_column = _find_label_column(table, named, file_column)

    def entries() -> Any:
        for number, (row, position) in enumerate(zip(table.rows, positions, strict=True), table.first_number):
            if position is not None and label_column < len(row):
                place = f"{table.source}, row {number}"
                _check_row(row, table.header, label_column, place)
                yield place, row[file_column], position, row[label_column]

    return assign_labels(finder, entries())


def _check_row(row: list[Any], header: list[str], label_column: int, place: str) -> None:
    if header and any(row[len(header) :]):
        raise ValueError(
            f"{place} has more cells than the header. Put quotes around a cell with a separator in it."
        )
    if isinstance(label := row[label_column], str) and ("\n" in label or "\r" in label):
        raise ValueError(f"{place}: the label goes on over several lines. Is a quote left open?")


def _chosen_column(table: _Table, column: Column, argument: str) -> int | None:
    if column is None:
        return None
    name = clean_text(str(column))
    same = [i for i, heading in enumerate(table.header) if heading == name]
    same = same or [i for i in range(len(table.header)) if table.heading(i) == _simplify(name) != ""]
    if len(same) == 1:
        return same[0]
    if not same and name.isdecimal() and 1 <= int(name) <= table.width:
        return int(name) - 1
    # Without a known heading, the header cannot be told from the rows, so the first row is shown instead.
    first_row = (
        "" if table.header or not table.rows else f" Its first row is: {', '.join(map(str, table.rows[0]))}."
    )
    raise ValueError(
        f"`{argument}` is '{name}', which is not one column of {table.source}. Give a heading, or a number "
        f"from 1. The columns are {table.describe(range(table.width))}.{first_row}"
    )


def _file_name_columns(table: _Table, label_column: int | None) -> list[int]:
    """Return the columns that could hold the file names, judging by their endings and then their headings.

    This is settled before any name is looked up, because a column of numbers fits files called `0.jpg`,
    `1.jpg` and so on even when the true file names are those of other images.
    """
    others = [column for column in range(table.width) if column != label_column]
    with_endings = [column for column in others if any(map(IMAGE_ENDING.search, table.texts(column)))]
    candidates = with_endings or others
    headed = [column for column in candidates if is_file_heading(table.heading(column))]
    label_headings = set(itertools.chain(*_LABEL_HEADINGS))
    return headed or [column for column in candidates if table.heading(column) not in label_headings]


def _match_file_column(
    finder: NameFinder, table: _Table, candidates: list[int]
) -> tuple[int, list[int | None]]:
    """Return the column of file names, and the image of each row."""
    matches = {column: finder.find_all(table.texts(column)) for column in candidates}
    counts = {column: len(set(positions) - {None}) for column, positions in matches.items()}
    if not any(counts.values()):
        raise no_match_error(finder, table.source, itertools.chain(*map(table.texts, candidates)))
    best = max(counts, key=counts.__getitem__)
    # A column of classes that are numbered fits a few images again and again. It is no rival.
    rivals = [
        column
        for column, positions in matches.items()
        if 2 * counts[column] > max(counts[best] // 2, len(positions) - positions.count(None))
        and any(
            None not in pair and pair[0] != pair[1] for pair in zip(positions, matches[best], strict=True)
        )
    ]
    if rivals:
        raise ValueError(
            f"In {table.source}, the columns {table.describe([best, *rivals])} could each hold the file names. "
            "Choose one with `file_column`."
        )
    return best, matches[best]


def _find_label_column(table: _Table, named_rows: list[list[Any]], file_column: int) -> int:
    others = [column for column in range(table.width) if column != file_column]
    for headings in _LABEL_HEADINGS:
        if candidates := [column for column in others if table.heading(column) in headings]:
            break
    else:
        filled = [
            column for column in others if any(str(row[column]) for row in named_rows if column < len(row))
        ]
        named = [column for column in filled if table.heading(column) not in _ROW_NUMBER_HEADINGS]
        candidates = named or filled
    if not candidates:
        raise ValueError(f"{table.source} has no labels beside the file names.")
    if len(candidates) > 1:
        raise ValueError(
            f"In {table.source}, the columns {table.describe(candidates)} could each hold the labels. "
            "Choose one with `label_column`, or give it the heading 'label'."
        )
    return candidates[0]
