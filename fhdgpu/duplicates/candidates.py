"""This module proposes the pairs of images that may be copies, in time that grows as n log n.

Features with similar 64-bit codes vote for pairs of images, and a pair is kept if its thumbnails can be registered.
The *misfit* of a registration is its root mean square residual over the standard deviation of the first thumbnail.
"""

import numpy as np

from ..backends import copies, map_threads
from ..backends.host import components
from .signatures import THUMBNAIL_SIDE, Signatures, uncut_view

# The codes are sorted this many times, each time starting from another bit, and only neighbors in order are compared.
_N_ORDERS = 16
# Codes that differ in more bits do not match.
_MAX_CODE_DISTANCE = 13
# Each image proposes this many partners in a round, and there are at most this many rounds.
_PARTNERS_PER_IMAGE = 6
_MAX_ROUNDS = 12
# Thumbnails that fit worse than this do not show the same image. Uncut ones, which include borders, must fit better.
_MAX_MISFIT = 0.4
_MAX_UNCUT_MISFIT = 0.3
# With a misfit this low, no other pose is looked for.
_GOOD_MISFIT = 0.06
# A pose that shrinks areas below this fraction is degenerate.
_MIN_AREA_RATIO = 0.01
# The cosine between a pose's two axes is added to the misfit with this weight.
_SHEAR_PENALTY = 5.0
# A thread registers this many pairs at a time.
_PAIRS_PER_TASK = 2048


def propose_pairs(signatures: Signatures, is_checked: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return (pairs, 2) indices of images whose thumbnails can be aligned, around those that `is_checked` marks.

    Each image gets only a few partners, so many copies of one image may fall into several clusters. As in
    Borůvka's algorithm, later rounds look for partners in other clusters only, until no clusters join.
    """
    n_images = len(signatures.codes)
    is_wanted = is_checked.copy()  # This spreads to every image that a pair links to a checked one.
    pairs = _pairs_with_equal_hashes(signatures.pixel_hash, is_checked)
    images = np.arange(n_images)

    # First pair the images that look alike as a whole, with their borders. Each image is a cluster of its own.
    uncut = uncut_view(signatures)
    voted = _vote_for_pairs(uncut.codes[:, :1], images, images, n_jobs)
    voted = voted[is_wanted[voted].any(axis=1)]
    pairs = np.concatenate([pairs, voted[_thumbnails_fit(uncut, voted, n_jobs, _MAX_UNCUT_MISFIT)]])
    is_wanted[pairs] = True

    # Then pair them by all their features. A pair (a, b) that has been tried is kept as a · n_images + b.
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
    """Return (pairs, 2): a chain through each set of images with equal hashes, if one of the set is checked."""
    images = np.flatnonzero(np.isin(hashes, hashes[is_checked]))
    order = images[np.argsort(hashes[images], kind="stable")]
    pairs = np.column_stack([order[:-1], order[1:]])
    return pairs[hashes[pairs[:, 0]] == hashes[pairs[:, 1]]]


def rough_pose(signatures: Signatures, first: int, second: int) -> np.ndarray | None:
    """Return the 3 × 3 map from one image to another, each taken as the unit square; None if they do not fit."""
    misfit, pose = _fit_pose(signatures, first, second)
    if misfit > _GOOD_MISFIT:
        # Try the other order too, and the thumbnails with their borders.
        uncut = uncut_view(signatures.take([first, second]))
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
    """Return the 3 × 3 map from a thumbnail's pixels to the unit square of its image, given its content box."""
    left, top, width, height = box
    return np.array([[width / THUMBNAIL_SIDE, 0, left], [0, height / THUMBNAIL_SIDE, top], [0, 0, 1]])


def _register(signatures: Signatures, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (pairs, 2, 3) affine maps between the thumbnails of pairs of images, and their misfits."""
    return copies.register_thumbnails(pairs, signatures.thumbnail, signatures.frames, signatures.codes)


def _thumbnails_fit(
    signatures: Signatures, pairs: np.ndarray, n_jobs: int | None, max_misfit: float
) -> np.ndarray:
    """Return for each pair whether its thumbnails are alike enough to be worth decoding both files."""

    def fit(task: np.ndarray) -> np.ndarray:
        """Return whether each of a batch of pairs fits."""
        poses, misfits = _register(signatures, task)
        # The first feature's frame is centered, so its center gives the proportions that a thumbnail has lost.
        first_sizes, second_sizes = signatures.frames[task.T, 0, :, 2]
        linear = poses[:, :, :2] * second_sizes[:, :, None] / first_sizes[:, None, :]
        across = linear[:, :, 0]
        down = linear[:, :, 1]
        shears = np.abs((across * down).sum(axis=1)) / ((linear**2).sum(axis=(1, 2)) / 2 + 1e-9)
        # A look-alike fits only by being sheared, which no edit does.
        return misfits + _SHEAR_PENALTY * shears <= max_misfit

    tasks = np.array_split(pairs, len(pairs) // _PAIRS_PER_TASK + 1)
    return np.concatenate(list(map_threads(fit, tasks, n_jobs)))


def _vote_for_pairs(
    all_codes: np.ndarray, images: np.ndarray, clusters: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Return the distinct (pairs, 2) that link each of `images` to its best partners in other clusters.

    `all_codes` is (all images, features), and `clusters` has a number for each image. Each feature votes for the image
    of its nearest code, with more weight the nearer that is.
    """
    codes = all_codes[images].ravel()
    owners = np.repeat(images, all_codes.shape[1])[codes != 0]  # The code 0 stands for no feature.
    codes = codes[codes != 0]
    neighbors, distances = _nearest_codes(codes, clusters[owners].astype(np.int32), n_jobs)
    found = distances <= _MAX_CODE_DISTANCE
    n_images = len(all_codes)
    # A key is voter · n_images + partner.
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
    """Return the index of each code's approximate nearest neighbor with another owner, and their Hamming distance.

    A code without a match gets a distance over `_MAX_CODE_DISTANCE`.
    """
    index_mask = np.uint64((1 << len(codes).bit_length()) - 1)
    indices = np.arange(len(codes), dtype=np.uint64)

    def sort_from(bit: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the order of the codes once their bits are rotated left by `bit`, and the codes in that order."""
        # With the index in the key's low bits, a plain sort does the work of a much slower argsort.
        rotated = (codes << np.uint64(bit)) | (codes >> np.uint64(-bit % 64))
        order = (np.sort(rotated & ~index_mask | indices) & index_mask).view(np.int64)
        return order, codes[order]

    neighbors = np.zeros(len(codes), np.int64)
    distances = np.full(len(codes), _MAX_CODE_DISTANCE + 1, np.uint8)
    for order, sorted_codes in map_threads(sort_from, range(0, 64, 64 // _N_ORDERS), n_jobs):
        copies.match_sorted_codes(order, sorted_codes, owners, _MAX_CODE_DISTANCE, neighbors, distances)
    return neighbors, distances
