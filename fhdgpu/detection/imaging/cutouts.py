"""Cut-outs: RGBA images that are opaque inside an object and all zeros outside it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...descriptors import Descriptor, describe_objects
from ...images import Objects
from ...runtime import Backend, Batch, to_host, use_device
from .drawing import centroid
from .transforms import resize_transform, similarity, translation


@dataclass(frozen=True, eq=False)
class Cutout:
    """A view's object in host memory, cropped to its bounding box and perhaps scaled down."""

    pixels: np.ndarray  # (H, W, 4) uint8
    box: tuple[int, int, int, int]  # its top, left, height and width in the view's image

    @property
    def pixel_side(self) -> float:
        """How many pixels of the view's image span the side of one of the cut-out's."""
        _, _, height, width = self.box
        return max(height, width) / max(self.pixels.shape[:2])

    @cached_property
    def size(self) -> float:
        """The square root of the object's area, in the cut-out's pixels."""
        return math.sqrt(np.count_nonzero(self.pixels[..., 3]) or 1)

    @cached_property
    def from_pixels(self) -> np.ndarray:
        """The transform from the cut-out's pixels to object coordinates."""
        height, width = self.pixels.shape[:2]
        alpha = self.pixels[..., 3]
        center = centroid(alpha) if alpha.any() else complex(width - 1, height - 1) / 2
        return similarity(-center / self.size, 1 / self.size)

    @property
    def from_image(self) -> np.ndarray:
        """The transform from the pixels of the view's image to object coordinates."""
        top, left, height, width = self.box
        to_cutout = resize_transform((height, width), self.pixels.shape)
        return self.from_pixels @ to_cutout @ translation(-left, -top)


def cutouts_of(backend: Backend, objects: Objects) -> list[Cutout]:
    """Return a batch of objects as cut-outs in host memory. A `Loader` takes this as its `process`."""
    pixels = objects.pixels.with_values(to_host(objects.pixels.values))
    return [Cutout(pixels[i], tuple(box)) for i, box in enumerate(objects.boxes.tolist())]


def batch_of(cutouts: Sequence[np.ndarray]) -> Batch:
    """Return (H, W, 4) images as one batch on the host."""
    values = np.concatenate([cutout.reshape(-1, 4) for cutout in cutouts])
    return Batch.of(values, [cutout.shape[:2] for cutout in cutouts])


def describe_cutouts(descriptor: Descriptor, cutouts: Sequence[np.ndarray]) -> np.ndarray:
    """Return a descriptor's (cut-outs, width) vectors, computed on the CPU. The cut-outs are not resized first."""
    if not cutouts:
        return np.empty((0, descriptor.metric.width or 0), descriptor.metric.dtype)
    pixels = batch_of(cutouts)
    boxes = np.pad(pixels.shapes, ((0, 0), (2, 0)))  # Each box starts at top 0 and left 0.
    zeros = np.zeros(len(cutouts), np.uint8)
    with use_device("cpu") as cpu:
        return describe_objects(descriptor, cpu, Objects(pixels, boxes, zeros, zeros))
