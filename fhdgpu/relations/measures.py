"""This module computes the numbers that describe pairs of regions: direction, containment, enclosure and distance."""

from typing import Any, NamedTuple

import numpy as np

from ..forces import HistogramSettings
from ..forces.frames import EMPTY, ITSELF
from ..forces.ops import Enclosure
from ..forces.ops.polygons import CONTACT_FRACTION
from ..forces.regions import Regions
from ..runtime import Array, run, split_into_batches
from .degrees import SIDE_ANGLES, summarize
from .ops.degrees import Summary

# Enclosure is measured along lines 2° apart.
_ENCLOSURE_FAMILIES = 90
# A pair counts as two points if its directions lie within this many bins, and this many radians, of their middle.
_POINT_BINS = 2
_POINT_RADIANS = 0.25
# A histogram's bin costs this much of a batch's budget, so that a batch's histograms stay in the cache.
_BIN_COST = 4
# A gap of this fraction of a coordinate is the rounding of a sum such as x + width.
_ROUNDING = 1e-15
#: This is the error message for a histogram that no direction can be read from.
UNBOUNDED = (
    "The histogram holds inf, NaN or a negative value. Objects that overlap (force ≥ 1) or touch "
    "(force ≥ 2) attract without bound: use force='hybrid'."
)


def relation_settings(n_directions: int, force: Any, spacing: Any, n_jobs: int | None) -> HistogramSettings:
    """Check the arguments of these names, which say how to compute the histograms that directions are read from."""
    settings = HistogramSettings.of(n_directions, force, spacing, n_jobs)
    if n_directions < 4:
        raise ValueError(f"A relation needs n_directions of 4 or more, not {n_directions}.")
    if settings.forces.is_list:
        raise ValueError("A relation takes one force, not a list.")
    return settings


class PairMeasures(NamedTuple):
    """This record has a float64 array on the host for each number of a `Relation`, with an entry for each pair."""

    angle: np.ndarray
    strength: np.ndarray
    right: np.ndarray
    above: np.ndarray
    left: np.ndarray
    below: np.ndarray
    inside: np.ndarray
    contains: np.ndarray
    overlap: np.ndarray
    surrounded: np.ndarray
    surrounds: np.ndarray
    between: np.ndarray
    flanks: np.ndarray  # the degree to which the referent is between the argument's parts
    distance: np.ndarray
    touching: np.ndarray  # 1 or 0

    @classmethod
    def of_summaries(cls, summaries: np.ndarray) -> "PairMeasures":
        """Return the directions that the `Summary` rows of force histograms give. All other measures are NaN."""
        x, y = summaries[:, Summary.MEAN_X], summaries[:, Summary.MEAN_Y]
        angle = np.degrees(np.arctan2(y, x))
        angle[angle < 0] += 360
        strength = np.minimum(np.sqrt(x * x + y * y), 1)
        right, above, left, below = np.minimum(summaries[:, Summary.FIRST_DEGREE :].T, 1, order="C")
        known = [angle, strength, right, above, left, below]
        unknown = np.full(len(summaries), np.nan)
        return cls(*known, *[unknown] * (len(cls._fields) - len(known)))

    def reversed(self) -> "PairMeasures":
        """Return the measures with each pair's argument and referent swapped."""
        opposite = np.where(self.angle < 180, self.angle + 180, self.angle - 180)
        return self._replace(
            angle=opposite * (self.strength > 0),
            right=self.left,
            above=self.below,
            left=self.right,
            below=self.above,
            inside=self.contains,
            contains=self.inside,
            surrounded=self.surrounds,
            surrounds=self.surrounded,
            between=self.flanks,
            flanks=self.between,
        )

    def in_both_orders(self) -> "PairMeasures":
        """Return the rows of the pairs, then those of the reversed pairs, then the two rows `ITSELF` and `EMPTY`."""
        n_pairs = len(self.angle)
        table = np.zeros((len(self._fields), 2 * n_pairs + 2))
        table[:, :n_pairs] = self
        table[:, n_pairs:ITSELF] = self.reversed()
        measures = PairMeasures(*table)
        measures.distance[EMPTY] = np.inf
        return measures

    def take(self, rows: np.ndarray) -> "PairMeasures":
        """Return the measures of the pairs at these rows."""
        return PairMeasures(*(column[rows] for column in self))


def pair_distances(regions: Regions, pairs: np.ndarray) -> np.ndarray:
    """Return the gap of each of the (pairs, 2) pairs. It is exactly 0 where only rounding parts the objects."""
    if not len(pairs):
        return np.zeros(0)
    distances = regions.distances(pairs)
    tolerances = contact_tolerances(regions)
    distances[distances <= tolerances[pairs[:, 0]] + tolerances[pairs[:, 1]]] = 0
    return distances


def contact_tolerances(regions: Regions) -> np.ndarray:
    """Return, for each object, how far rounding may have moved its boundary."""
    sizes = (regions.bounds[:, 2:] - regions.bounds[:, :2]).max(axis=1, initial=0)
    return CONTACT_FRACTION * sizes + _ROUNDING * np.abs(regions.bounds).max(axis=1, initial=0)


