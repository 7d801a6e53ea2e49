"""The loops behind Compass's shape features: central moments, smoothed masks, and even samples of a contour.

They have no twin on a GPU.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data import Batch, offsets_of
from . import simd
from .jit import inline, inner, jit

#: `central_moments` gives the powers from 0 to one less than this, which fill one vector.
N_MOMENT_POWERS = 8
#: A contour is smoothed by the mean of each point and this many neighbors on either side.
_SMOOTHING_REACH = 2
_LANES = 32


class _BlurScratch(NamedTuple):
    """The uint16 arrays that one mask at a time is blurred in."""

    kernel: np.ndarray
    plane: np.ndarray  # the padded mask
    row: np.ndarray  # one row between the two passes, with room for mirrored ends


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
            # Some processors load part of a vector byte by byte, so a whole one is loaded where the array allows.
            at = y * width + first
            if at + _LANES <= len(mask):
                pixels = simd.load(mask, at, _LANES)
            else:
                pixels = simd.load_first(mask, at, _LANES, width - first)
            inside = simd.bits(pixels != 0) & ((1 << min(width - first, _LANES)) - 1)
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


def smooth_masks(masks: Batch, sigmas: np.ndarray) -> Batch:
    """Blur each uint8 mask with a Gaussian of its own σ, and return uint8 ones where the result is at least a half.

    Each mask first gets a border of one zero, which the result keeps. It equals `cv2.GaussianBlur` on 0 and 255,
    thresholded above 127, and is several times faster because the input is binary.
    """
    smooth = Batch.of(None, masks.shapes + 2)
    values = np.empty(smooth.n_pixels + _LANES, np.uint8)
    max_reach = math.ceil(3 * sigmas.max()) + 1
    plane_size = int((smooth.shapes + 2 * max_reach).prod(axis=1).max()) + _LANES
    scratch = _BlurScratch(
        kernel=np.empty(2 * max_reach + 1, np.uint16),
        plane=np.empty(plane_size, np.uint16),
        row=np.empty(int(smooth.shapes[:, 1].max()) + 2 * max_reach + 2 * _LANES, np.uint16),
    )
    _smooth_masks(masks.values, masks.offsets, masks.shapes, sigmas, scratch, values)
    return smooth.with_values(values[: smooth.n_pixels])


@inner
def _fill_gaussian(sigma: float, kernel: np.ndarray) -> int:
    """Write OpenCV's 8-bit Gaussian kernel, whose taps add up to 256, and return how far it reaches from its middle."""
    reach = int(np.rint(sigma * 3 * 2 + 1)) // 2
    total = 1.0
    for distance in range(1, reach + 1):
        total += 2 * math.exp(-0.5 * (distance / sigma) * (distance / sigma))
    # Each tap's rounding error is carried to the next one inward, and the middle takes what is left.
    error = 0.0
    remainder = 256
    for distance in range(reach, 0, -1):
        exact = 256 * math.exp(-0.5 * (distance / sigma) * (distance / sigma)) / total + error
        tap = int(np.rint(exact))
        error = exact - tap
        kernel[reach - distance] = tap
        kernel[reach + distance] = tap
        remainder -= 2 * tap
    kernel[reach] = remainder
    return reach


@inline
def _reflect(position: int, size: int) -> int:
    """Mirror a position back onto an axis of this size, about its first and last pixel, as often as it takes."""
    while not 0 <= position < size:
        position = -position if position < 0 else 2 * (size - 1) - position
    return position


@inner
def _pad_mask(mask: np.ndarray, height: int, width: int, reach: int, plane: np.ndarray) -> None:
    """Copy a flat mask to `plane` as zeros and ones, with a border of one zero and `reach` mirrored rows at each end.

    `height` and `width` include the border.
    """
    for plane_y in range(height + 2 * reach):
        row = plane[plane_y * width : (plane_y + 1) * width]
        for x in range(width):
            row[x] = 0
        y = _reflect(plane_y - reach, height)
        if 0 < y < height - 1:
            source = mask[(y - 1) * (width - 2) :]
            inner_row = row[1:]
            for x in range(width - 2):
                inner_row[x] = source[x] != 0


@inline
def _convolve(values: np.ndarray, start: int, stride: int, kernel: np.ndarray) -> Any:
    """Return a uint16 vector: the sum of the vectors at `start`, `start + stride`, ..., times the kernel's taps."""
    total = simd.zeros(np.uint16, _LANES)
    for tap in range(len(kernel)):
        total += simd.load(values, start + tap * stride, _LANES) * kernel[tap]
    return total


@jit
def _smooth_masks(
    masks: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    sigmas: np.ndarray,
    scratch: _BlurScratch,
    smooth: np.ndarray,
) -> None:
    """Write the masks of `smooth_masks` to the flat `smooth`. A row's last vector spills into the next row."""
    plane = scratch.plane
    row = scratch.row
    written = 0
    for image in range(len(shapes)):
        height, width = shapes[image, 0] + 2, shapes[image, 1] + 2
        reach = _fill_gaussian(sigmas[image], scratch.kernel)
        kernel = scratch.kernel[: 2 * reach + 1]
        _pad_mask(masks[offsets[image] :], height, width, reach, plane)
        for y in range(height):
            # Blur down the columns, mirror that row's ends, and blur along it.
            for x in range(0, width, _LANES):
                simd.store(row, reach + x, _convolve(plane, y * width + x, width, kernel))
            for distance in range(1, reach + 1):
                row[reach - distance] = row[reach + _reflect(-distance, width)]
                row[reach + width - 1 + distance] = row[reach + _reflect(width - 1 + distance, width)]
            for x in range(0, width, _LANES):
                # Full coverage is 2¹⁶, which would wrap to 0. A pixel of the mask is at least 1, so subtract it first.
                own = simd.load(plane, (y + reach) * width + x, _LANES)
                lowered = _convolve(row, x, np.int64(1), kernel) - own
                is_inside = lowered > simd.spread(2**15 - 1, own) - own
                ones = simd.zeros(np.uint8, _LANES) + 1
                simd.store(smooth, written + x, simd.where(is_inside, ones, 0))
            written += width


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
