"""This module numbers the class labels, and leaves out the rows that have none."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..search import Index
from .training import TrainingSet


def training_set(index: Index, labels: Sequence[Any]) -> tuple[TrainingSet, np.ndarray]:
    """Return the rows of an index whose class label is not None, and the sorted classes in the labels' own type."""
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
    except TypeError:  # Class labels of mixed types have no order of their own.
        names = sorted(distinct, key=repr)
    numbers = {name: number for number, name in enumerate(names)}
    are_strings = all(isinstance(name, str) for name in names)
    are_numbers = all(isinstance(name, int | float) for name in names)
    classes = np.array(names) if are_strings or are_numbers else np.fromiter(names, object)
    class_numbers = np.array([numbers[labels[id]] for id in ids.tolist()], np.int64)
    return TrainingSet(index, ids, class_numbers), classes
