"""A file decoded in full, with the facts about its encoding that comparisons need.

A *step* is a JPEG quantization step: the larger it is, the coarser the compression.
"""

import functools
import os
from dataclasses import dataclass
from typing import IO, Any

import cv2
import numpy as np
from PIL import JpegImagePlugin

from ..images.files import open_image, to_pixels
from .extras import list_extras
from .hidden import Hidden, inspect_hidden, is_deep
from .quantization import luma_steps, measure_step

# Lossy formats that do not say how lossy they are get the step of a JPEG file of quality 50.
_OTHER_LOSSY_FORMATS = ("WEBP", "GIF", "AVIF", "HEIF")
_ASSUMED_STEP = 13.0
_LOSSLESS_WEBP = b"VP8L"
_HEADER_BYTES = 1 << 16  # A color profile may come before that name.


@dataclass(frozen=True)
class DecodedImage:
    """This record holds the pixels of one file, upright and in sRGB, with what is known of its compression."""

    rgb: np.ndarray  # (height, width, 3) uint8: the first frame, over white where it is transparent
    gray: np.ndarray  # (height, width) uint8: its luma
    alpha: np.ndarray | None  # (height, width) uint8, unless it is opaque throughout
    encoding: dict[str, Any]  # the arguments of `Image.save` that are known to compress as this file does
    jpeg_step: float  # the mean step of the lowest frequencies; 0 in a lossless file
    n_bytes: int
    extras: frozenset[bytes]  # see `list_extras`
    hidden: Hidden

    @property
    def size(self) -> tuple[int, int]:
        """Return the width and the height."""
        return self.rgb.shape[1], self.rgb.shape[0]

    @functools.cached_property
    def coarsest_step(self) -> float:
        """Return the step of this file's compression, or of an earlier and coarser one that its pixels show."""
        return max(self.jpeg_step, measure_step(self.gray))


def decode_image(file: IO[bytes], file_digest: bytes) -> DecodedImage:
    """Decode a binary file that is at its start, or raise `ImageError`. `file_digest` is the hash of its bytes."""
    header = file.read(_HEADER_BYTES)
    n_bytes = file.seek(0, os.SEEK_END)
    file.seek(0)
    with open_image(file) as image:
        was_deep = is_deep(image)
        tables = getattr(image, "quantization", None)
        has_lossy_format = image.format in _OTHER_LOSSY_FORMATS and _LOSSLESS_WEBP not in header
        is_lossy = has_lossy_format or image.info.get("is_lossy", False)
        encoding: dict[str, Any] = {"format": "WEBP"} if is_lossy and image.format == "WEBP" else {}
        if tables:
            encoding = {
                "format": "JPEG",
                "qtables": list(tables.values()),
                "subsampling": JpegImagePlugin.get_sampling(image),
            }
        pixels = to_pixels(image)
        extras = list_extras(image, pixels, file)
        hidden = inspect_hidden(image, file, file_digest, was_deep)
    alpha = np.ascontiguousarray(pixels[..., 3]) if pixels.shape[2] == 4 else None
    if alpha is not None and alpha.min() == 255:
        alpha = None
    jpeg_step = float(luma_steps(encoding)[:3, :3].mean()) if tables else _ASSUMED_STEP * is_lossy
    rgb = over_white(pixels[..., :3], alpha)
    return DecodedImage(
        rgb, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), alpha, encoding, jpeg_step, n_bytes, extras, hidden
    )


def over_white(rgb: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """Return a contiguous uint8 RGB image composited over white. Without `alpha` it is opaque."""
    if alpha is None:
        return np.ascontiguousarray(rgb)
    return 255 - cv2.multiply(255 - rgb, cv2.merge([alpha] * 3), scale=1 / 255)
