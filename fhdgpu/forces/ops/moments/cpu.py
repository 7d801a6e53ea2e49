"""The areas and centroids of rasters, and the forces of pairs that no digital line meets. Twin of kernel.cu."""

import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu.jit import jit

from .. import PairColumn
from . import Moment, point_histograms


def moments(objects: Batch) -> np.ndarray:
    """Return the (objects, `Moment`) float64 area and centroid of each crisp or soft mask; zeros for an empty one."""
    return _moments_of(objects, np.arange(len(objects)))


def land_missed_forces(
    objects: Batch, pairs: np.ndarray, exponents: np.ndarray, histograms: np.ndarray
) -> None:
    """Replace the histograms of each pair whose bins are all zero by those of two points at the objects' centroids.

    That happens to small, distant objects that lie between two directions. `pairs` has the columns of `PairColumn`,
    and `histograms` is (pairs, forces, directions) for the forces with these `exponents`.
    """
    is_missed = ~histograms.any(axis=(1, 2))
    if not is_missed.any():
        return
    missed = pairs[is_missed]
    members = missed[:, [PairColumn.ARGUMENT, PairColumn.REFERENT]]
    distinct, inverse = np.unique(members, return_inverse=True)
    argument, referent = _moments_of(objects, distinct)[inverse.reshape(-1, 2).T]
    argument_x = missed[:, PairColumn.ARGUMENT_LEFT] + argument[:, Moment.COLUMN]
    argument_y = missed[:, PairColumn.ARGUMENT_TOP] + argument[:, Moment.ROW]
    referent_x = missed[:, PairColumn.REFERENT_LEFT] + referent[:, Moment.COLUMN]
    referent_y = missed[:, PairColumn.REFERENT_TOP] + referent[:, Moment.ROW]
    # From the referent to the argument, with y upward.
    offsets = np.column_stack([argument_x - referent_x, referent_y - argument_y])
    masses = argument[:, Moment.AREA] * referent[:, Moment.AREA]
    histograms[is_missed] = point_histograms(masses, offsets, exponents, histograms.shape[-1])


def _moments_of(objects: Batch, indices: np.ndarray) -> np.ndarray:
    """Return the rows of `moments` for the objects with these indices."""
    result = np.zeros((len(indices), len(Moment)))
    _sum_moments(objects.values, objects.offsets, objects.shapes, indices, result)
    return result


@jit
def _sum_moments(
    values: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, indices: np.ndarray, result: np.ndarray
) -> None:
    """Write the area and centroid of the raster `indices[i]` to `result[i]`. The first pixel's middle is at 0.5."""
    for i in range(len(indices)):
        image = indices[i]
        height, width = shapes[image, 0], shapes[image, 1]
        area = 0.0
        y_sum = 0.0
        x_sum = 0.0
        for y in range(height):
            row = values[offsets[image] + y * width :]
            # These zeros take the pixels' type. They stay integers for crisp objects, so the loop is vectorized.
            row_area = row[0] * 0
            row_x_sum = row[0] * 0
            for x in range(width):
                row_area += row[x]
                row_x_sum += row[x] * x
            area += row_area
            y_sum += row_area * y
            x_sum += row_x_sum
        if area > 0:
            result[i, Moment.AREA.value] = area
            result[i, Moment.ROW.value] = y_sum / area + 0.5
            result[i, Moment.COLUMN.value] = x_sum / area + 0.5
