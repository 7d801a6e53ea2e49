"""Registering one image exactly onto another.

A pose here is a 3 × 3 affine matrix between two images, each taken as the unit square, so that it holds for
the images at any resolution. The *base* is the image with the coarser pixels; the other one is resampled to it.
A *size* is a width and a height in pixels, and an image's *frame* is its whole rectangle.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from .decoded import DecodedImage

#: Larger images are compared at this size, where a full stop on a page of text still covers a few pixels.
MAX_COMPARED_SIDE = 1600
#: Smaller images are copies only if they are identical.
_MIN_COMPARED_SIDE = 16
#: An edit scales one axis by at most this many times the other, and changes the frame's area by less than this factor.
_MAX_STRETCH = 2.0
_MAX_AREA_RATIO = 25
#: A scale within this factor of 1 does not count as resizing.
_MAX_UNRESIZED = 1.01
#: Refinement tracks up to this many corners, in windows of this size.
_MAX_CORNERS = 40
_WINDOW = (15, 15)
#: The pose from thumbnails is right to a few pixels at this size, so tracking starts near it.
_COARSEST_SIDE = 128
#: At least this many corners must be tracked, and half of them must be within this many pixels of one affine map.
_MIN_CORNERS = 6
_MAX_TRACKING_ERROR = 0.5
#: If a rough pose moves no corner by more than the first fraction of a side, the frames may coincide. If none moves by
#: more than the second, no other pose is tried.
_NEARLY_WHOLE = 0.05
_CAMERA_SHAKE = 0.015
#: Resizing tools disagree by up to this many pixels on where the frame's edge lies.
_EDGE_TOLERANCE = 1.2
#: The cosine between a pose's two axes may be this large before refinement, and after it.
_ROUGH_SHEAR = 0.08
_EXACT_SHEAR = 0.006
#: A rotation by fewer radians than this counts as none.
_MIN_ROTATION = 0.005
#: The columns are the corners of the unit square, in homogeneous coordinates.
_CORNERS = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]], float)
#: These are the poses of the eight *turns*, which are the rotations and reflections of the unit square.
TURNS = [
    np.array([[*across, across.min() < 0], [*down, down.min() < 0], [0, 0, 1]], float)
    for axes in (np.eye(2), np.eye(2)[::-1])
    for across in (axes[0], -axes[0])
    for down in (axes[1], -axes[1])
]


@dataclass(frozen=True)
class Alignment:
    """An alignment says how the base lies in the other image, and which geometric edits that implies."""

    pose: np.ndarray  # from the base to the other image
    base_size: tuple[int, int]  # the width and height at which the base is compared
    other_size: tuple[int, int]  # those at which the other image has the same scale
    is_resized: bool  # whether the two files show the image at different resolutions
    is_whole: bool  # whether the two frames coincide
    stretch: float  # the ratio of the scales along the two axes, at least 1
    is_resampled: bool  # whether the pixels of one fall between those of the other
    turn_edits: tuple[str, ...]
    is_tilted: bool  # whether it is rotated by an angle that is not a multiple of 90°

    def lay_over_base(self, other: np.ndarray) -> np.ndarray:
        """Return the other image resampled to the pixels at which the base is compared."""
        scaled = resize(other, self.other_size)
        return scaled if np.array_equal(self.pose, np.eye(3)) else warp(scaled, self.pose, self.base_size)


def pixel_scale(pose: np.ndarray, base: DecodedImage, other: DecodedImage) -> float:
    """Return how many of the other image's pixels go along one of the base's, under a pose from the base to it."""
    return math.sqrt(abs(np.linalg.det(pose)) * math.prod(other.size) / math.prod(base.size))


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return an image at `size` by area averaging, or the image itself if it has that size."""
    return image if size == image.shape[1::-1] else cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def turn(image: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return a view of an image as `warp` would give it for a pose that is one of the `TURNS`."""
    flipped = image[:: -1 if pose[1, 2] else 1, :: -1 if pose[0, 2] else 1]
    return flipped if pose[0, 0] else flipped.swapaxes(0, 1)


def nearest_turn(pose: np.ndarray) -> np.ndarray:
    """Return the one of the `TURNS` that is nearest to a pose."""
    return TURNS[np.abs(np.subtract(TURNS, pose)).sum(axis=(1, 2)).argmin()]


def turn_edits(matrix: np.ndarray) -> tuple[str, ...]:
    """Return "mirrored" and "turned", as far as they hold for an affine matrix between pixels."""
    is_mirrored = np.linalg.det(matrix[:2, :2]) < 0
    is_upside_down = matrix[0, 0] < 0 and not is_mirrored
    is_rotated = is_upside_down or abs(matrix[0, 1]) > _MIN_ROTATION * abs(matrix[0, 0])
    return tuple(name for name, holds in (("mirrored", is_mirrored), ("turned", is_rotated)) if holds)


def in_pixels(pose: np.ndarray, source_size: tuple[float, ...], target_size: tuple[float, ...]) -> np.ndarray:
    """Return a pose as the 2 × 3 matrix from the pixels of an image of `source_size` to those of `target_size`."""
    return pose[:2] * np.array(target_size)[:, None] / (*source_size, 1)


def in_unit_squares(
    matrix: np.ndarray, source_size: tuple[int, ...], target_size: tuple[int, ...]
) -> np.ndarray:
    """Return the pose for a 2 × 3 matrix between pixels. This is the inverse of `in_pixels`."""
    pose = np.eye(3)
    pose[:2] = matrix / np.array(target_size)[:, None] * (*source_size, 1)
    return pose


def from_centers(matrix: np.ndarray, sign: int = 1) -> np.ndarray:
    """Return a 2 × 3 matrix that counts from the first pixel's center, as OpenCV does. A `sign` of −1 undoes that."""
    return np.column_stack([matrix[:, :2], matrix[:, 2] + sign * (matrix[:, 0] + matrix[:, 1] - 1) / 2])


def warp(image: np.ndarray, pose: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return the image of `size` whose every point shows the point of `image` that `pose` takes it to."""
    matrix = from_centers(in_pixels(pose, size, image.shape[1::-1]))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def inside_frame(pose: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return the uint8 mask of the pixels of an image of `size` that `pose` takes into the other image."""
    matrix = from_centers(in_pixels(pose, size, size))
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(np.ones(size[::-1], np.uint8), matrix, size, flags=flags)


def propose_alignments(
    base: DecodedImage, other: DecodedImage, rough_pose: np.ndarray
) -> Iterator[Alignment]:
    """Yield the exact alignments near a rough pose that an image editor could have made, the likeliest first."""
    factor = min(1, MAX_COMPARED_SIDE / max(base.size))
    base_size = round(base.size[0] * factor), round(base.size[1] * factor)
    if min(base_size) < _MIN_COMPARED_SIDE:
        return
    frame_pose = nearest_turn(rough_pose)
    frames_can_coincide = _is_plausible(frame_pose, base, other, 0)
    if frames_can_coincide and _corner_distance(rough_pose, frame_pose) < _NEARLY_WHOLE:
        whole = _alignment_of(frame_pose, base, other, base_size, is_whole=True)
        yield whole
        if not whole.is_resampled and _corner_distance(rough_pose, frame_pose) < _CAMERA_SHAKE:
            return  # No edit moves an image within its frame by so little, but a camera does.
    if not _is_plausible(rough_pose, base, other, _ROUGH_SHEAR):
        return
    pose = _refine_pose(base, other, rough_pose, base_size)
    if pose is not None and _is_plausible(pose, base, other, _EXACT_SHEAR):
        is_whole = (
            frames_can_coincide and _corner_distance(pose, frame_pose) * max(base_size) < _EDGE_TOLERANCE
        )
        yield _alignment_of(pose, base, other, base_size, is_whole)


def _alignment_of(
    pose: np.ndarray, base: DecodedImage, other: DecodedImage, base_size: tuple[int, int], is_whole: bool
) -> Alignment:
    """Return the alignment for an exact pose, with the edits that the pose implies."""
    matrix = in_pixels(pose, base.size, other.size)
    scales = _axis_scales(pose, base.size, other.size)
    scale = pixel_scale(pose, base, other)
    stretch = float(scales.max() / scales.min())
    return Alignment(
        pose=pose,
        base_size=base_size,
        other_size=_matching_size(pose, base_size),
        is_resized=max(scale, 1 / scale, stretch) > _MAX_UNRESIZED,
        is_whole=is_whole,
        stretch=stretch,
        is_resampled=max(np.abs(matrix - matrix.round()).max(), scales.max() - 1) > 1e-6,
        turn_edits=turn_edits(matrix),
        is_tilted=bool(np.abs(matrix[0, :2]).min() > _MIN_ROTATION * scales[0]),
    )


def _matching_size(pose: np.ndarray, base_size: tuple[int, int]) -> tuple[int, int]:
    """Return the size at which the other image's pixels are as large as those of a base of `base_size`."""
    width, height = 1 / _axis_scales(pose, base_size, (1, 1))
    return max(round(width), 1), max(round(height), 1)


def _axis_scales(pose: np.ndarray, base_size: tuple[int, int], other_size: tuple[int, int]) -> np.ndarray:
    """Return, along the other image's x and y, how many of its pixels go along one pixel of the base."""
    matrix = in_pixels(pose, base_size, other_size)
    return np.hypot(matrix[:, 0], matrix[:, 1])


def _corner_distance(pose: np.ndarray, other_pose: np.ndarray) -> float:
    """Return the most by which two poses disagree on a corner of the frame, as a fraction of a side."""
    return float(np.abs((pose - other_pose) @ _CORNERS).max())


def _is_plausible(pose: np.ndarray, base: DecodedImage, other: DecodedImage, max_shear: float) -> bool:
    """Return whether a pose is free of shear, stretches little, and leaves the frames of comparable size."""
    across, down = in_pixels(pose, base.size, other.size)[:, :2].T
    lengths = math.hypot(*across), math.hypot(*down)
    return (
        1 / _MAX_AREA_RATIO < abs(np.linalg.det(pose)) < _MAX_AREA_RATIO
        and abs(across @ down) <= (max_shear + 1 / min(base.size)) * math.prod(lengths)
        and max(lengths) <= _MAX_STRETCH * min(lengths)
    )


def _refine_pose(
    base: DecodedImage, other: DecodedImage, pose: np.ndarray, base_size: tuple[int, int]
) -> np.ndarray | None:
    """Refine a pose by tracking corners with pyramidal Lucas-Kanade. Return None if no affine map moves them all."""
    first = resize(base.gray, base_size)
    second = warp(resize(other.gray, _matching_size(pose, base_size)), pose, base_size)
    inside = cv2.erode(inside_frame(pose, base_size), np.ones(_WINDOW, np.uint8), borderValue=0)
    n_levels = max(round(math.log2(max(base_size) / _COARSEST_SIDE)), 0)
    corners = cv2.goodFeaturesToTrack(first, _MAX_CORNERS, 0.002, min(base_size) / 12, mask=inside)
    if corners is None:
        return None
    # Tracking needs equal brightness, so the second image gets the mean and deviation of the first.
    (mean, deviation), (other_mean, other_deviation) = (
        np.ravel(cv2.meanStdDev(image, mask=inside)).tolist() for image in (first, second)
    )
    gain = deviation / (other_deviation + 1e-9)
    second = cv2.addWeighted(second, gain, second, 0, mean - gain * other_mean)
    tracked, is_found, _ = cv2.calcOpticalFlowPyrLK(
        first, second, corners, None, winSize=_WINDOW, maxLevel=n_levels
    )
    corners = corners[is_found == 1]
    tracked = tracked[is_found == 1]
    if len(corners) < _MIN_CORNERS:
        return None
    matrix, _ = cv2.estimateAffine2D(corners, tracked, method=cv2.LMEDS)
    if matrix is None:
        return None
    errors = np.linalg.norm(corners @ matrix[:, :2].T + matrix[:, 2] - tracked, axis=1)
    if np.median(errors) > _MAX_TRACKING_ERROR:
        return None
    return pose @ in_unit_squares(from_centers(matrix, -1), base_size, base_size)
