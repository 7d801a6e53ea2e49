"""File names stay text, wherever they are written."""

import csv
import io
import os
import re
from collections.abc import Iterable
from typing import Any

# What a terminal obeys, what reorders a line, and what stands for a byte that is not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def printable(text: Any) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def unicode_name(name: str) -> str:
    """Return a file name as valid Unicode, which Arrow needs. A byte that is not UTF-8 becomes an escape."""
    return os.fsencode(name).decode(errors="backslashreplace")


def path_cell(path: str) -> str:
    """The same relative path, spelled so that no spreadsheet takes it for a formula, number or date."""
    return f"./{path}" if _FORMULA.match(path) or not re.search(r"\.[^\W\d]\w*$", path) else path


def text_cell(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return os.fsencode(text.getvalue())
