"""A metric together with a search's options: the weights of its parts, the matching of layers, and the invariance."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

import numpy as np

from ..backends import MAX_OPTIMAL_LAYERS, Array, Backend, DistanceFormula
from .metric import Metric

MATCHINGS = ("aligned", "greedy", "optimal")
INVARIANCES = ("none", "mirror", "rotation", "both", "mode")
MAX_WEIGHT = 1_000_000
#: The most columns that are summed in float32 before the sum moves to float64, which limits the rounding error.
_MAX_SPAN = 4096


def modes_of(backend: Backend, rows: Array, metric: Metric) -> Array:
    """Return each row's mode: the direction bin in which its directed histograms add up to the most."""
    n_histograms = metric.n_directed // metric.n_directions
    histograms = rows[:, : metric.n_directed].reshape(len(rows), n_histograms, metric.n_directions)
    return backend.xp.argmax(histograms.sum(axis=1, dtype=np.float64), axis=1)


@dataclass(frozen=True)
class Poses:
    """Some queries in every pose that the invariance allows."""

    rows: Array  # (queries · poses, width), with each query's poses together
    min_trusted: Array  # (queries · poses,) from `min_trusted_distances`
    modes: Array | None  # (queries,) from `modes_of`; given only under the invariance "mode"


@dataclass(frozen=True)
class Comparator:
    """Computes distances between vectors of `width` columns, by a metric and the options of `FHD.distances`.

    The distance is the least over the poses that the invariance allows. In pose p the query is taken to be the other
    image, mirrored left to right if `mirrors[p]`, and then rotated counter-clockwise by `shifts[p]` direction bins.
    """

    metric: Metric
    width: int
    alpha: float = 0.5
    matching: str = "aligned"
    invariance: str = "none"
    weights: Mapping[str, float] | None = None  # by the names in `metric.parts`; 1 for those left out

    def __post_init__(self) -> None:
        """Raise ValueError for an option that is invalid, or that does not apply to the metric."""
        if not (isinstance(self.alpha, float | Real) and 0 <= float(self.alpha) <= 1):
            raise ValueError(f"alpha must be a number from 0 to 1, not {self.alpha!r}.")
        _check_choice("matching", self.matching, MATCHINGS)
        _check_choice("invariance", self.invariance, INVARIANCES)
        if self.weights is not None:
            _check_weights(self.weights, self.metric)
        has_default_options = self.alpha == 0.5 and self.matching == "aligned" and self.invariance == "none"
        if not (self.metric.n_histograms or has_default_options):
            raise ValueError(
                "alpha, matching and invariance apply to force histograms, and these vectors are not known to "
                "hold any. For an FHD's, give the index `metric=fhd.metric`."
            )
        if self.matching != "aligned" and not self.metric.matchable:
            raise ValueError(
                f"matching={self.matching!r} makes no sense here: these layers are aligned by construction. "
                "Only the layers of 'segments' can be matched."
            )
        if self.matching == "optimal" and self.metric.n_layers > MAX_OPTIMAL_LAYERS:
            raise ValueError(f"matching='optimal' takes at most {MAX_OPTIMAL_LAYERS} layers; use 'greedy'.")

    @property
    def chi2(self) -> bool:
        """Return whether the distance is χ², as opposed to L1."""
        return self.metric.distance == "chi2"

    @cached_property
    def span_weights(self) -> tuple[float, ...]:
        """Return the weight of each of the metric's `spans`.

        The spans are the shape histograms, the spatial histograms, each grid, and the last columns, in that order.
        """
        weights = self.weights or {}
        factors = [self.metric.scale * float(weights.get(span.part or "", 1)) for span in self.metric.spans]
        shape_factor, spatial_factor, *other_factors = factors
        # Vectors are stored already weighted for α = 0.5.
        return 2 * self.alpha * shape_factor, 2 * (1 - self.alpha) * spatial_factor, *other_factors

    @property
    def force_weights(self) -> tuple[float, float]:
        """Return the weights of the shape histograms and of the spatial histograms."""
        shape_weight, spatial_weight, *_ = self.span_weights
        return shape_weight, spatial_weight

    def formula_for(self, *ends: int) -> DistanceFormula:
        """Return the formula for rows, such as summaries, in which the metric's `spans` end at these columns.

        A span is a run of columns with one weight, and `ends` has one column number for each. The formula holds the
        edges of the runs that are summed separately, and a weight for each run.
        """
        # Neighboring spans of equal weight are joined, and empty ones are dropped.
        joined_starts: list[int] = []
        joined_weights: list[float] = []
        for weight, (start, stop) in zip(self.span_weights, itertools.pairwise((0, *ends)), strict=True):
            if start < stop and joined_weights[-1:] != [weight]:
                joined_starts.append(start)
                joined_weights.append(weight)

        # Long spans are cut again.
        starts = []
        weights = []
        for weight, (start, stop) in zip(
            joined_weights, itertools.pairwise((*joined_starts, ends[-1])), strict=True
        ):
            for cut in range(start, stop, _MAX_SPAN):
                starts.append(cut)
                weights.append(weight)
        return DistanceFormula(self.chi2, np.array([*starts, ends[-1]]), np.array(weights, float))

    @cached_property
    def formula(self) -> DistanceFormula:
        """Return the formula for the vectors themselves."""
        ends = itertools.accumulate(span.size for span in self.metric.spans[:-1])
        return self.formula_for(*ends, self.width)

    @property
    def _allows_mirroring(self) -> bool:
        """Return whether the second half of the poses are mirrored."""
        return self.invariance in ("mirror", "both")

    @cached_property
    def shifts(self) -> np.ndarray:
        """Return the rotation of each pose, in direction bins."""
        n_rotations = 1 if self.invariance in ("none", "mirror") else self.metric.n_directions
        return np.tile(np.arange(n_rotations), 2 if self._allows_mirroring else 1)

    @property
    def n_poses(self) -> int:
        """Return the number of poses."""
        return len(self.shifts)

    @cached_property
    def mirrors(self) -> np.ndarray:
        """Return whether each pose is mirrored."""
        return (np.arange(self.n_poses) >= self.n_poses // 2) & self._allows_mirroring

    @property
    def angles(self) -> np.ndarray:
        """Return the rotation of each pose, in degrees."""
        return self.shifts * (360 / max(self.metric.n_directions, 1))

    @property
    def n_terms(self) -> int:
        """Return about how many terms of χ² one distance costs, to estimate the time of a job."""
        # A rough model: matching layers triples the cost, and no vector costs less than 32 columns do.
        n_compared_poses = 1 if self.invariance == "mode" else self.n_poses
        matching_factor = 1 if self.matching == "aligned" else 3
        return max(self.width, 32) * n_compared_poses * matching_factor

    def poses(self, backend: Backend, queries: Array) -> Poses:
        """Return the (n, width) queries in every pose."""
        modes = self.modes(backend, queries)
        if self.n_poses > 1:
            columns = _pose_columns(self.metric, self.width, self.invariance)
            queries = backend.xp.take(queries, backend.table(columns), axis=1).reshape(-1, self.width)
        return Poses(queries, backend.min_trusted_distances(queries, self.chi2), modes)

    def modes(self, backend: Backend, rows: Array) -> Array | None:
        """Return the rows' modes if the invariance is "mode", and otherwise None."""
        return modes_of(backend, rows, self.metric) if self.invariance == "mode" else None

    def between(self, backend: Backend, poses: Poses, posed: Array, rows: Array, chosen: Array) -> Array:
        """Return the distance from each `poses.rows[posed]` to its `rows[chosen]`.

        `posed` and `chosen` are integer arrays of equal length. `poses.rows` holds each query in every rotation and
        mirroring. Unless the matching is "aligned", each pair's layers are matched first.
        """
        if self.matching == "aligned":
            return backend.gathered_distances(
                poses.rows, poses.min_trusted, rows, posed, chosen, self.formula
            )
        is_optimal = self.matching == "optimal"
        return backend.matched_distances(
            poses.rows,
            poses.min_trusted,
            rows,
            posed,
            chosen,
            self.metric.n_layers,
            is_optimal,
            self.force_weights,
        )

    def table(self, backend: Backend, poses: Poses, rows: Array, row_modes: Array | None) -> Array:
        """Return the (queries, rows) distances, each in its best pose. `row_modes` comes from `modes`.

        A pose is a rotation or mirroring of the query. A mode is a vector's strongest direction bin, and is given
        only under the invariance "mode".
        """
        xp = backend.xp
        n_posed = len(poses.rows)
        n_queries = n_posed // self.n_poses
        n_rows = len(rows)
        if poses.modes is not None:
            # Each pair has one pose: the one that rotates the query's mode onto the row's.
            shifts = (poses.modes[:, None] - row_modes) % self.n_poses
            posed = (xp.arange(n_queries)[:, None] * self.n_poses + shifts).reshape(-1)
            chosen = xp.tile(xp.arange(n_rows), n_queries)
            return self.between(backend, poses, posed, rows, chosen).reshape(n_queries, n_rows)

        if self.matching == "aligned":
            in_every_pose = backend.distances(poses.rows, poses.min_trusted, rows, self.formula)
        else:
            posed = xp.repeat(xp.arange(n_posed), n_rows)
            chosen = xp.tile(xp.arange(n_rows), n_posed)
            in_every_pose = self.between(backend, poses, posed, rows, chosen)
        if self.n_poses == 1:
            return in_every_pose.reshape(n_queries, n_rows)
        return in_every_pose.reshape(n_queries, self.n_poses, n_rows).min(axis=1)


@lru_cache(maxsize=16)
def _pose_columns(metric: Metric, width: int, invariance: str) -> np.ndarray:
    """Return a (poses, width) table: for each column of a posed query, the query's column that it is taken from.

    In a pose, the query is rotated by a number of direction bins, and perhaps mirrored. That only permutes the first
    `metric.n_directed` columns, so the others map to themselves.
    """
    comparator = Comparator(metric, width, invariance=invariance)
    n_directions = metric.n_directions
    # The directed columns form histograms of `n_directions` bins each.
    histograms = np.arange(metric.n_directed // n_directions)

    # Mirroring negates the angles that a grid measures from each direction, and so permutes the grid's histograms.
    mirrored_histograms = histograms.copy()
    # The grids follow the force histograms. A grid has such angles, on its last axis but one, if it has a `period`.
    first = metric.n_histograms
    for grid in metric.grids:
        own = slice(first, first + grid.size // n_directions)
        if grid.period:
            n_angles = grid.shape[-2]
            mirrored_histograms[own] = histograms[own].reshape(-1, n_angles)[:, -np.arange(n_angles)].ravel()
        first = own.stop

    bins = np.arange(n_directions)
    columns = np.tile(np.arange(width), (comparator.n_poses, 1)).copy()
    for pose, shift, is_mirrored in zip(columns, comparator.shifts, comparator.mirrors, strict=True):
        if is_mirrored:
            # Mirroring left to right takes the direction θ to 180° − θ.
            source_histograms = mirrored_histograms
            source_bins = (n_directions // 2 + shift - bins) % n_directions
        else:
            source_histograms = histograms
            source_bins = (bins + shift) % n_directions
        pose[: metric.n_directed] = (source_histograms[:, None] * n_directions + source_bins).ravel()
    columns.flags.writeable = False  # a GPU keeps its copy of a read-only array that owns its memory
    return columns


def _check_choice(name: str, value: Any, allowed: tuple[str, ...]) -> None:
    """Raise ValueError unless an option has one of the allowed values."""
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")


def _check_weights(weights: Any, metric: Metric) -> None:
    """Raise ValueError unless `weights` maps the metric's parts to valid numbers, and leaves one part above 0."""
    if not isinstance(weights, Mapping):
        raise ValueError(
            f"`weights` must map names of parts to numbers, as in {{'color': 0}}, not {weights!r}."
        )
    for name, weight in weights.items():
        if not metric.parts:
            raise ValueError(
                "`weights` applies to the named parts of a descriptor's metric, and these vectors have none."
            )
        if name not in metric.parts:
            raise ValueError(f"`weights` names {name!r}, but the parts are {', '.join(metric.parts)}.")
        if not (isinstance(weight, Real) and 0 <= float(weight) <= MAX_WEIGHT):
            raise ValueError(f"`weights` must be from 0 to {MAX_WEIGHT:,}, but {name} has {weight!r}.")
    if weights and not any(weights.get(name, 1) for name in metric.parts):
        raise ValueError("`weights` must leave at least one part above 0.")
