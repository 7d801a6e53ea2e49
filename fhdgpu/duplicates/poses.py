"""Aligning two images roughly, from their signatures alone. `alignment` defines poses.

The *misfit* of two aligned thumbnails is their root mean square difference over their standard deviation.
"""

import math

import cv2
import numpy as np

from ..runtime import map_threads
from .alignment import TURNS, from_centers, in_pixels, in_unit_squares, turn
from .signatures import N_WHOLE_CODES, THUMBNAIL_SIDE

# Codes match up to these Hamming distances.
MAX_WHOLE_DISTANCE = 12
_MAX_KEYPOINT_DISTANCE = 17
# A match of keypoints agrees with a pose if its axis is off by under this fraction of its length, and its center by
# under this many pixels. A pose needs this many matches that agree.
_MAX_AXIS_ERROR = 0.4
_MAX_CENTER_ERROR = 6
_MIN_INLIERS = 3
# In a fit, the axes count for this little, but they settle it where the centers coincide.
_AXIS_WEIGHT = 0.1
# Thumbnails that fit worse than this do not show the same image. With the second misfit, no other pose is tried.
_MAX_MISFIT = 0.3
_GOOD_MISFIT = 0.1
# Each match of keypoints allows this much more, since a watermark spoils the fit but few of the matches.
_MISFIT_PER_INLIER = 0.02
# The cosine between a pose's two axes is added to the misfit with this weight.
_SHEAR_PENALTY = 5.0
_ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 1e-3)
_THUMBNAIL_SIZE = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
_RIM = 2  # pixels
_INNER_SIDE = THUMBNAIL_SIDE - 2 * _RIM
_INSIDE_RIM_BOX = np.array([_RIM, _RIM, _INNER_SIDE, _INNER_SIDE]) / THUMBNAIL_SIDE
_INSIDE_RIM_MASK = np.pad(np.ones((_INNER_SIDE, _INNER_SIDE), np.uint8), _RIM)
# A thread aligns this many pairs at a time.
_PAIRS_PER_TASK = 256


