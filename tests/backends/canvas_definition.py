"""The canvas and its histograms in plain NumPy, as docs/method.md defines them."""

import itertools
import math

import numpy as np
from scipy import ndimage

from fhdgpu.backends import canvas as c

INSIDE = c.HALF_COVERED


def divided(a, b):
    """Integer division toward zero."""
    return np.sign(a) * (np.abs(a) // b)


def length(right, up, dtype=np.float32):
    return np.sqrt(np.asarray(right**2 + up**2, dtype)).astype(np.int64)


def direction(right, up):
    low, high = np.sort(np.abs([right, up]), axis=0)
    slope = 256 * low // np.maximum(high, 1)
    angle = (slope * (345 * 256 - 89 * slope) + 2**18) // 2**19
    angle = np.where(np.abs(up) > np.abs(right), 64 - angle, angle)
    angle = np.where(right < 0, 128 - angle, angle)
    return np.where(up < 0, -angle, angle) % 256


def shares(positions, n_bins, spacing=16, circular=False):
    """(..., n_bins): a triangle around each position."""
    apart = np.asarray(positions, np.int64)[..., None] - spacing * np.arange(n_bins)
    if circular:
        apart = (apart + spacing * n_bins // 2) % (spacing * n_bins) - spacing * n_bins // 2
    return np.maximum(spacing - np.abs(apart), 0)


def joint(weights, first, second):
    return (first.T * weights) @ second


def separable(image, taps):
    for axis in 0, 1:
        image = ndimage.correlate1d(image, taps, axis, mode="constant")
    return image


def pooled(image, size):
    count = c.SIDE // size
    return image.reshape(count, size, count, size, *image.shape[2:]).sum(axis=(1, 3))


def middles(plane):
    return plane.reshape(c.CELLS, 4, c.CELLS, 4)[:, 1:3, :, 1:3].sum(axis=(1, 3))


def place(mask):
    """The centroid and half a canvas pixel, in 1/4096 pixel."""
    shape = np.array(mask.shape)
    doubled = 2 * np.argwhere(mask) - (shape - 1)
    area = max(len(doubled), 1)
    offset = divided(32 * doubled.sum(axis=0), area)
    variance = 1024 * int((doubled**2).sum()) // area - int(offset @ offset) + 4096 // 6
    return (32 * shape + offset) * 64, math.isqrt(variance) * 32 // c.GYRATION


def draw(rgba, center, half_step):
    """(4, SIDE, SIDE): the mean color and the coverage under each pixel of the canvas."""
    reach = max(half_step, 2048)
    weights = []
    for size, middle in zip(rgba.shape, center, strict=False):
        centers = middle + (2 * np.arange(c.SIDE) - (c.SIDE - 1)) * half_step
        edges = np.clip(4096 * np.arange(size + 1) - centers[:, None], -reach, reach)
        weights.append(np.diff(divided(128 * edges, reach)))
        weights[-1][: c.MARGIN] = weights[-1][-c.MARGIN :] = 0
    sums = weights[0] @ rgba.transpose(2, 0, 1).astype(np.int64) @ weights[1].T
    covered = sums[3] // 255
    red, green, blue = (sums[:3] + covered // 2) // np.maximum(covered, 1)
    luma = (77 * red + 150 * green + 29 * blue + 128) // 256
    chroma = (red - green + 256) // 2, (red + green - 2 * blue + 513) // 4
    return np.stack([luma, *chroma, (sums[3] + 32768) // 65536])


def edge_counts(canvas, inside):
    """The counts, each cell's own strength, and the local strength."""
    gains = np.array([1, c.CHROMA_GAIN, c.CHROMA_GAIN, 1])[:, None, None]
    right = gains * [ndimage.sobel(plane, 1) for plane in canvas]
    up = gains * [-ndimage.sobel(plane, 0) for plane in canvas]
    interior = ndimage.minimum_filter(canvas[3], 3) >= INSIDE
    touched = ndimage.maximum_filter(canvas[3], 3) >= INSIDE
    slope = pooled(right[0] * interior, 4), pooled(up[0] * interior, 4)
    chosen = np.where(interior, (right**2 + up**2)[:3].argmax(axis=0), 3)
    right, up = np.choose(chosen, right), np.choose(chosen, up)
    magnitudes = length(right, up) // np.where(interior, 1, c.CONTOUR_DIVISOR) * touched
    cells = pooled(magnitudes[..., None] * shares(direction(right, up), 8, circular=True), 4)
    cells[[0, -1]] = cells[:, [0, -1]] = 0
    strength = cells.sum(axis=2) // 16
    local = separable(strength, [1, 2, 3, 4, 3, 2, 1]) // 256
    divisors = local + c.EDGE_DAMPING

    sectors = shares(c.SECTOR_POSITIONS, 16, circular=True)
    normalized = np.divide(64 * cells, divisors[..., None], dtype=np.float32).astype(np.int64)
    edges = np.einsum("yxr,yxo,yxs->ros", shares(c.RING_POSITIONS, c.RINGS), normalized, sectors)
    edges = np.stack([np.roll(edges[..., sector], -sector, axis=1) for sector in range(16)], axis=2)

    relative = shares(direction(*slope)[..., None] - 16 * np.arange(16), 4, spacing=64, circular=True)
    rings = shares(c.SHADING_POSITIONS, c.SHADING_RINGS)
    shading = np.einsum("yx,yxr,yxsd,yxs->rds", 64 * length(*slope) // divisors, rings, relative, sectors)

    around = (separable(cells, [1, 2, 1]) // 256)[inside]
    doubled = np.arange(8) * np.pi / 4
    unit = np.rint(256 * np.array([np.cos(doubled), np.sin(doubled)])).astype(np.int64)
    resultant, total = length(*unit @ around.T, np.float64) // 256, around.sum(axis=1)
    coherence = joint(
        1,
        shares(16 * 7 * total // (total + c.STRENGTH_KNEE), 8),
        shares(16 * 5 * resultant // (total + c.COHERENCE_DAMPING), 6),
    )
    return {"EDGES": edges, "SHADING": shading, "COHERENCE": coherence}, strength, local


def unit_normals(right, up):
    return divided(64 * np.array([right, up]), length(right, up, np.float64) + 1)


def outline_counts(mask, coverage, center, half_step):
    blurred = [coverage]
    for scale in range(c.SCALES):
        taps = np.zeros(4 * 2**scale + 1)
        taps[:: 2**scale] = 1, 4, 6, 4, 1
        blurred.append((separable(blurred[-1], taps) + 128) // 256)

    # The middle of each side of a pixel on the outline, in 1/16 pixel from the canvas's center.
    tops = np.argwhere(np.diff(mask, axis=0, prepend=False, append=False)) * 4096 + (0, 2048)
    lefts = np.argwhere(np.diff(mask, axis=1, prepend=False, append=False)) * 4096 + (2048, 0)
    below, beside = np.clip(divided(8 * (np.vstack([tops, lefts]) - center), half_step), -960, 960).T

    def sample(scale, down=0, right=0):
        at = [63.5 + below / 16 + down, 63.5 + beside / 16 + right]
        return np.rint(256 * ndimage.map_coordinates(blurred[scale + 1], at, float, order=1)).astype(np.int64)

    right, up = unit_normals(sample(0, 0, -1) - sample(0, 0, 1), sample(0, 1) - sample(0, -1))
    lengths = 1024 // np.maximum(np.abs(right) + np.abs(up), 64)
    positions = [c.CURVATURE_POSITIONS[scale, (sample(scale) + 64) // 128] for scale in range(c.SCALES)]
    middle = positions[c.MIDDLE_SCALE]
    radii = np.minimum(length(below, beside) * 7 // (2 * c.GYRATION), 111)
    pairs = [*itertools.pairwise(positions), (radii, middle)]
    curvatures = np.stack([joint(lengths, shares(first, 8), shares(second, 8)) for first, second in pairs])
    angles = shares(direction(right, up), 16, circular=True)
    normals = joint(lengths * ((right != 0) | (up != 0)), shares(middle * 4 // 7, 5), angles)

    sums = np.zeros((c.CELLS, c.CELLS, 5), np.int64)
    fields = (lengths * np.array([np.ones_like(up), beside, -below, right, up])).T
    for row in (below + 1023) // 64, (below + 1024) // 64:
        for column in (beside + 1023) // 64, (beside + 1024) // 64:
            np.add.at(sums, (row, column), fields)
    chords = chord_counts(sums[sums[..., 0] > 0].T, half_step)
    return {"NORMALS": normals, "CURVATURES": curvatures, "CHORDS": chords}


def chord_counts(sums, half_step):
    weights = np.minimum((sums[0] * 128 // half_step + 1) // 2, c.MAX_ELEMENT_LENGTH)
    places = divided(sums[1:3], 8 * sums[0])
    normals = unit_normals(*divided(16 * sums[3:], sums[0]))
    i, j = np.triu_indices(len(weights), 1)
    chords = places[:, j] - places[:, i]
    most = 64 * (length(*chords) + 1)
    products = np.sort([-(chords * normals[:, i]).sum(axis=0), (chords * normals[:, j]).sum(axis=0)], axis=0)
    low, high = (products + most) * c.CHORD_ANGLE_BINS // (2 * most)
    return joint(
        weights[i] * weights[j],
        shares(c.LENGTH_POSITIONS[length(*chords)], c.CHORD_LENGTH_BINS),
        np.eye(c.CHORD_ANGLE_PAIRS, dtype=np.int64)[high * (high + 1) // 2 + low],
    )


def pattern_counts(canvas):
    counts = np.zeros(c.SHAPES["PATTERNS"], np.int64)
    flat_shares = []
    for own, (plane, straight, diagonal, threshold) in zip(counts, c.PATTERN_SETS, strict=True):
        angles = np.arange(8) * np.pi / 4
        steps = np.rint([np.sin(angles), np.cos(angles)]).astype(int) * np.tile([straight, diagonal], 4)
        around = np.stack([np.roll(canvas, step, axis=(1, 2)) for step in steps.T])
        counted = (canvas[3] >= INSIDE) & (around[:, 3] >= INSIDE).all(axis=0)
        differences = (around[:, plane] - canvas[plane])[:, counted]
        totals = np.abs(differences).sum(axis=0)
        contrasts = np.searchsorted([c.LOW_CONTRAST, c.MEDIUM_CONTRAST, c.HIGH_CONTRAST], totals)
        for signed, beyond in zip(own, [differences > threshold, differences < -threshold], strict=True):
            is_arc = (beyond != np.roll(beyond, 1, axis=0)).sum(axis=0) <= 2
            np.add.at(signed, (contrasts, np.where(is_arc, beyond.sum(axis=0), 9)), 1)
        flat_shares.append(c.PLAIN * (totals == 0).sum() // max(len(totals), 1))
    plainness = np.interp(flat_shares[0], [c.MIN_FLAT_FRACTION, c.PLAIN_FLAT_FRACTION], [0, c.PLAIN])
    return {"PATTERNS": counts, "PLAINNESS": np.array([plainness], np.int64)}


def level(strength):
    return np.minimum(np.sqrt(strength).astype(np.int64), 254)


def color_counts(canvas, strength):
    weights = c.COLOR_WEIGHTS[level(strength) * (pooled(canvas[3], 4) == 16 * 255)].repeat(2, 0).repeat(2, 1)
    counted = pooled(canvas[3], 2) > 3 * 255
    axes = [
        shares(c.COLOR_POSITIONS[plane, (pooled(canvas[plane], 2)[counted] + 2) // 4], n_bins)
        for plane, n_bins in enumerate(c.SHAPES["COLORS"])
    ]
    return {"COLORS": np.einsum("p,pl,pr,py->lry", weights[counted], *axes)}


def canvas_counts(rgba):
    """The histograms by name, and the cells' channels, for an object that is zero outside."""
    mask = rgba[..., 3] > 0
    center, half_step = place(mask)
    canvas = draw(rgba, center, half_step)
    inside = middles(canvas[3]) >= 255
    counts, strength, local = edge_counts(canvas, inside)
    counts |= outline_counts(mask, canvas[3], center, half_step)
    counts |= pattern_counts(canvas) | color_counts(canvas, strength)
    return counts, np.where(inside, [np.minimum(middles(canvas[0]) // 4, 254), level(local)], 255)
