"""The numbers that describe pairs of regions: direction, containment, enclosure and distance."""

from typing import Any

import numpy as np

from ..forces import Forces, HistogramSettings, forces_of
from ..forces.frames import EMPTY, ITSELF
from ..forces.ops import CONTACT_FRACTION, Enclosure
from ..forces.regions import Regions
from ..forces.volumes import VolumeRegions
from ..runtime import Array, run, split_into_batches
from .degrees import SIDE_ANGLES, mean_vectors, summarize, volume_degrees
from .ops.degrees import Summary

#: These are the *sides* in a plane, in a patient, and in a volume whose orientation is unknown. Each has the words
#: for the directions of x, y and perhaps z, and then those for their opposites.
PLANE_SIDES = ("right", "above", "left", "below")
PATIENT_SIDES = ("right", "anterior", "superior", "left", "posterior", "inferior")
GRID_SIDES = ("higher_x", "higher_y", "higher_z", "lower_x", "lower_y", "lower_z")
#: These measures hold the components of the direction between volumes.
COMPONENTS = ("direction_x", "direction_y", "direction_z")
# A histogram does not give these measures.
_OF_SHAPES = ("inside", "contains", "overlap", "surrounded", "surrounds", "between", "distance", "touching")
_NOT_IN_TABLES = ("flanks", "size")
# Swapping the argument and the referent swaps these measures.
_CONVERSES = (("inside", "contains"), ("surrounded", "surrounds"), ("between", "flanks"))
# Enclosure is measured along lines 2° apart.
_ENCLOSURE_FAMILIES = 90
# A pair counts as two points if its directions lie within this many bins, and this many radians, of their middle.
_POINT_BINS = 2
_POINT_RADIANS = 0.25
# A histogram's bin costs this much of a batch's budget, so that a batch's histograms stay in the cache.
_BIN_COST = 4
_VOLUME_PAIRS_AT_ONCE = 1024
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
    one_force(force)
    return settings


def one_force(force: Any) -> Forces:
    """Check a relation's `force` argument."""
    forces = forces_of(force)
    if forces.is_list:
        raise ValueError("A relation takes one force, not a list.")
    return forces


