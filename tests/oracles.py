"""The definitions of docs/method.md, written plainly and slowly. Nothing here imports fhdgpu.

Direction k of n is at the angle 2πk / n, counter-clockwise from the right.
"""

import functools
import itertools
import math
from decimal import Decimal, localcontext

import numpy as np


def digital_lines(shape, k, n):
    """Cut an image into the parallel digital lines of direction k of n.

    Return each pixel's line number; its position along the line, which grows in direction k; and the cosine of
    the lines' angle to their major axis, which is one over the length of a step.
    """
    # The angle to the nearest axis, as a multiple of 90° / n. It is an integer, so symmetric directions agree.
    folded = min(4 * k % n, n - 4 * k % n)
    angle_to_axis = folded / n * (math.pi / 2)
    dx = math.cos(2 * math.pi * k / n)
    dy = -math.sin(2 * math.pi * k / n)  # Rows count downward.
    rows, columns = np.indices(shape)
    major, minor = columns, rows
    major_step, minor_step = dx, dy
    if abs(dy) > abs(dx):
        major, minor = minor, major
        major_step, minor_step = minor_step, major_step

    # Each line is the one through the image's center, moved by whole pixels along the minor axis.
    is_diagonal = 2 * folded == n
    drift = major if is_diagonal else np.rint((major - major.max() / 2) * math.tan(angle_to_axis))
    slope_sign = 1 if major_step * minor_step > 0 else -1
    line_numbers = (minor - slope_sign * drift).astype(int)
    positions = major if major_step > 0 else -major
    return line_numbers, positions, math.cos(angle_to_axis)


def pairs_by_distance(a, b, k, n):
    """Return Σ a[p]·b[q] over all lines of direction k, for p − q = 0, 1, 2, ... steps; and the lines' cosine."""
    lines, positions, cosine = digital_lines(a.shape, k, n)
    lines = lines - lines.min()
    positions = positions - positions.min()
    a_by_line, b_by_line = np.zeros((2, lines.max() + 1, positions.max() + 1))
    a_by_line[lines, positions] = a
    b_by_line[lines, positions] = b
    products = a_by_line.T @ b_by_line  # [p, q] is summed over the lines.
    return np.array([np.trace(products, -distance) for distance in range(len(products))]), cosine


def layer_counts(label_map, n_layers, n):
    """Return twice the sums of the constant force, as integers: each layer with itself, then each pair i < j."""
    pairs = [(i, i) for i in range(n_layers)] + list(itertools.combinations(range(n_layers), 2))
    counts = np.zeros((len(pairs), n), np.int64)
    for row, (i, j) in enumerate(pairs):
        for k in range(n):
            by_distance, _ = pairs_by_distance(label_map == i, label_map == j, k, n)
            counts[row, k] = by_distance[0] + 2 * by_distance[1:].sum()  # A pixel with itself counts half.
    return counts


def chi2(x, y):
    """Return the χ² distance between each row of `x` and each row of `y`, in float64."""
    x = np.asarray(x, float)[:, None]
    y = np.asarray(y, float)[None]
    sums = x + y
    return ((x - y) * np.divide(x - y, sums, out=np.zeros(sums.shape), where=sums > 0)).sum(-1)


def l1(x, y):
    """Return the L1 distance between each row of `x` and each row of `y`, in float64."""
    return np.abs(np.asarray(x, float)[:, None] - np.asarray(y, float)[None]).sum(-1)


def potential(t, force, t0):
    """Return, as a Decimal, the second antiderivative G(t) of a force. The hybrid force is constant below `t0`."""
    t = Decimal(t)
    t0 = Decimal(t0)
    if t <= 0:
        return Decimal(0)
    if force == "hybrid":
        return t * t / (2 * t0 * t0) if t <= t0 else 2 * t / t0 - Decimal("1.5") - (t / t0).ln()
    exponent = Decimal(force)
    if exponent == 1:
        return t * t.ln() - t
    if exponent == 2:
        return -t.ln()
    return t ** (2 - exponent) / ((1 - exponent) * (2 - exponent))


@functools.cache
def weight(distance, force, t0=0):
    """Return the force between two unit segments of a line that are `distance` steps apart.

    It is the second difference of `potential`, in 60 digits so that nothing cancels.
    """
    if force != "hybrid" and ((distance == 0 and force >= 1) or (distance == 1 and force >= 2)):
        return math.inf
    with localcontext(prec=60):
        before, at, after = (potential(distance + step, force, t0) for step in (-1, 0, 1))
        return float(after - 2 * at + before)


