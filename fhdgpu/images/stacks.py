"""Decoded images with their masks, and packing them into one batch on a device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from ..runtime import Array, Backend, Batch, on_gpu_of, to_host
from .pixels import opaque_parts


class Source(IntEnum):
    """How an object was found. Stores keep these numbers."""

    MASK = 0
    ALPHA = 1
    BACKGROUND = 2
    WHOLE = 3


@dataclass(frozen=True)
class ImageStack:
    """Decoded images of one size, and often a single one."""

    rgb: Array  # (n, H, W, 3) uint8
    alpha: Array | None = None  # (n, H, W) uint8
    mask: Array | None = None  # (n, H, W) bool
    reduction: int = 1  # by what factor the JPEG decoder shrank each side
    digests: np.ndarray | None = None  # (n, 2, 16) uint8: of each image's file and its mask's, if asked for

    def __len__(self) -> int:
        return len(self.rgb)

    @property
    def n_pixels(self) -> int:
        """The number of pixels in all the images."""
        return self.rgb.size // 3

    @property
    def merge_key(self) -> Any:
        """A value that is equal for stacks that can be concatenated.

        A reduced image stays alone, since it may have to be decoded again.
        """
        if self.reduction > 1:
            return id(self)
        return self.rgb.shape[1:], self.alpha is None, self.mask is None

    @classmethod
    def concatenate(cls, stacks: Sequence["ImageStack"]) -> "ImageStack":
        """Join stacks on the host that have the same `merge_key`."""
        arrays = {name: np.concatenate([vars(stack)[name] for stack in stacks]) for name in stacks[0]._arrays}
        return cls(**arrays, reduction=stacks[0].reduction)

    @property
    def _arrays(self) -> dict[str, Any]:
        """The fields that hold arrays, by name."""
        return {name: array for name, array in vars(self).items() if hasattr(array, "shape")}

    def split(self) -> list["ImageStack"]:
        """Return a stack of one for each image."""
        return [
            replace(self, **{name: array[i : i + 1] for name, array in self._arrays.items()})
            for i in range(len(self))
        ]


@dataclass(frozen=True)
class PackedImages:
    """Images of any sizes and their masks, each in one flat array on a device."""

    pixels: Batch  # (pixels, 3) uint8
    masks: Batch  # (pixels,) uint8; all ones, with the source WHOLE, where nothing says where the object is
    sources: np.ndarray  # (images,) uint8: a `Source` for each image


def pack(backend: Backend, stacks: Sequence[ImageStack]) -> PackedImages:
    """Move stacks to the backend's device, with one upload for all pixels and one for all masks.

    An image's mask is the one that it came with, or else its opaque part, or else the whole image.
    """
    counts = [len(stack) for stack in stacks]
    shapes = np.repeat([stack.rgb.shape[1:3] for stack in stacks], counts, axis=0)
    pixels = Batch.of(backend.join([stack.rgb.reshape(-1, 3) for stack in stacks]), shapes)
    sources = np.full(len(pixels), Source.WHOLE, np.uint8)
    if all(stack.mask is None and stack.alpha is None for stack in stacks):
        return PackedImages(pixels, pixels.with_values(backend.xp.ones(pixels.n_pixels, np.uint8)), sources)
    masks = []
    first = 0
    for stack, count in zip(stacks, counts, strict=True):
        if stack.mask is not None:
            mask = stack.mask
            sources[first : first + count] = Source.MASK
        elif stack.alpha is not None:
            mask = opaque_parts(stack.alpha)
            with on_gpu_of(mask):
                is_opaque = to_host(mask.all(axis=(1, 2)))
            sources[first : first + count] = np.where(is_opaque, Source.WHOLE, Source.ALPHA)
        else:
            mask = np.ones(stack.rgb.shape[:3], bool)
        masks.append(mask.reshape(-1))
        first += count
    return PackedImages(pixels, pixels.with_values(backend.join(masks).astype(np.uint8)), sources)
