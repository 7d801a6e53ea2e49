"""The rays along which a correlation is integrated, and the tables of their weights."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...runtime import Array, ArrayLibrary
from ..laws import Forces

#: One side of a pixel or voxel may exceed another by at most this factor.
MAX_ASPECT = 1e9
# Weights fit float64, or float32, while they stay within this many powers of ten of 1.
_FLOAT64_DECADES = 280
_FLOAT32_DECADES = 24
_TABLE_ENTRIES = 1 << 22  # more directions than fit in one such table are done in batches
_ON_AXIS = 1e-14  # a smaller component of a direction is the rounding of a zero


def spacing_of(spacing: Any, n_axes: int) -> tuple[float, ...]:
    """Check a `spacing` argument, and return the size of a pixel or voxel along each axis."""
    if spacing is None:
        return (1.0,) * n_axes
    given = spacing.tolist() if hasattr(spacing, "tolist") else spacing
    try:
        sizes = tuple(map(float, given)) if isinstance(given, list | tuple) else (float(given),) * n_axes
    except (TypeError, ValueError):
        sizes = ()
    if len(sizes) != n_axes or not all(0 < size < math.inf for size in sizes):
        raise ValueError(
            f"spacing must be a positive number, or {n_axes} of them in the order of the array's axes, "
            f"not {spacing!r}."
        )
    if max(sizes) > MAX_ASPECT * min(sizes):
        raise ValueError(
            f"spacing's values can differ by a factor of at most {MAX_ASPECT:g}, not as in {sizes}."
        )
    return sizes


@functools.lru_cache(maxsize=32)
def circle_directions(n: int) -> np.ndarray:
    """Return (n, 2) unit vectors as rows and columns, counter-clockwise on screen from "to the right"."""
    angles = np.arange(n) * (2 * np.pi / n)
    return np.column_stack([-np.sin(angles), np.cos(angles)])


class PairLayout(NamedTuple):
    """A layout holds the bounding boxes of an argument and a referent, which fix where each offset is correlated."""

    a_shape: tuple[int, ...]
    b_shape: tuple[int, ...]
    offset: tuple[int, ...]  # the argument's first pixel less the referent's

    @classmethod
    def of_frame(cls, shape: tuple[int, ...]) -> "PairLayout":
        """Return the layout of two masks that fill one frame."""
        return cls(shape, shape, (0,) * len(shape))

    @property
    def low(self) -> tuple[int, ...]:
        """Return the lowest offset from a pixel of the referent to one of the argument, which is at position 0."""
        return tuple(offset - side + 1 for offset, side in zip(self.offset, self.b_shape, strict=True))

    @property
    def high(self) -> tuple[int, ...]:
        """Return the highest offset from a pixel of the referent to one of the argument."""
        return tuple(offset + side - 1 for offset, side in zip(self.offset, self.a_shape, strict=True))

    @property
    def fft_shape(self) -> tuple[int, ...]:
        """Return a shape that holds every offset without wrapping around, and that transforms quickly."""
        return _fft_shape(self.a_shape, self.b_shape)

    @property
    def n_points(self) -> int:
        """Return the size of the transforms, to which their time and memory are proportional."""
        return math.prod(self.fft_shape)

    def reach(self, spacing: tuple[float, ...]) -> float:
        """Return the greatest distance between a point of the argument and one of the referent."""
        ends = zip(self.low, self.high, spacing, strict=True)
        return math.hypot(*((max(-low, high) + 1) * step for low, high, step in ends))


@functools.lru_cache(maxsize=4096)
def _fft_shape(a_shape: tuple[int, ...], b_shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the smallest shape with fast real FFTs that holds the full correlation of arrays of these shapes."""
    import scipy.fft

    sides = zip(a_shape, b_shape, strict=True)
    return tuple(scipy.fft.next_fast_len(one + other - 1, real=True) for one, other in sides)


@dataclass(frozen=True)
class Rays:
    """This hashable record says what a histogram is asked for: its directions and forces, and the grid's spacing."""

    directions: np.ndarray = field(compare=False)  # (n, axes) unit vectors, in the order of the array's axes
    forces: Forces
    spacing: tuple[float, ...]
    are_bins: bool = False  # whether the directions are spread evenly, and not chosen by the caller
    _content: bytes = field(init=False, repr=False)  # stands for the directions in comparisons

    def __post_init__(self) -> None:
        object.__setattr__(self, "_content", self.directions.tobytes())

    @property
    def n_axes(self) -> int:
        """Return 2 for images and 3 for volumes."""
        return len(self.spacing)

    @property
    def axes(self) -> tuple[int, ...]:
        """Return the axes of one mask, counted from the last."""
        return tuple(range(-self.n_axes, 0))

    @property
    def result_shape(self) -> tuple[int, ...]:
        """Return the shape of one pair's histograms as a caller gets them."""
        return (len(self.forces), len(self.directions)) if self.forces.is_list else (len(self.directions),)

    @property
    def velocities(self) -> np.ndarray:
        """Return the (n, axes) pixels that each ray advances in one unit of distance."""
        return np.where(np.abs(self.directions) < _ON_AXIS, 0.0, self.directions) / self.spacing

    def with_exponents(self, *exponents: float) -> "Rays":
        """Return the same rays for other forces, none of which is hybrid."""
        return Rays(self.directions, Forces(exponents, (False,) * len(exponents), is_list=True), self.spacing)

    def needs_double(self, layout: PairLayout) -> bool:
        """Return whether the weights could overflow float32. Raise a ValueError if they could overflow float64."""
        # A weight is about a length to the power 1 − r, times a pixel's size. All three are counted in powers of ten.
        lengths = max(abs(math.log10(min(self.spacing))), abs(math.log10(layout.reach(self.spacing))))
        steepest = max(abs(1 - exponent) for exponent in self.forces.exponents)
        decades = steepest * lengths + abs(sum(map(math.log10, self.spacing)))
        if decades > _FLOAT64_DECADES:
            raise ValueError(
                f"With spacing {self.spacing}, this force is out of the range of float64. "
                "Give the spacing in a unit that brings it nearer to 1."
            )
        return decades > _FLOAT32_DECADES


