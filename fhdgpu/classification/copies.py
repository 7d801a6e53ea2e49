"""Finding near-copies among training images.

A copy vouches for its original under cross-validation, which would make every estimate too optimistic. So validation
uses only one of a set of copies.
"""

import numpy as np

#: An image is a copy of another if their squared distance is under the first share of its squared distance to the
#: nearest other class, and under the second share of the mean within its own class. That catches most augmented copies
#: and repeated shots of one object, but not the members of a class that is tight throughout.
_SHARE_OF_OTHER_CLASS = 0.3
_SHARE_OF_OWN_CLASS = 0.25


def distances_to_other_classes(squared_distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's least squared distance to a row of another class, or inf if there is none."""
    return np.min(squared_distances, axis=1, where=labels[:, None] != labels, initial=np.inf)


def originals_of(squared_distances: np.ndarray, labels: np.ndarray, to_other_class: np.ndarray) -> np.ndarray:
    """Return, for each row, the earlier row of which it is a copy; or itself."""
    within_class = np.sum(squared_distances, axis=1, where=labels[:, None] == labels)
    within_class /= np.maximum(np.bincount(labels)[labels] - 1, 1)
    limits = np.minimum(_SHARE_OF_OTHER_CLASS * to_other_class, _SHARE_OF_OWN_CLASS * within_class)
    is_close = squared_distances < limits[:, None]
    rows = np.arange(len(limits))
    originals = rows.copy()
    for row in np.flatnonzero(is_close.sum(axis=1) > 1):
        candidates = np.flatnonzero(is_close[row, :row] & (originals[:row] == rows[:row]))
        if len(candidates):
            originals[row] = candidates[0]
    return originals
