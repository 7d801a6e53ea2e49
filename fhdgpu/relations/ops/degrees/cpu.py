"""These loops summarize force histograms by their circular mean and by Matsakis and Wendling's directional degrees.

`fhdgpu.relations.degrees` explains the degrees, and builds the table of `DegreeColumn` rows that they need.
"""

import math

import numpy as np

from fhdgpu.runtime.cpu.jit import inner, jit, readonly

from . import DegreeColumn, Summary


def summarize_histograms(histograms: np.ndarray, directions: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """Return the (histograms, `Summary`) rows of float64 histograms, with one degree for each angle of `tables`.

    `directions` holds the (bins, 2) unit vectors, and `tables` is the (angles, 2 sides, bins, `DegreeColumn`) table.
    """
    summaries = np.zeros((len(histograms), Summary.FIRST_DEGREE + len(tables)))
    bins = tables[..., DegreeColumn.BIN].astype(np.uintp)
    effective = np.empty(tables.shape[1:3])
    _summarize(readonly(histograms), readonly(directions), readonly(tables), bins, effective, summaries)
    return summaries


@inner
def _effective_force(
    histogram: np.ndarray, terms: np.ndarray, bins: np.ndarray, effective: np.ndarray
) -> float:
    """Return the force that supports one direction. Over the total force, it is that direction's degree.

    This is the effective force of Matsakis and Wendling. A bin *supports* the direction if it is within 90° of it, and
    else *contradicts* it. In `terms`, `OWNED` is the fraction of the bin on this side, `ARM` its angle from the
    perpendicular (negative if it contradicts), `OFFSET` its signed angle from the direction, and `WINDOW` its weight in
    the level near the direction.

    `terms` and `bins` list the histogram's bins on both sides of the direction, the farthest first. `effective` is
    (2, bins) scratch for what is left of each bin's force once the contradicting forces are balanced.
    """
    total = 0.0
    level = 0.0
    for side in range(2):
        # The contradicting forces come first, and make the balance of moments about the perpendicular negative. The
        # least favorable supporting forces bring it back to zero, and only what follows is effective.
        balance = 0.0
        for i in range(bins.shape[1]):
            force = histogram[bins[side, i]] * terms[side, i, DegreeColumn.OWNED.value]
            balance += force * terms[side, i, DegreeColumn.ARM.value]
            effective[side, i] = 0
            if balance > 0 and force > 0:
                left_over = min(balance * terms[side, i, DegreeColumn.INVERSE_ARM.value], force)
                effective[side, i] = left_over
                total += left_over
                level += left_over * terms[side, i, DegreeColumn.WINDOW.value]
    if total == 0:
        return 0.0

    # Force above the level found near the direction pulls the mean away from it. The result falls linearly with that
    # deviation, to 0 at a right angle.
    moment = 0.0
    for side in range(2):
        for i in range(bins.shape[1]):
            if effective[side, i] > level:
                moment += (effective[side, i] - level) * terms[side, i, DegreeColumn.OFFSET.value]
    return max(total - abs(moment) * (2 / math.pi), 0.0)


@jit
def _summarize(
    histograms: np.ndarray,
    directions: np.ndarray,
    terms: np.ndarray,
    bins: np.ndarray,
    effective: np.ndarray,
    summaries: np.ndarray,
) -> None:
    """Write each histogram's total, circular mean and degrees to `summaries`.

    `directions` holds the bins' unit vectors. A *degree*, from 0 to 1, is the fraction of the total force that
    effectively supports one angle, for which `terms[angle]` and `bins[angle]` list the bins. `effective` is scratch.
    A histogram whose total is 0 or infinity gets only that total.
    """
    for number in range(len(histograms)):
        histogram = histograms[number]
        total = 0.0
        x = 0.0
        y = 0.0
        for k in range(len(histogram)):
            total += histogram[k]
            x += histogram[k] * directions[k, 0]
            y += histogram[k] * directions[k, 1]
        summaries[number, Summary.TOTAL.value] = total
        if not 0 < total < math.inf:
            continue
        summaries[number, Summary.MEAN_X.value] = x / total
        summaries[number, Summary.MEAN_Y.value] = y / total
        for angle in range(len(terms)):
            force = _effective_force(histogram, terms[angle], bins[angle], effective)
            summaries[number, Summary.FIRST_DEGREE.value + angle] = force / total
