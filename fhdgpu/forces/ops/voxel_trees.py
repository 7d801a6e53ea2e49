"""Forces and gaps between volumes, by walking two k-d trees of boxes at once.

A node is the bounding box of a part of one object, and a leaf is a box that the object fills evenly. Its mass is
its volume times its mean membership. Lengths are physical, along the array's axes.
The `frame` matrix has those axes' unit vectors as columns, and so may rotate and shear.
"""

import numpy as np

from ...runtime.cpu.jit import inline, inner, jit
from ...runtime.cpu.stack import local_zeros

# These are the columns of a node. The first three each start a vector. The spread is the mean squared distance from
# the middle of the box. The two children are adjacent, and the first is that many rows further on; 0 marks a leaf.
LOW, HIGH, CENTROID, MASS, SPREAD, CHILD, N_COLUMNS = 0, 3, 6, 9, 10, 11, 12
_MAX_DEPTH = 256
# Two nodes act as points once the estimated error of that is under this fraction of a close pair's whole force.
_TOLERANCE = 2e-6
_REFINEMENT = 32  # Each walk allows this many times less error than the one before.
_SHEAR_SWEEPS = 16  # Coordinate descent then finds a gap to nine digits under a gantry tilt of 30°.
# A box of a soft mask is a leaf if its memberships vary by less than this fraction of the whole object's mass.
_EVENNESS = 1e-5
# The multiples of these numbers, modulo 1, spread evenly over a cube (Roberts's sequence).
_SEQUENCE = (0.8191725133961645, 0.6710436067037893, 0.5497004779019703)


def build_tree(mask: np.ndarray, origin: tuple[int, ...], spacing: np.ndarray) -> np.ndarray:
    """Return the nodes of a C-contiguous boolean or float64 mask, the root first. `origin` is its first voxel."""
    tolerance = 0.0 if mask.dtype == bool else _EVENNESS * mask.sum()
    nodes = np.empty((min(2 * mask.size, 1 << 18), N_COLUMNS))  # Only the rows that are used take memory.
    while (count := _fill_tree(mask, np.array(origin), spacing, tolerance, nodes)) > len(nodes):
        nodes = np.empty((8 * len(nodes), N_COLUMNS))
    return nodes[:count].copy()


@inner
def _mean_if_even(mask: np.ndarray, box: np.ndarray, level: float, tolerance: float) -> float:
    """Return the mean in a box, or −1 if a value differs from `level` by over `tolerance` divided among the voxels.

    The box is given by its three starts and three stops.
    """
    count = (box[3] - box[0]) * (box[4] - box[1]) * (box[5] - box[2])
    allowed = tolerance / count
    total = 0.0
    for z in range(box[0], box[3]):
        for y in range(box[1], box[4]):
            for value in mask[z, y, box[2] : box[5]]:
                if abs(value - level) > allowed:
                    return -1.0
                total += value
    return total / count


@inner
def _shrink(mask: np.ndarray, box: np.ndarray) -> None:
    """Move each side of a box inward until it meets a voxel of the mask."""
    for side in range(6):
        opposite = (side + 3) % 6
        step = 1 if side < 3 else -1
        far_end = box[opposite]
        box[opposite] = box[side] + step
        while _mean_if_even(mask, box, 0.0, 0.0) == 0:
            box[side] += step
            box[opposite] += step
        box[opposite] = far_end


@inline
def _longest_axis(node: np.ndarray) -> int:
    """Return the axis along which a node's box is longest."""
    longest = 0
    for axis in range(1, 3):
        if node[HIGH + axis] - node[LOW + axis] > node[HIGH + longest] - node[LOW + longest]:
            longest = axis
    return longest


@inline
def _measure_box(node: np.ndarray) -> None:
    """Set a node's centroid and spread to those of its filled box."""
    node[SPREAD] = 0
    for axis in range(3):
        side = node[HIGH + axis] - node[LOW + axis]
        node[CENTROID + axis] = node[LOW + axis] + side / 2
        node[SPREAD] += side * side / 12


