"""The layout of a descriptor's vectors, and the distance between them."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple


@dataclass(frozen=True)
class HistogramGrid:
    """A histogram within a vector, as a grid of bins in C order.

    Attributes
    ----------
    part : str
        The name of the part that it belongs to.
    shape : tuple of int
        The number of bins along each axis.
    directed : bool
        Whether its last axis holds the metric's direction bins, which a rotation rolls and mirroring reverses.
    period : int
        If not 0, the axis before the last holds angles from each direction, which cover this many degrees.
        Mirroring negates them.
    """

    part: str
    shape: tuple[int, ...]
    directed: bool = False
    period: int = 0

    @property
    def size(self) -> int:
        """Return the number of bins."""
        return math.prod(self.shape)


class ColumnSpan(NamedTuple):
    """Consecutive columns of a vector that always have the same weight."""

    part: str | None
    size: int


@dataclass(frozen=True)
class VectorLayout:
    """What the columns of a descriptor's vectors hold.

    A vector holds every channel's shape histograms, then every channel's spatial histograms (the pairs of layers
    i < j, in reading order), then the `grids` with the directed ones first, and last a grid of the shape `other`,
    which has no direction.

    Attributes
    ----------
    n_channels, n_layers, n_directions : int
        The channels, the layers in each channel, and the bins in each force histogram. They are 0 for vectors
        without force histograms.
    other : tuple of int, or None
        The shape of the last columns. With None, vectors may have any number of columns.
    matchable : bool
        Whether the layers have no fixed meaning, so that a search may match them.
    grids : tuple
        The histograms that are not force histograms.
    force_parts : (str, str)
        The names of the parts that the shape histograms and the spatial histograms belong to.
    other_part : str or None
        The name of the part that the last columns belong to.
    """

    n_channels: int = 0
    n_layers: int = 0
    n_directions: int = 0
    other: tuple[int, ...] | None = None
    matchable: bool = False
    grids: tuple[HistogramGrid, ...] = ()
    force_parts: tuple[str, str] = ("shape", "spatial")
    other_part: str | None = None

    @property
    def n_shapes(self) -> int:
        """The number of shape histograms in a vector, which is one for each layer."""
        return self.n_channels * self.n_layers

    @property
    def n_histograms(self) -> int:
        """The number of force histograms in a vector, both shape and spatial."""
        return self.n_shapes * (self.n_layers + 1) // 2

    @cached_property
    def n_directed(self) -> int:
        """The number of leading columns that a pose permutes. They form histograms of `n_directions` bins."""
        return self.n_histograms * self.n_directions + sum(grid.size for grid in self.grids if grid.directed)

    @cached_property
    def spans(self) -> tuple[ColumnSpan, ...]:
        """The part and size of the shape histograms, the spatial histograms, each grid, and the last columns."""
        shape_part, spatial_part = self.force_parts
        return (
            ColumnSpan(shape_part, self.n_shapes * self.n_directions),
            ColumnSpan(spatial_part, (self.n_histograms - self.n_shapes) * self.n_directions),
            *(ColumnSpan(grid.part, grid.size) for grid in self.grids),
            ColumnSpan(self.other_part, 0 if self.other is None else math.prod(self.other)),
        )


@dataclass(frozen=True)
class Metric:
    """The distance between a descriptor's vectors, and their named parts. Get one from a descriptor's `.metric`.

    Attributes
    ----------
    distance : "chi2" or "l1"
        The distance between two vectors.
    scale : float
        A factor on every distance.
    dtype : str
        The type of the vectors.
    layout : object
        What the columns hold, which invariances and matchings need. Its `n_channels`, `n_layers` and `n_directions`
        count the channels, the layers in each, and the bins of each force histogram.

    Examples
    --------
    >>> import fhdgpu
    >>> metric = fhdgpu.FHD("quantiles").metric
    >>> metric.width, list(metric.parts)
    (1949, ['shape', 'spatial', 'color'])
    >>> metric.parts["color"]
    slice(1344, 1949, None)
    """

    distance: str = "chi2"
    _: KW_ONLY
    scale: float = 1.0
    dtype: str = "float32"
    layout: VectorLayout = field(default_factory=VectorLayout, repr=False)

    def __post_init__(self) -> None:
        if self.distance not in ("chi2", "l1"):
            raise ValueError(
                f"metric must be 'chi2', 'l1' or a descriptor's `.metric`, not {self.distance!r}."
            )

    @cached_property
    def width(self) -> int | None:
        """The number of columns in a vector, or None if any number will do."""
        return None if self.layout.other is None else sum(span.size for span in self.layout.spans)

    @property
    def parts(self) -> dict[str, slice]:
        """The columns of each named part, in order. The option `weights` takes these names."""
        parts: dict[str, slice] = {}
        start = 0
        for name, spans in itertools.groupby(self.layout.spans, lambda span: span.part):
            size = sum(span.size for span in spans)
            if name is not None and size:
                parts[name] = slice(start, start + size)
            start += size
        return parts


def as_metric(metric: Any) -> Metric:
    """Return a caller's `Metric`, or the metric that "chi2" or "l1" names for vectors of any layout."""
    return metric if isinstance(metric, Metric) else Metric(metric)
