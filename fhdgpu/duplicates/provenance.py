"""This module looks for evidence of which of two copies was made from the other."""

import cv2
import numpy as np

from .alignment import Alignment, warp
from .decoded import DecodedImage
from .quantization import central_patch, lattice_agreement

# The traces of compression in one direction must exceed those in the other by this much `lattice_agreement`.
_MIN_AGREEMENT = 0.12
# Spectra are taken of a square of the base with at most this many pixels a side.
_SPECTRUM_SIDE = 64
# An image that is larger by more than this factor is never taken for an enlargement.
_MAX_ENLARGEMENT = 4.5
# These bands of frequencies are fractions of the base's Nyquist frequency.
_LOW_BAND = (0.05, 0.3)
_NEAR_NYQUIST_BAND = (0.6, 0.9)
_BEYOND_NYQUIST_BAND = (1.1, 1.4)
# Near that frequency, an enlargement has under the first fraction of the base's power. Beyond it, it has under the
# second fraction of its own power near it.
_MAX_ENLARGED_POWER = 0.85
_MAX_POWER_BEYOND = 0.15


def find_ancestor(base: DecodedImage, other: DecodedImage, alignment: Alignment) -> int:
    """Return 1 if the other image bears the traces of the base's JPEG compression, -1 in the reverse case, else 0."""
    from_base = _inherited_traces(base, other, alignment.pose)
    from_other = _inherited_traces(other, base, np.linalg.inv(alignment.pose))
    if abs(from_base - from_other) < _MIN_AGREEMENT:
        return 0
    return 1 if from_base > from_other else -1


def _inherited_traces(source: DecodedImage, copy: DecodedImage, pose: np.ndarray) -> float:
    """Return how well a copy, laid over the blocks of a JPEG source, agrees with the source's quantization."""
    if source.jpeg_steps is None:
        return 0.0
    left, top, width, height = central_patch(source.size)
    into_source = _into_image((left, top, width, height), source.size)
    patch = warp(copy.gray, pose @ into_source, (width, height))
    source_patch = source.gray[top : top + height, left : left + width]
    return max(lattice_agreement(patch, source_patch, source.jpeg_steps), 0.0)


def is_enlarged(base: DecodedImage, other: DecodedImage, alignment: Alignment) -> bool:
    """Return whether the larger image was made by enlarging, so that it holds no more detail than the base.

    Resampling weakens the frequencies just below the smaller image's Nyquist frequency, so they are stronger in the
    source. A thumbnail that was sharpened has them stronger too, but then the larger image's spectrum goes on beyond.
    """
    if alignment.scale > _MAX_ENLARGEMENT:
        return False
    if _repeats_pixels(base, other, alignment):
        return True

    # Take the spectrum of one detailed square in both images. OpenCV's DCT needs even sides.
    side = min(_SPECTRUM_SIDE, min(base.size) // 4 * 2)
    fine_side = round(side * alignment.scale / 2) * 2
    left, top = (np.array(_most_detailed_point(base)) * base.size - side / 2).astype(int)
    into_other = alignment.pose @ _into_image((left, top, side, side), base.size)
    base_power = _power_spectrum(base.gray[top : top + side, left : left + side])
    other_power = _power_spectrum(warp(other.gray, into_other, (fine_side, fine_side), cv2.INTER_LANCZOS4))

    # The contrast may differ, so make the low frequencies equal first.
    base_power *= _band_power(other_power, _LOW_BAND, side) / (
        _band_power(base_power, _LOW_BAND, side) + 1e-9
    )
    near_nyquist = _band_power(other_power, _NEAR_NYQUIST_BAND, side)
    is_weakened = near_nyquist < _MAX_ENLARGED_POWER * _band_power(base_power, _NEAR_NYQUIST_BAND, side)
    return (
        is_weakened
        and _band_power(other_power, _BEYOND_NYQUIST_BAND, side) < _MAX_POWER_BEYOND * near_nyquist
    )


def _power_spectrum(patch: np.ndarray) -> np.ndarray:
    """Return a square patch's power by frequency, in units that do not depend on its number of pixels."""
    return (cv2.dct(patch.astype(np.float32)) / len(patch)) ** 2


def _band_power(power: np.ndarray, band: tuple[float, float], nyquist_index: int) -> float:
    """Return the mean power of the frequencies whose larger index lies in a band, given as fractions of an index."""
    low, high = band
    inner = min(round(low * nyquist_index), len(power) - 1)
    outer = min(round(high * nyquist_index), len(power))
    return float(power[inner:outer, :outer].sum() + power[:inner, inner:outer].sum()) / (outer**2 - inner**2)


def _into_image(box: tuple[int, int, int, int], size: tuple[int, int]) -> np.ndarray:
    """Return the pose from a box, given by its left, top, width and height, into an image of `size`."""
    left, top, width, height = box
    return np.array([[width, 0, left], [0, height, top], [0, 0, 1]]) / [[size[0]], [size[1]], [1]]


def _repeats_pixels(base: DecodedImage, other: DecodedImage, alignment: Alignment) -> bool:
    """Return whether the larger image is the base with its pixels repeated, which looks like detail but is none."""
    if not alignment.is_whole or alignment.is_rotated or alignment.is_mirrored:
        return False
    # Compare the change between adjacent columns that come from one column of the base with that between others.
    steps = cv2.absdiff(other.gray[:, 1:], other.gray[:, :-1]).mean(axis=0)
    source_columns = ((np.arange(other.size[0]) + 0.5) * base.size[0] / other.size[0]).astype(int)
    is_repeat = np.diff(source_columns) == 0
    return bool(is_repeat.any() and steps[is_repeat].mean() < 0.5 * steps[~is_repeat].mean())


def _most_detailed_point(image: DecodedImage) -> tuple[float, float]:
    """Return the point with the most detail around it in the middle half of an image, in the unit square."""
    width, height = image.size
    middle = image.gray[height // 4 : 3 * height // 4, width // 4 : 3 * width // 4]
    detail = cv2.convertScaleAbs(cv2.Laplacian(middle, cv2.CV_16S))
    row, column = np.unravel_index(cv2.blur(detail, (15, 15)).argmax(), detail.shape)
    return (column + width // 4) / width, (row + height // 4) / height
