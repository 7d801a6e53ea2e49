"""Difference-of-Gaussians keypoints with 64-bit codes, for images of a few thousand pixels.

This is SIFT's detector (Lowe, 2004) cut down to cost less than decoding a small JPEG file. Coordinates are
continuous: pixel (0, 0) covers the unit square. A keypoint's *frame* is the 2 × 3 affine map from its patch,
which spans -1 to 1 on both axes, into the image.
"""

import math

import numpy as np

from .jit import inline, inner, jit

#: The side of a patch, in samples.
PATCH_SIDE = 8
N_OCTAVES = 3
_STEPS_PER_OCTAVE = 3
N_LEVELS = _STEPS_PER_OCTAVE + 3
#: The widest Gaussian kernel reaches this many pixels to each side.
BLUR_REACH = 7
#: The columns of the scratch table of extrema.
STRENGTH, _OCTAVE, _LEVEL, _X, _Y, _SIGMA, N_EXTREMUM_FIELDS = range(7)

_FIRST_SIGMA = 1.2
_INPUT_SIGMA = 0.5
_MIN_STRENGTH = 0.3  # in gray levels; a page of text is this faint at thumbnail size
_MAX_CURVATURE_RATIO = 12.0  # an extremum that is more elongated lies on an edge, and slides along it
_PATCH_RADIUS = 4.0  # in units of the keypoint's sigma


def _gaussian_kernels() -> np.ndarray:
    """Return, for each level, one half of the kernel that blurs the level before it into that level.

    A *level* is one of the ever more blurred images of an octave, and the input comes before level 0. The result is
    (`N_LEVELS`, `BLUR_REACH` + 1), with the middle tap first. Kernels are cut off at 3 σ.
    """
    sigmas = _FIRST_SIGMA * 2 ** (np.arange(N_LEVELS) / _STEPS_PER_OCTAVE)
    # The variances of successive blurs add up.
    steps = np.sqrt(np.diff(np.square([_INPUT_SIGMA, *sigmas])))[:, None]
    taps = np.arange(BLUR_REACH + 1)
    kernels = np.exp(-0.5 * (taps / steps) ** 2) * (taps <= 3 * steps)
    # The whole kernel has every tap twice but the middle one, which is 1 before this division.
    return (kernels / (2 * kernels.sum(axis=1, keepdims=True) - 1)).astype(np.float32)


_KERNELS = _gaussian_kernels()
#: The coordinates of a patch's samples along each axis: the middles of equal steps from −1 to 1.
_PATCH_AXIS = (2 * np.arange(PATCH_SIDE) + 1) / PATCH_SIDE - 1
#: The samples' weights in a patch's moments. They fall with the radius, to 0 in the corners.
_WINDOW = np.maximum(1.1 - _PATCH_AXIS[:, None] ** 2 - _PATCH_AXIS**2, 0)


@inline
def interpolate(image: np.ndarray, height: int, width: int, x: float, y: float) -> float:
    """Return the bilinear value at a point. Beyond its top-left `height` × `width`, the image repeats its edge."""
    # Pixel centers are at half-integers. Stopping just short of the last one keeps the next pixel in the image.
    x = min(max(x - 0.5, 0.0), width - 1.001)
    y = min(max(y - 0.5, 0.0), height - 1.001)
    column = np.uint32(x)
    row = np.uint32(y)
    right = x - column
    upper = image[row, column] * (1 - right) + image[row, column + 1] * right
    lower = image[row + 1, column] * (1 - right) + image[row + 1, column + 1] * right
    return upper + (lower - upper) * (y - row)


@inner
def _blur(
    source: np.ndarray, target: np.ndarray, height: int, width: int, level: int, line: np.ndarray
) -> None:
    """Blur the top-left `height` × `width` of `source` into `target` with the Gaussian kernel of `level`.

    Each row is blurred vertically into the scratch `line`, and from there horizontally. The edges are repeated.
    """
    kernel = _KERNELS[level]
    reach = BLUR_REACH
    while kernel[reach] == 0:
        reach -= 1
    middle = line[BLUR_REACH:]
    for y in range(height):
        row = source[y]
        for x in range(width):
            middle[x] = kernel[0] * row[x]
        for tap in range(1, reach + 1):
            weight = kernel[tap]
            above = source[max(y - tap, 0)]
            below = source[min(y + tap, height - 1)]
            for x in range(width):
                middle[x] += weight * (above[x] + below[x])
        for tap in range(BLUR_REACH):
            line[tap] = middle[0]
            middle[width + tap] = middle[width - 1]
        row = target[y]
        for x in range(width):
            row[x] = kernel[0] * middle[x]
        for tap in range(1, reach + 1):
            weight = kernel[tap]
            left = line[BLUR_REACH - tap :]
            right = line[BLUR_REACH + tap :]
            for x in range(width):
                row[x] += weight * (left[x] + right[x])


