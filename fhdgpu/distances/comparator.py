"""A metric with its options: the weights of its parts, the matching of layers, and the invariance."""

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
_RUN = 4096  # columns summed in float32 before the sum moves to float64


def modes_of(backend: Backend, rows: Array, metric: Metric) -> Array:
    """The direction in which each row's histograms add up to most."""
    n_rows = metric.n_directed // metric.n_directions
    histograms = rows[:, : metric.n_directed].reshape(len(rows), n_rows, metric.n_directions)
    return backend.xp.argmax(histograms.sum(axis=1, dtype=np.float64), axis=1)


@dataclass(frozen=True)
class Poses:
    """Queries in every pose that the invariance allows."""

    rows: Array  # (queries · poses, width), a query's poses together
    min_trusted: Array
    modes: Array | None  # (queries,), under the invariance "mode"


@dataclass(frozen=True)
class Comparator:
    """In pose p a query is taken to be the other image, mirrored left to right if `mirrors[p]`, then
    turned counter-clockwise by `shifts[p]` bins. The distance is the least over the poses."""

    metric: Metric
    width: int
    alpha: float = 0.5
    matching: str = "aligned"
    invariance: str = "none"
    weights: Mapping[str, float] | None = None  # by the names of `metric.parts`; 1 for those left out

    def __post_init__(self) -> None:
        if not (isinstance(self.alpha, float | Real) and 0 <= float(self.alpha) <= 1):
            raise ValueError(f"alpha must be a number from 0 to 1, not {self.alpha!r}.")
        for name, allowed in ("matching", MATCHINGS), ("invariance", INVARIANCES):
            if getattr(self, name) not in allowed:
                raise ValueError(
                    f"{name} must be one of {', '.join(map(repr, allowed))}, not {getattr(self, name)!r}."
                )
        if self.weights is not None:
            _check_weights(self.weights, self.metric)
        if not self.metric.n_histograms and (self.alpha, self.matching, self.invariance) != (
            0.5,
            "aligned",
            "none",
        ):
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
        return self.metric.distance == "chi2"

    @cached_property
    def part_weights(self) -> tuple[float, ...]:
        """The weight of each of the metric's `runs`. Vectors come weighted for α = 0.5."""
        weights = self.weights or {}
        factors = [self.metric.scale * float(weights.get(run.part or "", 1)) for run in self.metric.spans]
        return 2 * self.alpha * factors[0], 2 * (1 - self.alpha) * factors[1], *factors[2:]

    def formula_for(self, *ends: int) -> DistanceFormula:
        """Return the formula for rows in which the metric's `runs` end at these columns."""
        spans = [
            (start, weight)
            for weight, (start, stop) in zip(self.part_weights, itertools.pairwise((0, *ends)), strict=True)
            if start < stop
        ]
        # Neighbors of equal weight are summed as one.
        spans = [next(alike) for _, alike in itertools.groupby(spans, lambda span: span[1])]
        stops = [start for start, _ in spans[1:]] + [ends[-1]]
        runs = [
            (start, weight)
            for (first, weight), stop in zip(spans, stops, strict=False)
            for start in range(first, stop, _RUN)
        ]
        edges = np.array([start for start, _ in runs] + [ends[-1]])
        return DistanceFormula(self.chi2, edges, np.array([weight for _, weight in runs], float))

    @cached_property
    def formula(self) -> DistanceFormula:
        ends = itertools.accumulate(run.size for run in self.metric.spans[:-1])
        return self.formula_for(*ends, self.width)

    @cached_property
    def shifts(self) -> np.ndarray:
        turns = np.arange(1 if self.invariance in ("none", "mirror") else self.metric.n_directions)
        return np.tile(turns, 2 if self.invariance in ("mirror", "both") else 1)

    @property
    def n_poses(self) -> int:
        return len(self.shifts)

    @cached_property
    def mirrors(self) -> np.ndarray:
        return (np.arange(self.n_poses) >= self.n_poses // 2) & (self.invariance in ("mirror", "both"))

    @property
    def angles(self) -> np.ndarray:
        return self.shifts * (360 / max(self.metric.n_directions, 1))

    @property
    def work(self) -> int:
        """About how many terms one distance takes."""
        return (
            max(self.width, 32)
            * (1 if self.invariance == "mode" else self.n_poses)
            * (1 if self.matching == "aligned" else 3)
        )

    def poses(self, backend: Backend, queries: Array) -> Poses:
        modes = self.modes(backend, queries)
        if self.n_poses > 1:
            columns = _pose_columns(self.metric, self.width, self.invariance)
            queries = backend.xp.take(queries, backend.table(columns), axis=1).reshape(-1, self.width)
        return Poses(queries, backend.min_trusted_distances(queries, self.chi2), modes)

    def modes(self, backend: Backend, rows: Array) -> Array | None:
        return modes_of(backend, rows, self.metric) if self.invariance == "mode" else None

    def between(self, backend: Backend, poses: Poses, posed: Array, rows: Array, chosen: Array) -> Array:
        """The distance from each `poses.rows[posed]` to its `rows[chosen]`."""
        if self.matching == "aligned":
            return backend.gathered_distances(
                poses.rows, poses.min_trusted, rows, posed, chosen, self.formula
            )
        optimal = self.matching == "optimal"
        weights = self.part_weights[0], self.part_weights[1]
        return backend.matched_distances(
            poses.rows, poses.min_trusted, rows, posed, chosen, self.metric.n_layers, optimal, weights
        )

    def table(self, backend: Backend, poses: Poses, rows: Array, modes: Array | None) -> Array:
        """(queries, rows): every distance."""
        xp, count, shape = backend.xp, self.n_poses, (len(poses.rows) // self.n_poses, len(rows))
        if poses.modes is not None:
            posed = (xp.arange(shape[0])[:, None] * count + (poses.modes[:, None] - modes) % count).reshape(
                -1
            )
            return self.between(backend, poses, posed, rows, xp.tile(xp.arange(shape[1]), shape[0])).reshape(
                shape
            )
        if self.matching == "aligned":
            every = backend.distances(poses.rows, poses.min_trusted, rows, self.formula)
        else:
            posed, chosen = (
                xp.repeat(xp.arange(len(poses.rows)), shape[1]),
                xp.tile(xp.arange(shape[1]), len(poses.rows)),
            )
            every = self.between(backend, poses, posed, rows, chosen)
        return every.reshape(shape) if count == 1 else every.reshape(shape[0], count, shape[1]).min(axis=1)


@lru_cache(maxsize=16)
def _pose_columns(metric: Metric, width: int, invariance: str) -> np.ndarray:
    """Return, for each pose, the column of the query that each column is taken from."""
    comparator = Comparator(metric, width, invariance=invariance)
    n = metric.n_directions
    rows = np.arange(metric.n_directed // n)
    mirrored_rows = rows.copy()
    first = metric.n_histograms
    for grid in metric.grids:
        own = slice(first, first + grid.size // n)
        if grid.period:
            n_angles = grid.shape[-2]
            mirrored_rows[own] = rows[own].reshape(-1, n_angles)[:, -np.arange(n_angles)].ravel()
        first = own.stop

    bins = np.arange(n)
    columns = np.tile(np.arange(width), (comparator.n_poses, 1)).copy()
    for pose, shift, is_mirrored in zip(columns, comparator.shifts, comparator.mirrors, strict=True):
        if is_mirrored:
            pose[: metric.n_directed] = (mirrored_rows[:, None] * n + (n // 2 + shift - bins) % n).ravel()
        else:
            pose[: metric.n_directed] = (rows[:, None] * n + (bins + shift) % n).ravel()
    columns.flags.writeable = False  # so that a GPU keeps its copy
    return columns


def _check_weights(weights: Any, metric: Metric) -> None:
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
