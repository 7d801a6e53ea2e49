"""The areas and centroids of rasters, and the forces of objects that fall between two bins."""

import numpy as np

from ..data import Batch
from ..relations import Moment, point_histograms
from .jit import jit


def moments(objects: Batch) -> np.ndarray:
    return _moments_of(objects, np.arange(len(objects)))


def land_missed_forces(
    objects: Batch, pairs: np.ndarray, exponents: np.ndarray, histograms: np.ndarray
) -> None:
    """Give each pair whose bins are all zero its `point_histograms`."""
    is_missed = ~histograms.any(axis=(1, 2))
    if not is_missed.any():
        return
    missed = pairs[is_missed]
    numbers, positions = np.unique(missed[:, :2], return_inverse=True)
    a, b = _moments_of(objects, numbers)[positions.reshape(-1, 2).T]
    x = (missed[:, 3] + a[:, Moment.COLUMN]) - (missed[:, 5] + b[:, Moment.COLUMN])
    y = (missed[:, 4] + b[:, Moment.ROW]) - (missed[:, 2] + a[:, Moment.ROW])
    masses = a[:, Moment.AREA] * b[:, Moment.AREA]
    histograms[is_missed] = point_histograms(masses, np.column_stack([x, y]), exponents, histograms.shape[-1])


def _moments_of(objects: Batch, numbers: np.ndarray) -> np.ndarray:
    found = np.zeros((len(numbers), len(Moment)))
    _moments(objects.values, objects.offsets, objects.shapes, numbers, found)
    return found


@jit
def _moments(
    values: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, numbers: np.ndarray, found: np.ndarray
) -> None:
    for i in range(len(numbers)):
        number = numbers[i]
        area = 0.0
        row_sum = 0.0
        column_sum = 0.0
        for y in range(shapes[number, 0]):
            row = values[offsets[number] + y * shapes[number, 1] :]
            # These stay integers for crisp objects, so that the loop is vectorized.
            mass = row[0] * 0
            first_moment = row[0] * 0
            for x in range(shapes[number, 1]):
                mass += row[x]
                first_moment += row[x] * x
            area += mass
            row_sum += mass * y
            column_sum += first_moment
        if area > 0:
            found[i, Moment.AREA.value] = area
            found[i, Moment.ROW.value] = row_sum / area + 0.5
            found[i, Moment.COLUMN.value] = column_sum / area + 0.5