def rough_poses(signatures: np.ndarray, pairs: np.ndarray, n_jobs: int | None) -> list[np.ndarray | None]:
    """Return the pose from the first image of each pair to the second, or None if their thumbnails do not fit."""
    tasks = np.array_split(pairs, len(pairs) // _PAIRS_PER_TASK + 1)
    results = map_threads(lambda task: _align_all(*signatures[task.T]), tasks, n_jobs)
    return [pose for poses in results for pose in poses]


def _align_all(firsts: np.ndarray, seconds: np.ndarray) -> list[np.ndarray | None]:
    """Return the best pose, or None, between each signature of one array and the same of another."""
    distances = np.bitwise_count(firsts["codes"][:, :N_WHOLE_CODES] ^ seconds["codes"][:, :N_WHOLE_CODES])
    is_alike = distances <= MAX_WHOLE_DISTANCE
    n_inliers, matrices = _fit_keypoints(firsts, seconds)
    # Images that decode alike need no fit, which blank ones could not have.
    poses = [TURNS[0] if is_equal else None for is_equal in firsts["pixel_hash"] == seconds["pixel_hash"]]
    for index in np.flatnonzero(is_alike.any(axis=1) | (n_inliers >= _MIN_INLIERS)):
        first = firsts[index]
        second = seconds[index]
        # Each guess names a view, which is 0 for the whole images and 1 for their content boxes, and a pose in it.
        guesses = [(0, TURNS[0])] if is_alike[index, 0] else []
        if is_alike[index, 1:].any():
            guesses.append((1, _best_turn(first["thumbnails"][1], second["thumbnails"][1])))
        if n_inliers[index] >= _MIN_INLIERS:
            guesses.append((1, in_unit_squares(matrices[index], first["size"], second["size"])))
        least_misfit = _MAX_MISFIT + _MISFIT_PER_INLIER * n_inliers[index]
        for view, guess in guesses:
            misfit, pose = _refine(first, second, view, guess)
            if misfit < least_misfit:
                least_misfit = misfit
                poses[index] = pose
            if misfit < _GOOD_MISFIT:
                break
    return poses


def _best_turn(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the one of the `TURNS` under which two thumbnails agree best."""
    return min(TURNS, key=lambda pose: cv2.norm(first, turn(second, pose)))


def _fit_keypoints(firsts: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each pair of signatures how many matches of keypoints agree on a similarity, and its 2 × 3 matrix.

    As in RANSAC, but exhaustively, each match proposes the similarity z → factor · z + shift between its two patches.
    """
    first_codes = firsts["codes"][:, N_WHOLE_CODES:]
    distances = np.bitwise_count(first_codes[:, :, None] ^ seconds["codes"][:, None, N_WHOLE_CODES:])
    partners = np.arange(len(firsts))[:, None], distances.argmin(axis=2)
    targets = seconds["centers"][partners]
    target_axes = seconds["axes"][partners]
    is_match = (distances.min(axis=2) <= _MAX_KEYPOINT_DISTANCE) & (first_codes != 0) & (target_axes != 0)
    # Where a match mirrors the image, its source is mirrored first.
    mirrors = firsts["is_mirrored"] != seconds["is_mirrored"][partners]
    sources = np.where(mirrors, firsts["centers"].conj(), firsts["centers"])
    axes = np.where(mirrors, firsts["axes"].conj(), firsts["axes"])
    factors = (target_axes / np.where(is_match, axes, 1))[:, :, None]

    # Compare each match, along the last axis, with the proposal of each, along the one before.
    center_errors = factors * (sources[:, None] - sources[:, :, None]) - (
        targets[:, None] - targets[:, :, None]
    )
    agrees = is_match[:, None] & is_match[:, :, None] & (mirrors[:, None] == mirrors[:, :, None])
    agrees &= np.abs(center_errors) < _MAX_CENTER_ERROR
    agrees &= np.abs(factors - factors.mT) < _MAX_AXIS_ERROR * np.abs(factors)
    best = np.arange(len(firsts)), agrees.sum(axis=2).argmax(axis=1)
    is_inlier = agrees[best]

    def mean(values: np.ndarray) -> np.ndarray:
        return (values * is_inlier).sum(axis=1) / np.maximum(is_inlier.sum(axis=1), 1)

    # Fit the best proposal to its inliers by least squares.
    centered = sources - mean(sources)[:, None]
    products = mean(targets * centered.conj() + _AXIS_WEIGHT * target_axes * axes.conj())
    across = products / (mean(np.abs(centered) ** 2 + _AXIS_WEIGHT * np.abs(axes) ** 2) + 1e-9)
    down = across * np.where(mirrors[best], -1j, 1j)
    columns = np.column_stack([across, down, mean(targets) - across * mean(sources)])
    return is_inlier.sum(axis=1), np.stack([columns.real, columns.imag], axis=1)


def _refine(first: np.ndarray, second: np.ndarray, view: int, guess: np.ndarray) -> tuple[float, np.ndarray]:
    """Refine a pose between two thumbnails by ECC, and return its misfit and the pose between the whole images."""
    # ECC is not robust, so both rims are left out, where a thumbnail is mixed with what lies beyond its frame.
    inside_rim = _from_box(_INSIDE_RIM_BOX)
    template = first["thumbnails"][view, _RIM:-_RIM, _RIM:-_RIM]
    matrix = from_centers(in_pixels(guess @ inside_rim, template.shape, _THUMBNAIL_SIZE)).astype(np.float32)
    try:
        correlation, refined = cv2.findTransformECC(
            template,
            second["thumbnails"][view],
            matrix,
            cv2.MOTION_AFFINE,
            _ECC_CRITERIA,
            _INSIDE_RIM_MASK,
            1,
        )
    except cv2.error:  # It raises where the images are unrelated.
        return math.inf, guess
    pose = in_unit_squares(from_centers(refined, -1), template.shape, _THUMBNAIL_SIZE)
    pose = (
        _from_box(second["boxes"][view]) @ pose @ np.linalg.inv(_from_box(first["boxes"][view]) @ inside_rim)
    )
    # A look-alike fits only by being sheared, which no edit does.
    across, down = in_pixels(pose, _proportions(first), _proportions(second))[:, :2].T
    shear = 2 * abs(across @ down) / (across @ across + down @ down)
    return math.sqrt(max(1 - correlation**2, 0)) + _SHEAR_PENALTY * shear, pose


def _proportions(signature: np.ndarray) -> tuple[float, ...]:
    """Return the size of a whole image at the scale of its keypoints."""
    return tuple(signature["size"] / signature["boxes"][1, 2:])


def _from_box(box: np.ndarray) -> np.ndarray:
    """Return the pose from a box, given by its left, top, width and height as fractions, into its image."""
    left, top, width, height = box
    return np.array([[width, 0, left], [0, height, top], [0, 0, 1]])
