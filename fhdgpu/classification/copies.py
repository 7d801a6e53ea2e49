"""Finding near-copies among the training images.

Under cross-validation, a copy that stays in training gives away the class of its original, which would make every
estimate too optimistic. So a set of copies is left out as a whole.
"""

import numpy as np

#: An image is a copy of another if their squared distance is under the first fraction of its squared distance to the
#: nearest other class, and under the second fraction of the mean within its own class. That catches most augmented
#: copies and repeated shots of one object, but not the members of a class that is tight throughout.
_FRACTION_OF_OTHER_CLASS = 0.3
_FRACTION_OF_OWN_CLASS = 0.25


def originals_of(squared_distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, for each row, the number of the first earlier row of which it is a near-copy, or else its own number.

    `squared_distances` is (rows, rows). A copy is never the original of another row, so chains of copies do not form.
    """
    to_other_class = np.min(squared_distances, axis=1, where=labels[:, None] != labels, initial=np.inf)
    mean_within_class = np.sum(squared_distances, axis=1, where=labels[:, None] == labels)
    mean_within_class /= np.maximum(np.bincount(labels)[labels] - 1, 1)
    thresholds = np.minimum(
        _FRACTION_OF_OTHER_CLASS * to_other_class, _FRACTION_OF_OWN_CLASS * mean_within_class
    )
    is_close = squared_distances < thresholds[:, None]
    rows = np.arange(len(thresholds))
    originals = rows.copy()
    for row in np.flatnonzero(is_close.sum(axis=1) > 1):  # A row is close to itself too.
        candidates = np.flatnonzero(is_close[row, :row] & (originals[:row] == rows[:row]))
        if len(candidates):
            originals[row] = candidates[0]
    return originals
