"""Finding near-copies among training images.

A copy vouches for its original under cross-validation, which would make every estimate too optimistic. So only one
of a set of copies is trained on.
"""

import numpy as np

#: An image is a copy of one with its label if their squared distance is under this share of its squared distance
#: to the nearest image of another class.
_COPY_SHARE = 0.05


def distances_to_other_classes(squared_distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's least squared distance to a row of another class, or inf if there is none."""
    return np.min(squared_distances, axis=1, where=labels[:, None] != labels, initial=np.inf)


def originals_of(squared_distances: np.ndarray, to_other_class: np.ndarray) -> np.ndarray:
    """Return, for each row, the earlier row of which it is a copy; or itself."""
    limits = np.where(np.isfinite(to_other_class), _COPY_SHARE * to_other_class, 0)
    is_close = squared_distances < limits[:, None]
    rows = np.arange(len(limits))
    originals = rows.copy()
    for row in np.flatnonzero(is_close.sum(axis=1) > 1):
        candidates = np.flatnonzero(is_close[row, :row] & (originals[:row] == rows[:row]))
        if len(candidates):
            originals[row] = candidates[0]
    return originals
