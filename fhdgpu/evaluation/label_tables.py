"""Labels from a CSV file, as people and spreadsheets write them."""

import csv
import io
import os
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

_HEADINGS = ("label", "labels", "class", "category", "species")
_AMBIGUOUS = -1


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\0", "").strip()


class _Finder:
    """Finds a stored path from its end, or from a longer path that ends with it, with or without the ending."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._whole = {_clean(path): row for row, path in enumerate(paths)}
        self._ends: dict[str, int] = {}  # without regard to case, as Windows and macOS have it
        for path, row in self._whole.items():
            for end in _ends_of(path.casefold()):
                for name in {end, posixpath.splitext(end)[0]}:
                    self._ends[name] = _AMBIGUOUS if name in self._ends else row

    def find(self, cell: str) -> int | None:
        name = cell.replace("\\", "/")
        whole = next((self._whole[end] for end in _ends_of(name) if end in self._whole), None)
        return self._ends.get(name.removeprefix("./").casefold()) if whole is None else whole


def _ends_of(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def table_labels(paths: Sequence[str], file: str | os.PathLike) -> list[str | None]:
    """From a CSV with a column of file names and one of labels. Rows that name no stored image are passed over."""
    try:
        text = Path(file).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    finder = _Finder(paths)
    # The right separator and column are those that name the most stored images.
    readings = [_read(text, separator, file) for separator in ",;\t|"]
    hits = Counter(
        (which, column)
        for which, rows in enumerate(readings)
        for row in rows
        for column, cell in enumerate(row)
        if len(row) > 1 and finder.find(cell) is not None
    )
    if not hits:
        raise ValueError(f'{file} names none of the stored images. It needs rows like: "{paths[0]}",label')
    which, names = max(
        hits, key=lambda key: (hits[key], len({row[key[1]] for row in readings[key[0]] if len(row) > key[1]}))
    )
    rows = [
        (number, row, finder.find(row[names]))
        for number, row in enumerate(readings[which], 1)
        if len(row) > names
    ]
    column = _label_column(file, rows, names)
    labels: list[str | None] = [None] * len(paths)
    for number, row, stored in rows:
        if stored is None or not (label := "".join(row[column : column + 1])):
            continue
        if stored == _AMBIGUOUS:
            raise ValueError(
                f"{file}, row {number}: several stored images are called {row[names]}. Add the folder."
            )
        if labels[stored] not in (None, label):
            raise ValueError(
                f"{file}, row {number}: {row[names]} is labelled both {labels[stored]} and {label}."
            )
        labels[stored] = label
    return labels


def _read(text: str, separator: str, file: str | os.PathLike) -> list[list[str]]:
    try:
        return [
            list(map(_clean, row))
            for row in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        ]
    except csv.Error as error:
        raise ValueError(f"{file} is not a CSV file: {error}.") from None


def _label_column(file: str | os.PathLike, rows: list[tuple[int, list[str], int | None]], names: int) -> int:
    filled = {
        column for _, row, stored in rows if stored is not None for column, cell in enumerate(row) if cell
    } - {names}
    headings = [[cell.lower() for cell in row] for _, row, stored in rows if stored is None]
    for heading in _HEADINGS:
        for row in headings:
            if heading in row and row[names] and row.index(heading) != names:
                return row.index(heading)
    if len(filled) != 1:
        raise ValueError(
            f"{file} has {len(filled)} columns beside the file names. Give one the heading 'label'."
        )
    return filled.pop()
