"""Fitting a model of the background to the ring of pixels around an image. Twin of background_models.cu."""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime.cpu.jit import inline, inner
from fhdgpu.runtime.cpu.stack import local_zeros

from . import (
    CORNER_MEDIAN_RANK,
    CORNER_REACH,
    FIRST_OUTLIER,
    LIGHT_MARGIN,
    MIN_TOLERANCE,
    NEARLY_ALL,
    NEARLY_HALF,
    RING_RADIUS_SQUARED,
    RING_SAMPLES,
    RING_U,
    RING_V,
    SAME_TONE,
    SAMPLES_PER_SIDE,
    SECOND_OUTLIER,
    THIRD_OUTLIER,
    THREE_CORNERS,
    THREE_SIDES,
    ModelField,
)

# Selections of the ring's samples. As globals they are read-only, so all calls share one compiled signature.
WHOLE_RING = np.ones(RING_SAMPLES, bool)
AT_CORNER = np.abs(RING_U) + np.abs(RING_V) >= CORNER_REACH

#: The model's four terms at each sample, in 1/4096. Over the ring they are orthogonal.
_TERMS = np.stack(
    [np.full(RING_SAMPLES, 4096), 64 * RING_U, 64 * RING_V, RING_U**2 + RING_V**2 - RING_RADIUS_SQUARED]
)
_SQUARED_NORMS = (_TERMS**2).sum(axis=1)


class _Ring(NamedTuple):
    """Scratch space with a column for each of the ring's samples."""

    colors: np.ndarray  # (3, samples) int64 RGB
    expected: np.ndarray  # (3, samples): the background's color there, as far as it is known
    values: np.ndarray  # (samples,): any one number, such as a residual


@inline
def ring_position(height: int, width: int, inset: int, sample: int) -> tuple[int, int]:
    """Return the row and column of one sample of a ring that lies `inset` pixels inside an image's border."""
    # `RING_V` and `RING_U` run from −64 to 64 across the image. The second 64 rounds the division.
    row = inset + ((height - 1 - 2 * inset) * (RING_V[sample] + 64) + 64) // 128
    column = inset + ((width - 1 - 2 * inset) * (RING_U[sample] + 64) + 64) // 128
    return row, column


@inner
def count_at_most(values: np.ndarray, threshold: int, selected: np.ndarray) -> int:
    """Return how many of the `selected` samples of the ring have a value of at most `threshold`."""
    count = 0
    for i in range(RING_SAMPLES):
        count += (values[i] <= threshold) & selected[i]
    return count


@inner
def order_statistic(values: np.ndarray, rank: int, selected: np.ndarray) -> int:
    """Return the value that has `rank` others before it among the ring's `selected` samples, but at most 255.

    It is found by binary search, from the highest bit to the lowest.
    """
    found = 0
    for bit in range(7, -1, -1):
        candidate = found + (1 << bit)
        if count_at_most(values, candidate - 1, selected) <= rank:
            found = candidate
    return found


@inline
def _difference(a: np.ndarray, i: int, b: np.ndarray, j: int) -> int:
    """Return the greatest difference in any channel between the columns i and j of two (3, samples) arrays."""
    return max(abs(a[0, i] - b[0, j]), abs(a[1, i] - b[1, j]), abs(a[2, i] - b[2, j]))


@inner
def _update_residuals(ring: _Ring) -> None:
    """Set `ring.values` to each sample's difference from the color that is expected there."""
    for i in range(RING_SAMPLES):
        ring.values[i] = _difference(ring.colors, i, ring.expected, i)


@inner
def _read_ring(rgb: np.ndarray, height: int, width: int, inset: int, colors: np.ndarray) -> None:
    """Copy the colors of the ring that lies `inset` pixels inside the border from an image's flat RGB."""
    for i in range(RING_SAMPLES):
        y, x = ring_position(height, width, inset, i)
        for channel in range(3):
            colors[channel, i] = rgb[3 * (y * width + x) + channel]


