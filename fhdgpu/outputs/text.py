"""Escaping file names and labels, so that no terminal or spreadsheet takes them for commands."""

import csv
import io
import os
import re
from collections.abc import Iterable
from typing import Any

# Control characters, line separators, marks that reorder a line, and the surrogates by which Python represents
# the bytes of a file name that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# The first characters that make a spreadsheet evaluate a cell.
_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
# A suffix that starts with a letter, which no number or date has.
_FILE_SUFFIX = re.compile(r"\.[^\W\d]\w*$")


def printable(text: Any) -> str:
    """Return a value as text, with each unprintable character replaced by its Python escape sequence."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def unicode_name(name: str) -> str:
    """Return a file name as valid Unicode, which Arrow needs. A byte that is not UTF-8 becomes an escape."""
    return _encode(name).decode(errors="backslashreplace")


def path_cell(path: str) -> str:
    """Return a path for a CSV cell, with "./" in front if it could be taken for a formula, number or date."""
    is_ambiguous = _FORMULA_START.match(path) or not _FILE_SUFFIX.search(path)
    return f"./{path}" if is_ambiguous else path


def text_cell(text: str) -> str:
    """Return text for a CSV cell, with an apostrophe in front if it could be taken for a formula."""
    return f"'{text}" if _FORMULA_START.match(text) else text


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    """Return rows as CSV, encoded as file names are, so that every name keeps its own bytes."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return _encode(text.getvalue())


def _encode(text: str) -> bytes:
    """Return text in the encoding of file names, or in UTF-8 if that lacks some of its characters, as ASCII may."""
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogateescape")
