"""A metric with its options: the weight of shapes, the matching of layers, and the invariance."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np

from ..backends import MAX_OPTIMAL_LAYERS, Array, Backend, Measure
from .metric import Metric

MATCHINGS = ("aligned", "greedy", "optimal")
INVARIANCES = ("none", "mirror", "rotation", "both", "mode")
_RUN = 4096  # columns summed in float32 before the sum moves to float64


def modes_of(backend: Backend, rows: Array, metric: Metric) -> Array:
    """The direction in which each row's histograms add up to most."""
    histograms = rows[:, : metric.n_directed].reshape(len(rows), metric.n_histograms, metric.n_directions)
    return backend.xp.argmax(histograms.sum(axis=1, dtype=np.float64), axis=1)


@dataclass(frozen=True)
class Poses:
    """Queries in every pose that the invariance allows."""

    rows: Array  # (queries · poses, width), a query's poses together
    floors: Array
    modes: Array | None  # (queries,), under the invariance "mode"


@dataclass(frozen=True)
class Comparison:
    """In pose p a query is taken to be the other image, mirrored left to right if `mirrors[p]`, then
    turned counter-clockwise by `shifts[p]` bins. The distance is the least over the poses."""

    metric: Metric
    width: int
    alpha: float = 0.5
    matching: str = "aligned"
    invariance: str = "none"

    def __post_init__(self) -> None:
        if not (isinstance(self.alpha, float | Real) and 0 <= float(self.alpha) <= 1):
            raise ValueError(f"alpha must be a number from 0 to 1, not {self.alpha!r}.")
        for name, allowed in ("matching", MATCHINGS), ("invariance", INVARIANCES):
            if getattr(self, name) not in allowed:
                raise ValueError(
                    f"{name} must be one of {', '.join(map(repr, allowed))}, not {getattr(self, name)!r}."
                )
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

    @property
    def part_weights(self) -> tuple[float, float, float]:
        """Of the shape, spatial and other columns. Vectors come weighted for α = 0.5."""
        scale = self.metric.scale
        return 2 * self.alpha * scale, 2 * (1 - self.alpha) * scale, self.metric.other_weight * scale

    def measure_of(self, shape_end: int, spatial_end: int, width: int) -> Measure:
        """The measure for vectors whose three parts end at these columns."""
        ends = [0, width] if len(set(self.part_weights)) == 1 else [0, shape_end, spatial_end, width]
        runs = [
            (start, weight)
            for weight, (first, stop) in zip(self.part_weights, itertools.pairwise(ends), strict=False)
            for start in range(first, stop, _RUN)
        ]
        edges = np.array([start for start, _ in runs] + [width])
        return Measure(self.chi2, edges, np.array([weight for _, weight in runs], float))

    @cached_property
    def measure(self) -> Measure:
        return self.measure_of(
            self.metric.n_shapes * self.metric.n_directions, self.metric.n_directed, self.width
        )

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
            n, columns = self.metric.n_directions, np.tile(np.arange(self.width), (self.n_poses, 1))
            directed = columns[:, : self.metric.n_directed]
            bins, shifts = directed % n, self.shifts[:, None]
            directed += np.where(self.mirrors[:, None], n // 2 + shifts - bins, bins + shifts) % n - bins
            queries = backend.xp.take(queries, backend.table(columns), axis=1).reshape(-1, self.width)
        return Poses(queries, backend.trust_floors(queries, self.chi2), modes)

    def modes(self, backend: Backend, rows: Array) -> Array | None:
        return modes_of(backend, rows, self.metric) if self.invariance == "mode" else None

    def between(self, backend: Backend, poses: Poses, posed: Array, rows: Array, chosen: Array) -> Array:
        """The distance from each `poses.rows[posed]` to its `rows[chosen]`."""
        if self.matching == "aligned":
            return backend.gathered_distances(poses.rows, poses.floors, rows, posed, chosen, self.measure)
        return backend.matched_distances(
            poses.rows, poses.floors, rows, posed, chosen,
            self.metric.n_layers, self.matching == "optimal", self.part_weights[:2],
        )  # fmt: skip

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
            every = backend.distances(poses.rows, poses.floors, rows, self.measure)
        else:
            posed, chosen = (
                xp.repeat(xp.arange(len(poses.rows)), shape[1]),
                xp.tile(xp.arange(shape[1]), len(poses.rows)),
            )
            every = self.between(backend, poses, posed, rows, chosen)
        return every.reshape(shape) if count == 1 else every.reshape(shape[0], count, shape[1]).min(axis=1)
