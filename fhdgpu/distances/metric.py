"""The layout of a descriptor's vectors, and the distance between them."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

DISTANCES = ("chi2", "l1", "cosine", "euclidean")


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
    name : str
        Its name within the part.
    """

    part: str
    shape: tuple[int, ...]
    directed: bool = False
    period: int = 0
    name: str = ""

    @property
    def size(self) -> int:
        """Return the number of bins."""
        return math.prod(self.shape)


class ColumnSpan(NamedTuple):
    """Consecutive columns of a vector that always have the same weight."""

    part: str | None
    size: int
    name: str = ""  # within the part


@dataclass(frozen=True)
class VectorLayout:
    """What the columns of a descriptor's vectors hold.

    A vector holds every channel's shape histograms, then every channel's spatial histograms (the pairs of layers
    i < j, in reading order), then the `grids` with the directed ones first, and last a grid of the shape `other`,
    which has no direction. Only a part that compares by cosine may follow that.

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
    cosine : tuple, or None
        The name and size of a signed part of unit length, which compares by cosine.
    cosine_weight : float
        The factor on that part's distance.
    """

    n_channels: int = 0
    n_layers: int = 0
    n_directions: int = 0
    other: tuple[int, ...] | None = None
    matchable: bool = False
    grids: tuple[HistogramGrid, ...] = ()
    force_parts: tuple[str, str] = ("shape", "spatial")
    other_part: str | None = None
    cosine: ColumnSpan | None = None
    cosine_weight: float = 1.0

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
        """The part and size of the shape histograms, the spatial histograms, each grid, `other`, and any `cosine`."""
        shape_part, spatial_part = self.force_parts
        return (
            ColumnSpan(shape_part, self.n_shapes * self.n_directions, "shape"),
            ColumnSpan(spatial_part, (self.n_histograms - self.n_shapes) * self.n_directions, "spatial"),
            *(ColumnSpan(grid.part, grid.size, grid.name) for grid in self.grids),
            ColumnSpan(self.other_part, 0 if self.other is None else math.prod(self.other)),
            *([self.cosine] if self.cosine else []),
        )


@dataclass(frozen=True)
class Metric:
    """The distance between a descriptor's vectors, and their named parts. Get one from a descriptor's `.metric`.

    Attributes
    ----------
    distance : "chi2", "l1", "cosine" or "euclidean"
        The distance between two vectors. The first two need non-negative vectors. The cosine distance is 1 minus
        the cosine of their angle.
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
        if self.distance not in DISTANCES:
            raise ValueError(
                f"metric must be {', '.join(map(repr, DISTANCES))} or a descriptor's `.metric`, not {self.distance!r}."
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

    @property
    def subparts(self) -> dict[str, slice]:
        """The parts, each split into its kinds of histogram if it has several. `weights` takes these names too."""
        spans = [span for span in self.layout.spans if span.size]
        parts = [span.part for span in spans]
        return {
            part if parts.count(part) == 1 else f"{part}.{name}": slice(stop - size, stop)
            for (part, size, name), stop in zip(
                spans, itertools.accumulate(span.size for span in spans), strict=True
            )
            if part is not None
        }

    def signed_columns(self, width: int) -> slice:
        """Return the columns that may be negative. They come last, and compare by cosine or Euclidean distance.

        Parameters
        ----------
        width : int
            The number of columns in a vector.

        Returns
        -------
        slice
            All columns, those of one part, or none.
        """
        if self.distance in ("cosine", "euclidean"):
            return slice(0, width)
        return slice(width - (self.layout.cosine.size if self.layout.cosine else 0), width)

    def with_cosine_part(self, name: str, size: int, weight: float = 1.0) -> "Metric":
        """Return the metric of a descriptor's vectors with a signed part appended, which compares by cosine.

        Parameters
        ----------
        name : str
            The part's name, for `weights`.
        size : int
            Its number of columns.
        weight : float
            The factor on its cosine distance, which is added to the χ² of the other parts.

        Returns
        -------
        Metric
            Its invariances leave the new part alone, and its layers cannot be matched.
        """
        if self.distance != "chi2" or self.width is None or self.layout.cosine:
            raise ValueError("Only a descriptor's χ² metric takes a cosine part, and only one.")
        layout = replace(self.layout, cosine=ColumnSpan(name, size), cosine_weight=weight, matchable=False)
        return replace(self, layout=layout)


def as_metric(metric: Any) -> Metric:
    """Return a caller's `Metric`, or the metric that one of `DISTANCES` names for vectors of any layout."""
    return metric if isinstance(metric, Metric) else Metric(metric)
