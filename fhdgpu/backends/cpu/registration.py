"""These loops register two gray images by an affine map, from keypoints and then by Gauss-Newton steps on pixels.

A *pose* is the 2 × 3 affine map from the first image to the second, in the coordinates of `keypoints`. A
feature's *frame* is a 2 × 3 matrix too, whose columns are its two axes and its center.
"""

import math
from typing import NamedTuple

import numpy as np

from .hamming import hamming_distance
from .jit import inline, inner, jit
from .keypoints import N_WHOLE_FEATURES, interpolate

#: The unknowns of a step are the changes of the pose's six entries, of a gain and of an offset.
N_UNKNOWNS = 8
_X_BY_X, _X_BY_Y, _X_SHIFT, _Y_BY_X, _Y_BY_Y, _Y_SHIFT, _GAIN, _OFFSET = range(N_UNKNOWNS)
#: This is the shape of the scratch array for the normal equations. Its last row holds one pixel's equation.
SYSTEM_SHAPE = (N_UNKNOWNS + 1, N_UNKNOWNS + 1)

_MID_GRAY = (
    128.0  # Levels are counted from here, so that the gain and the offset hardly depend on each other.
)
_MIN_PIXELS = 24  # With fewer usable pixels, there is no fit.
_MIN_GRADIENT = 1.0  # Flatter pixels say nothing of the pose.
_FIRST_CAUCHY_SCALE = 40.0  # gray levels; later steps take the scale from the residuals
_CONVERGED = 0.02  # Refinement stops once a step moves the image by fewer pixels.
_HOPELESS_MISFIT = 0.45  # It also stops if the misfit is still over this at the third step.
# Codes match up to these Hamming distances.
_MAX_WHOLE_DISTANCE = 12
_MAX_KEYPOINT_DISTANCE = 17
# A match is an inlier of a pose if the squared error of its first axis is under this fraction of its frame's area, and
# that of its center under this many square pixels. A pose needs this many inliers.
_MAX_AXIS_ERROR = 0.15
_MAX_CENTER_ERROR = 36
_MIN_INLIERS = 2
# In a fit, the axes count for this little, but they settle it where the centers coincide.
_AXIS_WEIGHT = 0.1
# Thumbnails are refined on every so many pixels, for at most this many steps.
_THUMBNAIL_STRIDE = 2
_THUMBNAIL_STEPS = 6


class Scratch(NamedTuple):
    """These are the working arrays of `register_thumbnails`."""

    partners: np.ndarray  # (features,) int64
    trial: np.ndarray  # (2, 3) float64: the pose that is being tried
    system: np.ndarray  # SYSTEM_SHAPE float64


@inline
def _apply(pose: np.ndarray, x: float, y: float) -> tuple[float, float]:
    """Return the point that a pose takes (x, y) to."""
    return pose[0, 0] * x + pose[0, 1] * y + pose[0, 2], pose[1, 0] * x + pose[1, 1] * y + pose[1, 2]


@inline
def _determinant(pose: np.ndarray) -> float:
    """Return the factor by which a pose or a frame scales areas. It is negative if that mirrors."""
    return pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]