class WeightTable(NamedTuple):
    """This table holds the weights of some rays on the device: a bin is the sum of weights times correlation values.

    A table *by cell*, which the hybrid force needs, keeps the weights of each grid cell that a ray crosses apart. It
    has the axes (rays, corners, cells) where another has (rays, entries).
    """

    positions: Array  # (rays, entries), in the flattened correlation
    weights: Array  # (forces, rays, entries)
    totals: np.ndarray  # (forces,) on the host: the greatest sum of one ray's weights
    edges: Array | None = None  # by cell: (rays, cells + 1) distances at which the ray changes cell
    speeds: Array | None = None  # by cell: (rays, axes) pixels advanced in one unit of distance
    pixel_size: float = 1.0  # by cell: the area or volume that the weights include


def kept_constants(build: Callable[..., Any]) -> Callable[..., Any]:
    """Cache the latest constants that a function puts on the device of its first argument, if that library allows."""
    cached = functools.lru_cache(maxsize=8)(build)
    return lambda library, *arguments: (cached if library.keeps_constants else build)(library, *arguments)


def tables(
    library: ArrayLibrary, rays: Rays, layout: PairLayout, dtype: Any, by_cell: bool = False
) -> Iterator[WeightTable]:
    """Yield the weight tables of consecutive batches of the rays, in `dtype`. The latest few tables are cached."""
    entries_per_ray = sum(layout.fft_shape) * 2**rays.n_axes * len(rays.forces)
    step = max(1, _TABLE_ENTRIES // entries_per_ray)
    for first in range(0, len(rays.directions), step):
        yield _table(library, rays, range(first, first + step), layout, dtype, by_cell)


@kept_constants
def _table(
    library: ArrayLibrary, rays: Rays, chosen: range, layout: PairLayout, dtype: Any, by_cell: bool
) -> WeightTable:
    """Build the weight table of the `chosen` rays for a correlation in this layout."""
    from ..ops.rays import ray_weights

    velocities = rays.velocities[chosen.start : chosen.stop]
    shape = layout.fft_shape
    strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
    exponents = np.array(rays.forces.exponents)
    positions, weights, edges = ray_weights(
        velocities, np.array(layout.low), np.array(layout.high), strides, exponents, by_cell
    )
    weights *= math.prod(rays.spacing)
    totals = weights.sum(axis=-1).max(axis=-1)
    positions = positions.astype(library.position_type, copy=False)
    if not by_cell:
        return WeightTable(
            library.constant(positions), library.constant(weights.astype(dtype, copy=False)), totals
        )

    def by_corner(values: np.ndarray, dtype: Any) -> Array:
        """Return (..., cells × corners) values as (..., corners, cells) on the device."""
        split = values.reshape(*values.shape[:-1], -1, 2**rays.n_axes)
        return library.constant(np.ascontiguousarray(split.swapaxes(-1, -2), dtype))

    return WeightTable(
        by_corner(positions, positions.dtype),
        by_corner(weights, dtype),
        totals,
        library.constant(edges.astype(dtype)),
        library.constant(np.abs(velocities).astype(dtype)),
        math.prod(rays.spacing),
    )


@kept_constants
def divergences(library: ArrayLibrary, rays: Rays) -> dict[tuple[int, ...], Array]:
    """Return, for each offset at which a pair of pixels has an infinite weight, the (forces, directions) bins of that.

    Along a ray that heads for a neighbor across k axes, that pair's term of the correlation grows as tᵏ. So the
    integral diverges for overlap from r = 1, for a shared side or face from r = 2, and so on.
    """
    exponents = np.where(rays.forces.hybrid, 0, rays.forces.exponents)
    signs = np.sign(rays.velocities)
    bins = {}
    for offset in itertools.product((0, -1, 1), repeat=rays.n_axes):
        crossed = np.flatnonzero(offset)
        is_heading = (signs[:, crossed] == np.take(offset, crossed)).all(axis=1)
        diverges = (exponents >= len(crossed) + 1)[:, None] & is_heading
        if diverges.any():
            bins[offset] = library.constant(diverges)
    return bins
