"""The areas and centroids of rasters, and the forces of pairs that no digital line meets. Twin of kernel.cu."""

import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu.jit import inner, jit

from ..lines import ARGUMENT, REFERENT, corner
from . import Moment, point_histograms


def overlap_moments(objects: Batch, pairs: np.ndarray) -> np.ndarray:
    """Return the (pairs, `Moment`) float64 area and centroid of each placed pair's overlap; zeros if there is none."""
    return _moments_of_sides(objects, pairs, ARGUMENT, REFERENT)


def land_missed_forces(
    objects: Batch, pairs: np.ndarray, exponents: np.ndarray, histograms: np.ndarray
) -> None:
    """Replace the histograms of each pair whose bins are all zero by those of two points at the objects' centroids.

    That happens to small, distant objects that lie between two directions. `pairs` has the columns of `PairColumn`,
    and `histograms` is (pairs, forces, directions) for the forces with these `exponents`.
    """
    is_missed = ~histograms.any(axis=(1, 2))
    a_area, a_row, a_column = _moments_of_sides(objects, pairs[is_missed], ARGUMENT, ARGUMENT).T
    b_area, b_row, b_column = _moments_of_sides(objects, pairs[is_missed], REFERENT, REFERENT).T
    # From the referent to the argument, with y upward.
    offsets = np.column_stack([a_column - b_column, b_row - a_row])
    histograms[is_missed] = point_histograms(a_area * b_area, offsets, exponents, histograms.shape[-1])


def _moments_of_sides(objects: Batch, pairs: np.ndarray, a_side: int, b_side: int) -> np.ndarray:
    """Return the (pairs, `Moment`) table of `moments_of` these sides of each placed pair."""
    results = np.empty((len(pairs), len(Moment)))
    _fill_moments((objects.values, objects.offsets, objects.shapes), pairs, a_side, b_side, results)
    return results


@jit
def _fill_moments(objects: tuple, pairs: np.ndarray, a_side: int, b_side: int, results: np.ndarray) -> None:
    """Write `moments_of` each pair to its row of `results`."""
    for number in range(len(pairs)):
        row = results[number]
        row[0], row[1], row[2] = moments_of(objects, pairs[number], a_side, b_side)


@inner
def moments_of(objects: tuple, pair: np.ndarray, a_side: int, b_side: int) -> tuple[float, float, float]:
    """Return the area, and the centroid's row and column in the joint box, of the overlap of two sides of a pair.

    `objects` is the values, offsets and shapes of a `Batch`. A *side* is `ARGUMENT` or `REFERENT`, and the same side
    twice gives that object's own moments.
    """
    values, offsets, shapes = objects
    a, b = pair[a_side], pair[b_side]
    a_top, a_left = corner(pair, a_side, 0), corner(pair, a_side, 1)
    b_top, b_left = corner(pair, b_side, 0), corner(pair, b_side, 1)

    # Go over the rectangle that both bounding boxes cover.
    left = max(a_left, b_left)
    right = min(a_left + shapes[a, 1], b_left + shapes[b, 1])
    area = 0.0
    y_sum = 0.0
    x_sum = 0.0
    for y in range(max(a_top, b_top), min(a_top + shapes[a, 0], b_top + shapes[b, 0])):
        a_row = values[offsets[a] + (y - a_top) * shapes[a, 1] + left - a_left :]
        b_row = values[offsets[b] + (y - b_top) * shapes[b, 1] + left - b_left :]
        # These sums stay integers for crisp objects, so the loop is vectorized.
        row_area = 0
        row_x_sum = 0
        for x in range(right - left):
            common = min(a_row[x], b_row[x])
            row_area += common
            row_x_sum += common * x
        area += row_area
        y_sum += row_area * y
        x_sum += row_x_sum
    if area == 0:
        return 0.0, 0.0, 0.0
    # A pixel's center is half a pixel from its corner.
    return area, y_sum / area + 0.5, x_sum / area + 0.5 + left