@inner
def _solve(system: np.ndarray) -> None:
    """Solve the damped normal equations by Gauss-Jordan elimination, leaving the solution in the last column."""
    for i in range(N_UNKNOWNS):
        system[i, i] = system[i, i] * 1.001 + 1e-3  # Levenberg-Marquardt damping keeps every pivot positive.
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

    The *pose* is the affine map from the first image to the second, with pixel centers at half-integers. The gain and
    the offset map the second's gray levels to the first's. Each step uses every `stride`-th pixel along both axes.

    Return the misfit: the weighted root mean square residual over the standard deviation of the first image.
    """
    height, width = first.shape
    equation = system[N_UNKNOWNS]
    gain = 1.0
    offset = 0.0
    scale = _FIRST_CAUCHY_SCALE
    misfit = np.inf
    for step in range(n_steps):
        # Add up the normal equations of a staggered grid of pixels.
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
                residual = gain * (value - _MID_GRAY) + offset - (first[y, x] - _MID_GRAY)
                weight = 1 / (1 + (residual / scale) ** 2)
                # Positions are counted from the image's center, which conditions the system well.
                equation[_X_BY_X] = along_x * (x + 0.5 - width / 2)
                equation[_X_BY_Y] = along_x * (y + 0.5 - height / 2)
                equation[_X_SHIFT] = along_x
                equation[_Y_BY_X] = along_y * (x + 0.5 - width / 2)
                equation[_Y_BY_Y] = along_y * (y + 0.5 - height / 2)
                equation[_Y_SHIFT] = along_y
                equation[_GAIN] = first[y, x] - _MID_GRAY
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
        # The system already holds the weighted sums of 1, of the first image's levels and of their squares.
        total = system[_OFFSET, _OFFSET]
        variance = system[_GAIN, _GAIN] / total - (system[_GAIN, _OFFSET] / total) ** 2
        misfit = math.sqrt(squares / total / (variance + 1))
        scale = max(1.5 * math.sqrt(squares / total), 1.0)

        # Solve for the change of the first image, and compose its inverse, to first order, with the pose.
        _solve(system)
        change = system[:, N_UNKNOWNS]
        # One step may change the gain only so far, which also keeps it positive.
        contrast = min(max(1 + change[_GAIN], 0.7), 1.4)
        gain /= contrast
        offset = (offset - change[_OFFSET]) / contrast
        shift_x = change[_X_SHIFT] - change[_X_BY_X] * width / 2 - change[_X_BY_Y] * height / 2
        shift_y = change[_Y_SHIFT] - change[_Y_BY_X] * width / 2 - change[_Y_BY_Y] * height / 2
        for row in range(2):
            by_x = pose[row, 0]
            by_y = pose[row, 1]
            pose[row, 0] -= by_x * change[_X_BY_X] + by_y * change[_Y_BY_X]
            pose[row, 1] -= by_x * change[_X_BY_Y] + by_y * change[_Y_BY_Y]
            pose[row, 2] -= by_x * shift_x + by_y * shift_y
        movement = max(abs(shift_x), abs(shift_y), abs(change[_X_SHIFT]), abs(change[_Y_SHIFT]))
        if step and (movement < _CONVERGED or (step > 1 and misfit > _HOPELESS_MISFIT)):
            break
    return misfit


@inline
def _pose_between(first_frame: np.ndarray, second_frame: np.ndarray, pose: np.ndarray) -> None:
    """Write to `pose` the affine map that takes the first frame to the second.

    A *frame* is a 2 × 3 matrix whose columns are a feature's two axes and its center.
    """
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
    """Write to `partners`, for each keypoint of the first image, the one of the second with the nearest code, or −1.

    A *code* is a 64-bit hash of a patch, compared by Hamming distance, and 0 marks an unused row. The first
    `N_WHOLE_FEATURES` codes describe the whole image, and are not matched.
    """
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
    """Replace the similarity `pose` by the least-squares fit to the matches that agree with it, and count those.

    The frames are (features, 2, 3), with a feature's two axes and its center as columns. `partners` gives the match
    of each first feature among the second, or −1. A match agrees if the 2 × 3 `pose` takes its first axis and its
    center close to its partner's, with the right handedness. A mirroring pose stays one.
    """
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
        if axis_error.real**2 + axis_error.imag**2 > _MAX_AXIS_ERROR * abs(_determinant(second)):
            continue
        x, y = _apply(pose, first[0, 2], first[1, 2])
        if (x - second[0, 2]) ** 2 + (y - second[1, 2]) ** 2 > _MAX_CENTER_ERROR:
            continue
        first_center = complex(first[0, 2], handedness * first[1, 2])
        second_center = complex(second[0, 2], second[1, 2])
        n_inliers += 1
        first_sum += first_center
        second_sum += second_center
        products += (
            second_center * first_center.conjugate() + _AXIS_WEIGHT * second_axis * first_axis.conjugate()
        )
        squares += first_center.real**2 + first_center.imag**2 + _AXIS_WEIGHT * abs(_determinant(first))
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
    """Write to `pose` the similarity that most keypoint matches agree with, and return their number.

    As in RANSAC, but exhaustively, each match proposes the pose between its two *frames*, the 2 × 3 matrices of its
    keypoints' axes and centers. `partners` gives the match of each first keypoint among the second, or −1.
    """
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
    _fit_inliers(first_frames, second_frames, partners, pose)  # The fitted pose may gain more inliers.
    return _fit_inliers(first_frames, second_frames, partners, pose)


@jit
def register_thumbnails(
    pairs: np.ndarray,  # (pairs, 2) indices of images
    thumbnails: np.ndarray,  # (images, side, side) uint8
    frames: np.ndarray,  # (images, features, 2, 3) from `describe_keypoints`
    codes: np.ndarray,  # (images, features) likewise
    scratch: Scratch,
    poses: np.ndarray,  # (pairs, 2, 3) float64, written
    misfits: np.ndarray,  # (pairs,) float64, written
) -> None:
    """Write the best pose between the thumbnails of each pair, and its misfit; infinity if there is none.

    A *pose* is an affine map from the first thumbnail to the second, and the *misfit* the residual that it leaves,
    over the first's standard deviation. A feature has a *frame*, whose columns are its two axes and its center, and a
    *code*, the 64-bit hash of its patch. The first `N_WHOLE_FEATURES` features describe the whole image.
    """
    partners, trial, system = scratch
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
            misfit = refine_affine(
                thumbnails[first], thumbnails[second], trial, _THUMBNAIL_STRIDE, _THUMBNAIL_STEPS, system
            )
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
