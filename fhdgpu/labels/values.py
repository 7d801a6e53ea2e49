"""Normalizing class labels, so that each class and "no label" have one value each, and numbering the classes."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..text_tables import clean_text

#: How R, pandas, spreadsheets and databases write a missing value. "None" and "Na" can be real classes.
_MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"})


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


def number_classes(
    labels: Sequence[Any], key: Callable[[Any], Any] | None = None
) -> tuple[list[Any], np.ndarray]:
    """Return the classes, sorted by `key`, and each label's position among them. There must be two or more."""
    distinct = set(labels)
    if len(distinct) < 2:
        problem = f"every image has the label {labels[0]!r}" if distinct else "no image has a label"
        raise ValueError(
            f"Recognition needs at least two classes, but {problem}. "
            "Labels are folder names unless `label_pattern` or `labels` says otherwise."
        )
    try:
        classes = sorted(distinct, key=key)
    except TypeError:  # Labels of mixed types have no order of their own.
        classes = sorted(distinct, key=repr)
    positions = {name: position for position, name in enumerate(classes)}
    return classes, np.array([positions[label] for label in labels], np.int64)
