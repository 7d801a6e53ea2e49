"""The loops that propose poses of views in a scene, from keypoints and from edges. They have no twin on a GPU."""

import numpy as np

from ...runtime.cpu import simd
from ...runtime.cpu.jit import jit

#: `match_edge_template` scores this many positions at once, so its arrays need as many spare elements at their ends.
EDGE_SEARCH_LANES = 64

# Two similarity transforms agree if their centers, and their complex factors, differ by at most these fractions of
# the object's size. That holds for the matches on a plane that is slanted by 45°.
_CENTER_TOLERANCE = 0.25
_FACTOR_TOLERANCE = 0.5


def cluster_poses(
    groups: np.ndarray, centers: np.ndarray, factors: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Cluster weighted similarity transforms greedily, and return for each the index of its cluster's leader.

    The transforms are complex `centers` and `factors`, sorted by group and then by the center's x. Only those of one
    group can agree. The transform with the greatest weight of agreeing ones takes them first.
    """
    similarities = groups, centers, factors, weights
    supports = np.zeros(len(groups))
    leaders = np.full(len(groups), -1, np.int64)
    _gather_agreeing(similarities, np.arange(len(groups)), supports, leaders, False)
    _gather_agreeing(similarities, np.argsort(-supports, kind="stable"), supports, leaders, True)
    return leaders


@jit
def _gather_agreeing(
    similarities: tuple[np.ndarray, ...],
    order: np.ndarray,
    supports: np.ndarray,
    leaders: np.ndarray,
    assign: bool,
) -> None:
    """Visit the leaderless transforms in `order`, and add the weights of agreeing leaderless ones to `supports`.

    With `assign`, the visited transform also becomes their leader, and its own.

    `similarities` holds the arguments of `cluster_poses`.

    A transform is a complex center and a complex factor, whose modulus is its size. Two of one group *agree* if both
    numbers differ by at most set fractions of the visited one's size. A *leader* is the transform that heads a
    cluster, and −1 in `leaders` means none yet.
    """
    groups, centers, factors, weights = similarities
    for i in order:
        if leaders[i] >= 0:
            continue
        size = abs(factors[i])
        radius = _CENTER_TOLERANCE * size
        # The transforms are sorted by x, so the walk to each side ends at the first that is too far along x.
        for direction in (-1, 1):
            j = i if direction < 0 else i + 1
            while 0 <= j < len(groups) and groups[j] == groups[i]:
                shift = centers[j] - centers[i]
                if abs(shift.real) > radius:
                    break
                change = factors[j] - factors[i]
                centers_agree = shift.real**2 + shift.imag**2 <= radius**2
                factors_agree = change.real**2 + change.imag**2 <= (_FACTOR_TOLERANCE * size) ** 2
                if centers_agree and factors_agree and leaders[j] < 0:
                    supports[i] += weights[j]
                    if assign:
                        leaders[j] = i
                j += direction


@jit
def match_edge_template(
    responses: np.ndarray,  # (elements,) int8 flattened maps of how well each pixel fits each edge direction
    offsets: np.ndarray,  # (poses, points) int64: where in `responses` each template point lies at position 0
    scores: np.ndarray,  # (positions,) int8, written; the length is a multiple of EDGE_SEARCH_LANES
    poses: np.ndarray,  # (positions,) int8, written
) -> None:
    """Write each position's best pose and that pose's score, or zeros if no pose scores above 0.

    A score is the sum of the points' responses, which must fit in int8. Each SIMD lane holds one position.
    """
    for first in range(0, len(scores), EDGE_SEARCH_LANES):
        best_scores = simd.zeros(np.int8, 64)
        best_poses = simd.zeros(np.int8, 64)
        for pose in range(len(offsets)):
            sums = simd.zeros(np.int8, 64)
            for point in range(offsets.shape[1]):
                sums += simd.load(responses, first + offsets[pose, point], 64)
            best_poses = simd.where(sums <= best_scores, best_poses, pose)
            best_scores = simd.maximum(best_scores, sums)
        simd.store(scores, first, best_scores)
        simd.store(poses, first, best_poses)
