"""Signatures: about 3 kB for each image, enough to propose its copies and align them roughly.

An image's *content box* is what remains of it without plain borders.
"""

import cmath
import functools
import math

import cv2
import numpy as np
import xxhash

from .alignment import TURNS, resize, turn
from .borders import content_box, without_wedges

THUMBNAIL_SIDE = 32
N_KEYPOINTS = 24
#: This many codes describe the whole image, and come before those of its keypoints.
N_WHOLE_CODES = 3
#: Patches are cut from the content box, scaled to the area of a square with this side.
DETECTION_SIDE = 64
#: SIFT doubles the size of its input, so it gets the content box at this fraction of that scale.
_SIFT_SCALE = 0.625
#: A page of text is this faint at the size of a thumbnail.
_SIFT_MIN_CONTRAST = 0.004
#: A longer image is squeezed to this aspect ratio first, so that its short side keeps some pixels.
_MAX_ASPECT = 8.0
_PATCH_SIDE = 16
_PATCH_RADIUS = 2.0  # in units of a keypoint's diameter
_CODE_BITS = 64
#: A patch is sampled at these points, x + iy, which span −1 to 1 on both axes.
_PATCH_AXIS = (2 * np.arange(_PATCH_SIDE, dtype=np.float32) + 1) / _PATCH_SIDE - 1
_PATCH_POINTS = (_PATCH_AXIS + 1j * _PATCH_AXIS[:, None]).ravel()
#: A patch's moment in x times y, under a round window. Its sign changes when the patch is mirrored.
_HANDEDNESS = _PATCH_POINTS.real * _PATCH_POINTS.imag * np.maximum(1.1 - np.abs(_PATCH_POINTS) ** 2, 0)
#: Of the eight turns of a whole image, the one that agrees best with this slope of brightness is encoded.
_SLOPE = 2 * _PATCH_POINTS.real + _PATCH_POINTS.imag

#: This is the NumPy record of one image. Its keypoints are in the pixels of the content box at `size`.
SIGNATURE = np.dtype(
    [
        ("pixel_hash", np.uint64),  # equal for images that decode alike, even blank ones
        ("n_pixels", np.int64),  # of the file
        ("boxes", float, (2, 4)),  # the image and its content box: left, top, width and height, as fractions
        ("thumbnails", np.uint8, (2, THUMBNAIL_SIDE, THUMBNAIL_SIDE)),  # each of those squeezed into a square
        ("size", float, 2),
        ("codes", np.uint64, N_WHOLE_CODES + N_KEYPOINTS),  # what each patch looks like; 0 if there is none
        ("centers", np.complex64, N_KEYPOINTS),
        ("axes", np.complex64, N_KEYPOINTS),  # from the center of a patch to its edge
        ("is_mirrored", bool, N_KEYPOINTS),  # whether the patch was mirrored before it was encoded
    ],
    align=True,
)


def compute_signature(gray: np.ndarray, n_pixels: int) -> np.ndarray:
    """Return the `SIGNATURE` of a contiguous uint8 gray image, which was decoded from a file of `n_pixels`."""
    signature = np.zeros((), SIGNATURE)
    signature["pixel_hash"] = xxhash.xxh3_64_intdigest(gray.data, seed=len(gray))
    signature["n_pixels"] = n_pixels
    gray = without_wedges(gray)
    left, top, width, height = box = content_box(gray)
    signature["boxes"] = (0, 0, 1, 1), np.divide(box, gray.shape[::-1] * 2)
    stretch = math.sqrt(min(max(width / height, 1 / _MAX_ASPECT), _MAX_ASPECT))
    signature["size"] = size = round(DETECTION_SIDE * stretch), round(DETECTION_SIDE / stretch)
    small = resize(gray[top : top + height, left : left + width], size)
    signature["thumbnails"] = thumbnails = _thumbnail(gray), _thumbnail(small)

    # A watermark on a plain background, or a brighter light, moves the content box, so both views are encoded.
    uncut, content = (resize(thumbnail, (_PATCH_SIDE, _PATCH_SIDE)) for thumbnail in thumbnails)
    turned = np.reshape([turn(content, pose) for pose in TURNS], (len(TURNS), -1))
    whole_patches = uncut.ravel(), content.ravel(), turned[(turned @ _SLOPE).argmax()]

    centers, axes = _detect_keypoints(small)
    points = centers[:, None] + axes[:, None] * _PATCH_POINTS - (0.5 + 0.5j)
    smooth = cv2.GaussianBlur(small, (5, 5), 1)
    patches = cv2.remap(smooth, points.real, points.imag, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    is_mirrored = patches @ _HANDEDNESS < 0
    squares = patches.reshape(-1, _PATCH_SIDE, _PATCH_SIDE)
    squares[is_mirrored] = squares[is_mirrored, ::-1]
    signature["centers"] = centers
    signature["axes"] = axes
    signature["is_mirrored"] = is_mirrored
    signature["codes"] = _encode(np.vstack([*whole_patches, patches], dtype=np.float32))
    return signature


def _thumbnail(gray: np.ndarray) -> np.ndarray:
    """Return a gray image squeezed to `THUMBNAIL_SIDE` pixels a side, and slightly blurred."""
    return cv2.GaussianBlur(resize(gray, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)), (3, 3), 0)


def _detect_keypoints(gray: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centers and axes, as x + iy, of the `N_KEYPOINTS` strongest SIFT keypoints, filled up with zeros."""
    reduced = cv2.resize(gray, None, fx=_SIFT_SCALE, fy=_SIFT_SCALE, interpolation=cv2.INTER_AREA)
    found = cv2.SIFT.create(N_KEYPOINTS, contrastThreshold=_SIFT_MIN_CONTRAST).detect(reduced)
    keypoints = np.zeros((2, N_KEYPOINTS), np.complex64)
    for index, keypoint in enumerate(found[:N_KEYPOINTS]):
        # SIFT's doubling puts the center of the first pixel at 0.25. Here it is at 0.5.
        center = complex(*keypoint.pt) + (0.25 + 0.25j)
        keypoints[:, index] = center, cmath.rect(_PATCH_RADIUS * keypoint.size, math.radians(keypoint.angle))
    return keypoints[0] / _SIFT_SCALE, keypoints[1] / _SIFT_SCALE


def _encode(patches: np.ndarray) -> np.ndarray:
    """Return a 64-bit code for each flattened patch, so that similar patches differ in few bits. A flat one gets 0."""
    return np.packbits((patches - patches[:, :1]) @ _projection() > 0).view(np.uint64)


@functools.cache
def _projection() -> np.ndarray:
    """Return (samples, 64) random hyperplanes for patches, whose signs make a code (Charikar's SimHash).

    They are drawn in the cosine basis, with weights that even out the energy of natural patches. The lowest
    frequencies are weakened further, because centering and orienting a keypoint gives them fixed signs.
    """
    steps = np.arange(8)
    cosines = np.cos(np.pi * steps[:, None] * (_PATCH_AXIS + 1) / 2)
    frequency = np.hypot(steps[:, None], steps)
    weights = np.minimum(frequency, 6) ** 2 * (frequency < 8)
    weights[0, 2] = weights[2, 0] = 1.5
    directions = np.linalg.qr(np.random.default_rng(0).normal(size=(weights.size, _CODE_BITS))).Q
    return (np.kron(cosines, cosines).T @ (directions * weights.reshape(-1, 1))).astype(np.float32)
