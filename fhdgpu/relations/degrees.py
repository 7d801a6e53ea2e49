"""The truth of "the argument is in that direction of the referent", after Matsakis and Wendling.

Forces more than a quarter turn away contradict it. On each side they are balanced, about the perpendicular, by the
least favorable of the supporting forces. What is left is effective. The degree is the effective share of all forces,
lowered linearly as their mean direction leaves the angle; in that mean, forces up to the level found near the angle
count as pointing straight at it.
"""

import functools

import numpy as np

from ..backends import Array, Backend, to_host
from ..backends.relations import DegreeColumn, Summary
from ..forces.regions import unit_vectors

#: Right, above, left and below, in degrees.
SIDES = (0.0, 90.0, 180.0, 270.0)
# The level is the mean of the effective forces within this angle, fading out by twice that.
_WINDOW = np.pi / 16
_DECIMALS = 12  # Rounding puts what is on an axis, or wholly true, exactly there.


def summarize(backend: Backend, histograms: Array, angles: tuple[float, ...] = SIDES) -> np.ndarray:
    """Return the `Summary` of each float64 histogram on the host, with a degree for each of the angles."""
    n_directions = histograms.shape[-1]
    terms = _terms(angles, n_directions)
    summaries = to_host(backend.summarize_histograms(histograms, unit_vectors(n_directions), terms))
    shares = summaries[:, Summary.MEAN_X :]
    shares[...] = shares.round(_DECIMALS) + 0.0  # Adding zero turns −0 into 0.
    return summaries


@functools.lru_cache(maxsize=32)
def _terms(angles: tuple[float, ...], n_directions: int) -> np.ndarray:
    """Return the (angles, sides, bins, `DegreeColumn`) table. A side with fewer bins is padded with zeros."""
    table = np.zeros((len(angles), 2, n_directions // 2 + 1, DegreeColumn.N_COLUMNS))
    for sides, angle in zip(table, angles, strict=True):
        turns = np.round((np.arange(n_directions) / n_directions - angle / 360 + 0.5) % 1 - 0.5, _DECIMALS)
        offsets = turns * (2 * np.pi)
        arms = (0.25 - np.abs(turns)) * (2 * np.pi)
        window = np.clip(2 - np.abs(offsets) / _WINDOW, 0, 1)
        for terms, side in zip(sides, (-1, 1), strict=True):
            # A bin on the axis belongs half to each side.
            owned = np.where(turns % 0.5 == 0, 0.5, side * turns > 0)
            bins = np.flatnonzero(owned)
            bins = bins[np.argsort(arms[bins])]
            rows = terms[: len(bins)]
            rows[:, DegreeColumn.BIN] = bins
            rows[:, DegreeColumn.OWNED] = owned[bins]
            rows[:, DegreeColumn.ARM] = arms[bins]
            np.divide(1, arms[bins], out=rows[:, DegreeColumn.INVERSE_ARM], where=arms[bins] > 0)
            rows[:, DegreeColumn.OFFSET] = offsets[bins]
            rows[:, DegreeColumn.WINDOW] = window[bins] / (window.sum() or 1)
    table.flags.writeable = False  # so that a GPU keeps its copy
    return table