@jit
def _fill_tree(
    mask: np.ndarray, origin: np.ndarray, spacing: np.ndarray, tolerance: float, nodes: np.ndarray
) -> int:
    """Write a mask's tree into `nodes`, and return their number, which is more than they hold if they are too few.

    A node waits its turn with its box in voxels.
    """
    if not mask.size:
        return 0
    box = local_zeros((6,), np.int64)
    for axis in range(3):
        nodes[0, LOW + axis] = 0
        nodes[0, HIGH + axis] = mask.shape[axis]
    count = 1
    for number in range(len(nodes)):
        if number == count:
            break
        node = nodes[number]
        for side in range(6):
            box[side] = node[side]
        _shrink(mask, box)
        longest = 0
        greatest_length = 0.0
        for axis in range(3):
            node[LOW + axis] = (origin[axis] + box[axis]) * spacing[axis]
            node[HIGH + axis] = (origin[axis] + box[axis + 3]) * spacing[axis]
            length = (box[axis + 3] - box[axis] - 1) * spacing[axis]  # 0 where it cannot be split
            if length > greatest_length:
                longest, greatest_length = axis, length
        _measure_box(node)
        node[CHILD] = 0
        node[MASS] = _mean_if_even(mask, box, np.float64(mask[box[0], box[1], box[2]]), tolerance)
        for axis in range(3):
            node[MASS] *= node[HIGH + axis] - node[LOW + axis]
        if node[MASS] < 0:
            if count + 2 > len(nodes):
                return count + 2
            for side in range(6):
                nodes[count, side] = nodes[count + 1, side] = box[side]
            middle = (box[longest] + box[longest + 3]) // 2
            nodes[count, HIGH + longest] = nodes[count + 1, LOW + longest] = middle
            node[CHILD] = count - number
            count += 2

    for number in range(count - 1, -1, -1):
        node = nodes[number]
        if node[CHILD]:
            first = nodes[number + int(node[CHILD])]
            second = nodes[number + int(node[CHILD]) + 1]
            node[MASS] = first[MASS] + second[MASS]
            for column in range(CENTROID, CENTROID + 3):
                node[column] = (first[column] * first[MASS] + second[column] * second[MASS]) / node[MASS]
    return count


@inline
def _transform(frame: np.ndarray, u: float, v: float, w: float) -> tuple[float, float, float]:
    """Return the product of a 3 × 3 matrix and a vector."""
    return (
        frame[0, 0] * u + frame[0, 1] * v + frame[0, 2] * w,
        frame[1, 0] * u + frame[1, 1] * v + frame[1, 2] * w,
        frame[2, 0] * u + frame[2, 1] * v + frame[2, 2] * w,
    )


@inline
def _load(nodes: np.ndarray, number: int, copy: np.ndarray) -> None:
    """Copy a node, with its first child's row counted from the start of `nodes`."""
    for column in range(N_COLUMNS):
        copy[column] = nodes[number, column]
    if copy[CHILD]:
        copy[CHILD] += number


@inline
def _split_larger(nodes: np.ndarray, pair: np.ndarray, other_pair: np.ndarray) -> None:
    """Replace the larger node of a pair with one half, and make `other_pair` the same with the other half."""
    for side in range(2):
        for column in range(N_COLUMNS):
            other_pair[side, column] = pair[side, column]
    larger = int(pair[1, SPREAD] > pair[0, SPREAD])
    first, second = pair[larger], other_pair[larger]
    child = int(first[CHILD])
    if child:
        _load(nodes, child, first)
        _load(nodes, child + 1, second)
    else:  # A filled box can be halved at any scale, even within a voxel.
        axis = _longest_axis(first)
        first[HIGH + axis] = second[LOW + axis] = first[CENTROID + axis]
        first[MASS] = second[MASS] = first[MASS] / 2
        _measure_box(first)
        _measure_box(second)


@inline
def _dither(a: np.ndarray, b: np.ndarray, axis: int, count: int) -> float:
    """Return the next of a sequence of shifts along an axis that vary as much as the offsets between two boxes."""
    a_side, b_side = a[HIGH + axis] - a[LOW + axis], b[HIGH + axis] - b[LOW + axis]
    multiple = count * _SEQUENCE[axis]
    return (multiple - np.floor(multiple) - 0.5) * np.sqrt(a_side * a_side + b_side * b_side)


@inline
def _nearest_bin(bins: np.ndarray, u: float, v: float, w: float) -> int:
    """Return the bin of a vector that is not zero, given a cube whose surface holds the bin of each direction."""
    middle = len(bins) // 2
    scale = middle / max(abs(u), abs(v), abs(w), 1e-300)
    return bins[int(u * scale + middle + 0.5), int(v * scale + middle + 0.5), int(w * scale + middle + 0.5)]


