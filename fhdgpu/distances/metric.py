"""What a vector's columns are."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple


class SummaryCells(NamedTuple):
    """How many groups of bins each of a search's lower bounds keeps along each axis of a `HistogramGrid`."""

    outline: tuple[int, ...]
    upright_outline: tuple[int, ...]
    sketch: tuple[int, ...]


@dataclass(frozen=True)
class HistogramGrid:
    """A histogram in a vector, as a grid of bins in C order.

    Attributes
    ----------
    part : str
        The part of the descriptor that it belongs to.
    shape : tuple of int
    cells : SummaryCells
    directed : bool
        Whether its last axis holds the metric's directions, which a turn rolls and a reflection reverses.
    period : int
        If not 0, the axis before that holds angles from each direction, which span this many degrees.
        A reflection negates them.
    """

    part: str
    shape: tuple[int, ...]
    cells: SummaryCells
    directed: bool = False
    period: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class ColumnSpan(NamedTuple):
    """Consecutive columns that are weighted alike."""

    part: str | None
    size: int


@dataclass(frozen=True)
class Metric:
    """How to compare a descriptor's vectors. Get one from `fhd.metric`.

    A vector holds every channel's shape histograms, then every channel's spatial histograms (the pairs
    of layers i < j, in reading order), then the `grids`, directed ones first, and last a grid of the shape
    `other`, which has no direction.

    Examples
    --------
    >>> metric = FHD("quantiles").metric
    >>> metric.parts["color"]
    slice(1344, 1949, None)
    """

    distance: str = "chi2"
    n_channels: int = 0
    n_layers: int = 0
    n_directions: int = 0
    other: tuple[int, ...] | None = None  # None: any number of columns
    matchable: bool = False
    scale: float = 1.0  # every distance is multiplied by this
    dtype: str = "float32"  # of the vectors
    grids: tuple[HistogramGrid, ...] = ()
    force_parts: tuple[str, str] = ("shape", "spatial")  # the parts that the two kinds of histogram belong to
    other_part: str | None = None

    def __post_init__(self) -> None:
        if self.distance not in ("chi2", "l1"):
            raise ValueError(
                f"metric must be 'chi2', 'l1' or a descriptor's `.metric`, not {self.distance!r}."
            )

    @classmethod
    def of(cls, metric: Any) -> "Metric":
        return metric if isinstance(metric, cls) else cls(metric)

    @property
    def n_shapes(self) -> int:
        return self.n_channels * self.n_layers

    @property
    def n_histograms(self) -> int:
        """How many force histograms a vector holds."""
        return self.n_shapes * (self.n_layers + 1) // 2

    @cached_property
    def n_directed(self) -> int:
        """How many leading columns a turn or a reflection permutes. They form rows of `n_directions`."""
        return self.n_histograms * self.n_directions + sum(grid.size for grid in self.grids if grid.directed)

    @cached_property
    def width(self) -> int | None:
        return None if self.other is None else sum(run.size for run in self.spans)

    @cached_property
    def spans(self) -> tuple[ColumnSpan, ...]:
        """The shape histograms, the spatial histograms, each of the `grids`, and `other`. Some may be empty."""
        shape_part, spatial_part = self.force_parts
        return (
            ColumnSpan(shape_part, self.n_shapes * self.n_directions),
            ColumnSpan(spatial_part, (self.n_histograms - self.n_shapes) * self.n_directions),
            *(ColumnSpan(grid.part, grid.size) for grid in self.grids),
            ColumnSpan(self.other_part, 0 if self.other is None else math.prod(self.other)),
        )

    @property
    def parts(self) -> dict[str, slice]:
        """The columns of each named part, in order. `weights=` takes these names."""
        parts: dict[str, slice] = {}
        start = 0
        for name, runs in itertools.groupby(self.spans, lambda run: run.part):
            size = sum(run.size for run in runs)
            if name is not None and size:
                parts[name] = slice(start, start + size)
            start += size
        return parts
