"""This module decides whether one file makes another needless: whether the other can be made from it again.

A file is *reproduced* from a source by resizing the source to the file's size and compressing it as the file is. A
plain copy can be reproduced from its original, and the original cannot be reproduced from the copy. A file that was
blurred, sharpened or changed in any other way is reproduced badly in both directions.
"""

import bisect
import functools
import io
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from .alignment import turn
from .decoded import DecodedImage
from .differences import Tolerance, local_contrast, measure_differences
from .quantization import lattice_agreement, luma_steps

# The error of reproducing a copy is at most this fraction of the error of reproducing its source from it.
# Without resizing there is no filter to guess, and a looser fit would also hold for a source with added noise.
_MAX_ERROR_RATIO = 0.5
_MAX_UNRESIZED_ERROR_RATIO = 0.1
# The mean error in no window may exceed this many gray levels plus this multiple of its median in detailed areas.
# Both were set so that no other subtitle passes, even where it is too small to read.
_WINDOW = (5, 5)
_MAX_LOCAL_ERROR = 6
_MAX_LOCAL_ERROR_RATIO = 1.25
# From this `lattice_agreement` on, a supposed source bears the traces of its supposed copy's compression.
_MIN_AGREEMENT = 0.1
# Two JPEG steps within this ratio agree by chance, since their small multiples lie close together.
_SIMILAR_STEPS = 0.6
_N_FILTERS_COMPRESSED = 4
_WEBP_QUALITIES = range(100)


def _resize_with_pillow(pixels: np.ndarray, size: tuple[int, int], resample: Image.Resampling) -> np.ndarray:
    """Return an image at another size. Unlike OpenCV, Pillow widens its filters when it reduces."""
    return np.asarray(Image.fromarray(pixels).resize(size, resample))


# Other programs' filters are close to one of these.
_FILTERS = [
    *(functools.partial(_resize_with_pillow, resample=resample) for resample in Image.Resampling),
    *(
        functools.partial(cv2.resize, interpolation=method)
        for method in (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC)
    ),
]


class _Reproduction(NamedTuple):
    """This record holds an attempt to make a file from another."""

    rgb: np.ndarray
    error: float  # the root mean square difference from the file, in gray levels
    is_backward: bool  # whether the supposed source was itself made from the file


def vote_on_source(first: DecodedImage, second: DecodedImage, pose: np.ndarray) -> int:
    """Vote for the image that shows all that the other does, at least as well.

    `pose` is the turn from the first image to the second, which is not the smaller one.
    """
    backward = _reproduce(first, second, pose)
    if first.jpeg_step and first.gray.size < second.gray.size and _is_plain_copy(first, second, backward, 0):
        return (
            -1
        )  # Compression does not give exactly the same pixels by chance, so enlarging need not be tried.
    forward = _reproduce(second, first, np.linalg.inv(pose))
    is_second_a_copy = _is_plain_copy(second, first, forward, backward.error)
    is_first_a_copy = _is_plain_copy(first, second, backward, forward.error)
    if is_first_a_copy and is_second_a_copy:
        # Only enlarging and finer compression can be undone exactly.
        return 1 if first.gray.size < second.gray.size or first.jpeg_step >= second.jpeg_step else -1
    return is_second_a_copy - is_first_a_copy


def _is_plain_copy(
    copy: DecodedImage, source: DecodedImage, reproduction: _Reproduction, reverse_error: float
) -> bool:
    """Return whether a file holds nothing but what its reproduction from `source` does, compared at its full size."""
    is_resized = copy.gray.size != source.gray.size
    # Only 8-bit colors are reproduced. Transparency has been compared, but only as closely as resizing keeps it.
    has_own_alpha = copy.alpha is not None and (source.alpha is None or not is_resized)
    if copy.hidden.is_deep or has_own_alpha or copy.has_exif > source.has_exif:
        return False
    max_error = (_MAX_ERROR_RATIO if is_resized else _MAX_UNRESIZED_ERROR_RATIO) * reverse_error
    if reproduction.is_backward or reproduction.error > max_error:
        return False
    if reproduction.error == 0:
        return True
    # Without compression nothing moves a flat area, whose level may be a class number.
    if not copy.jpeg_step and (copy.rgb != reproduction.rgb)[local_contrast(copy.rgb) == 0].any():
        return False
    # The more exactly most of the image is reproduced, the fainter is a word or mark that stands out.
    errors = cv2.blur(cv2.absdiff(copy.rgb, reproduction.rgb), _WINDOW).max(axis=2)
    contrast = local_contrast(copy.gray)
    if errors.max() > _MAX_LOCAL_ERROR + _MAX_LOCAL_ERROR_RATIO * np.median(
        errors[contrast >= contrast.mean()]
    ):
        return False
    tolerance = Tolerance(0, is_resized, is_freely_fitted=False, is_retoned=False)
    differences = measure_differences(copy.rgb, reproduction.rgb, np.ones_like(copy.gray), tolerance)
    return differences is not None and not (differences.is_noisy or differences.changed.any())


def _reproduce(target: DecodedImage, source: DecodedImage, pose: np.ndarray) -> _Reproduction:
    """Make the target from the source as well as possible. `pose` is the turn from the target to the source."""
    rgb = np.ascontiguousarray(turn(source.rgb, pose))
    if rgb.shape == target.rgb.shape:
        return _compress_and_compare(rgb, target, source.jpeg_step < _SIMILAR_STEPS * target.jpeg_step)
    gray = np.ascontiguousarray(turn(source.gray, pose))
    filters = sorted(_FILTERS, key=lambda resize: cv2.norm(resize(gray, target.size), target.gray))
    attempts = []
    # Compression smooths too, so the filter that fits best before it need not be the one that was used.
    for resize in filters[:_N_FILTERS_COMPRESSED]:
        attempts.append(_compress_and_compare(resize(rgb, target.size), target, can_trace=True))
        if attempts[-1].error == 0:
            break
    return min(attempts, key=lambda attempt: attempt.error)


def _compress_and_compare(rgb: np.ndarray, target: DecodedImage, can_trace: bool) -> _Reproduction:
    """Finish a reproduction from an image of the target's size. With `can_trace`, look for the target's JPEG traces."""
    is_backward = False
    if "qtables" in target.encoding and can_trace:
        steps = luma_steps(target.encoding)
        is_backward = (
            lattice_agreement(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), target.gray, steps) > _MIN_AGREEMENT
        )
    rgb = np.asarray(_compress_like(Image.fromarray(rgb), target).convert("RGB"))
    return _Reproduction(rgb, cv2.norm(rgb, target.rgb) / rgb.size**0.5, is_backward)


def _compress_like(image: Image.Image, target: DecodedImage) -> Image.Image:
    """Return an image after the target's compression, or as it is if that is lossless or unknown."""

    def encode(**options: Any) -> bytes:
        file = io.BytesIO()
        image.save(file, **target.encoding, **options)
        return file.getvalue()

    if not target.encoding:
        return image
    options = {}
    if target.encoding["format"] == "WEBP":
        # A WebP file does not state its quality, so the one that gives its size is taken.
        options["quality"] = bisect.bisect_left(
            _WEBP_QUALITIES, target.n_bytes, key=lambda quality: len(encode(quality=quality))
        )
    return Image.open(io.BytesIO(encode(**options)))
