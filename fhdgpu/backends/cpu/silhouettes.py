"""The loops behind Compass's shape features: central moments of a mask, and even samples of a contour.

They have no twin on a GPU.
"""

from collections.abc import Sequence

import numpy as np

from ..data import Batch, offsets_of
from . import simd
from .jit import inner, jit

#: `central_moments` gives the powers from 0 to one less than this, which fill one vector.
N_MOMENT_POWERS = 8
#: A contour is smoothed by the mean of each point and this many neighbors on either side.
_SMOOTHING_REACH = 2
_LANES = 32


def central_moments(masks: Batch) -> np.ndarray:
    """Return Σ (y − ȳ)ʲ (x − x̄)ᵏ over the non-zero pixels of each uint8 mask, as (masks, j, k) float64."""
    moments = np.zeros((len(masks), N_MOMENT_POWERS, N_MOMENT_POWERS))
    heights, widths = masks.shapes.T
    runs = np.empty((int((heights * (widths // 2 + 1)).max()), 3), np.int32)
    power_sums = np.zeros((int(widths.max()) + 1, N_MOMENT_POWERS))
    _sum_moments(masks.values, masks.offsets, masks.shapes, runs, power_sums, moments)
    return moments


@inner
def _list_runs(mask: np.ndarray, height: int, width: int, runs: np.ndarray) -> int:
    """List the row, first column and end of each horizontal run of a flat mask, and return their number."""
    n_runs = 0
    for y in range(height):
        start = -1  # of the run that is open, if one is
        for first in range(0, width + 1, _LANES):
            inside = simd.bits(simd.load_first(mask, y * width + first, _LANES, width - first) != 0)
            inside_to_left = (inside << 1) | (start >= 0)
            changes = (inside ^ inside_to_left) & ((1 << _LANES) - 1)
            while changes:
                x = first + simd.lowest_bit(changes)
                changes &= changes - 1
                if start < 0:
                    start = x
                    continue
                runs[n_runs, 0] = y
                runs[n_runs, 1] = start
                runs[n_runs, 2] = x
                n_runs += 1
                start = -1
    return n_runs


@inner
def _centroid(runs: np.ndarray) -> tuple[float, float]:
    """Return the mean row and the mean column of the pixels in the (row, first column, end) `runs`."""
    area = 0
    row_sum = 0
    doubled_column_sum = 0
    for run in range(len(runs)):
        y, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
        area += stop - start
        row_sum += (stop - start) * y
        doubled_column_sum += (stop - start) * (start + stop - 1)
    return row_sum / max(area, 1), doubled_column_sum / max(2 * area, 1)


@jit
def _sum_moments(
    masks: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    scratch_runs: np.ndarray,
    power_sums: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Add each mask's central moments to `moments`, one horizontal run at a time.

    `power_sums[x, k]` is scratch for the sum of (column − x̄)ᵏ over the columns before x. Its first row is zeros.
    """
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        runs = scratch_runs[: _list_runs(masks[offsets[image] :], height, width, scratch_runs)]
        center_y, center_x = _centroid(runs)
        for x in range(width):
            power = 1.0
            for k in range(N_MOMENT_POWERS):
                power_sums[x + 1, k] = power_sums[x, k] + power
                power *= x - center_x
        for run in range(len(runs)):
            y, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
            terms = simd.load(power_sums, stop * N_MOMENT_POWERS, N_MOMENT_POWERS)
            terms -= simd.load(power_sums, start * N_MOMENT_POWERS, N_MOMENT_POWERS)
            for j in range(N_MOMENT_POWERS):
                at = (image * N_MOMENT_POWERS + j) * N_MOMENT_POWERS
                simd.store(moments, at, simd.load(moments, at, N_MOMENT_POWERS) + terms)
                terms *= y - center_y


def sample_contours(contours: Sequence[np.ndarray], n_samples: int) -> np.ndarray:
    """Smooth each closed contour, and return (contours, `n_samples`) points x + iy at equal steps along it.

    A contour is (points, 2) int32 x and y, with at least two points. Smoothing irons out the staircase of its
    pixels, whose length would depend on the contour's direction.
    """
    sizes = [len(contour) for contour in contours]
    samples = np.empty((len(contours), n_samples), np.complex128)
    smooth = np.empty(max(sizes) + 1, np.complex128)
    lengths = np.empty(len(smooth))
    _sample_contours(np.concatenate(contours), offsets_of(sizes), smooth, lengths, samples)
    return samples


@inner
def _smooth_contour(points: np.ndarray, smooth: np.ndarray, lengths: np.ndarray) -> None:
    """Write a closed contour's moving average to `smooth`, and the arc length up to each point to `lengths`.

    Both get one more entry than there are points, since the contour returns to its start.
    """
    for i in range(len(points) + 1):
        sum_x = 0
        sum_y = 0
        for neighbor in range(i - _SMOOTHING_REACH, i + _SMOOTHING_REACH + 1):
            wrapped = neighbor if 0 <= neighbor < len(points) else neighbor % len(points)
            sum_x += points[wrapped, 0]
            sum_y += points[wrapped, 1]
        smooth[i] = complex(sum_x, sum_y) * (1 / (2 * _SMOOTHING_REACH + 1))
    lengths[0] = 0.0
    for i in range(len(points)):
        step = smooth[i + 1] - smooth[i]
        lengths[i + 1] = lengths[i] + np.sqrt(step.real * step.real + step.imag * step.imag)


@jit
def _sample_contours(
    points: np.ndarray, offsets: np.ndarray, smooth: np.ndarray, lengths: np.ndarray, samples: np.ndarray
) -> None:
    """Fill each row of `samples` by linear interpolation along the smoothed contour that starts at its offset."""
    n_samples = samples.shape[1]
    for contour in range(len(samples)):
        n_points = offsets[contour + 1] - offsets[contour]
        _smooth_contour(points[offsets[contour] : offsets[contour + 1]], smooth, lengths)
        segment = 0
        for sample in range(n_samples):
            length = sample * (lengths[n_points] / n_samples)
            while segment + 1 < n_points and lengths[segment + 1] <= length:
                segment += 1
            fraction = (length - lengths[segment]) / max(lengths[segment + 1] - lengths[segment], 1e-30)
            samples[contour, sample] = smooth[segment] + (smooth[segment + 1] - smooth[segment]) * fraction
