"""The types and constants that pass between the shared logic and a backend."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

#: A NumPy array on the CPU backend, a CuPy array on a GPU.
Array: TypeAlias = Any

#: The label of a pixel that is in no layer.
OUTSIDE = 255

#: The longest side of any raster. It keeps the counts along one line within 32 bits.
MAX_SIDE = 65_535

#: The greatest number of layers in one channel.
MAX_LAYERS = 32

#: The greatest number of layers for optimal matching, which visits all 2ᴺ subsets of them.
MAX_OPTIMAL_LAYERS = 10


class RasterField(IntEnum):
    """These are the columns of a batch's layout, the table that tells kernels where each raster lies."""

    START = 0  # the index of its first pixel in the batch
    HEIGHT = 1
    WIDTH = 2


class BoxField(IntEnum):
    """These are the columns of a table of bounding boxes, in pixels."""

    TOP = 0
    LEFT = 1
    HEIGHT = 2
    WIDTH = 3


class WindowField(IntEnum):
    """These are the columns of a table of windows, which are the rectangles that `Backend.crop` copies."""

    START = 0  # the index of the window's top left pixel in the source
    PITCH = 1  # the width of the source's rows
    HEIGHT = 2
    WIDTH = 3
    LABEL = 4  # the label to select, or −1 for every value but zero


class OverlapField(IntEnum):
    """These are the columns that `Backend.overlaps` returns for a pair of objects a and b."""

    ARGUMENT_AREA = 0  # Σ a
    REFERENT_AREA = 1  # Σ b
    INTERSECTION = 2  # Σ min(a, b)


@dataclass(eq=False)
class DeviceLayout:
    """This caches a GPU's copy of a batch's offsets and shapes. Batches of the same rasters share one."""

    rasters: Array | None = None  # (images, `RasterField`) int64; uploaded when first needed
    plane: "Batch | None" = None  # for a batch from `repeated`, the rasters that it repeats


@dataclass(frozen=True)
class Batch:
    """A batch holds rasters of mixed sizes in one array, one after the other, each in C order.

    `batch[i]` is a view of raster i with its own shape.
    """

    values: Array  # (pixels,) or (pixels, channels), on the device
    offsets: np.ndarray  # (images + 1,) int64, on the host
    shapes: np.ndarray  # (images, 2) int64 heights and widths, on the host
    layout: DeviceLayout = field(default_factory=DeviceLayout, compare=False, repr=False)

    @classmethod
    def of(cls, values: Array, shapes: Any) -> "Batch":
        """Return the batch that splits `values` into rasters of the given (images, 2) heights and widths."""
        shapes = np.ascontiguousarray(shapes, np.int64).reshape(-1, 2)
        return cls(values, offsets_of(shapes[:, 0] * shapes[:, 1]), shapes)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, position: int) -> Array:
        pixels = self.values[self.offsets[position] : self.offsets[position + 1]]
        return pixels.reshape(*self.shapes[position].tolist(), *pixels.shape[1:])

    @property
    def n_pixels(self) -> int:
        """Return the number of pixels in all rasters together."""
        return int(self.offsets[-1])

    def with_values(self, values: Array) -> "Batch":
        """Return a batch of the same shapes that holds other values."""
        return Batch(values, self.offsets, self.shapes, self.layout)

    def repeated(self, planes: Array) -> "Batch":
        """Return a batch that has all of these rasters once for each row of the (planes, pixels) `planes`."""
        tiled = Batch.of(planes.reshape(-1), np.tile(self.shapes, (len(planes), 1)))
        tiled.layout.plane = self
        return tiled


def offsets_of(sizes: Any) -> np.ndarray:
    """Return where each of several consecutive items of these sizes starts, and then where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=offsets[1:], dtype=np.int64)
    return offsets


@dataclass(frozen=True, eq=False)
class Lines:
    """This describes one family of parallel digital lines for each pair of opposite directions.

    There are n directions. All arrays are on the host.
    """

    axes: np.ndarray  # (n / 2,) int64: the array axis along which a line advances
    slopes: np.ndarray  # (n / 2,) float64: the shift along the other axis for each step
    bins: np.ndarray  # (n / 2,) int64: the direction of that advance; the opposite is n / 2 further
    strides: np.ndarray  # (n,) float64: m = max(|cos θ|, |sin θ|), by direction

    @property
    def n_directions(self) -> int:
        """Return the number of direction bins, which is twice the number of families."""
        return len(self.strides)


class Finding(IntEnum):
    """This says how `find_objects` found the object of one image."""

    GIVEN = 0  # the image came with a mask
    WHOLE = 1  # no background was found, so the object is the whole image
    SILHOUETTE = 2  # every pixel near the background's color is background
    SURROUNDED = 3  # only such pixels that are connected to the border are background


class Keep(IntEnum):
    """This says which connected components of an image's foreground make its object."""

    ALL = 0  # all except specks, and scale bars, rulers, captions and labels along an edge
    LARGEST = 1
    CENTRAL = 2  # the one with most weight near the image's center
    WITH_SPECKS = 3  # all


@dataclass(frozen=True, eq=False)
class ForceWeights:
    """This tabulates, on the host, each force's weight K(d) for two pixels that are d steps apart on a line."""

    weights: np.ndarray  # (forces, 2 · reach + 1) float64: K(|d|) at reach + d; K(0) and K(1) may be inf
    hybrid: np.ndarray  # (forces,) bool: the row holds r = 2, which is capped within t0
    constant: bool  # every force is r = 0