@inline
def _is_extremum(differences: np.ndarray, level: int, y: int, x: int) -> bool:
    """Return whether no neighbor in position or scale is further from zero, on the same side, than this value.

    `differences` is one octave's (levels, height, width) differences of Gaussians.
    """
    value = differences[level, y, x]
    for other_level in (level, level - 1, level + 1):
        for other_y in range(y - 1, y + 2):
            for other_x in range(x - 1, x + 2):
                if (differences[other_level, other_y, other_x] - value) * value > 0:
                    return False
    return True


@inline
def _peak_offset(before: float, peak: float, after: float) -> float:
    """Return where the parabola through three equally spaced values peaks, relative to the middle one."""
    curvature = before + after - 2 * peak
    return 0.5 * (before - after) / curvature if curvature else 0.0


@inner
def _offer_extremum(
    differences: np.ndarray, octave: int, level: int, y: int, x: int, extrema: np.ndarray
) -> float:
    """Replace the weakest row of `extrema` by this extremum, with subpixel position and scale, unless it is an edge.

    Return the strength that the next extremum must exceed.

    `differences` is one octave's (levels, height, width) differences of Gaussians. `extrema` is a fixed-size table of
    the strongest so far, where *strength* is the absolute difference. Position and σ are in the octave's pixels, with
    pixel centers at half-integers.
    """
    plane = differences[level]
    value = plane[y, x]
    xx = plane[y, x - 1] + plane[y, x + 1] - 2 * value
    yy = plane[y - 1, x] + plane[y + 1, x] - 2 * value
    xy = (plane[y + 1, x + 1] + plane[y - 1, x - 1] - plane[y + 1, x - 1] - plane[y - 1, x + 1]) / 4
    # This is Lowe's test on the Hessian: the squared trace over the determinant bounds the ratio of curvatures.
    if (xx + yy) ** 2 * _MAX_CURVATURE_RATIO < (_MAX_CURVATURE_RATIO + 1) ** 2 * (xx * yy - xy * xy):
        extremum = extrema[_weakest(extrema)]
        exact_level = level + _peak_offset(differences[level - 1, y, x], value, differences[level + 1, y, x])
        extremum[STRENGTH] = abs(value)
        extremum[_OCTAVE] = octave
        extremum[_LEVEL] = level
        extremum[_X] = x + 0.5 + _peak_offset(plane[y, x - 1], value, plane[y, x + 1])
        extremum[_Y] = y + 0.5 + _peak_offset(plane[y - 1, x], value, plane[y + 1, x])
        extremum[_SIGMA] = _FIRST_SIGMA * 2 ** (exact_level / _STEPS_PER_OCTAVE)
    return max(extrema[_weakest(extrema), STRENGTH], _MIN_STRENGTH)


@inline
def _weakest(extrema: np.ndarray) -> int:
    """Return the row of `extrema` that has the least strength."""
    weakest = 0
    for i in range(len(extrema)):
        if extrema[i, STRENGTH] < extrema[weakest, STRENGTH]:
            weakest = i
    return weakest


@inner
def _find_extrema(
    differences: np.ndarray, octave: int, height: int, width: int, extrema: np.ndarray, flags: np.ndarray
) -> None:
    """Scan one octave's differences of Gaussians, and keep its strongest extrema in `extrema`. `flags` is scratch.

    `differences` is (levels, rows, columns), of which the octave fills the top-left `height` × `width`. An extremum's
    *strength* is its absolute value. To enter the fixed-size table, it must beat the weakest row and `_MIN_STRENGTH`.
    """
    threshold = np.float32(max(extrema[_weakest(extrema), STRENGTH], _MIN_STRENGTH))
    for level in range(1, _STEPS_PER_OCTAVE + 1):
        for y in range(1, height - 1):
            # A loop without branches first rules out most pixels by their four nearest neighbors.
            left = differences[level, y]
            middle = left[1:]
            right = left[2:]
            above = differences[level, y - 1][1:]
            below = differences[level, y + 1][1:]
            for x in range(width - 2):
                value = middle[x]
                highest = max(max(left[x], right[x]), max(above[x], below[x]))
                lowest = min(min(left[x], right[x]), min(above[x], below[x]))
                flags[x] = (value > max(highest, threshold)) | (value < min(lowest, -threshold))
            for x in range(width - 2):
                if flags[x] and abs(middle[x]) > threshold and _is_extremum(differences, level, y, x + 1):
                    threshold = np.float32(_offer_extremum(differences, octave, level, y, x + 1, extrema))


