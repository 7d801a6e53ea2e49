"""Arrays on a device, and the `Batch` that holds rasters of mixed sizes in one."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

#: A NumPy array on the CPU backend, a CuPy array on a GPU.
Array: TypeAlias = Any

#: The longest side of any raster. It keeps the counts along one line within 32 bits.
MAX_SIDE = 65_535


class RasterField(IntEnum):
    """These are the columns of a batch's layout, the table that tells kernels where each raster lies."""

    START = 0  # the index of its first pixel in the batch
    HEIGHT = 1
    WIDTH = 2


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
