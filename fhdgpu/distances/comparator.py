"""A metric together with a search's options: the weights of its parts, the matching of layers, and the invariance."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

import numpy as np

from ..runtime import Array, Backend
from .metric import Metric
from .ops import DistanceFormula, Measure
from .ops.exact import distances, gathered_distances
from .ops.matching import MAX_OPTIMAL_LAYERS, matched_distances
from .ops.pruning import Nearest, Pairs

MATCHINGS = ("aligned", "greedy", "optimal")
INVARIANCES = ("none", "mirror", "rotation", "both", "mode")
MAX_WEIGHT = 1_000_000


@dataclass(frozen=True)
class Poses:
    """Some queries in every pose that they are compared in."""

    rows: Array  # (queries · compared poses, width), with each query's poses together
    modes: Array | None  # (queries,) from `Comparator.standardize`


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
    weights: Mapping[str, float] | None = (
        None  # by the names in `metric.parts` and `subparts`; 1 for those left out
    )

    def __post_init__(self) -> None:
        """Raise ValueError for an option that is invalid, or that does not apply to the metric."""
        if not (isinstance(self.alpha, float | Real) and 0 <= float(self.alpha) <= 1):
            raise ValueError(f"alpha must be a number from 0 to 1, not {self.alpha!r}.")
        _check_choice("matching", self.matching, MATCHINGS)
        _check_choice("invariance", self.invariance, INVARIANCES)
        if self.weights is not None:
            _check_weights(self.weights, self.metric)
        has_default_options = self.alpha == 0.5 and self.matching == "aligned" and self.invariance == "none"
        if not (self.metric.layout.n_histograms or has_default_options):
            raise ValueError(
                "alpha, matching and invariance apply to force histograms, and these vectors are not known to "
                "hold any. In Python, an `Index` of an FHD's vectors needs `metric=fhd.metric`."
            )
        if self.matching != "aligned" and not self.metric.layout.matchable:
            raise ValueError(
                f"matching={self.matching!r} makes no sense here: these layers are aligned by construction. "
                "Only the layers of 'segments' and 'layout' can be matched."
            )
        if self.matching == "optimal" and self.metric.layout.n_layers > MAX_OPTIMAL_LAYERS:
            raise ValueError(f"matching='optimal' takes at most {MAX_OPTIMAL_LAYERS} layers; use 'greedy'.")

    @property
    def has_bound(self) -> bool:
        """Return whether a search can prune by a projection of the rows."""
        return self.metric.distance != "l1" and self.width > 0

    @cached_property
    def span_weights(self) -> tuple[float, ...]:
        """Return the weight of each of the metric's `spans`.

        The spans are the shape histograms, the spatial histograms, each grid, and the other columns, in that order.
        """
        weights = self.weights or {}
        layout = self.metric.layout
        factors = [
            (layout.cosine_weight if span == layout.cosine else self.metric.scale)
            * float(weights.get(span.part or "", 1))
            * float(weights.get(f"{span.part}.{span.name}", 1))
            for span in layout.spans
        ]
        shape_factor, spatial_factor, *other_factors = factors
        # Vectors are stored already weighted for α = 0.5.
        return 2 * self.alpha * shape_factor, 2 * (1 - self.alpha) * spatial_factor, *other_factors

    @cached_property
    def formula(self) -> DistanceFormula:
        """Return the measure and the weight of each column."""
        sizes = [span.size for span in self.metric.layout.spans]
        sizes[-1] = self.width - sum(sizes[:-1])
        weights = np.repeat(np.array(self.span_weights, float), sizes)
        signed = self.metric.signed_columns(self.width)
        if self.metric.distance == "euclidean":
            return DistanceFormula.of(Measure.EUCLIDEAN, weights**2, signed)
        measure = Measure.L1 if self.metric.distance == "l1" else Measure.CHI2
        unsigned = DistanceFormula.of(measure, weights, slice(0, signed.start))
        if signed.start == signed.stop:
            return unsigned
        # Between vectors of unit length, the cosine distance is half the sum of squared differences.
        cosine = DistanceFormula.of(Measure.SQUARES, weights / 2, signed)
        return replace(unsigned, added=cosine) if signed.start else cosine

    @property
    def _allows_mirroring(self) -> bool:
        """Return whether the second half of the poses are mirrored."""
        return self.invariance in ("mirror", "both")

    @cached_property
    def shifts(self) -> np.ndarray:
        """Return the rotation of each pose, in direction bins."""
        n_rotations = 1 if self.invariance in ("none", "mirror") else self.metric.layout.n_directions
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
        return self.shifts * (360 / max(self.metric.layout.n_directions, 1))

    @property
    def n_compared_poses(self) -> int:
        """Return the number of poses in which a query is compared with each row."""
        return 1 if self.invariance == "mode" else self.n_poses

    @property
    def n_terms(self) -> int:
        """Return about how many terms of χ² one distance costs, to estimate the time of a job."""
        # A rough model: matching layers takes six times as long, and no vector costs less than 128 columns do.
        return max(self.width, 128) * self.n_compared_poses * (1 if self.matching == "aligned" else 6)

    def in_every_pose(self, backend: Backend, queries: Array) -> Array:
        """Return (n · poses, width): the (n, width) queries in every pose, with each query's poses together."""
        if self.n_poses == 1:
            return queries
        columns = pose_columns(self.metric, self.width, self.invariance)
        return backend.xp.take(queries, backend.table(columns), axis=1).reshape(-1, self.width)

    def standardize(self, backend: Backend, rows: Array) -> tuple[Array, Array | None]:
        """Return rows as they are compared, and under the invariance "mode" also their modes.

        A row's *mode* is the direction bin in which its directed histograms add up to the most. Under that invariance
        every row is rotated until its mode is the first bin. Otherwise the rows stay as they are.
        """
        if self.invariance != "mode":
            return rows, None
        xp = backend.xp
        n_directed = self.metric.layout.n_directed
        histograms = rows[:, :n_directed].reshape(len(rows), n_directed // self.n_poses, self.n_poses)
        modes = xp.argmax(histograms.sum(axis=1, dtype=np.float64), axis=1)
        bins = backend.table((self.shifts[:, None] + self.shifts) % self.n_poses)[modes]
        rotated = xp.take_along_axis(histograms, bins[:, None], axis=2).reshape(len(rows), n_directed)
        return xp.concatenate([rotated, rows[:, n_directed:]], axis=1), modes

    def poses(self, backend: Backend, queries: Array) -> Poses:
        """Return the (n, width) queries as they are compared."""
        if self.invariance == "mode":
            return Poses(*self.standardize(backend, queries))
        return Poses(self.in_every_pose(backend, queries), None)

    def table(self, backend: Backend, poses: Poses, rows: Array) -> Array:
        """Return the (queries, compared poses, rows) distances to rows that come from `standardize`."""
        xp = backend.xp
        n_posed = len(poses.rows)
        if self.matching == "aligned":
            table = distances(backend, poses.rows, rows, self.formula)
            if self.formula.added:
                table += distances(backend, poses.rows, rows, self.formula.added)
        else:
            pairs = Pairs(xp.repeat(xp.arange(n_posed), len(rows)), xp.tile(xp.arange(len(rows)), n_posed))
            table = self._matched(backend, poses, rows, pairs)
        return table.reshape(n_posed // self.n_compared_poses, self.n_compared_poses, len(rows))

    def between(self, backend: Backend, poses: Poses, rows: Array, pairs: Pairs, nearest: Nearest) -> Array:
        """Return the (pairs, compared poses) distances of a search's pairs of a query and one of `rows`.

        Those that can enter the query's heap in `nearest` equal the `table`'s to the bit.
        """
        n_poses = self.n_compared_poses
        if n_poses > 1:
            posed = (pairs.queries[:, None] * n_poses + backend.xp.arange(n_poses)).reshape(-1)
            pairs = Pairs(posed, backend.xp.repeat(pairs.rows, n_poses))
        if self.matching != "aligned":
            return self._matched(backend, poses, rows, pairs).reshape(-1, n_poses)
        listed = gathered_distances(backend, poses.rows, rows, pairs, self.formula, nearest)
        if self.formula.added:
            listed += gathered_distances(backend, poses.rows, rows, pairs, self.formula.added, nearest)
        return listed.reshape(-1, n_poses)

    def _matched(self, backend: Backend, poses: Poses, rows: Array, pairs: Pairs) -> Array:
        """Return the distance of each pair of a posed query and a row, after matching their layers."""
        is_optimal = self.matching == "optimal"
        matching = self.metric.layout.n_layers, is_optimal, self.span_weights[:2], self.formula
        return matched_distances(backend, poses.rows, rows, pairs, *matching)


def in_best_pose(table: Array) -> Array:
    """Return the (queries, rows) least distances in a table from `Comparator.table`."""
    return table[:, 0] if table.shape[1] == 1 else table.min(axis=1)


@lru_cache(maxsize=16)
def pose_columns(metric: Metric, width: int, invariance: str) -> np.ndarray:
    """Return a (poses, width) table: for each column of a posed query, the query's column that it is taken from.

    In a pose, the query is rotated by a number of direction bins, and perhaps mirrored. That only permutes the first
    `metric.layout.n_directed` columns, so the others map to themselves.
    """
    comparator = Comparator(metric, width, invariance=invariance)
    n_directions = metric.layout.n_directions
    # The directed columns form histograms of `n_directions` bins each.
    histograms = np.arange(metric.layout.n_directed // n_directions)

    # Mirroring negates the angles that a grid measures from each direction, and so permutes the grid's histograms.
    mirrored_histograms = histograms.copy()
    # The grids follow the force histograms. A grid has such angles, on its last axis but one, if it has a `period`.
    first = metric.layout.n_histograms
    for grid in metric.layout.grids:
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
        pose[: metric.layout.n_directed] = (source_histograms[:, None] * n_directions + source_bins).ravel()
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
    names = metric.parts | metric.subparts
    for name, weight in weights.items():
        if not metric.parts:
            raise ValueError(
                "`weights` applies to the named parts of a descriptor's metric, and these vectors have none."
            )
        if name not in names:
            raise ValueError(f"`weights` names {name!r}, but the parts are {', '.join(names)}.")
        if not (isinstance(weight, Real) and 0 <= float(weight) <= MAX_WEIGHT):
            raise ValueError(f"`weights` must be from 0 to {MAX_WEIGHT:,}, but {name} has {weight!r}.")
    if weights and not any(
        weights.get(name, 1) and weights.get(name.split(".")[0], 1) for name in metric.subparts
    ):
        raise ValueError("`weights` must leave at least one part above 0.")