def measure(
    regions: Regions,
    pairs: np.ndarray,
    settings: HistogramSettings,
    *,
    distances: np.ndarray | None = None,
    histograms: Array | None = None,
) -> PairMeasures:
    """Return all measures of (pairs, 2) numbers of an argument and a referent, neither of which is empty.

    Pass the `pair_distances` if they are known. To keep the force histograms, pass a (pairs, directions) array on the
    device as `histograms`, and it is filled.
    """
    if not len(pairs):
        return PairMeasures(*np.zeros((len(PairMeasures._fields), 0)))
    common = regions.intersections(pairs)
    a_areas, b_areas = regions.areas[pairs[:, 0]], regions.areas[pairs[:, 1]]
    inside = _fraction(common, a_areas)
    contains = _fraction(common, b_areas)
    surrounded, between = _enclosure_degrees(regions, pairs, inside)
    surrounds, flanks = _enclosure_degrees(regions, np.ascontiguousarray(pairs[:, ::-1]), contains)
    summaries = _summarize_forces(regions, pairs, common, settings, histograms)
    if distances is None:
        distances = pair_distances(regions, pairs)
    return PairMeasures.of_summaries(summaries)._replace(
        inside=inside,
        contains=contains,
        overlap=_fraction(common, a_areas + b_areas - common),
        surrounded=surrounded,
        surrounds=surrounds,
        between=between,
        flanks=flanks,
        distance=distances,
        touching=(distances == 0).astype(float),
    )


def _fraction(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Return part / whole, which is exactly 1 where only rounding keeps it from that."""
    fractions = part / whole
    fractions[fractions > 1 - CONTACT_FRACTION] = 1
    return fractions


def _enclosure_degrees(
    regions: Regions, pairs: np.ndarray, inside: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the degrees to which each argument is surrounded by its referent, and between its parts.

    `inside` is the fraction of each argument that lies in its referent. In each direction, another fraction is
    *enlaced*: it is outside the referent, and has it on both sides. `surrounded` is the mean of that fraction over all
    directions, but at most the fraction whose lines meet the referent in the most open direction, so that a long
    corridor surrounds nothing. `between` is what the greatest enlaced fraction has beyond `surrounded`.
    """
    surrounded, between = np.zeros((2, len(pairs)))
    candidates = np.flatnonzero((inside < 1) & regions.may_enclose(pairs))
    if not len(candidates):
        return surrounded, between
    costs = np.full(len(candidates), _BIN_COST * _ENCLOSURE_FAMILIES)
    for batch in split_into_batches(costs, regions.backend.BUDGET):
        rows = candidates[batch]
        fractions = regions.enclosure(pairs[rows], _ENCLOSURE_FAMILIES) - inside[rows, None, None]
        fractions = fractions.clip(0, 1).round(9)
        enlaced = fractions[..., Enclosure.ENCLOSED]
        surrounded[rows] = np.minimum(enlaced.mean(axis=1), fractions[..., Enclosure.MET].min(axis=1))
        between[rows] = np.maximum(enlaced.max(axis=1) - surrounded[rows], 0)
    return surrounded, between


def _are_points(regions: Regions, pairs: np.ndarray, n_directions: int) -> np.ndarray:
    """Return whether each pair is so small and far apart that too few direction bins would sample its forces."""
    a, b = pairs.T
    left, bottom, right, top = regions.bounds.T
    x = (left + right) / 2
    y = (bottom + top) / 2
    radii = np.hypot(right - left, top - bottom) / 2
    half_angle = min(_POINT_BINS * 2 * np.pi / n_directions, _POINT_RADIANS)
    return (radii[a] + radii[b]) ** 2 < half_angle**2 * ((x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2)


def _summarize_forces(
    regions: Regions,
    pairs: np.ndarray,
    intersections: np.ndarray,
    settings: HistogramSettings,
    kept: Array | None,
) -> np.ndarray:
    """Compute the pairs' force histograms in batches, and return their (pairs, `Summary`) rows.

    `intersections` holds each pair's common area. The histograms are also written to `kept`, unless that is None.
    """
    backend = regions.backend
    lines, forces, _, n_jobs = settings
    n_directions = lines.n_directions
    summaries = np.zeros((len(pairs), Summary.FIRST_DEGREE + len(SIDE_ANGLES)))

    def summarize_rows(rows: np.ndarray, as_points: bool) -> None:
        """Fill these rows of the results, taking the objects as they are or as points at their centroids."""

        def compute(batch: slice) -> None:
            """Compute, summarize and keep the histograms of one batch of the rows."""
            chosen = rows[batch]
            if as_points:
                histograms = backend.to_device(regions.point_histograms(pairs[chosen], n_directions, forces))
            else:
                histograms = regions.histograms(pairs[chosen], settings, intersections[chosen])
            histograms = histograms.reshape(len(chosen), n_directions)
            summaries[chosen] = summarize(backend, histograms)
            if kept is not None:
                kept[backend.to_device(chosen)] = histograms

        if len(rows) == 1:
            compute(slice(None))
        elif len(rows):
            run(backend, compute, np.full(len(rows), _BIN_COST * n_directions), n_jobs)

    summarize_rows(np.flatnonzero(~_are_points(regions, pairs, n_directions)), as_points=False)
    # What has no force yet was left out above, or has fallen between all bins.
    summarize_rows(np.flatnonzero(summaries[:, Summary.TOTAL] == 0), as_points=True)
    if not np.isfinite(summaries[:, Summary.TOTAL]).all():
        raise ValueError(UNBOUNDED)
    return summaries
