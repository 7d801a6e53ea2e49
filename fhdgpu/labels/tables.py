"""Class labels from a CSV file, a DataFrame or a dict, as people and spreadsheets write them.

The encoding, the separator, the header row and the two columns are all detected. Where the table could be
read in two ways, that is an error and not a guess.
"""

import itertools
import logging
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .. import text_tables
from ..text_tables import MAX_ROWS_TO_HEADER, SEPARATORS, clean_text, simplify
from .names import AMBIGUOUS, IMAGE_SUFFIX, NameFinder
from .values import clean_label

_MAX_COLUMNS = 1000
# Headings are compared as `simplify` gives them.
_FILE_HEADING = re.compile(r"(image|img|file|picture|photo)(file)?(name|path|id)?|path|fname")
#: Headings of the label column, in groups of falling certainty.
_LABEL_HEADINGS = (("label", "labels"), ("class", "classname"), ("category", "species"))
_ALL_LABEL_HEADINGS = frozenset(itertools.chain(*_LABEL_HEADINGS))
_ROW_NUMBER_HEADINGS = ("", "id", "index", "unnamed0")

#: A column as the user names it: by its heading, by its number from 1, or None to detect it.
Column = str | int | None


@dataclass(frozen=True)
class _LabelTable:
    """A table's cells, before it is known which columns hold the file names and the labels."""

    source: str  # its name in error messages
    header: list[str]  # empty if there is none
    rows: Sequence[Sequence[Any]]  # those below the header, which may differ in length
    first_row_number: int  # as a spreadsheet shows it

    @property
    def width(self) -> int:
        """Return the number of cells in the longest row."""
        return max(map(len, [self.header, *self.rows]))

    def texts(self, column: int) -> list[str]:
        """Return a column's cells as text, with an empty one for each row that is too short."""
        return [str(row[column]) if column < len(row) else "" for row in self.rows]

    def heading(self, column: int) -> str:
        """Return a column's simplified heading, which is empty if it has none."""
        return simplify(self.header[column]) if column < len(self.header) else ""

    def describe(self, columns: Iterable[int]) -> str:
        """Return a list of columns for a message, each by its heading or else by its number."""
        return ", ".join(
            f"'{self.header[column]}'" if self.heading(column) else str(column + 1)
            for column in sorted(columns)
        )


def table_labels(finder: NameFinder, source: Any, file_column: Column, label_column: Column) -> list[Any]:
    """Return each image's label from a CSV file, a DataFrame, or a dict or Series whose keys are file names.

    Rows that name no image are ignored.
    """
    if isinstance(source, str | os.PathLike):
        table = _read_csv(finder, os.fspath(source), [file_column, label_column])
    elif hasattr(source, "columns"):
        header = [clean_text(str(heading)) for heading in source.columns]
        rows = zip(*(source[heading].to_list() for heading in source.columns), strict=True)
        table = _LabelTable("`labels`", header, list(rows), 1)
    else:
        return _labels_in(finder, _LabelTable("`labels`", [], list(source.items()), 1), 0, 1)
    file_position = _chosen_column(table, file_column, "file_column")
    return _labels_in(finder, table, file_position, _chosen_column(table, label_column, "label_column"))


def _read_csv(finder: NameFinder, file: str, columns: list[Column]) -> _LabelTable:
    """Return a CSV file's table. The headings among the user's `columns` help to find its header."""
    text = text_tables.read_text(file)
    tables = []
    for separator in filter(text.__contains__, SEPARATORS):
        rows = text_tables.split_rows(text, separator, file)
        start = _header_number(rows, columns)
        table = _LabelTable(file, rows[start - 1] if start else [], rows[start:], start + 1)
        if 1 < table.width <= _MAX_COLUMNS:
            tables.append(table)
    if not tables:
        raise ValueError(
            f"{file} needs a column of file names and one of labels, separated by commas, semicolons or tabs."
        )
    # The right separator is the one that leaves the most cells that name an image.
    return tables[0] if len(tables) == 1 else max(tables, key=lambda table: _count_file_names(finder, table))


