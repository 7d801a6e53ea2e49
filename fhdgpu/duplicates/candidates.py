"""Proposing the pairs of images that may be copies, in time that grows as n log n."""

import numpy as np

from ..backends import copies, map_threads
from ..backends.host import components
from .signatures import THUMBNAIL_SIDE, Signatures, uncut_view

_N_ORDERS = 16  # the codes are sorted this many times, each time starting from another bit
_MAX_CODE_DISTANCE = 13  # bits
_PARTNERS_PER_IMAGE = 6
# Thumbnails that fit worse than this do not show the same image.
_MAX_MISFIT = 0.4
_MIN_AREA_RATIO = 0.01
_GOOD_MISFIT = 0.06  # with this, no other pose is looked for
_MAX_UNCUT_MISFIT = 0.3
_SHEAR_PENALTY = 5.0
_PAIRS_PER_TASK = 2048
_MAX_ROUNDS = 12


def propose_pairs(signatures: Signatures, is_checked: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return (pairs, 2) indices of images whose thumbnails can be aligned, around those that `is_checked` marks.

    Each image gets only a few partners, so many copies of one image may fall into several clusters. As in
    Borůvka's algorithm, later rounds look for partners in other clusters only, until no clusters join.
    """
    n_images = len(signatures.codes)
    is_wanted = is_checked.copy()
    pairs = _pairs_with_equal_hashes(signatures.pixel_hash, is_checked)
    images = np.arange(n_images)
    uncut = uncut_view(signatures)
    voted = _vote_for_pairs(uncut.codes[:, :1], images, images, n_jobs)
    voted = voted[is_wanted[voted].any(axis=1)]
    pairs = np.concatenate([pairs, voted[_thumbnails_fit(uncut, voted, n_jobs, _MAX_UNCUT_MISFIT)]])
    is_wanted[pairs] = True
    tried = np.empty(0, np.int64)
    for _ in range(_MAX_ROUNDS):
        clusters = components(np.ascontiguousarray(pairs.T), n_images)
        voted = _vote_for_pairs(signatures.codes, images, clusters, n_jobs)
        voted = voted[is_wanted[voted].any(axis=1)]
        voted = voted[~np.isin(voted @ (n_images, 1), tried, assume_unique=True)]
        tried = np.concatenate([tried, voted @ (n_images, 1)])
        fitting = voted[_thumbnails_fit(signatures, voted, n_jobs, _MAX_MISFIT)]
        if not len(fitting):
            break
        pairs = np.concatenate([pairs, fitting])
        images = np.unique(pairs)
        is_wanted[images] = True
    return pairs


def _pairs_with_equal_hashes(hashes: np.ndarray, is_checked: np.ndarray) -> np.ndarray:
    """Return a chain of pairs through each set of equal hashes that has a checked image."""
    images = np.flatnonzero(np.isin(hashes, hashes[is_checked]))
    order = images[np.argsort(hashes[images], kind="stable")]
    pairs = np.column_stack([order[:-1], order[1:]])
    return pairs[hashes[pairs[:, 0]] == hashes[pairs[:, 1]]]


def rough_pose(signatures: Signatures, first: int, second: int) -> np.ndarray | None:
    """Return the 3 × 3 map from one image to another, each taken as the unit square; None if they do not fit."""
    misfit, pose = _fit_pose(signatures, first, second)
    if misfit > _GOOD_MISFIT:
        uncut = uncut_view(Signatures(*(column[[first, second]] for column in signatures)))
        reverse_misfit, reverse_pose = _fit_pose(signatures, second, first)
        options = (misfit, pose), (reverse_misfit, np.linalg.inv(reverse_pose)), _fit_pose(uncut, 0, 1)
        misfit, pose = min(options, key=lambda option: option[0])
    return pose if misfit <= _MAX_MISFIT else None


def _fit_pose(signatures: Signatures, first: int, second: int) -> tuple[float, np.ndarray]:
    """Return the misfit of two thumbnails, and the invertible map between their whole images."""
    poses, misfits = _register(signatures, np.array([[first, second]]))
    if not abs(np.linalg.det(poses[0, :, :2])) > _MIN_AREA_RATIO:
        return np.inf, np.eye(3)
    pose = _from_thumbnail(signatures.box[second]) @ np.vstack([poses[0], [0, 0, 1]])
    return misfits[0], pose @ np.linalg.inv(_from_thumbnail(signatures.box[first]))


def _from_thumbnail(box: np.ndarray) -> np.ndarray:
    left, top, width, height = box
    return np.array([[width / THUMBNAIL_SIDE, 0, left], [0, height / THUMBNAIL_SIDE, top], [0, 0, 1]])


def _register(signatures: Signatures, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return copies.register_thumbnails(pairs, signatures.thumbnail, signatures.frames, signatures.codes)


def _thumbnails_fit(
    signatures: Signatures, pairs: np.ndarray, n_jobs: int | None, max_misfit: float
) -> np.ndarray:
    """Return for each pair whether its thumbnails are alike enough to be worth decoding both files."""

    def fit(task: np.ndarray) -> np.ndarray:
        poses, misfits = _register(signatures, task)
        # The first feature's frame is centered, so its center gives the proportions that a thumbnail has lost.
        first_sizes, second_sizes = signatures.frames[task.T, 0, :, 2]
        linear = poses[:, :, :2] * second_sizes[:, :, None] / first_sizes[:, None, :]
        across, down = linear[:, :, 0], linear[:, :, 1]
        shears = np.abs((across * down).sum(axis=1)) / ((linear**2).sum(axis=(1, 2)) / 2 + 1e-9)
        # A look-alike fits only by being sheared, which no edit does.
        return misfits + _SHEAR_PENALTY * shears <= max_misfit

    tasks = np.array_split(pairs, len(pairs) // _PAIRS_PER_TASK + 1)
    return np.concatenate(list(map_threads(fit, tasks, n_jobs)))


def _vote_for_pairs(
    all_codes: np.ndarray, images: np.ndarray, clusters: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Return each image's best partners in other clusters. Each feature votes for its nearest neighbor's image."""
    codes = all_codes[images].ravel()
    owners = np.repeat(images, all_codes.shape[1])[codes != 0]
    codes = codes[codes != 0]
    neighbors, distances = _nearest_codes(codes, clusters[owners].astype(np.int32), n_jobs)
    found = distances <= _MAX_CODE_DISTANCE
    n_images = len(all_codes)
    keys, inverse = np.unique(owners[found] * n_images + owners[neighbors[found]], return_inverse=True)
    votes = np.bincount(inverse, (_MAX_CODE_DISTANCE + 1.0 - distances[found]) ** 2)
    voters = keys // n_images
    # The keys are sorted by voter already, so this order only ranks each voter's partners.
    order = np.lexsort((-votes, voters))
    ranks = np.arange(len(keys)) - np.searchsorted(voters, voters)
    first, second = np.divmod(keys[order[ranks < _PARTNERS_PER_IMAGE]], n_images)
    unordered = np.unique(np.minimum(first, second) * n_images + np.maximum(first, second))
    return np.column_stack(np.divmod(unordered, n_images))


def _nearest_codes(
    codes: np.ndarray, owners: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each code's approximate nearest neighbor with another owner, and their distance."""
    index_mask = np.uint64((1 << len(codes).bit_length()) - 1)
    indices = np.arange(len(codes), dtype=np.uint64)

    def sort_from(bit: int) -> tuple[np.ndarray, np.ndarray]:
        # With the index in the key's low bits, a plain sort does the work of a much slower argsort.
        rotated = (codes << np.uint64(bit)) | (codes >> np.uint64(-bit % 64))
        order = (np.sort(rotated & ~index_mask | indices) & index_mask).view(np.int64)
        return order, codes[order]

    neighbors = np.zeros(len(codes), np.int64)
    distances = np.full(len(codes), _MAX_CODE_DISTANCE + 1, np.uint8)
    for order, sorted_codes in map_threads(sort_from, range(0, 64, 64 // _N_ORDERS), n_jobs):
        copies.match_sorted_codes(order, sorted_codes, owners, _MAX_CODE_DISTANCE, neighbors, distances)
    return neighbors, distances
