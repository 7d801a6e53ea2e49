"""The values that cross the seam between shared logic and a backend."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

#: A NumPy array on the CPU backend, a CuPy array on a GPU.
Array: TypeAlias = Any

#: The label of a pixel that is in no layer.
OUTSIDE = 255

#: The longest side of any raster: counters along one line stay within 32 bits.
MAX_SIDE = 65_535

#: The most layers of one channel.
MAX_LAYERS = 32

#: Optimal matching walks the 2ᴺ subsets of the layers.
MAX_OPTIMAL_LAYERS = 10


@dataclass(eq=False)
class DeviceLayout:
    """A GPU's copy of a batch's offsets and shapes. Batches of the same rasters share one."""

    rasters: Array | None = None  # (images, 3) int64 first pixel, height and width; sent when first needed
    plane: "Batch | None" = None  # for a batch from `repeated`, the rasters that it repeats


@dataclass(frozen=True)
class Batch:
    """Rasters of mixed sizes, one after the other, each in C order."""

    values: Array  # (pixels,) or (pixels, channels), on the device
    offsets: np.ndarray  # (images + 1,) int64, on the host
    shapes: np.ndarray  # (images, 2) int64 heights and widths, on the host
    layout: DeviceLayout = field(default_factory=DeviceLayout, compare=False, repr=False)

    @classmethod
    def of(cls, values: Array, shapes: Any) -> "Batch":
        shapes = np.ascontiguousarray(shapes, np.int64).reshape(-1, 2)
        return cls(values, offsets_of(shapes[:, 0] * shapes[:, 1]), shapes)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, position: int) -> Array:
        pixels = self.values[self.offsets[position] : self.offsets[position + 1]]
        return pixels.reshape(*self.shapes[position].tolist(), *pixels.shape[1:])

    @property
    def n_pixels(self) -> int:
        return int(self.offsets[-1])

    def with_values(self, values: Array) -> "Batch":
        """The same rasters with other values."""
        return Batch(values, self.offsets, self.shapes, self.layout)

    def repeated(self, planes: Array) -> "Batch":
        """The same rasters once for each row of `planes`, which is (planes, pixels)."""
        tiled = Batch.of(planes.reshape(-1), np.tile(self.shapes, (len(planes), 1)))
        tiled.layout.plane = self
        return tiled


def offsets_of(sizes: Any) -> np.ndarray:
    """Where each of several consecutive pieces starts, and where the last ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=offsets[1:], dtype=np.int64)
    return offsets


@dataclass(frozen=True, eq=False)
class Lines:
    """One family of digital lines for each pair of opposite directions. All on the host."""

    axes: np.ndarray  # (n / 2,) int64: the array axis along which a line advances
    slopes: np.ndarray  # (n / 2,) float64: the shift along the other axis for each step
    bins: np.ndarray  # (n / 2,) int64: the direction of that advance; the opposite is n / 2 further
    strides: np.ndarray  # (n,) float64: m = max(|cos θ|, |sin θ|), by direction

    @property
    def n_directions(self) -> int:
        return len(self.strides)


class Finding(IntEnum):
    """What `find_objects` made of one image."""

    GIVEN = 0  # it came with a mask
    WHOLE = 1  # the whole picture
    SILHOUETTE = 2  # every pixel near the background's color is background
    SURROUNDED = 3  # only those joined to the border are


class Keep(IntEnum):
    """Which of an image's connected pieces make its object."""

    ALL = 0  # but for specks
    LARGEST = 1
    CENTRAL = 2
    WITH_SPECKS = 3


@dataclass(frozen=True, eq=False)
class DistanceFormula:
    """A distance between rows: a weighted sum of χ² or L1 over runs of columns. On the host."""

    chi2: bool
    edges: np.ndarray  # (runs + 1,) int64: run i is the columns from edges[i] to edges[i + 1]
    weights: np.ndarray  # (runs,) float64


#: Added to each denominator of the fast χ² formula, so that 0 / 0 gives 0.
NUDGE = 2.0**-42

#: Rounding lifts a lower bound over its distance by less than this factor, plus the query's margin.
BOUND_SLACK = 1 + 1e-4
#: The least margin. It keeps a limit above the numbers that a GPU flushes to zero.
LEAST_MARGIN = 1e-30

#: The key of a place in a heap that no row has taken.
NO_KEY = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Nearest:
    """Each query's k nearest rows so far, as a heap with the farthest in column 0. On the device.

    A query in one of its poses goes by the number `query · n_poses + pose`.
    """

    distances: Array  # (queries, k) float64
    keys: Array  # (queries, k) int64: `id · n_poses + pose`, so that ties go to the lower id
    margins: Array  # (queries,) float64
    n_poses: int

    @property
    def limits(self) -> Array:
        """Rounding can lift a bound over its distance, but not over this."""
        return self.distances[:, 0] * BOUND_SLACK + (self.margins + LEAST_MARGIN)


@dataclass(frozen=True, eq=False)
class ForceWeights:
    """The weight K(d) of two pixels d steps apart, for each of several forces. On the host."""

    weights: np.ndarray  # (forces, 2 · reach + 1) float64: K(|d|) at reach + d; K(0) and K(1) may be inf
    hybrid: np.ndarray  # (forces,) bool: the row holds r = 2, which is capped within t0
    constant: bool  # every force is r = 0
