"""The numbers that describe pairs of regions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..backends import Array, run, split_into_batches
from ..backends.relations import CONTACT_FRACTION, Enclosure, Summary
from ..forces import Forces, lines_of
from ..forces.regions import Regions
from .degrees import summarize

# Enclosure is measured along lines 2° apart.
_ENCLOSURE_FAMILIES = 90
# A pair counts as two points if its directions lie within this many bins, and this many radians, of their middle.
_POINT_BINS = 2
_POINT_RADIANS = 0.25
# The cost of a histogram's bin in the driver's unit, so that a piece's histograms stay in the cache.
_BIN_COST = 4
# A gap of this share of a coordinate is the rounding of a sum such as x + width.
_ROUNDING = 1e-15
UNBOUNDED = (
    "The histogram holds inf, NaN or a negative value. Objects that overlap (force ≥ 1) or touch "
    "(force ≥ 2) attract without bound: use force='hybrid'."
)


class PairMeasures(NamedTuple):
    """One float64 array on the host for each quantity, with an entry for each ordered pair. See `Relation`."""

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
    flanks: np.ndarray  # the referent's `between`
    distance: np.ndarray
    touching: np.ndarray  # 1 or 0

    @classmethod
    def of_summaries(cls, summaries: np.ndarray) -> "PairMeasures":
        """Return what histograms alone say. All else is NaN."""
        x, y = summaries[:, Summary.MEAN_X], summaries[:, Summary.MEAN_Y]
        angle = np.degrees(np.arctan2(y, x))
        angle[angle < 0] += 360
        strength = np.minimum(np.sqrt(x * x + y * y), 1)
        known = [angle, strength, *np.minimum(summaries[:, Summary.FIRST_DEGREE :].T, 1, order="C")]
        unknown = np.full(len(summaries), np.nan)
        return cls(*known, *[unknown] * (len(cls._fields) - len(known)))

    def reversed(self) -> "PairMeasures":
        """Return the measures with each pair's argument and referent swapped."""
        turned = np.where(self.angle < 180, self.angle + 180, self.angle - 180)
        return self._replace(
            angle=turned * (self.strength > 0),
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
        """Return the pairs, then the reversed pairs, then the two rows `ITSELF` and `EMPTY`."""
        n_pairs = len(self.angle)
        table = np.zeros((len(self._fields), 2 * n_pairs + 2))
        for column, ahead, behind in zip(table, self, self.reversed(), strict=True):
            column[:n_pairs] = ahead
            column[n_pairs:ITSELF] = behind
        measures = PairMeasures(*table)
        measures.distance[EMPTY] = np.inf
        return measures

    def take(self, rows: np.ndarray) -> "PairMeasures":
        """Return the given rows."""
        return PairMeasures(*(column[rows] for column in self))


#: The rows of `PairMeasures.in_both_orders` for an object with itself, and for a pair with an empty object.
ITSELF = -2
EMPTY = -1


def pair_distances(regions: Regions, pairs: np.ndarray) -> np.ndarray:
    """Return the gap of each pair, which is exactly 0 where only rounding parts the objects."""
    if not len(pairs):
        return np.zeros(0)
    distances = regions.distances(pairs)
    tolerances = contact_tolerances(regions)
    distances[distances <= tolerances[pairs[:, 0]] + tolerances[pairs[:, 1]]] = 0
    return distances


def contact_tolerances(regions: Regions) -> np.ndarray:
    """Return how far rounding may have moved each object's outline."""
    sizes = (regions.bounds[:, 2:] - regions.bounds[:, :2]).max(axis=1, initial=0)
    return CONTACT_FRACTION * sizes + _ROUNDING * np.abs(regions.bounds).max(axis=1, initial=0)


def measure(
    regions: Regions,
    pairs: np.ndarray,
    n_directions: int,
    forces: Forces,
    n_jobs: int | None,
    *,
    distances: np.ndarray | None = None,
    histograms: Array | None = None,
) -> PairMeasures:
    """Measure pairs of regions that are not empty.

    Pass their `pair_distances` if they are known. To keep the force histograms, pass a (pairs, directions) array on
    the device for them.
    """
    if not len(pairs):
        return PairMeasures(*np.zeros((len(PairMeasures._fields), 0)))
    common = regions.intersections(pairs)
    a_areas, b_areas = regions.areas[pairs[:, 0]], regions.areas[pairs[:, 1]]
    inside = _share(common, a_areas)
    contains = _share(common, b_areas)
    surrounded, between = _enclosure_degrees(regions, pairs, inside)
    surrounds, flanks = _enclosure_degrees(regions, np.ascontiguousarray(pairs[:, ::-1]), contains)
    summaries = _summaries(regions, pairs, common, n_directions, forces, n_jobs, histograms)
    if distances is None:
        distances = pair_distances(regions, pairs)
    return PairMeasures.of_summaries(summaries)._replace(
        inside=inside,
        contains=contains,
        overlap=_share(common, a_areas + b_areas - common),
        surrounded=surrounded,
        surrounds=surrounds,
        between=between,
        flanks=flanks,
        distance=distances,
        touching=(distances == 0).astype(float),
    )


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Return a ratio, which is exactly 1 where only rounding keeps it from that."""
    shares = part / whole
    shares[shares > 1 - CONTACT_FRACTION] = 1
    return shares


def _enclosure_degrees(
    regions: Regions, pairs: np.ndarray, inside: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the degrees to which each argument is surrounded by its referent, and between its parts.

    In each direction, a share of the argument is enlaced: it is outside the referent, and has it on both sides. The
    argument is surrounded by the mean of that share, but not by more than the share whose lines meet the referent in
    the most open direction, so that a long corridor surrounds nothing. It is between by the rest of the greatest share.
    """
    surrounded, between = np.zeros((2, len(pairs)))
    candidates = np.flatnonzero((inside < 1) & regions.may_enclose(pairs))
    if not len(candidates):
        return surrounded, between
    for piece in split_into_batches(
        np.full(len(candidates), _BIN_COST * _ENCLOSURE_FAMILIES), regions.backend.BUDGET
    ):
        rows = candidates[piece]
        shares = regions.enclosure(pairs[rows], _ENCLOSURE_FAMILIES) - inside[rows, None, None]
        shares = shares.clip(0, 1).round(9)
        enlaced = shares[..., Enclosure.ENCLOSED]
        surrounded[rows] = np.minimum(enlaced.mean(axis=1), shares[..., Enclosure.MET].min(axis=1))
        between[rows] = np.maximum(enlaced.max(axis=1) - surrounded[rows], 0)
    return surrounded, between


def _are_points(regions: Regions, pairs: np.ndarray, n_directions: int) -> np.ndarray:
    """Return whether each pair is so small and far apart that too few bins would sample its forces."""
    a, b = pairs.T
    x, y = (regions.bounds[:, :2] + regions.bounds[:, 2:]).T / 2
    radii = np.hypot(*(regions.bounds[:, 2:] - regions.bounds[:, :2]).T) / 2
    half_angle = min(_POINT_BINS * 2 * np.pi / n_directions, _POINT_RADIANS)
    return (radii[a] + radii[b]) ** 2 < half_angle**2 * ((x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2)


def _summaries(
    regions: Regions,
    pairs: np.ndarray,
    intersections: np.ndarray,
    n_directions: int,
    forces: Forces,
    n_jobs: int | None,
    kept: Array | None,
) -> np.ndarray:
    """Compute the pairs' force histograms piece by piece, and return their summaries."""
    backend = regions.backend
    lines = lines_of(n_directions)
    are_points = _are_points(regions, pairs, n_directions)
    summaries = np.empty((len(pairs), Summary.FIRST_DEGREE + 4))

    def keep(rows: np.ndarray, histograms: Array) -> None:
        histograms = histograms.reshape(len(rows), n_directions)
        summaries[rows] = summarize(backend, histograms)
        if kept is not None:
            kept[backend.to_device(rows)] = histograms

    def as_regions(rows: np.ndarray) -> None:
        keep(rows, regions.histograms(pairs[rows], lines, forces, n_jobs, intersections[rows]))

    def as_points(rows: np.ndarray) -> None:
        keep(rows, backend.to_device(regions.point_histograms(pairs[rows], n_directions, forces)))

    def in_pieces(function: Callable[[np.ndarray], None], rows: np.ndarray) -> None:
        if len(rows):
            costs = np.full(len(rows), _BIN_COST * n_directions)
            run(backend, lambda piece: function(rows[piece]), costs, n_jobs)

    summaries[:, Summary.TOTAL] = 0
    in_pieces(as_regions, np.flatnonzero(~are_points))
    in_pieces(as_points, np.flatnonzero(summaries[:, Summary.TOTAL] == 0))
    if not np.isfinite(summaries[:, Summary.TOTAL]).all():
        raise ValueError(UNBOUNDED)
    return summaries
