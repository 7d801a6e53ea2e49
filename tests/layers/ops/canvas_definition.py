"""The canvas and its histograms in plain NumPy, as docs/method.md defines them."""

import itertools
import math

import numpy as np
from scipy import ndimage

from fhdgpu.layers.ops import canvas as constants

INSIDE = constants.HALF_COVERED


def divide_toward_zero(a, b):
    """Divide integers as C does, rounding toward zero."""
    return np.sign(a) * (np.abs(a) // b)


def length(right, up, dtype=np.float32):
    """Return a vector's length, computed in `dtype` and rounded down."""
    return np.sqrt(np.asarray(right**2 + up**2, dtype)).astype(np.int64)


def direction(right, up):
    """Return a vector's angle in 1/256 of a circle, by the backends' parabolic approximation of the
    arctangent.
    """
    low, high = np.sort(np.abs([right, up]), axis=0)
    slope = 256 * low // np.maximum(high, 1)
    angle = (slope * (345 * 256 - 89 * slope) + 2**18) // 2**19
    angle = np.where(np.abs(up) > np.abs(right), 64 - angle, angle)
    angle = np.where(right < 0, 128 - angle, angle)
    return np.where(up < 0, -angle, angle) % 256


def soft_bins(positions, n_bins, spacing=16, circular=False):
    """Return the (..., n_bins) linear interpolation weights of positions among bins that are `spacing` apart."""
    offsets = np.asarray(positions, np.int64)[..., None] - spacing * np.arange(n_bins)
    if circular:
        offsets = (offsets + spacing * n_bins // 2) % (spacing * n_bins) - spacing * n_bins // 2
    return np.maximum(spacing - np.abs(offsets), 0)


def joint_histogram(weights, first, second):
    """Return the 2-D histogram of weighted samples, given each sample's `soft_bins` along both axes."""
    return (first.T * weights) @ second


def separable_filter(image, taps):
    """Filter an image with the same taps along its first two axes, with zeros beyond its border."""
    for axis in 0, 1:
        image = ndimage.correlate1d(image, taps, axis, mode="constant")
    return image


def pooled(image, size):
    """Return the sums of an image's squares of `size` × `size` pixels."""
    count = constants.SIDE // size
    return image.reshape(count, size, count, size, *image.shape[2:]).sum(axis=(1, 3))


def middles(plane):
    """Return the sum of the 2 × 2 pixels in the middle of each cell."""
    return plane.reshape(constants.CELLS, 4, constants.CELLS, 4)[:, 1:3, :, 1:3].sum(axis=(1, 3))


def place(mask):
    """Return a mask's centroid, and half the size of a canvas pixel, both in 1/4096 of its own pixels."""
    shape = np.array(mask.shape)
    doubled = 2 * np.argwhere(mask) - (shape - 1)
    area = max(len(doubled), 1)
    offset = divide_toward_zero(32 * doubled.sum(axis=0), area)
    variance = 1024 * int((doubled**2).sum()) // area - int(offset @ offset) + 4096 // 6
    return (32 * shape + offset) * 64, math.isqrt(variance) * 32 // constants.GYRATION


def draw(rgba, center, half_step):
    """Return the (4, SIDE, SIDE) canvas, with the mean color and the coverage under each of its pixels."""
    reach = max(half_step, 2048)
    weights = []
    for size, middle in zip(rgba.shape, center, strict=False):
        centers = middle + (2 * np.arange(constants.SIDE) - (constants.SIDE - 1)) * half_step
        edges = np.clip(4096 * np.arange(size + 1) - centers[:, None], -reach, reach)
        weights.append(np.diff(divide_toward_zero(128 * edges, reach)))
        weights[-1][: constants.MARGIN] = weights[-1][-constants.MARGIN :] = 0
    sums = weights[0] @ rgba.transpose(2, 0, 1).astype(np.int64) @ weights[1].T
    covered = sums[3] // 255
    red, green, blue = (sums[:3] + covered // 2) // np.maximum(covered, 1)
    luma = (77 * red + 150 * green + 29 * blue + 128) // 256
    chroma = (red - green + 256) // 2, (red + green - 2 * blue + 513) // 4
    return np.stack([luma, *chroma, (sums[3] + 32768) // 65536])


def edge_counts(canvas, inside):
    """Return the histograms of edges, shading and coherence, each cell's edge strength, and the strength
    around it.
    """
    gains = np.array([1, constants.CHROMA_GAIN, constants.CHROMA_GAIN, 1])[:, None, None]
    right = gains * [ndimage.sobel(plane, 1) for plane in canvas]
    up = gains * [-ndimage.sobel(plane, 0) for plane in canvas]
    interior = ndimage.minimum_filter(canvas[3], 3) >= INSIDE
    touched = ndimage.maximum_filter(canvas[3], 3) >= INSIDE
    slope = pooled(right[0] * interior, 4), pooled(up[0] * interior, 4)
    chosen = np.where(interior, (right**2 + up**2)[:3].argmax(axis=0), 3)
    right, up = np.choose(chosen, right), np.choose(chosen, up)
    magnitudes = length(right, up) // np.where(interior, 1, constants.CONTOUR_DIVISOR) * touched
    cells = pooled(magnitudes[..., None] * soft_bins(direction(right, up), 8, circular=True), 4)
    cells[[0, -1]] = cells[:, [0, -1]] = 0
    strength = cells.sum(axis=2) // 16
    local = separable_filter(strength, [1, 2, 3, 4, 3, 2, 1]) // 256
    divisors = local + constants.EDGE_DAMPING

    sectors = soft_bins(constants.SECTOR_POSITIONS, 16, circular=True)
    normalized = np.divide(64 * cells, divisors[..., None], dtype=np.float32).astype(np.int64)
    edges = np.einsum(
        "yxr,yxo,yxs->ros", soft_bins(constants.RING_POSITIONS, constants.RINGS), normalized, sectors
    )
    edges = np.stack([np.roll(edges[..., sector], -sector, axis=1) for sector in range(16)], axis=2)

    relative = soft_bins(direction(*slope)[..., None] - 16 * np.arange(16), 4, spacing=64, circular=True)
    rings = soft_bins(constants.SHADING_POSITIONS, constants.SHADING_RINGS)
    shading = np.einsum("yx,yxr,yxsd,yxs->rds", 64 * length(*slope) // divisors, rings, relative, sectors)

    around = (separable_filter(cells, [1, 2, 1]) // 256)[inside]
    doubled = np.arange(8) * np.pi / 4
    unit = np.rint(256 * np.array([np.cos(doubled), np.sin(doubled)])).astype(np.int64)
    resultant, total = length(*unit @ around.T, np.float64) // 256, around.sum(axis=1)
    coherence = joint_histogram(
        1,
        soft_bins(16 * 7 * total // (total + constants.STRENGTH_KNEE), 8),
        soft_bins(16 * 5 * resultant // (total + constants.COHERENCE_DAMPING), 6),
    )
    return {"EDGES": edges, "SHADING": shading, "COHERENCE": coherence}, strength, local


def unit_normals(right, up):
    """Return vectors scaled to a length just under 64."""
    return divide_toward_zero(64 * np.array([right, up]), length(right, up, np.float64) + 1)


def contour_counts(mask, coverage, center, half_step):
    """Return the histograms of a mask's contour: normals, curvatures and chords."""
    blurred = [coverage]
    for scale in range(constants.SCALES):
        taps = np.zeros(4 * 2**scale + 1)
        taps[:: 2**scale] = 1, 4, 6, 4, 1
        blurred.append((separable_filter(blurred[-1], taps) + 128) // 256)

    # The middle of each side of a pixel on the contour, in 1/16 pixel from the canvas's center.
    tops = np.argwhere(np.diff(mask, axis=0, prepend=False, append=False)) * 4096 + (0, 2048)
    lefts = np.argwhere(np.diff(mask, axis=1, prepend=False, append=False)) * 4096 + (2048, 0)
    down_offsets, right_offsets = np.clip(
        divide_toward_zero(8 * (np.vstack([tops, lefts]) - center), half_step), -960, 960
    ).T

    def sample(scale, down=0, right=0):
        """Return 256 times one scale's blurred coverage at the contour's samples, moved by whole pixels."""
        at = [63.5 + down_offsets / 16 + down, 63.5 + right_offsets / 16 + right]
        return np.rint(256 * ndimage.map_coordinates(blurred[scale + 1], at, float, order=1)).astype(np.int64)

    right, up = unit_normals(sample(0, 0, -1) - sample(0, 0, 1), sample(0, 1) - sample(0, -1))
    lengths = 1024 // np.maximum(np.abs(right) + np.abs(up), 64)
    positions = [
        constants.CURVATURE_POSITIONS[scale, (sample(scale) + 64) // 128] for scale in range(constants.SCALES)
    ]
    middle = positions[constants.MIDDLE_SCALE]
    radii = np.minimum(length(down_offsets, right_offsets) * 7 // (2 * constants.GYRATION), 111)
    pairs = [*itertools.pairwise(positions), (radii, middle)]
    curvatures = np.stack(
        [joint_histogram(lengths, soft_bins(first, 8), soft_bins(second, 8)) for first, second in pairs]
    )
    angles = soft_bins(direction(right, up), 16, circular=True)
    normals = joint_histogram(lengths * ((right != 0) | (up != 0)), soft_bins(middle * 4 // 7, 5), angles)

    sums = np.zeros((constants.CELLS, constants.CELLS, 5), np.int64)
    fields = (lengths * np.array([np.ones_like(up), right_offsets, -down_offsets, right, up])).T
    for row in (down_offsets + 1023) // 64, (down_offsets + 1024) // 64:
        for column in (right_offsets + 1023) // 64, (right_offsets + 1024) // 64:
            np.add.at(sums, (row, column), fields)
    chords = chord_counts(sums[sums[..., 0] > 0].T, half_step)
    return {"NORMALS": normals, "CURVATURES": curvatures, "CHORDS": chords}


def chord_counts(sums, half_step):
    """Return the histogram of the chords between all contour elements, given their (`ContourElement`,
    elements) sums.
    """
    weights = np.minimum((sums[0] * 128 // half_step + 1) // 2, constants.MAX_ELEMENT_LENGTH)
    positions = divide_toward_zero(sums[1:3], 8 * sums[0])
    normals = unit_normals(*divide_toward_zero(16 * sums[3:], sums[0]))
    i, j = np.triu_indices(len(weights), 1)
    chords = positions[:, j] - positions[:, i]
    bounds = 64 * (length(*chords) + 1)
    products = np.sort([-(chords * normals[:, i]).sum(axis=0), (chords * normals[:, j]).sum(axis=0)], axis=0)
    low, high = (products + bounds) * constants.CHORD_ANGLE_BINS // (2 * bounds)
    return joint_histogram(
        weights[i] * weights[j],
        soft_bins(constants.LENGTH_POSITIONS[length(*chords)], constants.CHORD_LENGTH_BINS),
        np.eye(constants.CHORD_ANGLE_PAIRS, dtype=np.int64)[high * (high + 1) // 2 + low],
    )


def pattern_counts(canvas):
    """Return the histograms of local ternary patterns, and the plainness."""
    counts = np.zeros(constants.SHAPES["PATTERNS"], np.int64)
    flat_fractions = []
    for set_counts, (plane, straight, diagonal, threshold) in zip(
        counts, constants.PATTERN_SETS, strict=True
    ):
        angles = np.arange(8) * np.pi / 4
        steps = np.rint([np.sin(angles), np.cos(angles)]).astype(int) * np.tile([straight, diagonal], 4)
        around = np.stack([np.roll(canvas, step, axis=(1, 2)) for step in steps.T])
        counted = (canvas[3] >= INSIDE) & (around[:, 3] >= INSIDE).all(axis=0)
        differences = (around[:, plane] - canvas[plane])[:, counted]
        totals = np.abs(differences).sum(axis=0)
        contrasts = np.searchsorted(
            [constants.LOW_CONTRAST, constants.MEDIUM_CONTRAST, constants.HIGH_CONTRAST], totals
        )
        for signed, beyond in zip(
            set_counts, [differences > threshold, differences < -threshold], strict=True
        ):
            is_arc = (beyond != np.roll(beyond, 1, axis=0)).sum(axis=0) <= 2
            np.add.at(signed, (contrasts, np.where(is_arc, beyond.sum(axis=0), 9)), 1)
        flat_fractions.append(constants.PLAIN * (totals == 0).sum() // max(len(totals), 1))
    plainness = np.interp(
        flat_fractions[0], [constants.MIN_FLAT_FRACTION, constants.PLAIN_FLAT_FRACTION], [0, constants.PLAIN]
    )
    return {"PATTERNS": counts, "PLAINNESS": np.array([plainness], np.int64)}


def level(strength):
    """Return the square root of an edge strength as a byte of at most 254."""
    return np.minimum(np.sqrt(strength).astype(np.int64), 254)


def color_counts(canvas, strength):
    """Return the color histogram of the canvas's 2 × 2 blocks, weighted by their cells' edge strength."""
    weights = (
        constants.COLOR_WEIGHTS[level(strength) * (pooled(canvas[3], 4) == 16 * 255)]
        .repeat(2, 0)
        .repeat(2, 1)
    )
    counted = pooled(canvas[3], 2) > 3 * 255
    axes = [
        soft_bins(constants.COLOR_POSITIONS[plane, (pooled(canvas[plane], 2)[counted] + 2) // 4], n_bins)
        for plane, n_bins in enumerate(constants.SHAPES["COLORS"])
    ]
    return {"COLORS": np.einsum("p,pl,pr,py->lry", weights[counted], *axes)}


def canvas_counts(rgba):
    """Return the histograms by name, and the cells' channels, of an RGBA object that is zero outside."""
    mask = rgba[..., 3] > 0
    center, half_step = place(mask)
    canvas = draw(rgba, center, half_step)
    inside = middles(canvas[3]) >= 255
    counts, strength, local = edge_counts(canvas, inside)
    counts |= contour_counts(mask, canvas[3], center, half_step)
    counts |= pattern_counts(canvas) | color_counts(canvas, strength)
    return counts, np.where(inside, [np.minimum(middles(canvas[0]) // 4, 254), level(local)], 255)
