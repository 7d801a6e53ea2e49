"""The degree of truth of "the argument is in that direction of the referent".

It follows Matsakis and Wendling. Forces more than a right angle away from the direction contradict it. On each side
they are balanced, about the perpendicular, by the least favorable of the supporting forces. What is left is
*effective*. The degree is the effective fraction of all forces, lowered linearly as their mean leaves the direction.
In that mean, forces up to the *level* found near the direction count as pointing straight at it.
"""

import functools

import numpy as np

from ..forces.regions import unit_vectors
from ..forces.volumes.directions import FORCE, VECTOR, angles_from
from ..runtime import Array, Backend, to_host
from .ops.degrees import DegreeColumn, Summary, summarize_histograms

#: Right, above, left and below, in degrees.
SIDE_ANGLES = (0.0, 90.0, 180.0, 270.0)
# The level is the mean of the effective forces within this angle, fading out by twice that.
_WINDOW = np.pi / 16
_DECIMALS = 12  # Rounding puts what is on an axis, or wholly true, exactly there.
_MIN_STRENGTH = 0.01  # Between volumes, a shorter mean of unit vectors is within the error of their sum.


def summarize(backend: Backend, histograms: Array, angles: tuple[float, ...] = SIDE_ANGLES) -> np.ndarray:
    """Return the host's `Summary` rows of (n, directions) float64 histograms, with a degree for each angle."""
    n_directions = histograms.shape[-1]
    terms = _degree_table(angles, n_directions)
    summaries = to_host(summarize_histograms(backend, histograms, unit_vectors(n_directions), terms))
    ratios = summaries[:, Summary.MEAN_X :]
    ratios[...] = ratios.round(_DECIMALS) + 0.0  # Adding zero turns −0 into 0.
    return summaries


@functools.lru_cache(maxsize=32)
def _degree_table(angles: tuple[float, ...], n_directions: int) -> np.ndarray:
    """Return the (angles, 2 sides, bins, `DegreeColumn`) table for these angles in degrees.

    It lists the bins on each side of an angle, the farthest first. A side with fewer bins is padded with zeros.
    """
    table = np.zeros((len(angles), 2, n_directions // 2 + 1, DegreeColumn.N_COLUMNS))
    for sides, angle in zip(table, angles, strict=True):
        # Each bin's signed angle from the direction, as a fraction of a full circle from −½ to ½.
        revolutions = np.round(
            (np.arange(n_directions) / n_directions - angle / 360 + 0.5) % 1 - 0.5, _DECIMALS
        )
        offsets = revolutions * (2 * np.pi)
        arms = (0.25 - np.abs(revolutions)) * (2 * np.pi)
        window = np.clip(2 - np.abs(offsets) / _WINDOW, 0, 1)
        for terms, side in zip(sides, (-1, 1), strict=True):
            # A bin on the axis belongs half to each side.
            owned = np.where(revolutions % 0.5 == 0, 0.5, side * revolutions > 0)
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


def mean_vectors(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (pairs, 3) direction and the length of the forces' mean, from the binned forces of volumes."""
    totals = np.einsum("pbs->ps", sums)
    means = _ratio(totals[:, VECTOR], totals[:, FORCE, None])
    lengths = np.linalg.norm(means, axis=1, keepdims=True)
    lengths *= lengths > _MIN_STRENGTH
    return _ratio(means, lengths), np.minimum(lengths[:, 0], 1)


def volume_degrees(sums: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Return the (2, pairs) degrees for a unit vector and for its opposite, from the binned forces of volumes.

    In space, all sides are balanced together, and there is no level.
    """
    # Most bins are empty, so the others are listed flat, as fractions of their pair's whole force.
    pairs, bins = np.nonzero(sums[..., FORCE])
    listed = sums[pairs, bins]
    listed /= np.bincount(pairs, listed[:, FORCE])[pairs, None]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(pairs, values, len(sums))

    # A bin's arm is its angle from the perpendicular plane. Only the side toward which the moments lean has a degree.
    arms = np.pi / 2 - angles_from(listed[:, VECTOR], unit)
    leanings = total(listed[:, FORCE] * arms)
    signs = np.sign(leanings)
    arms *= signs[pairs]
    # Add up each pair's moments from its least favorable bin on. Force is kept once that balance is positive.
    order = np.argsort(pairs * 4 + arms)  # All arms lie between −2 and 2.
    listed, moments = listed[order], (listed[:, FORCE] * arms)[order]
    of_earlier_pairs = np.cumsum(np.abs(leanings)) - np.abs(leanings)
    kept = np.clip(_ratio(np.cumsum(moments) - of_earlier_pairs[pairs], moments), 0, 1)
    effective = np.column_stack([total(kept * column) for column in listed.T])
    deviations = angles_from(effective[:, VECTOR] * signs[:, None], unit)
    degrees = np.clip(effective[:, FORCE] * (1 - deviations * 2 / np.pi), 0, 1)
    return degrees * [signs > 0, signs < 0]


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return the quotient of two arrays, with 0 where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.inf)
