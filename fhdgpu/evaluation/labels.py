"""Each stored image's label: from its folder, a pattern in its path, or a table."""

import os
import posixpath
import re
from collections.abc import Sequence
from typing import Any

from ..store import Store
from .label_tables import table_labels


def labels_of(
    paths: Sequence[str], root: str, labels: Any = None, label_pattern: str | None = None
) -> list[str | None]:
    """Each path's label, or None: from a CSV file or a sequence, from a pattern, or else its folder's name."""
    if labels is not None and label_pattern is not None:
        raise ValueError("Give labels or a label pattern, not both.")
    if isinstance(labels, str | os.PathLike):
        return table_labels(paths, labels)
    if labels is not None:
        if len(labels) != len(paths):
            raise ValueError(f"labels has {len(labels)} entries, but there are {len(paths)} images.")
        return [None if label is None else str(label) for label in labels]
    if label_pattern is not None:
        return pattern_labels(paths, label_pattern, "label")
    return [posixpath.basename(posixpath.dirname(posixpath.normpath(f"{root}/{path}"))) for path in paths]


def store_labels(store: Store, labels: Any = None, label_pattern: str | None = None) -> list[str | None]:
    if not len(store):
        raise ValueError(f"{store.path} holds no images.")
    return labels_of(store.paths, store.root, labels, label_pattern)


def compiled(pattern: str, name: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"The {name} pattern '{pattern}' is not a regular expression: {error}.") from None


def pattern_labels(paths: Sequence[str], pattern: str, name: str) -> list[str | None]:
    """The pattern's first group, or all of it; None where it is not found."""
    expression = compiled(pattern, name)
    labels = [match and match[min(1, expression.groups)] for match in map(expression.search, paths)]
    if paths and not any(labels):
        raise ValueError(
            f"The {name} pattern '{pattern}' is in none of the stored paths, such as {paths[0]}."
        )
    return labels