class PairMeasures:
    """The numbers that describe pairs of objects. Each is an attribute, with a float64 entry for each pair.

    They are named as in `Relation`, with a degree for each of the `sides`, and `touching` as 1 or 0. `flanks` is the
    degree to which the referent is between the argument's parts, and `size` the mean of the objects' diameters.
    Volumes have the `COMPONENTS` of a unit vector in place of the `angle`, and the area of `contact`.
    """

    def __init__(self, sides: tuple[str, ...], arrays: dict[str, np.ndarray]) -> None:
        self.sides = sides
        self.arrays = arrays

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in vars(self).get("arrays", ()):
            raise AttributeError(name)
        return self.arrays[name]

    @classmethod
    def of_summaries(cls, summaries: np.ndarray) -> "PairMeasures":
        """Return the directions that the `Summary` rows of force histograms give. All other measures are NaN."""
        x, y = summaries[:, Summary.MEAN_X], summaries[:, Summary.MEAN_Y]
        angle = np.degrees(np.arctan2(y, x)) % 360 % 360  # The first remainder may round up to 360.
        direction = {"angle": angle, "strength": np.minimum(np.sqrt(x * x + y * y), 1)}
        return cls._of_degrees(PLANE_SIDES, direction, summaries[:, Summary.FIRST_DEGREE :].T)

    @classmethod
    def of_force_sums(cls, sums: np.ndarray, sides: tuple[str, ...]) -> "PairMeasures":
        """Return the directions that the binned forces of volumes give. All other measures are NaN."""
        vectors, strength = mean_vectors(sums)
        direction = dict(zip(COMPONENTS, vectors.T[::-1].round(9) + 0.0, strict=True)) | {
            "strength": strength
        }
        degrees = np.stack([volume_degrees(sums, axis) for axis in np.eye(3)[::-1]], axis=1)
        return cls._of_degrees(sides, direction, np.vstack(list(degrees))).replace(contact=strength * np.nan)

    @classmethod
    def _of_degrees(
        cls, sides: tuple[str, ...], direction: dict[str, Any], degrees: np.ndarray
    ) -> "PairMeasures":
        """Return the measures with this direction and these (sides, pairs) degrees."""
        unknown = dict.fromkeys(_OF_SHAPES + _NOT_IN_TABLES, np.full(degrees.shape[1], np.nan))
        return cls(
            sides, direction | dict(zip(sides, np.minimum(degrees, 1, order="C"), strict=True)) | unknown
        )

    def replace(self, **arrays: np.ndarray) -> "PairMeasures":
        """Return a copy in which some measures are these arrays."""
        return PairMeasures(self.sides, self.arrays | arrays)

    def columns(self) -> dict[str, np.ndarray]:
        """Return the measures that a table lists, in its order."""
        listed = {name: array for name, array in self.arrays.items() if name not in _NOT_IN_TABLES}
        if "angle" in listed:  # With the six digits of a CSV file, these angles would be written as 360.
            listed["angle"] = self.angle * (self.angle.round(3) < 360)
        return listed | {"touching": self.touching == 1}

    def reversed(self) -> "PairMeasures":
        """Return the measures with each pair's argument and referent swapped."""
        if "angle" in self.arrays:
            changed = {"angle": (self.angle + 180) % 360 * (self.strength > 0)}
        else:
            changed = {name: 0 - self.arrays[name] for name in COMPONENTS}
        opposite_sides = zip(self.sides, self.sides[len(self.sides) // 2 :], strict=False)
        for one, other in (*opposite_sides, *_CONVERSES):
            changed |= {one: self.arrays[other], other: self.arrays[one]}
        return self.replace(**changed)

    def in_both_orders(self) -> "PairMeasures":
        """Return the rows of the pairs, then those of the reversed pairs, then the two rows `ITSELF` and `EMPTY`."""
        n_pairs = len(self.strength)
        table = np.zeros((len(self.arrays), 2 * n_pairs + 2))
        table[:, :n_pairs] = list(self.arrays.values())
        table[:, n_pairs:ITSELF] = list(self.reversed().arrays.values())
        measures = PairMeasures(self.sides, dict(zip(self.arrays, table, strict=True)))
        measures.distance[EMPTY] = np.inf
        return measures

    def take(self, rows: np.ndarray) -> "PairMeasures":
        """Return the measures of the pairs at these rows."""
        return PairMeasures(self.sides, {name: array[rows] for name, array in self.arrays.items()})

    @classmethod
    def concatenate(cls, parts: list["PairMeasures"]) -> "PairMeasures":
        """Return the measures of the pairs of one or more parts."""
        first = parts[0]
        return cls(
            first.sides, {name: np.hstack([part.arrays[name] for part in parts]) for name in first.arrays}
        )


def pair_distances(regions: Regions | VolumeRegions, pairs: np.ndarray) -> np.ndarray:
    """Return the gap of each of the (pairs, 2) pairs. It is exactly 0 where only rounding parts the objects."""
    if not len(pairs):
        return np.zeros(0)
    distances = regions.distances(pairs)
    tolerances = contact_tolerances(regions)
    distances[distances <= tolerances[pairs[:, 0]] + tolerances[pairs[:, 1]]] = 0
    return distances


def contact_tolerances(regions: Regions | VolumeRegions) -> np.ndarray:
    """Return, for each object, how far rounding may have moved its boundary."""
    n_axes = regions.bounds.shape[1] // 2
    sizes = (regions.bounds[:, n_axes:] - regions.bounds[:, :n_axes]).max(axis=1, initial=0)
    return CONTACT_FRACTION * sizes + _ROUNDING * np.abs(regions.bounds).max(axis=1, initial=0)


def measure(
    regions: Regions | VolumeRegions,
    pairs: np.ndarray,
    settings: HistogramSettings,
    *,
    distances: np.ndarray | None = None,
    histograms: Array | None = None,
) -> PairMeasures:
    """Return all measures of (pairs, 2) numbers of an argument and a referent, neither of which is empty.

    Pass the `pair_distances` if they are known. To keep the force histograms of planar regions, pass a
    (pairs, directions) array on the device as `histograms`, and it is filled.
    """
    common = regions.intersections(pairs) if len(pairs) else np.zeros(0)
    if isinstance(regions, VolumeRegions):
        directions = volume_directions(regions, pairs, settings.forces)
    else:
        directions = PairMeasures.of_summaries(
            _summarize_forces(regions, pairs, common, settings, histograms)
        )
    return add_shape_measures(directions, regions, pairs, common, distances)


def volume_directions(regions: VolumeRegions, pairs: np.ndarray, forces: Forces) -> PairMeasures:
    """Return the directions between pairs of volumes, in batches, since the binned forces of each take 8 KB."""
    sides = PATIENT_SIDES if regions.is_anatomical else GRID_SIDES
    batches = np.array_split(pairs, len(pairs) // _VOLUME_PAIRS_AT_ONCE + 1)
    return PairMeasures.concatenate(
        [PairMeasures.of_force_sums(regions.force_sums(batch, forces), sides) for batch in batches]
    )


def add_shape_measures(
    directions: PairMeasures,
    regions: Regions | VolumeRegions,
    pairs: np.ndarray,
    common: np.ndarray,
    distances: np.ndarray | None = None,
) -> PairMeasures:
    """Return the pairs' measures with containment, enclosure and distance. `common` holds their intersections."""
    if not len(pairs):
        return directions
    a_areas, b_areas = regions.areas[pairs[:, 0]], regions.areas[pairs[:, 1]]
    inside = _fraction(common, a_areas)
    contains = _fraction(common, b_areas)
    if isinstance(regions, VolumeRegions):
        directions = directions.replace(contact=regions.contacts(pairs))
        surrounded, between, surrounds, flanks = regions.enclosure_degrees(pairs)
    else:
        surrounded, between = _enclosure_degrees(regions, pairs, inside)
        surrounds, flanks = _enclosure_degrees(regions, np.ascontiguousarray(pairs[:, ::-1]), contains)
    if distances is None:
        distances = pair_distances(regions, pairs)
    return directions.replace(
        inside=inside,
        contains=contains,
        overlap=_fraction(common, a_areas + b_areas - common),
        surrounded=surrounded,
        surrounds=surrounds,
        between=between,
        flanks=flanks,
        distance=distances,
        touching=(distances == 0).astype(float),
        size=regions.diameters[pairs].mean(axis=1),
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
    half_angle = min(_POINT_BINS * 2 * np.pi / n_directions, _POINT_RADIANS)
    return (regions.diameters[a] + regions.diameters[b]) / 2 < half_angle * regions.center_distances(pairs)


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
