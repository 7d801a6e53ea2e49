"""Laying one image exactly over another.

A pose here is a 3 × 3 affine matrix between two images, each taken as the unit square, so that it holds for
the images at any resolution. The *base* is the image with the coarser pixels; the other one is resampled to it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ..backends import copies
from .decoded import DecodedImage

#: Larger images are compared at this size, where a full stop on a page of text still covers a few pixels.
MAX_COMPARED_SIDE = 1600
_MIN_COMPARED_SIDE = 16
_MAX_STRETCH = 2.0
_MAX_UNRESIZED = 1.01
_COARSEST_SIDE = 150  # pixels; the pose from thumbnails is right to about a pixel at this size
_MAX_MISFIT = 0.5
_NEARLY_WHOLE = 0.05  # of the side
_CAMERA_SHAKE = 0.015
_ROUGH_SHEAR = 0.08
_EXACT_SHEAR = 0.006
_CORNERS = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]], float)


@dataclass(frozen=True)
class Alignment:
    """How the base lies in the other image."""

    pose: np.ndarray  # from the base to the other image
    base_size: tuple[int, int]  # the width and height at which the base is compared
    other_size: tuple[int, int]  # those at which the other image has the same scale
    scale: float  # how many of the other file's pixels go along one of the base file's
    is_whole: bool  # whether the two frames coincide
    stretch: float  # the ratio of the scales along the two axes, at least 1
    is_resampled: bool  # whether the pixels of one fall between those of the other
    is_mirrored: bool
    is_turned: bool
    is_tilted: bool  # whether it is turned by another angle than a quarter turn

    @property
    def is_resized(self) -> bool:
        return max(self.scale, 1 / self.scale, self.stretch) > _MAX_UNRESIZED

    def lay_over_base(self, other: np.ndarray) -> np.ndarray:
        """Resample the other image to the base's pixels."""
        scaled = resize(other, self.other_size)
        return scaled if np.array_equal(self.pose, np.eye(3)) else warp(scaled, self.pose, self.base_size)


def pixel_scale(pose: np.ndarray, base: DecodedImage, other: DecodedImage) -> float:
    """Return how many of the other image's pixels go along one of the base's."""
    return math.sqrt(abs(np.linalg.det(pose)) * math.prod(other.size) / math.prod(base.size))


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return image if size == image.shape[1::-1] else cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def in_pixels(pose: np.ndarray, source_size: tuple[int, ...], target_size: tuple[int, ...]) -> np.ndarray:
    """Return the 2 × 3 matrix of a pose between images of the given widths and heights."""
    return pose[:2] * np.array(target_size)[:, None] / (*source_size, 1)


def _in_unit_squares(
    matrix: np.ndarray, source_size: tuple[int, ...], target_size: tuple[int, ...]
) -> np.ndarray:
    pose = np.eye(3)
    pose[:2] = matrix / np.array(target_size)[:, None] * (*source_size, 1)
    return pose


