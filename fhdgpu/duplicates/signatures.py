"""This module computes signatures: about 3 kB for each image, enough to propose its copies and align them roughly.

An image's *content box* is what remains of it without plain borders.
"""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np
import xxhash

from ..backends import copies
from .wedges import without_wedges

THUMBNAIL_SIDE = 32
#: The first `copies.N_WHOLE_FEATURES` features describe the whole image, and the others its strongest keypoints.
N_FEATURES = 26
#: Keypoints are found on the image scaled to the area of a square with this side.
DETECTION_SIDE = 64
#: A longer image is squeezed to this aspect ratio first, so that its short side keeps some pixels.
_MAX_ASPECT = 8.0
_CODE_BITS = 64


class Signatures(NamedTuple):
    """This record holds the signature of one image, or those of many along a first axis."""

    box: np.ndarray  # (4,) left, top, width and height of the content box, as fractions of the image
    thumbnail: np.ndarray  # (THUMBNAIL_SIDE, THUMBNAIL_SIDE) uint8: the content box, squeezed into a square
    frames: np.ndarray  # (N_FEATURES, 2, 3) float32: each feature's two axes and its center, as columns
    codes: np.ndarray  # (N_FEATURES,) uint64: what each feature looks like; 0 if there is none
    uncut: np.ndarray  # as `thumbnail`, but of the whole image with its borders
    pixel_hash: np.ndarray  # () uint64: equal for images that decode alike, even blank ones

    @classmethod
    def zeros(cls, count: int) -> "Signatures":
        """Return room for `count` signatures, to be filled by `put`."""
        return cls(
            np.zeros((count, 4)),
            np.zeros((count, THUMBNAIL_SIDE, THUMBNAIL_SIDE), np.uint8),
            np.zeros((count, N_FEATURES, 2, 3), np.float32),
            np.zeros((count, N_FEATURES), np.uint64),
            np.zeros((count, THUMBNAIL_SIDE, THUMBNAIL_SIDE), np.uint8),
            np.zeros(count, np.uint64),
        )

    def take(self, images: list[int] | slice) -> "Signatures":
        """Return the signatures of some of the images."""
        return Signatures(*(column[images] for column in self))

    def put(self, index: int, signature: "Signatures") -> None:
        """Write the signature of one image at `index`."""
        for column, value in zip(self, signature, strict=True):
            column[index] = value


def compute_signature(gray: np.ndarray) -> Signatures:
    """Return the signature of a contiguous (height, width) uint8 image."""
    pixel_hash = np.array(xxhash.xxh3_64_intdigest(gray.data, seed=len(gray)), np.uint64)
    gray = without_wedges(gray)
    left, top, right, bottom = copies.content_box(gray)
    width = right - left
    height = bottom - top
    stretch = math.sqrt(min(max(width / height, 1 / _MAX_ASPECT), _MAX_ASPECT))
    # Sides that are multiples of 4 halve exactly in the keypoints' pyramid.
    size = (4 * round(DETECTION_SIDE * stretch / 4), 4 * round(DETECTION_SIDE / stretch / 4))
    small = cv2.resize(gray[top:bottom, left:right], size, interpolation=cv2.INTER_AREA)
    frames, codes = copies.describe_keypoints(small, _projection(), N_FEATURES)
    thumbnail = _thumbnail(small)
    uncut = thumbnail if (height, width) == gray.shape else _thumbnail(gray)
    box = np.array([left / gray.shape[1], top / gray.shape[0], width / gray.shape[1], height / gray.shape[0]])
    return Signatures(box, thumbnail, frames, codes, uncut, pixel_hash)


def _thumbnail(gray: np.ndarray) -> np.ndarray:
    """Return a gray image squeezed to `THUMBNAIL_SIDE` pixels a side, and slightly blurred."""
    small = cv2.resize(gray, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(small, (3, 3), 0)


def uncut_view(signatures: Signatures) -> Signatures:
    """Return signatures of the whole images, without keypoints.

    A watermark on a plain background, or a brighter light, moves the content box. This view stays as it was.
    """
    count = len(signatures.codes)
    side = copies.PATCH_SIDE
    step = THUMBNAIL_SIDE // side
    # The only feature is the whole thumbnail, shrunk to a patch and hashed as keypoints' patches are.
    patches = signatures.uncut.reshape(count, side, step, side, step).sum(axis=(2, 4), dtype=np.float32)
    patches = (patches - patches[:, :1, :1]).reshape(count, side * side)
    bits = patches @ _projection().reshape(side * side, -1) > 0
    codes = np.repeat(np.packbits(bits, axis=1).view(np.uint64), copies.N_WHOLE_FEATURES, axis=1)
    frames = np.tile(np.array([[1, 0, 1], [0, 1, 1]], np.float32), (*codes.shape, 1, 1))
    box = np.tile([0.0, 0.0, 1.0, 1.0], (count, 1))
    return signatures._replace(box=box, thumbnail=signatures.uncut, frames=frames, codes=codes)


@functools.cache
def _projection() -> np.ndarray:
    """Return (side, side, 64) random hyperplanes for patches, whose signs make a code (Charikar's SimHash).

    They are drawn in the cosine basis, with weights that even out the energy of natural patches. The lowest
    frequencies are weakened further, because centering and orienting a keypoint gives them fixed signs.
    """
    side = copies.PATCH_SIDE
    steps = np.arange(side)
    cosines = np.cos(np.pi * steps[:, None] * (steps + 0.5) / side)
    frequency = np.hypot(steps[:, None], steps)
    weights = np.minimum(frequency, 6) ** 2 * (frequency < 8)
    weights[0, 2] = weights[2, 0] = 1.5
    directions = np.linalg.qr(np.random.default_rng(0).normal(size=(side * side, _CODE_BITS))).Q
    coefficients = directions.reshape(side, side, _CODE_BITS) * weights[..., None]
    return np.einsum("uvb,uy,vx->yxb", coefficients, cosines, cosines).astype(np.float32, order="C")
