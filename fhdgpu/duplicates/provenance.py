"""Evidence of which of two copies was made from the other."""

import cv2
import numpy as np

from .alignment import Alignment, warp
from .decoded import DecodedImage
from .quantization import central_patch, lattice_agreement

_MIN_AGREEMENT = 0.12
_SPECTRUM_SIDE = 64
_MAX_ENLARGEMENT = 4.5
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
    return max(
        lattice_agreement(patch, source.gray[top : top + height, left : left + width], source.jpeg_steps), 0.0
    )


def is_enlarged(base: DecodedImage, other: DecodedImage, alignment: Alignment) -> bool:
    """Return whether the larger image was made by enlarging, so that it holds no more detail than the base.

    Resampling weakens the frequencies just below the smaller image's limit, so they are stronger in the source.
    A thumbnail that was sharpened has them stronger too, but then the larger image's spectrum goes on beyond.
    """
    side = min(_SPECTRUM_SIDE, min(base.size) // 4 * 2)
    if alignment.scale > _MAX_ENLARGEMENT:
        return False
    if _repeats_pixels(base, other, alignment):
        return True
    left, top = (np.array(_most_detailed_point(base)) * base.size - side / 2).astype(int)
    into_other = alignment.pose @ _into_image((left, top, side, side), base.size)
    fine_side = round(side * alignment.scale / 2) * 2
    base_power = _power_spectrum(base.gray[top : top + side, left : left + side])
    other_power = _power_spectrum(warp(other.gray, into_other, (fine_side, fine_side), cv2.INTER_LANCZOS4))
    near_limit = round(0.6 * side), round(0.9 * side)
    beyond_limit = min(round(1.1 * side), fine_side - 1), min(round(1.4 * side), fine_side)
    low = round(0.05 * side), round(0.3 * side)
    base_power *= _band(other_power, *low) / (_band(base_power, *low) + 1e-9)  # The contrast may differ.
    return _band(other_power, *near_limit) < _MAX_ENLARGED_POWER * _band(base_power, *near_limit) and _band(
        other_power, *beyond_limit
    ) < _MAX_POWER_BEYOND * _band(other_power, *near_limit)


def _power_spectrum(patch: np.ndarray) -> np.ndarray:
    """Return a square patch's power by frequency, in units that do not depend on its number of pixels."""
    return (cv2.dct(patch.astype(np.float32)) / len(patch)) ** 2


def _band(power: np.ndarray, inner: int, outer: int) -> float:
    """Return the mean power of the frequencies whose larger index is from `inner` to below `outer`."""
    return float(power[inner:outer, :outer].sum() + power[:inner, inner:outer].sum()) / (outer**2 - inner**2)


def _into_image(box: tuple[int, int, int, int], size: tuple[int, int]) -> np.ndarray:
    """Return the pose from a box, given by its left, top, width and height, into an image of `size`."""
    left, top, width, height = box
    return np.array([[width, 0, left], [0, height, top], [0, 0, 1]]) / [[size[0]], [size[1]], [1]]


def _repeats_pixels(base: DecodedImage, other: DecodedImage, alignment: Alignment) -> bool:
    """Return whether the larger image is the base with its pixels repeated, which looks like detail but is none."""
    if not alignment.is_whole or alignment.is_turned or alignment.is_mirrored:
        return False
    steps = cv2.absdiff(other.gray[:, 1:], other.gray[:, :-1]).mean(axis=0)
    source_columns = ((np.arange(other.size[0]) + 0.5) * base.size[0] / other.size[0]).astype(int)
    is_repeat = np.diff(source_columns) == 0
    return bool(is_repeat.any() and steps[is_repeat].mean() < 0.5 * steps[~is_repeat].mean())


def _most_detailed_point(picture: DecodedImage) -> tuple[float, float]:
    """Return the point with the most detail around it in the middle half of an image, in the unit square."""
    width, height = picture.size
    middle = picture.gray[height // 4 : 3 * height // 4, width // 4 : 3 * width // 4]
    detail = cv2.convertScaleAbs(cv2.Laplacian(middle, cv2.CV_16S))
    row, column = np.unravel_index(cv2.blur(detail, (15, 15)).argmax(), detail.shape)
    return (column + width // 4) / width, (row + height // 4) / height
