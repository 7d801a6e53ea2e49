"""Proposing the pairs of images that may be copies, in time that grows as n log n.

Patches with similar 64-bit codes vote for pairs of images.
"""

import numpy as np

# The codes are sorted this many times, each time starting from another bit, and each is compared with so many that
# follow it. This is the sorted neighborhood method.
_N_ORDERS = 16
_WINDOW = 6
# Codes that differ in more bits do not match.
_MAX_CODE_DISTANCE = 13
# A pair needs this weight of votes. One loose match is most often chance.
_MIN_VOTES = 25


def pair_equal_hashes(hashes: np.ndarray) -> np.ndarray:
    """Return (pairs, 2) indices: a chain through each set of equal hashes."""
    order = np.argsort(hashes, kind="stable")
    pairs = np.column_stack([order[:-1], order[1:]])
    return pairs[hashes[pairs[:, 0]] == hashes[pairs[:, 1]]]


def vote_for_pairs(
    all_codes: np.ndarray, images: np.ndarray, groups: np.ndarray, n_partners: int
) -> np.ndarray:
    """Return (pairs, 2) indices that link each of `images` to its best partners in other groups, the best first.

    `all_codes` is (all images, patches), and `groups` has a number for each image. Each patch votes for the image
    of its nearest code, with more weight the nearer that is.
    """
    codes = all_codes[images].ravel()
    owners = np.repeat(images, all_codes.shape[1])[codes != 0]  # The code 0 stands for no patch.
    codes = codes[codes != 0]
    distances, neighbors = _nearest_codes(codes, groups[owners])
    found = distances <= _MAX_CODE_DISTANCE
    n_images = len(all_codes)
    # A key is voter · n_images + partner.
    keys, inverse = np.unique(owners[found] * n_images + owners[neighbors[found]], return_inverse=True)
    votes = np.bincount(inverse, (_MAX_CODE_DISTANCE + 1.0 - distances[found]) ** 2)
    voters = keys // n_images
    # The keys are sorted by voter already, so this order only ranks each voter's partners.
    order = np.lexsort((-votes, voters))
    best = order[np.arange(len(keys)) - np.searchsorted(voters, voters) < n_partners]
    # An image that has copies spreads its votes over those of its partner, so it may also propose weak pairs.
    has_copies = np.bincount(groups)[groups] > 1
    best = best[(votes[best] >= _MIN_VOTES) | has_copies[voters[best]]]
    return np.column_stack(np.divmod(keys[best[np.argsort(-votes[best], kind="stable")]], n_images))


def _nearest_codes(codes: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the Hamming distance to each code's approximate nearest neighbor with another owner, and its index.

    A code without a match gets a distance over `_MAX_CODE_DISTANCE`.
    """
    count = len(codes)
    index_mask = np.uint64((1 << count.bit_length()) - 1)
    indices = np.arange(count, dtype=np.uint64)
    nearest = np.full(count, (_MAX_CODE_DISTANCE + 1) * count)  # distance · count + index
    for bit in range(0, 64, 64 // _N_ORDERS):
        rotated = (codes << np.uint64(bit)) | (codes >> np.uint64(-bit % 64))
        # With the index in the key's low bits, a plain sort does the work of a much slower argsort.
        order = (np.sort(rotated & ~index_mask | indices) & index_mask).view(np.int64)
        sorted_codes = codes[order]
        sorted_owners = owners[order]
        for gap in range(1, _WINDOW + 1):
            distances = np.bitwise_count(sorted_codes[:-gap] ^ sorted_codes[gap:])
            near = np.flatnonzero(
                (distances <= _MAX_CODE_DISTANCE) & (sorted_owners[:-gap] != sorted_owners[gap:])
            )
            for own, other in (near, near + gap), (near + gap, near):
                np.minimum.at(nearest, order[own], distances[near] * np.int64(count) + order[other])
    return np.divmod(nearest, count)