@inner
def _sample_patch(image: np.ndarray, height: int, width: int, frame: np.ndarray, patch: np.ndarray) -> None:
    """Fill `patch` with bilinear samples of the image's top-left `height` × `width`, on the grid of a frame.

    The *frame* is a 2 × 3 affine map into the image from the patch's coordinates, which span −1 to 1.
    """
    for row in range(PATCH_SIDE):
        for column in range(PATCH_SIDE):
            x = frame[0, 0] * _PATCH_AXIS[column] + frame[0, 1] * _PATCH_AXIS[row] + frame[0, 2]
            y = frame[1, 0] * _PATCH_AXIS[column] + frame[1, 1] * _PATCH_AXIS[row] + frame[1, 2]
            patch[row, column] = interpolate(image, height, width, x, y)


@inline
def _moments(patch: np.ndarray) -> tuple[float, float, float]:
    """Return the patch's windowed moments in x, in y, and in x times y.

    Each is a sum of the samples times those coordinates, which span −1 to 1, under a weight that falls with the
    radius.
    """
    along_x = along_y = mixed = 0.0
    for row in range(PATCH_SIDE):
        for column in range(PATCH_SIDE):
            value = patch[row, column] * _WINDOW[row, column]
            along_x += value * _PATCH_AXIS[column]
            along_y += value * _PATCH_AXIS[row]
            mixed += value * _PATCH_AXIS[column] * _PATCH_AXIS[row]
    return along_x, along_y, mixed


@inline
def _set_axes(frame: np.ndarray, x: float, y: float, handedness: float) -> None:
    """Make (x, y) the frame's first axis. The second is perpendicular, and reversed if `handedness` is -1.

    A *frame* is a 2 × 3 matrix whose columns are a patch's two axes and its center, in the image.
    """
    frame[0, 0] = x
    frame[1, 0] = y
    frame[0, 1] = -y * handedness
    frame[1, 1] = x * handedness


@inner
def _encode(patch: np.ndarray, projection: np.ndarray, sums: np.ndarray) -> int:
    """Return a patch's 64-bit code, whose bits are the signs of its 64 projections. `sums` is scratch.

    `projection` holds 64 random hyperplanes as (`PATCH_SIDE`, `PATCH_SIDE`, 64). As in SimHash, similar patches get
    codes that differ in few bits. The first sample is subtracted from all, so a flat patch gets exactly the code 0.
    """
    for bit in range(64):
        sums[bit] = 0
    for row in range(PATCH_SIDE):
        for column in range(PATCH_SIDE):
            value = patch[row, column] - patch[0, 0]
            weights = projection[row, column]
            for bit in range(64):
                sums[bit] += value * weights[bit]
    code = np.uint64(0)
    for bit in range(64):
        code |= np.uint64(sums[bit] > 0) << np.uint64(bit)
    return code


@inner
def _orient(
    image: np.ndarray, height: int, width: int, radius: float, frame: np.ndarray, patch: np.ndarray
) -> None:
    """Rotate and mirror a frame by its patch's moments, so that a rotated or mirrored image gives the same patch.

    A *frame* is a 2 × 3 matrix whose columns are a patch's two axes and its center, in the image's top-left `height`
    × `width`. The center is given. The axes are written with the length `radius`: the first points toward the patch's
    brighter side, and the second is flipped if the moment in x times y is negative. `patch` is left sampled in the
    frame.
    """
    _set_axes(frame, radius, 0.0, 1.0)
    _sample_patch(image, height, width, frame, patch)
    along_x, along_y, _ = _moments(patch)
    angle = math.atan2(along_y, along_x)
    _set_axes(frame, radius * math.cos(angle), radius * math.sin(angle), 1.0)
    _sample_patch(image, height, width, frame, patch)
    if _moments(patch)[2] < 0:
        _set_axes(frame, frame[0, 0], frame[1, 0], -1.0)
        _sample_patch(image, height, width, frame, patch)


