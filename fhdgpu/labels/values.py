"""Normalizing class labels, so that each class and "no label" have one value each."""

import unicodedata
from collections.abc import Hashable
from typing import Any

import numpy as np

#: How R, pandas, spreadsheets and databases write a missing value. "None" and "Na" can be real classes.
_MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"})
# A table for `str.translate` that deletes NUL, the zero-width space and the byte order mark.
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def clean_text(text: str) -> str:
    """Return text with accents composed, and without the spaces and invisible marks that pasting adds."""
    if text.isascii() and "\0" not in text:
        return text.strip()
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE).strip()


def clean_label(value: Any) -> Any:
    """Return a label as a plain Python value, or None if it stands for a missing one."""
    if value is np.ma.masked:
        return None
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        text = clean_text(value)
        return None if text in _MISSING else text
    if not isinstance(value, Hashable):
        raise ValueError("labels must be strings, numbers or the like, one for each image.")
    # NaN and NaT differ from themselves, and comparing pandas' NA gives NA, which has no truth value.
    is_missing = (value != value) is not False
    return None if is_missing else value
