"""Affine registration of two gray images, from matched keypoints and by Gauss-Newton steps on their pixels.

A *pose* is the 2 × 3 affine map from the first image to the second, in the coordinates of `keypoints`.
"""

import math

import numpy as np

from .hamming import hamming_distance
from .jit import inline, inner, jit
from .keypoints import N_WHOLE_FEATURES, interpolate

#: Six entries of the pose, a gain and an offset.
N_UNKNOWNS = 8
#: The shape of the scratch array for the normal equations. Its last row holds one pixel's equation.
SYSTEM_SHAPE = (N_UNKNOWNS + 1, N_UNKNOWNS + 1)
_GAIN, _OFFSET = 6, 7

_MIN_PIXELS = 24
_MIN_GRADIENT = 1.0  # flatter pixels say nothing of the pose
_CONVERGED = 0.02  # pixels
_MAX_WHOLE_DISTANCE = 12  # bits
_MAX_KEYPOINT_DISTANCE = 17  # bits
_MIN_INLIERS = 2
_HOPELESS_MISFIT = 0.45


@inline
def _apply(pose: np.ndarray, x: float, y: float) -> tuple[float, float]:
    return pose[0, 0] * x + pose[0, 1] * y + pose[0, 2], pose[1, 0] * x + pose[1, 1] * y + pose[1, 2]


@inline
def _determinant(pose: np.ndarray) -> float:
    return pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]


@inner
def _solve(system: np.ndarray) -> None:
    """Solve the damped normal equations by Gauss-Jordan elimination, leaving the solution in the last column."""
    for i in range(N_UNKNOWNS):
        system[i, i] = system[i, i] * 1.001 + 1e-3
    for i in range(N_UNKNOWNS):
        pivot = system[i, i]
        for column in range(N_UNKNOWNS + 1):
            system[i, column] /= pivot
        for row in range(N_UNKNOWNS):
            factor = system[row, i]
            if row != i:
                for column in range(N_UNKNOWNS + 1):
                    system[row, column] -= factor * system[i, column]