@inner
def _describe_whole(
    image: np.ndarray,
    projection: np.ndarray,
    patch: np.ndarray,
    sums: np.ndarray,
    size: tuple[int, int],
    frames: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Write the first two frames and codes, which describe the whole image.

    A *frame* is a 2 × 3 matrix whose columns are a patch's two axes and its center, and a *code* is the patch's
    64-bit hash under `projection`. The first is for the image as it is. The second is for a canonical pose, which is
    the same after any mirroring or rotation by a multiple of 90°.

    `image` holds, at its top left, a half-size copy of an image whose height and width are `size`. The frames start
    as zeros, and end in full-size pixels. `patch` and `sums` are scratch.
    """
    height, width = size
    # The center and the axes' lengths are half of the half-size image.
    for frame in (frames[0], frames[1]):
        frame[0, 0] = frame[0, 2] = width / 4
        frame[1, 1] = frame[1, 2] = height / 4
    _sample_patch(image, height // 2, width // 2, frames[0], patch)
    codes[0] = _encode(patch, projection, sums)

    # In the canonical pose both first moments are positive, and the one along x is the larger.
    along_x, along_y, _ = _moments(patch)
    frame = frames[1]
    frame[0, 0] = math.copysign(frame[0, 0], along_x)
    frame[1, 1] = math.copysign(frame[1, 1], along_y)
    if abs(along_y) > abs(along_x):
        frame[0, 0], frame[0, 1] = 0, frame[0, 0]
        frame[1, 0], frame[1, 1] = frame[1, 1], 0
    _sample_patch(image, height // 2, width // 2, frame, patch)
    codes[1] = _encode(patch, projection, sums)
    _scale_frame(frames[0], 2)
    _scale_frame(frames[1], 2)


@inline
def _scale_frame(frame: np.ndarray, factor: int) -> None:
    """Multiply a frame by `factor` in place, which converts it from an octave's pixels to the image's."""
    for row in range(2):
        for column in range(3):
            frame[row, column] *= factor


#: The first features of every image describe it whole. Keypoints follow.
N_WHOLE_FEATURES = 2


@jit
def describe_keypoints(
    image: np.ndarray,  # (height, width) uint8; both are multiples of 4, and at least 8
    projection: np.ndarray,  # (PATCH_SIDE, PATCH_SIDE, 64) float32
    pyramid: np.ndarray,  # (N_OCTAVES + 1, N_LEVELS, height, width) float32 scratch
    line: np.ndarray,  # (max(width, 64) + 2 * BLUR_REACH,) float32 scratch
    patch: np.ndarray,  # (PATCH_SIDE, PATCH_SIDE) float32 scratch
    extrema: np.ndarray,  # (features - N_WHOLE_FEATURES, N_EXTREMUM_FIELDS) float32 zeros
    frames: np.ndarray,  # (features, 2, 3) float32 zeros
    codes: np.ndarray,  # (features,) uint64 zeros
) -> None:
    """Write the frames and codes of an image's strongest keypoints. Unused rows keep the code 0.

    Keypoints are extrema of differences of Gaussians, as in SIFT. A *frame* is a 2 × 3 matrix whose columns are the
    two axes and the center of the patch around one, in pixels. A *code* has a bit for the sign of the patch's product
    with each hyperplane of `projection`. The first `N_WHOLE_FEATURES` rows describe the whole image instead.

    An *octave* is the image at one size, half that of the last, and its *levels* are ever more blurred. Each fills
    the top left of its planes in `pyramid`, whose extra octave holds the current differences between levels.
    """
    # Each octave starts from a halved level of the one before, and is searched for extrema as soon as it is blurred.
    differences = pyramid[N_OCTAVES]
    for octave in range(N_OCTAVES):
        height = image.shape[0] >> octave
        width = image.shape[1] >> octave
        levels = pyramid[octave]
        if octave == 0:
            for y in range(height):
                for x in range(width):
                    levels[1, y, x] = image[y, x]
            _blur(levels[1], levels[0], height, width, 0, line)
        else:
            # This level has twice the blur of level 0, so halving it gives the next octave's level 0.
            finer = pyramid[octave - 1, _STEPS_PER_OCTAVE]
            for y in range(height):
                for x in range(width):
                    upper = finer[2 * y, 2 * x] + finer[2 * y, 2 * x + 1]
                    lower = finer[2 * y + 1, 2 * x] + finer[2 * y + 1, 2 * x + 1]
                    levels[0, y, x] = (upper + lower) / 4
        for level in range(1, N_LEVELS):
            _blur(levels[level - 1], levels[level], height, width, level, line)
            for y in range(height):
                for x in range(width):
                    differences[level - 1, y, x] = levels[level, y, x] - levels[level - 1, y, x]
        _find_extrema(differences, octave, height, width, extrema, line)

    _describe_whole(pyramid[1, 0], projection, patch, line, image.shape, frames, codes)
    # Each extremum becomes an oriented frame, whose patch is sampled from the level just below its own.
    for i in range(len(extrema)):
        extremum = extrema[i]
        if extremum[STRENGTH] == 0:
            continue
        octave = int(extremum[_OCTAVE])
        frame = frames[N_WHOLE_FEATURES + i]
        frame[0, 2] = extremum[_X]
        frame[1, 2] = extremum[_Y]
        blurred = pyramid[octave, int(extremum[_LEVEL]) - 1]
        radius = _PATCH_RADIUS * extremum[_SIGMA]
        _orient(blurred, image.shape[0] >> octave, image.shape[1] >> octave, radius, frame, patch)
        codes[N_WHOLE_FEATURES + i] = _encode(patch, projection, line)
        _scale_frame(frame, 1 << octave)
