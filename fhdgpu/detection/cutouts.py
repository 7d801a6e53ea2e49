"""Cut-outs, which are RGB and 255 inside an object and zeros outside: from samples, and to vectors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..backends import Backend, Batch, run, to_host
from ..descriptors import Descriptor, describe_objects
from ..images import Objects
from .placement import centroid
from .transforms import resizing, similarity


@dataclass(frozen=True, eq=False)
class Cutout:
    """A view's object on the host, cropped and perhaps scaled down.

    *Object coordinates* start at its centroid, and their unit is the square root of its area. So a pose in those
    coordinates means the same for views of any size.
    """

    pixels: np.ndarray  # (H, W, 4) uint8
    box: tuple[int, int, int, int]  # its top, left, height and width in the view's image

    @property
    def pixel_side(self) -> float:
        """The side of one of its pixels in the view's image."""
        return max(self.box[2:]) / max(self.pixels.shape[:2])

    @cached_property
    def size(self) -> float:
        """The square root of its area, in its own pixels."""
        return math.sqrt(np.count_nonzero(self.pixels[..., 3]) or 1)

    @cached_property
    def from_pixels(self) -> np.ndarray:
        """The transform from its own pixels to object coordinates."""
        height, width = self.pixels.shape[:2]
        inside = self.pixels[..., 3]
        center = centroid(inside) if inside.any() else complex(width - 1, height - 1) / 2
        return similarity(-center / self.size, 1 / self.size)

    @property
    def from_image(self) -> np.ndarray:
        """The transform from the pixels of the view's image to object coordinates."""
        top, left, *shape = self.box
        return self.from_pixels @ resizing(shape, self.pixels.shape) @ similarity(-complex(left, top), 1)


def cutouts_of(backend: Backend, objects: Objects) -> list[Cutout]:
    pixels = objects.pixels.with_values(to_host(objects.pixels.values))
    return [Cutout(pixels[i], tuple(box)) for i, box in enumerate(objects.boxes.tolist())]


def describe(backend: Backend, descriptor: Descriptor, cutouts: Sequence[np.ndarray]) -> np.ndarray:
    """Vectors on the host, of the cut-outs at the size they have."""

    def vectors(piece: slice) -> np.ndarray:
        own = cutouts[piece]
        values = backend.to_device(np.concatenate([cutout.reshape(-1, 4) for cutout in own]))
        pixels = Batch.of(values, [cutout.shape[:2] for cutout in own])
        boxes = np.pad(pixels.shapes, ((0, 0), (2, 0)))
        zeros = np.zeros(len(own), np.uint8)
        return to_host(describe_objects(descriptor, backend, Objects(pixels, boxes, zeros, zeros)))

    metric, sizes = descriptor.metric, [cutout.size // 4 for cutout in cutouts]
    return np.concatenate([np.empty((0, metric.width or 0), metric.dtype), *run(backend, vectors, sizes, 1)])