@jit
def sum_forces(
    nodes: np.ndarray,
    roots: np.ndarray,
    frame: np.ndarray,
    exponent: float,
    caps: np.ndarray,
    bins: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill the (pairs, bins, 4) `sums` with the total and the vector sum of the forces nearest to each bin.

    `roots` is (pairs, 2). Two points at the distance d add 1 / (max(d, cap)ʳ · d²), and the sum must converge. `bins`
    is a cube whose surface holds the bin of each direction from its center. As in the method of Barnes and Hut,
    nodes that are far enough apart act as points. The allowed error depends on the total, so each pair is walked
    several times, ever more finely.
    """
    stack = local_zeros((_MAX_DEPTH, 2, N_COLUMNS), np.float64)
    steepness = min(max(1, exponent + 1), 3) ** 2  # A steep force lies in the smallest details.
    for pair in range(len(roots)):
        allowed = np.inf
        while True:
            total = 0.0
            count = 0
            sums[pair] = 0
            _load(nodes, roots[pair, 0], stack[0, 0])
            _load(nodes, roots[pair, 1], stack[0, 1])
            top = 0
            while top >= 0:
                a, b = stack[top, 0], stack[top, 1]
                u, v, w = _transform(
                    frame,
                    a[CENTROID] - b[CENTROID],
                    a[CENTROID + 1] - b[CENTROID + 1],
                    a[CENTROID + 2] - b[CENTROID + 2],
                )
                squared = u * u + v * v + w * w
                spread = a[SPREAD] + b[SPREAD]
                # The points of nodes that overlap are about as far apart as they are spread.
                reciprocal = 1 / max(squared, spread)
                force = a[MASS] * b[MASS] * reciprocal
                if exponent:
                    capped = min(reciprocal, 1 / caps[pair] ** 2)
                    force *= capped if exponent == 2 else capped ** (exponent / 2)
                if force * spread * reciprocal > allowed and top + 1 < _MAX_DEPTH:
                    _split_larger(nodes, stack[top], stack[top + 1])
                    top += 1
                    continue
                top -= 1
                total += force
                count += 1
                # Nodes lie on a lattice, so their centroids alone would favor a few bins.
                du, dv, dw = _transform(
                    frame, _dither(a, b, 0, count), _dither(a, b, 1, count), _dither(a, b, 2, count)
                )
                nearest = _nearest_bin(bins, u + du, v + dv, w + dw)
                per_length = force / np.sqrt(squared) if squared else 0.0
                sums[pair, nearest, 0] += force
                sums[pair, nearest, 1] += per_length * u
                sums[pair, nearest, 2] += per_length * v
                sums[pair, nearest, 3] += per_length * w
            if allowed == np.inf:
                # The first walk saw only the roots. A distant pair fills few bins, and so needs fewer terms.
                tolerance = _TOLERANCE / steepness / np.sqrt(spread * reciprocal)
            if not allowed > 2 * tolerance * total:
                break
            allowed = max(min(allowed, total) / _REFINEMENT, tolerance * total)


@inner
def _squared_gap(a: np.ndarray, b: np.ndarray, cosines: np.ndarray, n_sweeps: int) -> float:
    """Return the squared gap between two nodes' boxes, given the cosines between the axes, by coordinate descent."""
    offset = local_zeros((3,), np.float64)
    for _ in range(n_sweeps):
        for axis in range(3):
            best = offset[axis] - _transform(cosines, offset[0], offset[1], offset[2])[axis]
            offset[axis] = min(max(best, a[LOW + axis] - b[HIGH + axis]), a[HIGH + axis] - b[LOW + axis])
    u, v, w = _transform(cosines, offset[0], offset[1], offset[2])
    return u * offset[0] + v * offset[1] + w * offset[2]


@jit
def find_gaps(nodes: np.ndarray, roots: np.ndarray, cosines: np.ndarray, gaps: np.ndarray) -> None:
    """Fill `gaps` with the distance between the objects at each of the (pairs, 2) `roots`, by branch and bound."""
    is_sheared = max(abs(cosines[0, 1]), abs(cosines[0, 2]), abs(cosines[1, 2])) > 1e-6
    n_sweeps = _SHEAR_SWEEPS if is_sheared else 1
    stack = local_zeros((_MAX_DEPTH, 2), np.int64)
    for pair in range(len(roots)):
        best = np.inf
        stack[0, 0], stack[0, 1] = roots[pair, 0], roots[pair, 1]
        top = 0
        while top >= 0:
            a, b = stack[top, 0], stack[top, 1]
            top -= 1
            bound = _squared_gap(nodes[a], nodes[b], cosines, n_sweeps)
            if bound >= best:
                continue
            if not nodes[a, CHILD] or (nodes[b, CHILD] and nodes[b, SPREAD] > nodes[a, SPREAD]):
                a, b = b, a
            if not nodes[a, CHILD]:
                best = bound
                continue
            # The nearer child goes on top.
            child = a + int(nodes[a, CHILD])
            first_gap = _squared_gap(nodes[child], nodes[b], cosines, n_sweeps)
            is_first_nearer = int(first_gap < _squared_gap(nodes[child + 1], nodes[b], cosines, n_sweeps))
            stack[top + 1, 0], stack[top + 1, 1] = child + is_first_nearer, b
            stack[top + 2, 0], stack[top + 2, 1] = child + 1 - is_first_nearer, b
            top += 2
        gaps[pair] = np.sqrt(best)