def is_file_heading(heading: Any) -> bool:
    """Return whether a heading, such as "File name" or "image_id", says that its column names files."""
    return bool(_FILE_HEADING.fullmatch(simplify(str(heading))))


def _header_number(rows: list[list[str]], columns: list[Column]) -> int:
    """Return the number, from 1, of the row above the first file name that has the most known headings, or 0."""
    known = {*_ALL_LABEL_HEADINGS, "id", "name"}
    known |= {simplify(column) for column in columns if isinstance(column, str) and not column.isdecimal()}
    scores = {}
    for number, row in enumerate(rows[:MAX_ROWS_TO_HEADER], 1):
        if any(map(IMAGE_SUFFIX.search, row)):
            break
        headings = [simplify(cell) for cell in row if cell]
        n_known = sum(heading in known or is_file_heading(heading) for heading in headings)
        if n_known and len(row) > 1:
            scores[number] = (n_known, len(headings))
    return max(scores, key=scores.__getitem__, default=0)


def _count_file_names(finder: NameFinder, table: _LabelTable) -> int:
    """Return how many different cells name an image, among the rows that have more than one cell."""
    cells = list({cell for row in table.rows if len(row) > 1 for cell in row})
    return sum(position is not None for position in finder.find_all(cells))


def _labels_in(
    finder: NameFinder, table: _LabelTable, file_column: int | None, label_column: int | None
) -> list[Any]:
    """Return each image's label from a table, after detecting the positions of the columns that are None."""
    candidates = _file_name_columns(table, label_column) if file_column is None else [file_column]
    file_column, positions = _match_file_column(finder, table, candidates)
    if label_column is None:
        matched_rows = [row for row, at in zip(table.rows, positions, strict=True) if at is not None]
        label_column = _find_label_column(table, matched_rows, file_column)

    labels: list[Any] = [None] * len(finder.paths)
    unmatched = []
    for number, (row, position) in enumerate(zip(table.rows, positions, strict=True), table.first_row_number):
        if max(file_column, label_column) >= len(row) or row[file_column] == "":
            continue
        name = row[file_column]
        if position is None:
            unmatched.append(name)
            continue
        source = f"{table.source}, row {number}"
        text_tables.check_quoting(row, table.header, [row[label_column]], source)
        label = clean_label(row[label_column])
        if label is None:
            continue
        if position == AMBIGUOUS:
            raise ValueError(
                f"{source}: several stored images are called {name}. Add the folder and the suffix."
            )
        if labels[position] not in (None, label):
            raise ValueError(f"{source}: {name} is labelled both {labels[position]} and {label}.")
        labels[position] = label
    # Names of other images are reported only if some image has no label, as after a typing error.
    if unmatched and None in labels:
        logging.getLogger("fhdgpu").warning(
            "No image matches %d of the labels' file names, such as %s.", len(unmatched), unmatched[0]
        )
    return labels


def _chosen_column(table: _LabelTable, column: Column, argument: str) -> int | None:
    """Return the position of the column that the user chose as `argument`, or None if none was chosen.

    An exact heading has priority over a simplified one, and that over a column's number.
    """
    if column is None:
        return None
    name = clean_text(str(column))
    matches = [i for i, heading in enumerate(table.header) if heading == name]
    if not matches and simplify(name):
        matches = [i for i in range(len(table.header)) if table.heading(i) == simplify(name)]
    if len(matches) == 1:
        return matches[0]
    if not matches and name.isdecimal() and 1 <= int(name) <= table.width:
        return int(name) - 1
    # Without a known heading, the header cannot be told from the rows, so the first row is shown instead.
    first_row = ""
    if table.rows and not table.header:
        first_row = f" Its first row is: {', '.join(map(str, table.rows[0]))}."
    raise ValueError(
        f"`{argument}` is '{name}', which is not one column of {table.source}. Give a heading, or a number "
        f"from 1. The columns are {table.describe(range(table.width))}.{first_row}"
    )