@inner
def _try_flat_color(ring: _Ring, rank: int, selected: np.ndarray) -> int:
    """Expect everywhere the color that has this rank in each channel among the `selected` samples.

    Leaves the residuals in `ring.values`, and returns how many of the selected samples match the color.

    The `ring` holds sample pixels from around the image's border. A residual is the greatest difference in any
    channel, and up to `SAME_TONE` it is a match.
    """
    for channel in range(3):
        level = order_statistic(ring.colors[channel], rank, selected)
        for i in range(RING_SAMPLES):
            ring.expected[channel, i] = level
    _update_residuals(ring)
    return count_at_most(ring.values, np.int64(SAME_TONE), selected)


@inner
def _guess_flat_color(ring: _Ring) -> None:
    """Set `ring.expected` to a first guess at the background's color, and `ring.values` to the residuals.

    The guess is the corners' median, since a large object may cover all of the ring but them. If the corners disagree,
    as when a ruler along one edge covers two, it is the whole ring's median, provided that three sides match it.
    """
    corner_rank = np.int64(CORNER_MEDIAN_RANK)
    if _try_flat_color(ring, corner_rank, AT_CORNER) >= THREE_CORNERS:
        return
    if _try_flat_color(ring, np.int64(RING_SAMPLES // 2), WHOLE_RING) < THREE_SIDES:
        _try_flat_color(ring, corner_rank, AT_CORNER)


@inline
def _is_colored(red: int, green: int, blue: int) -> bool:
    """Return whether a color is far enough from gray to have a reliable hue."""
    brightest = max(red, green, blue)
    chroma = brightest - min(red, green, blue)
    return chroma >= 32 and 4 * chroma >= brightest


@inner
def _frame_width(rgb: np.ndarray, height: int, width: int, ring: _Ring) -> int:
    """Return how many pixels to skip at the border to get past a thin frame or bands of another color, or 0.

    `rgb` is the flat image. It is judged on two *rings* of 64 sample pixels: one on its border, and one a twentieth
    of its shorter side further in, which is also the width that is returned. `ring` is scratch.
    """
    colors, expected, differences = ring
    # Find the background's color on a ring that lies inside any thin frame. Plain samples are within 40 levels of it.
    inset = min(height, width) // 20
    _read_ring(rgb, height, width, inset, colors)
    _guess_flat_color(ring)
    n_plain = count_at_most(differences, np.int64(40), WHOLE_RING)

    # A side of the border is a band if nearly all of it has one color, over 32 levels from the background's.
    _read_ring(rgb, height, width, inset=np.int64(0), colors=colors)
    n_bands = 0
    n_light_bands = 0
    for first in range(0, RING_SAMPLES, SAMPLES_PER_SIDE):
        middle = first + SAMPLES_PER_SIDE // 2
        n_alike = 0
        for i in range(first, first + SAMPLES_PER_SIDE):
            n_alike += _difference(colors, i, colors, middle) <= SAME_TONE
        if n_alike >= SAMPLES_PER_SIDE - 2 and _difference(colors, middle, expected, middle) > 32:
            n_bands += 1
            n_light_bands += min(colors[0, middle], colors[1, middle], colors[2, middle]) >= LIGHT_MARGIN

    if n_light_bands == 4 and _is_colored(expected[0, 0], expected[1, 0], expected[2, 0]):
        return 0  # This is a colored box with a white margin.
    # Fewer bands than a whole frame count only if nearly all of the inner ring is plain.
    is_framed = (n_bands == 4 and n_plain >= 48) or (n_bands > 0 and n_plain >= 60)
    return inset if is_framed else 0


@inner
def _refit(ring: _Ring, outlier_threshold: int, model: np.ndarray) -> None:
    """Fit the model of the background's color by least squares, with the expected colors in the place of outliers.

    `ring` holds sample pixels from around the image's border. Each channel is a sum of four `_TERMS`: a constant, a
    slope along x, one along y, and a vignette, which is quadratic in the radius. `model[3 * term + channel]` gets the
    coefficient, in 16ths of a level. `ring.values` holds the residuals of the last fit, and those over
    `outlier_threshold` mark the outliers. They and `ring.expected` are updated.
    """
    colors, expected, residuals = ring
    for channel in range(3):
        # The terms are orthogonal, so each coefficient is a projection. 65536 is 4096 times the model's 16ths.
        for term in range(4):
            projection = 0
            for i in range(RING_SAMPLES):
                trusted = colors[channel, i] if residuals[i] <= outlier_threshold else expected[channel, i]
                projection += trusted * _TERMS[term, i]
            model[3 * term + channel] = np.rint(projection * 65536.0 / _SQUARED_NORMS[term])
        for i in range(RING_SAMPLES):
            level = 0
            for term in range(4):
                level += model[3 * term + channel] * _TERMS[term, i]
            expected[channel, i] = np.rint(level / 65536.0)
    _update_residuals(ring)


@inner
def _shares_hue(rgb: np.ndarray, height: int, width: int, background: tuple[int, ...], ring: _Ring) -> bool:
    """Return whether a quarter of a small ring around the image's middle is a darker or lighter `background` color."""
    _read_ring(rgb, height, width, 3 * min(height, width) // 8, ring.colors)
    background_sum = background[0] + background[1] + background[2]
    n_alike = 0
    for i in range(RING_SAMPLES):
        own_sum = ring.colors[0, i] + ring.colors[1, i] + ring.colors[2, i]
        # This is the greatest difference at the background's brightness, times `own_sum`.
        error = 0
        for channel in range(3):
            error = max(error, abs(ring.colors[channel, i] * background_sum - background[channel] * own_sum))
        n_alike += error < MIN_TOLERANCE * own_sum and abs(own_sum - background_sum) > 2 * SAME_TONE
    return 4 * n_alike >= RING_SAMPLES


@inner
def fit_background(rgb: np.ndarray, height: int, width: int, may_be_framed: bool, model: np.ndarray) -> None:
    """Fit a plane and a vignette to the border of an image's flat RGB, and write the `ModelField`s to `model`.

    The fit uses the *ring*, a set of sample pixels around the border. It starts from one flat color, and is repeated
    with ever stricter thresholds for outliers. Coefficients are in 16ths of a level. With `may_be_framed`, a thin band
    of another color around the image is skipped first.
    """
    arrays = local_zeros((7, RING_SAMPLES), np.int64)
    ring = _Ring(colors=arrays[0:3], expected=arrays[3:6], values=arrays[6])
    frame = _frame_width(rgb, height, width, ring) if may_be_framed else 0
    _read_ring(rgb, height, width, frame, ring.colors)
    _guess_flat_color(ring)
    red, green, blue = ring.expected[0, 0], ring.expected[1, 0], ring.expected[2, 0]
    nearly_half = np.int64(NEARLY_HALF)
    flat_error = order_statistic(ring.values, nearly_half, WHOLE_RING)
    for outlier_threshold in (FIRST_OUTLIER, SECOND_OUTLIER, THIRD_OUTLIER):
        _refit(ring, outlier_threshold, model)
    fitted_error = order_statistic(ring.values, nearly_half, WHOLE_RING)
    # A dark object along the border bends the fit. The flat color wins if it suits nearly half of the ring as well.
    if flat_error <= max(fitted_error, 4):
        for field in range(ModelField.FRAME_WIDTH.value):
            model[field] = 0
        for channel, level in enumerate((red, green, blue)):
            model[ModelField.MEAN.value + channel] = 16 * level
    model[ModelField.FRAME_WIDTH.value] = frame
    is_colored = _is_colored(red, green, blue)
    # Judging by hue would lose an object of the same hue. Unless there are folds, color and edges can decide instead.
    has_folds = count_at_most(ring.values, np.int64(MIN_TOLERANCE), WHOLE_RING) < NEARLY_ALL
    model[ModelField.IS_COLORED.value] = is_colored
    model[ModelField.BY_HUE.value] = is_colored and (
        has_folds or not _shares_hue(rgb, height, width, (red, green, blue), ring)
    )
