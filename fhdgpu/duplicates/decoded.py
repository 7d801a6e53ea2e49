"""This module decodes a file in full, and keeps the facts about its encoding that comparisons need.

A *step* is a JPEG quantization step: the larger it is, the coarser the compression.
"""

from dataclasses import dataclass
from typing import IO

import cv2
import numpy as np

from ..images.files import open_image, to_pixels
from .hidden import Hidden, inspect_hidden, is_deep
from .quantization import measure_step

# Lossy formats that do not say how lossy they are get the step of a JPEG file of quality 50.
_OTHER_LOSSY_FORMATS = ("WEBP", "GIF", "AVIF", "HEIF")
_ASSUMED_STEP = 13.0
_LOSSLESS_WEBP = b"VP8L"


@dataclass(frozen=True)
class DecodedImage:
    """This record holds the pixels of one file, upright and in sRGB, with what is known of its compression."""

    rgb: np.ndarray  # (height, width, 3) uint8: the first frame, over white where it is transparent
    gray: np.ndarray  # (height, width) uint8: its luma
    alpha: np.ndarray | None  # (height, width) uint8, unless it is opaque throughout
    jpeg_steps: np.ndarray | None  # (8, 8): a JPEG file's quantization table for luma
    jpeg_step: float  # the mean step of the lowest frequencies; 0 in a lossless file
    has_exif: bool
    hidden: Hidden

    @property
    def size(self) -> tuple[int, int]:
        """Return the width and the height."""
        return self.rgb.shape[1], self.rgb.shape[0]

    def coarsest_step(self) -> float:
        """Return the step of this file's compression, or of an earlier and coarser one that its pixels show."""
        return max(self.jpeg_step, measure_step(self.gray))

    def has_same_pixels(self, other: "DecodedImage") -> bool:
        """Return whether two files decode to the same colors and transparency, in every frame and at full depth."""
        return (
            self.hidden == other.hidden
            and np.array_equal(self.rgb, other.rgb)
            and np.array_equal(np.asarray(self.alpha), np.asarray(other.alpha))
        )


def decode_image(file: IO[bytes], file_digest: bytes) -> DecodedImage:
    """Decode a binary file that is at its start, or raise `ImageError`. `file_digest` is the hash of its bytes."""
    header = file.read(64)
    with open_image(file) as image:
        was_deep = is_deep(image)
        tables = getattr(image, "quantization", None)
        has_lossy_format = image.format in _OTHER_LOSSY_FORMATS and _LOSSLESS_WEBP not in header
        is_lossy = image.info.get("is_lossy", has_lossy_format)
        pixels = to_pixels(image)
        has_exif = bool(image.info.get("exif"))
        hidden = inspect_hidden(image, file, file_digest, was_deep)
    alpha = np.ascontiguousarray(pixels[..., 3]) if pixels.shape[2] == 4 else None
    if alpha is not None and alpha.min() == 255:
        alpha = None
    jpeg_steps = np.reshape(tables[min(tables)], (8, 8)) if tables else None  # The first table is luma's.
    jpeg_step = _ASSUMED_STEP * is_lossy if jpeg_steps is None else float(jpeg_steps[:3, :3].mean())
    rgb = over_white(pixels[..., :3], alpha)
    return DecodedImage(
        rgb, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), alpha, jpeg_steps, jpeg_step, has_exif, hidden
    )


def over_white(rgb: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """Return a contiguous uint8 RGB image composited over white. Without `alpha` it is opaque."""
    if alpha is None:
        return np.ascontiguousarray(rgb)
    return 255 - cv2.multiply(255 - rgb, cv2.merge([alpha] * 3), scale=1 / 255)