def _memberships(mask):
    """Return a mask as float64: a float mask's own values, and otherwise 1 where it is not 0."""
    return mask.astype(float) if mask.dtype.kind == "f" else (mask != 0).astype(float)


def _diameter(area):
    """Return the diameter of a disk of this area."""
    return 2 * math.sqrt(area / math.pi)


def force_histogram(a, b, n, force=0, crop=True, p0=0.01, p1=3):
    """Return the force histogram of two masks in `n` directions. `force` is an exponent or "hybrid".

    With `crop`, the lines are laid in the bounding box of both objects. `p0` and `p1` are the hybrid force's.
    """
    a = _memberships(a)
    b = _memberships(b)
    if not (a.any() and b.any()):
        return np.zeros(n)
    if crop:
        rows, columns = np.nonzero(a + b)
        box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        a = a[box]
        b = b[box]
    # Below this distance in pixels, the hybrid force is constant.
    hybrid_range = max(p0 * _diameter(min(a.sum(), b.sum())), p1 * _diameter(np.minimum(a, b).sum()))
    histogram = []
    for k in range(n):
        counts, cosine = pairs_by_distance(a, b, k, n)
        if force == "hybrid":
            t0 = cosine * hybrid_range
            scale = cosine
        else:
            t0 = 0
            scale = cosine ** (force - 1)
        forces = (count * weight(distance, force, t0) for distance, count in enumerate(counts) if count)
        histogram.append(scale * sum(forces))
    return np.array(histogram)


def _histogram_matrix(vector, n_layers, n):
    """Return an FHD vector as (layers, layers, n), where [i, j] is the histogram of layer i from layer j."""
    histograms = vector.astype(float).reshape(-1, n)
    first, second = np.triu_indices(n_layers, 1)
    matrix = np.zeros((n_layers, n_layers, n))
    matrix[np.diag_indices(n_layers)] = histograms[:n_layers]
    matrix[first, second] = histograms[n_layers:]
    matrix[second, first] = np.roll(
        histograms[n_layers:], n // 2, axis=1
    )  # Swapping the two rotates by 180°.
    return matrix


def _match_layers(costs, matching):
    """Return the other object's layer for each of the query's, from the (layers, layers) costs of pairing them."""
    layers = list(range(len(costs)))
    if matching == "optimal":
        return list(min(itertools.permutations(layers), key=lambda partners: costs[layers, partners].sum()))
    if matching == "greedy":
        partners = []
        for layer_costs in costs:
            free_layers = [layer for layer in layers if layer not in partners]
            partners.append(min(free_layers, key=layer_costs.__getitem__))
        return partners
    return layers


def _matched_distance(query, other, alpha, matching):
    """Return the distance between two results of `_histogram_matrix`, with their layers paired by their shapes."""
    n_layers = len(query)
    costs = chi2(query.diagonal().T, other.diagonal().T)
    partners = _match_layers(costs, matching)
    shape_distance = costs[range(n_layers), partners].sum()
    pairs = np.triu_indices(n_layers, 1)
    reordered = other[partners][:, partners]
    spatial_distance = chi2([query[pairs].ravel()], [reordered[pairs].ravel()])[0, 0]
    return 2 * alpha * shape_distance + 2 * (1 - alpha) * spatial_distance


def fhd_distance(x, y, n_layers, n, alpha=0.5, matching="aligned", invariance="none"):
    """Return the distance between two FHD vectors of one channel, by trying every pose and matching."""
    query = _histogram_matrix(x, n_layers, n)
    other = _histogram_matrix(y, n_layers, n)
    if invariance == "mode":
        query_mode = x.reshape(-1, n).sum(axis=0).argmax()
        other_mode = y.reshape(-1, n).sum(axis=0).argmax()
        return _matched_distance(np.roll(query, int(other_mode - query_mode), axis=2), other, alpha, matching)
    versions = [other]
    if invariance in ("mirror", "both"):
        versions.append(other[..., (n // 2 - np.arange(n)) % n])
    shifts = range(n) if invariance in ("rotation", "both") else [0]
    return min(
        _matched_distance(query, np.roll(version, shift, axis=2), alpha, matching)
        for version in versions
        for shift in shifts
    )
