"""The loops that propose poses of views in a scene, from keypoints and from edges. They have no twin on a GPU."""

import numpy as np

from . import simd
from .jit import jit, readonly

#: The bytes of a keypoint's descriptor.
DESCRIPTOR_BYTES = 128
#: `sweep_edges` scores this many positions at once, so its arrays need as many spare elements at their ends.
SWEEP_LANES = 64

# Poses agree if their centers are within this share of the object's size, and their ratio, as complex numbers,
# is this near to 1. That holds for the matches on a plane that is slanted by 45°.
_CENTER_TOLERANCE = 0.25
_FACTOR_TOLERANCE = 0.5


def nearest_descriptors(
    queries: np.ndarray, probes: np.ndarray, descriptors: np.ndarray, starts: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and L1 distances of each query's `count` nearest descriptors in an inverted file.

    List i is `descriptors[starts[i] : starts[i + 1]]`, and `probes` has the lists that each query is looked up in.
    Where those hold too few, the row is −1.
    """
    rows = np.full((len(queries), count), -1, np.int64)
    distances = np.full((len(queries), count), 255 * DESCRIPTOR_BYTES, np.int32)
    # One list serves all its queries while it is in the cache.
    order = np.argsort(probes.ravel(), kind="stable")
    visits = np.column_stack([order // probes.shape[1], probes.ravel()[order]])
    _scan_lists(readonly(queries), visits, readonly(descriptors), readonly(starts), rows, distances)
    return rows, distances


@jit
def _scan_lists(
    queries: np.ndarray,
    visits: np.ndarray,
    descriptors: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    distances: np.ndarray,
) -> None:
    last = rows.shape[1] - 1
    for visit in visits:
        query = visit[0]
        first_half = simd.load(queries, query * DESCRIPTOR_BYTES, 64)
        second_half = simd.load(queries, query * DESCRIPTOR_BYTES + 64, 64)
        threshold = distances[query, last]
        for row in range(starts[visit[1]], starts[visit[1] + 1]):
            distance = simd.total_difference(first_half, simd.load(descriptors, row * DESCRIPTOR_BYTES, 64))
            distance += simd.total_difference(
                second_half, simd.load(descriptors, row * DESCRIPTOR_BYTES + 64, 64)
            )
            if distance >= threshold:
                continue
            rank = last
            while rank and distances[query, rank - 1] > distance:
                distances[query, rank] = distances[query, rank - 1]
                rows[query, rank] = rows[query, rank - 1]
                rank -= 1
            distances[query, rank] = distance
            rows[query, rank] = row
            threshold = distances[query, last]


def cluster_poses(
    groups: np.ndarray, centers: np.ndarray, factors: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return, for each similarity transform, the index of the one that leads its cluster.

    Transforms are complex `centers` and `factors`, sorted by group and then by the center's x. Only those of one
    group can agree. The transform with the greatest weight of agreeing ones takes them first.
    """
    supports = np.zeros(len(groups))
    leaders = np.full(len(groups), -1, np.int64)
    _gather(np.arange(len(groups)), groups, centers, factors, weights, supports, leaders, False)
    _gather(np.argsort(-supports, kind="stable"), groups, centers, factors, weights, supports, leaders, True)
    return leaders


@jit
def _gather(
    order: np.ndarray,
    groups: np.ndarray,
    centers: np.ndarray,
    factors: np.ndarray,
    weights: np.ndarray,
    supports: np.ndarray,
    leaders: np.ndarray,
    takes: bool,
) -> None:
    """Add up the weights of the free transforms that agree with each free one, which takes them if `takes`."""
    for i in order:
        if leaders[i] >= 0:
            continue
        size = abs(factors[i])
        reach = _CENTER_TOLERANCE * size
        for direction in (-1, 1):
            j = i if direction < 0 else i + 1
            while (
                0 <= j < len(groups)
                and groups[j] == groups[i]
                and abs(centers[j].real - centers[i].real) <= reach
            ):
                shift = centers[j] - centers[i]
                change = factors[j] - factors[i]
                is_near = shift.real**2 + shift.imag**2 <= reach**2
                if (
                    is_near
                    and leaders[j] < 0
                    and change.real**2 + change.imag**2 <= (_FACTOR_TOLERANCE * size) ** 2
                ):
                    supports[i] += weights[j]
                    if takes:
                        leaders[j] = i
                j += direction


@jit
def sweep_edges(
    responses: np.ndarray,  # (elements,) int8 maps of how well each pixel fits each edge orientation
    offsets: np.ndarray,  # (poses, points) int64: where in `responses` each point lies at position 0
    scores: np.ndarray,  # (positions,) int8, a multiple of SWEEP_LANES
    poses: np.ndarray,  # (positions,) int8
) -> None:
    """Write each position's best pose and its score, the sum of its points' responses, which must fit in int8."""
    for first in range(0, len(scores), SWEEP_LANES):
        best = simd.zeros(np.int8, 64)
        best_pose = simd.zeros(np.int8, 64)
        for pose in range(len(offsets)):
            total = simd.zeros(np.int8, 64)
            for point in range(offsets.shape[1]):
                total += simd.load(responses, first + offsets[pose, point], 64)
            best_pose = simd.where(total <= best, best_pose, pose)
            best = simd.maximum(best, total)
        simd.store(scores, first, best)
        simd.store(poses, first, best_pose)
