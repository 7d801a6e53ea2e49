"""Cut-outs: RGBA images that are opaque inside an object and all zeros outside it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ...descriptors import Descriptor, describe_objects
from ...images import Objects
from ...images.ops.resample import resample
from ...runtime import Backend, Batch, to_host, use_device
from .drawing import centroid
from .transforms import resize_transform, similarity, translation

#: Views are read with up to this many pixels on their longer side, so that a narrow one keeps its lettering.
MAX_VIEW_SIDE = 512
_MAX_VIEW_SIZE = 160  # the square root of the area, to which they are then scaled down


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

    @property
    def corners(self) -> np.ndarray:
        """The (4, 2) x and y of its box's corners in the view's image, clockwise from the top left."""
        top, left, height, width = self.box
        return np.add([[0, 0], [width, 0], [width, height], [0, height]], (left - 0.5, top - 0.5))

    def within(self, max_side: int | None) -> "Cutout":
        """Return the cut-out scaled down so that neither of its sides is longer than this."""
        reduction = max(self.pixels.shape[:2]) / (max_side or math.inf)
        return Cutout(shrink(self.pixels, reduction), self.box) if reduction > 1 else self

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
    cutouts = []
    for i, box in enumerate(objects.boxes.tolist()):
        size = math.sqrt(np.count_nonzero(pixels[i][..., 3]))
        cutouts.append(Cutout(shrink(pixels[i], max(size / _MAX_VIEW_SIZE, 1)), tuple(box)))
    return cutouts


def shrink(pixels: np.ndarray, reduction: float) -> np.ndarray:
    """Return an RGBA image `reduction` times smaller, with the mean colors of its opaque pixels and a binary alpha."""
    shape = pixels.shape[:2]
    colors = Batch.of(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB).reshape(-1, 3), [shape])
    masks = colors.with_values(pixels[..., 3].ravel())
    new_shapes = np.maximum(np.rint(np.divide([shape], reduction)), 1).astype(np.int64)
    with use_device("cpu") as cpu:
        return resample(cpu, colors, masks, np.array([[0, 0, *shape]]), new_shapes)[0]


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