def warp(
    image: np.ndarray, pose: np.ndarray, size: tuple[int, int], interpolation: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """Return the image of `size` whose every point shows the point of `image` that `pose` takes it to."""
    matrix = in_pixels(pose, size, image.shape[1::-1])
    matrix[:, 2] += (matrix[:, 0] + matrix[:, 1] - 1) / 2  # OpenCV counts from the first pixel's center
    if np.abs(matrix - matrix.round()).max() < 1e-6:
        interpolation = cv2.INTER_NEAREST
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def propose_alignments(
    base: DecodedImage, other: DecodedImage, rough_pose: np.ndarray
) -> Iterator[Alignment]:
    """Yield the exact alignments near a rough pose that an image editor could have made, the likeliest first."""
    base_size = _scaled(base.size, min(1, MAX_COMPARED_SIDE / max(base.size)))
    if min(base_size) < _MIN_COMPARED_SIDE:
        return
    frame_pose = rough_pose.round()
    frames_can_coincide = _maps_square_to_itself(frame_pose) and _is_plausible(frame_pose, base, other, 0)
    if frames_can_coincide and _corner_distance(rough_pose, frame_pose) < _NEARLY_WHOLE:
        whole = _describe(frame_pose, base, other, base_size, is_whole=True)
        yield whole
        if not whole.is_resampled and _corner_distance(rough_pose, frame_pose) < _CAMERA_SHAKE:
            return  # No edit moves an image within its frame by so little, but a camera does.
    if not _is_plausible(rough_pose, base, other, _ROUGH_SHEAR):
        return
    pose = _refine(base, other, rough_pose, base_size)
    if pose is not None and _is_plausible(pose, base, other, _EXACT_SHEAR):
        # Resizing tools disagree by up to a pixel on where the frame's edge lies.
        is_whole = frames_can_coincide and _corner_distance(pose, frame_pose) * max(base_size) < 1.2
        yield _describe(_snap_to_pixels(pose, base.size, other.size), base, other, base_size, is_whole)


def _describe(
    pose: np.ndarray, base: DecodedImage, other: DecodedImage, base_size: tuple[int, int], is_whole: bool
) -> Alignment:
    matrix = in_pixels(pose, base.size, other.size)
    linear = matrix[:, :2]
    scales = _axis_scales(pose, base.size, other.size)
    is_mirrored = bool(np.linalg.det(linear) < 0)
    return Alignment(
        pose=pose,
        base_size=base_size,
        other_size=_matching_size(pose, base_size),
        scale=pixel_scale(pose, base, other),
        is_whole=is_whole,
        stretch=float(scales.max() / scales.min()),
        is_resampled=max(np.abs(matrix - matrix.round()).max(), scales.max() - 1) > 1e-6,
        is_mirrored=is_mirrored,
        is_tilted=bool(np.abs(linear[0]).min() > 0.005 * scales[0]),
        is_turned=bool(abs(linear[0, 1]) > 0.005 * scales[0] or (linear[0, 0] < 0 and not is_mirrored)),
    )


def _scaled(size: tuple[int, int], factor: float) -> tuple[int, int]:
    return max(round(size[0] * factor), 1), max(round(size[1] * factor), 1)


def _matching_size(pose: np.ndarray, base_size: tuple[int, int]) -> tuple[int, int]:
    """Return the size at which the other image's pixels are as large as those of a base of `base_size`."""
    width, height = 1 / _axis_scales(pose, base_size, (1, 1))
    return max(round(width), 1), max(round(height), 1)


def _axis_scales(pose: np.ndarray, base_size: tuple[int, int], other_size: tuple[int, int]) -> np.ndarray:
    matrix = in_pixels(pose, base_size, other_size)
    return np.hypot(matrix[:, 0], matrix[:, 1])


def _maps_square_to_itself(whole_numbers: np.ndarray) -> bool:
    return sorted((whole_numbers[:2] @ _CORNERS).T.tolist()) == [[0, 0], [0, 1], [1, 0], [1, 1]]


def _corner_distance(pose: np.ndarray, other_pose: np.ndarray) -> float:
    return float(np.abs((pose - other_pose) @ _CORNERS).max())


def _is_plausible(pose: np.ndarray, base: DecodedImage, other: DecodedImage, max_shear: float) -> bool:
    """Return whether a pose is free of shear, stretches little, and leaves the frames of comparable size."""
    across, down = in_pixels(pose, base.size, other.size)[:, :2].T
    lengths = math.hypot(*across), math.hypot(*down)
    return (
        1 / 25 < abs(np.linalg.det(pose)) < 25
        and abs(across @ down) <= (max_shear + 1 / min(base.size)) * math.prod(lengths)
        and max(lengths) <= _MAX_STRETCH * min(lengths)
    )


def _refine(
    base: DecodedImage, other: DecodedImage, pose: np.ndarray, base_size: tuple[int, int]
) -> np.ndarray | None:
    """Refine a pose from coarse to fine; None if the images turn out not to fit."""
    sizes = [base_size]
    while max(sizes[-1]) > 2 * _COARSEST_SIDE:
        sizes.append(_scaled(sizes[-1], 0.4))
    first = resize(base.gray, base_size)
    second = resize(other.gray, _matching_size(pose, base_size))
    for size in reversed(sizes):
        other_size = _matching_size(pose, size) if size != base_size else second.shape[1::-1]
        if min(*size, *other_size) < 4:
            continue
        matrix, misfit = copies.refine_affine(
            cv2.GaussianBlur(resize(first, size), (5, 5), 0),
            cv2.GaussianBlur(resize(second, other_size), (5, 5), 0),
            in_pixels(pose, size, other_size),
            stride=max(2, round(math.prod(size) ** 0.25 / 4)),
            n_steps=10,
        )
        pose = _in_unit_squares(matrix, size, other_size)
        if misfit > _MAX_MISFIT or not _is_plausible(pose, base, other, _ROUGH_SHEAR):
            return None
    return pose


def _snap_to_pixels(pose: np.ndarray, base_size: tuple[int, int], other_size: tuple[int, int]) -> np.ndarray:
    """Round a pose that neither scales nor tilts, since cropping and padding move whole pixels."""
    matrix = in_pixels(pose, base_size, other_size)
    linear = matrix[:, :2].round()
    if abs(linear).sum() != 2 or abs(np.linalg.det(linear)) != 1:
        return pose
    if np.abs((matrix[:, :2] - linear) @ base_size).max() > 0.4:
        return pose
    center = np.array(base_size) / 2
    shift = (matrix @ (*center, 1) - linear @ center).round()
    return _in_unit_squares(np.column_stack([linear, shift]), base_size, other_size)