@jit
def refine_affine(
    first: np.ndarray,  # (height, width) uint8
    second: np.ndarray,  # uint8, at about the same scale
    pose: np.ndarray,  # (2, 3) float64, updated
    stride: int,
    n_steps: int,
    system: np.ndarray,  # SYSTEM_SHAPE float64 scratch
) -> float:
    """Refine a pose by inverse compositional Lucas-Kanade steps, with a gain, an offset and Cauchy weights.

    Return the misfit: the weighted root mean square residual over the standard deviation of the first image.
    """
    height, width = first.shape
    equation = system[N_UNKNOWNS]
    gain = 1.0
    offset = 0.0
    scale = 40.0
    misfit = np.inf
    for step in range(n_steps):
        for row in range(N_UNKNOWNS):
            for column in range(N_UNKNOWNS + 1):
                system[row, column] = 0
        n_pixels = 0
        squares = 0.0
        for y in range(1, height - 1, stride):
            for x in range(1 + y // stride % stride, width - 1, stride):
                along_x = (np.float64(first[y, x + 1]) - first[y, x - 1]) / 2
                along_y = (np.float64(first[y + 1, x]) - first[y - 1, x]) / 2
                if abs(along_x) + abs(along_y) < _MIN_GRADIENT:
                    continue
                other_x, other_y = _apply(pose, x + 0.5, y + 0.5)
                if not (1 <= other_x <= second.shape[1] - 1 and 1 <= other_y <= second.shape[0] - 1):
                    continue
                value = interpolate(second, second.shape[0], second.shape[1], other_x, other_y)
                residual = gain * (value - 128) + offset - (first[y, x] - 128.0)
                weight = 1 / (1 + (residual / scale) ** 2)
                equation[0] = along_x * (x + 0.5 - width / 2)
                equation[1] = along_x * (y + 0.5 - height / 2)
                equation[2] = along_x
                equation[3] = along_y * (x + 0.5 - width / 2)
                equation[4] = along_y * (y + 0.5 - height / 2)
                equation[5] = along_y
                equation[_GAIN] = first[y, x] - 128.0
                equation[_OFFSET] = 1
                equation[N_UNKNOWNS] = residual
                for row in range(N_UNKNOWNS):
                    weighted = weight * equation[row]
                    for column in range(N_UNKNOWNS + 1):
                        system[row, column] += weighted * equation[column]
                n_pixels += 1
                squares += weight * residual**2
        if n_pixels < _MIN_PIXELS:
            return np.inf
        total = system[_OFFSET, _OFFSET]
        variance = system[_GAIN, _GAIN] / total - (system[_GAIN, _OFFSET] / total) ** 2
        misfit = math.sqrt(squares / total / (variance + 1))
        scale = max(1.5 * math.sqrt(squares / total), 1.0)

        _solve(system)
        change = system[:, N_UNKNOWNS]
        contrast = min(max(1 + change[_GAIN], 0.7), 1.4)
        gain /= contrast
        offset = (offset - change[_OFFSET]) / contrast
        shift_x = change[2] - change[0] * width / 2 - change[1] * height / 2
        shift_y = change[5] - change[3] * width / 2 - change[4] * height / 2
        for row in range(2):
            by_x = pose[row, 0]
            by_y = pose[row, 1]
            pose[row, 0] -= by_x * change[0] + by_y * change[3]
            pose[row, 1] -= by_x * change[1] + by_y * change[4]
            pose[row, 2] -= by_x * shift_x + by_y * shift_y
        movement = max(abs(shift_x), abs(shift_y), abs(change[2]), abs(change[5]))
        if step and (movement < _CONVERGED or (step > 1 and misfit > _HOPELESS_MISFIT)):
            break
    return misfit


@inline
def _pose_between(first_frame: np.ndarray, second_frame: np.ndarray, pose: np.ndarray) -> None:
    """Write the pose that takes one frame to the other."""
    determinant = _determinant(first_frame)
    for row in range(2):
        by_x = second_frame[row, 0]
        by_y = second_frame[row, 1]
        pose[row, 0] = (by_x * first_frame[1, 1] - by_y * first_frame[1, 0]) / determinant
        pose[row, 1] = (by_y * first_frame[0, 0] - by_x * first_frame[0, 1]) / determinant
        pose[row, 2] = (
            second_frame[row, 2] - pose[row, 0] * first_frame[0, 2] - pose[row, 1] * first_frame[1, 2]
        )


@inner
def _match_keypoints(first_codes: np.ndarray, second_codes: np.ndarray, partners: np.ndarray) -> None:
    """Write, for each keypoint of the first image, the most similar one of the second, or -1."""
    for i in range(len(first_codes)):
        partners[i] = -1
        if i < N_WHOLE_FEATURES or first_codes[i] == 0:
            continue
        nearest = _MAX_KEYPOINT_DISTANCE + 1
        for j in range(N_WHOLE_FEATURES, len(second_codes)):
            distance = hamming_distance(first_codes[i], second_codes[j])
            if distance < nearest and second_codes[j] != 0:
                nearest = distance
                partners[i] = j


@inner
def _fit_inliers(
    first_frames: np.ndarray, second_frames: np.ndarray, partners: np.ndarray, pose: np.ndarray
) -> int:
    """Replace a similarity by the least-squares fit to the matches that agree with it, and count those."""
    handedness = math.copysign(1.0, _determinant(pose))
    # Points are complex numbers, so that a similarity is z -> factor * z + shift.
    factor = complex(pose[0, 0], pose[1, 0])
    n_inliers = 0
    first_sum = second_sum = products = 0j
    squares = 0.0
    for i in range(len(partners)):
        if partners[i] < 0:
            continue
        first = first_frames[i]
        second = second_frames[partners[i]]
        if _determinant(first) * _determinant(second) * handedness < 0:
            continue
        first_axis = complex(first[0, 0], handedness * first[1, 0])
        second_axis = complex(second[0, 0], second[1, 0])
        axis_error = factor * first_axis - second_axis
        if axis_error.real**2 + axis_error.imag**2 > 0.15 * abs(_determinant(second)):
            continue
        x, y = _apply(pose, first[0, 2], first[1, 2])
        if (x - second[0, 2]) ** 2 + (y - second[1, 2]) ** 2 > 36:
            continue
        first_center = complex(first[0, 2], handedness * first[1, 2])
        second_center = complex(second[0, 2], second[1, 2])
        n_inliers += 1
        first_sum += first_center
        second_sum += second_center
        # The axes count for little, but they settle the fit where the centers coincide.
        products += second_center * first_center.conjugate() + 0.1 * second_axis * first_axis.conjugate()
        squares += first_center.real**2 + first_center.imag**2 + 0.1 * abs(_determinant(first))
    if n_inliers:
        products -= second_sum * first_sum.conjugate() / n_inliers
        factor = products / (squares - abs(first_sum) ** 2 / n_inliers)
        shift = (second_sum - factor * first_sum) / n_inliers
        pose[0, 0] = factor.real
        pose[1, 0] = factor.imag
        pose[0, 1] = -factor.imag * handedness
        pose[1, 1] = factor.real * handedness
        pose[0, 2] = shift.real
        pose[1, 2] = shift.imag
    return n_inliers


@inner
def _consensus_pose(
    first_frames: np.ndarray, second_frames: np.ndarray, partners: np.ndarray, pose: np.ndarray
) -> int:
    """Write the similarity that most matches agree with, and return their number."""
    best = -1
    most = 0
    for i in range(len(partners)):
        if partners[i] >= 0:
            _pose_between(first_frames[i], second_frames[partners[i]], pose)
            n_inliers = _fit_inliers(first_frames, second_frames, partners, pose)
            if n_inliers > most:
                most = n_inliers
                best = i
    if best < 0:
        return 0
    _pose_between(first_frames[best], second_frames[partners[best]], pose)
    _fit_inliers(first_frames, second_frames, partners, pose)
    return _fit_inliers(first_frames, second_frames, partners, pose)


@jit
def register_thumbnails(
    pairs: np.ndarray,  # (pairs, 2) indices of images
    thumbnails: np.ndarray,  # (images, side, side) uint8
    frames: np.ndarray,  # (images, features, 2, 3) from `describe_keypoints`
    codes: np.ndarray,  # (images, features) likewise
    partners: np.ndarray,  # (features,) int64 scratch
    trial: np.ndarray,  # (2, 3) float64 scratch
    system: np.ndarray,  # SYSTEM_SHAPE float64 scratch
    poses: np.ndarray,  # (pairs, 2, 3) float64, written
    misfits: np.ndarray,  # (pairs,) float64, written
) -> None:
    """Write the best pose between the thumbnails of each pair, and its misfit; infinity if there is none."""
    side = thumbnails.shape[1]
    for pair in range(len(pairs)):
        first = pairs[pair, 0]
        second = pairs[pair, 1]
        misfits[pair] = np.inf
        # Each description of the whole image proposes a pose, and the keypoints together propose the last one.
        for proposal in range(N_WHOLE_FEATURES + 1):
            if proposal < N_WHOLE_FEATURES:
                if hamming_distance(codes[first, proposal], codes[second, proposal]) > _MAX_WHOLE_DISTANCE:
                    continue
                _pose_between(frames[first, proposal], frames[second, proposal], trial)
            else:
                _match_keypoints(codes[first], codes[second], partners)
                if _consensus_pose(frames[first], frames[second], partners, trial) < _MIN_INLIERS:
                    continue
            # A thumbnail is the image squeezed into a square. The first frame's center is half the image's size.
            for row in range(2):
                for column in range(3):
                    trial[row, column] *= side / (2 * frames[second, 0, row, 2])
                for column in range(2):
                    trial[row, column] *= 2 * frames[first, 0, column, 2] / side
            if misfits[pair] < np.inf and _is_near(trial, poses[pair], side):
                continue
            misfit = refine_affine(thumbnails[first], thumbnails[second], trial, 2, 6, system)
            if misfit < misfits[pair]:
                misfits[pair] = misfit
                for row in range(2):
                    for column in range(3):
                        poses[pair, row, column] = trial[row, column]


@inline
def _is_near(pose: np.ndarray, other: np.ndarray, side: int) -> bool:
    """Return whether two poses put all corners of a square within a pixel of each other."""
    for x in (0, side):
        for y in (0, side):
            first_x, first_y = _apply(pose, x, y)
            second_x, second_y = _apply(other, x, y)
            if max(abs(first_x - second_x), abs(first_y - second_y)) > 1:
                return False
    return True