def _file_name_columns(table: _LabelTable, label_column: int | None) -> list[int]:
    """Return the columns that could hold the file names, judging by their suffixes and then their headings.

    This is settled before any name is looked up, because a column of numbers matches files called `0.jpg`,
    `1.jpg` and so on even when the true file names are those of other images.
    """
    others = [column for column in range(table.width) if column != label_column]
    with_suffixes = [column for column in others if any(map(IMAGE_SUFFIX.search, table.texts(column)))]
    candidates = with_suffixes or others
    with_file_heading = [column for column in candidates if is_file_heading(table.heading(column))]
    if with_file_heading:
        return with_file_heading
    return [column for column in candidates if table.heading(column) not in _ALL_LABEL_HEADINGS]


def _match_file_column(
    finder: NameFinder, table: _LabelTable, candidates: list[int]
) -> tuple[int, list[int | None]]:
    """Return the candidate column that names the most images, and the position of each row's image."""
    matches = {column: finder.find_all(table.texts(column)) for column in candidates}
    counts = {column: len(set(positions) - {None}) for column, positions in matches.items()}
    if not any(counts.values()):
        example = next(filter(IMAGE_SUFFIX.search, itertools.chain(*map(table.texts, candidates))), None)
        their_names = "" if example is None else f" It has names like {example}."
        raise ValueError(
            f"{table.source} names none of the stored images.{their_names} It needs names like {finder.paths[0]}."
        )
    best = max(counts, key=counts.__getitem__)

    def is_rival(column: int) -> bool:
        """Return whether a column could also hold the file names, and would give some row another image."""
        n_matched_rows = sum(position is not None for position in matches[column])
        names_many_images = 2 * counts[column] > counts[best] // 2
        # A column of numbered classes matches a few images, such as `0.jpg`, again and again.
        rarely_repeats = 2 * counts[column] > n_matched_rows
        pairs = zip(matches[column], matches[best], strict=True)
        disagrees = any(own != other for own, other in pairs if own is not None and other is not None)
        return names_many_images and rarely_repeats and disagrees

    rivals = [column for column in candidates if is_rival(column)]
    if rivals:
        raise ValueError(
            f"In {table.source}, the columns {table.describe([best, *rivals])} could each hold the file names. "
            "Choose one with `file_column`."
        )
    return best, matches[best]


def _find_label_column(table: _LabelTable, matched_rows: list[Sequence[Any]], file_column: int) -> int:
    """Return the column of labels. Raise ValueError unless exactly one column could hold them."""
    candidates = _label_columns(table, matched_rows, file_column)
    if not candidates:
        raise ValueError(f"{table.source} has no labels beside the file names.")
    if len(candidates) > 1:
        raise ValueError(
            f"In {table.source}, the columns {table.describe(candidates)} could each hold the labels. "
            "Choose one with `label_column`, or give it the heading 'label'."
        )
    return candidates[0]


def _label_columns(table: _LabelTable, matched_rows: list[Sequence[Any]], file_column: int) -> list[int]:
    """Return the columns that could hold the labels: those with a known heading, or else any that are not empty.

    `matched_rows` are the rows that name an image. Columns headed like row numbers are the last resort.
    """
    others = [column for column in range(table.width) if column != file_column]
    for headings in _LABEL_HEADINGS:
        with_heading = [column for column in others if table.heading(column) in headings]
        if with_heading:
            return with_heading
    filled = [
        column for column in others if any(str(row[column]) for row in matched_rows if column < len(row))
    ]
    not_row_numbers = [column for column in filled if table.heading(column) not in _ROW_NUMBER_HEADINGS]
    return not_row_numbers or filled
