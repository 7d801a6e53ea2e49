"""Numbering labels, and leaving out the rows that have none."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..search import Index
from .training import TrainingSet


def training_set(index: Index, labels: Sequence[Any]) -> tuple[TrainingSet, np.ndarray]:
    """Return the rows whose label is not None, and the sorted classes, which keep the labels' type."""
    ids = np.array([id for id, label in enumerate(labels) if label is not None], np.int64)
    distinct = set(labels) - {None}
    if len(distinct) < 2:
        found = f"every image has the label {distinct.pop()!r}" if distinct else "no image has a label"
        raise ValueError(
            f"A classifier needs at least two classes, but {found}. "
            "Labels are folder names unless `labels` says otherwise."
        )
    try:
        names = sorted(distinct)
    except TypeError:
        names = sorted(distinct, key=repr)
    numbers = {name: number for number, name in enumerate(names)}
    is_plain = all(isinstance(name, str) for name in names) or all(
        isinstance(name, int | float) for name in names
    )
    classes = np.array(names) if is_plain else np.fromiter(names, object)
    return TrainingSet(index, ids, np.array([numbers[labels[id]] for id in ids.tolist()], np.int64)), classes
