"""These loops compare two aligned, smoothed gray images. `fhdgpu.duplicates.differences` explains the method."""

import math

import numpy as np

from .jit import inline, jit

#: These are the rows of the table of sampled pixels.
DIFFERENCE, CURVATURE_X, CURVATURE_Y, AMPLIFICATION, N_SAMPLE_FIELDS = range(5)


@inline
def _curvature(first: np.ndarray, second: np.ndarray, y: int, x: int, down: int, right: int) -> float:
    """Return the second derivative of the mean of two images, along a step `down` and `right`."""
    before = first[y - down, x - right] + second[y - down, x - right]
    after = first[y + down, x + right] + second[y + down, x + right]
    return (before + after) / 2 - first[y, x] - second[y, x]


@jit
def sample_pixels(
    first: np.ndarray,  # (height + 2, width + 2) float32, with a border of one pixel
    second: np.ndarray,  # likewise
    amplification: np.ndarray,  # (height, width) float32
    positions: np.ndarray,  # (samples,) indices into the flattened (height, width)
    samples: np.ndarray,  # (N_SAMPLE_FIELDS, samples) float32, written
) -> None:
    """Write the difference, the curvatures and the amplification of noise at some pixels."""
    width = np.uint32(amplification.shape[1])
    for i in range(len(positions)):
        y = np.int64(np.uint32(positions[i]) // width)
        x = positions[i] - y * width
        samples[DIFFERENCE, i] = first[y + 1, x + 1] - second[y + 1, x + 1]
        samples[CURVATURE_X, i] = _curvature(first, second, y + 1, x + 1, 0, 1)
        samples[CURVATURE_Y, i] = _curvature(first, second, y + 1, x + 1, 1, 0)
        samples[AMPLIFICATION, i] = amplification[y, x]


@jit
def fit_blur(
    samples: np.ndarray, max_blur: float, noise: np.ndarray, detail: np.ndarray
) -> tuple[float, float]:
    """Return the multiples of the two curvatures that best explain the differences, by reweighted least squares.

    `samples` has a column for each sampled pixel of two aligned images: their difference, the horizontal and the
    vertical second derivative (*curvature*) of their mean, and the factor by which local contrast amplifies noise. To
    first order, a blur adds a multiple of the curvature. Both multiples stay within ± `max_blur`.

    Each sample's absolute residual is written to `noise`, and the length of its two curvatures to `detail`, both
    divided by its amplification.
    """
    differences = samples[DIFFERENCE]
    across = samples[CURVATURE_X]
    down = samples[CURVATURE_Y]
    blur_x = blur_y = 0.0
    for _ in range(2):
        total = 0.0
        for i in range(len(differences)):
            noise[i] = abs(differences[i] - blur_x * across[i] - blur_y * down[i])
            total += noise[i]
        # A residual of this size gets half weight. Half a gray level keeps the scale positive for equal images.
        scale = 0.5 + total / len(differences)
        # Add up the 2 × 2 normal equations with Cauchy weights. A ridge of 1 keeps them solvable on a flat image.
        xx = yy = 1.0
        xy = x_difference = y_difference = 0.0
        for i in range(len(differences)):
            weight = 1 / (1 + (noise[i] / scale) ** 2)
            xx += weight * across[i] * across[i]
            xy += weight * across[i] * down[i]
            yy += weight * down[i] * down[i]
            x_difference += weight * across[i] * differences[i]
            y_difference += weight * down[i] * differences[i]
        determinant = xx * yy - xy * xy
        blur_x = min(max((yy * x_difference - xy * y_difference) / determinant, -max_blur), max_blur)
        blur_y = min(max((xx * y_difference - xy * x_difference) / determinant, -max_blur), max_blur)
    for i in range(len(differences)):
        noise[i] = abs(differences[i] - blur_x * across[i] - blur_y * down[i]) / samples[AMPLIFICATION, i]
        detail[i] = math.sqrt(across[i] ** 2 + down[i] ** 2) / samples[AMPLIFICATION, i]
    return blur_x, blur_y


@jit
def mark_changes(
    first: np.ndarray,  # as in `sample_pixels`
    second: np.ndarray,
    amplification: np.ndarray,
    blur: tuple[float, float],  # from `fit_blur`
    threshold: float,
    changed: np.ndarray,  # (height, width) uint8: the pixels to look at; those that have not changed are cleared
) -> None:
    """Clear the marks in `changed`, except where the residual, divided by its amplification, is over the threshold.

    The residual is the difference between the images, less what the multiples `blur` of their curvatures explain.
    """
    half_x = np.float32(blur[0] / 2)
    half_y = np.float32(blur[1] / 2)
    middle_weight = np.float32(blur[0] + blur[1])
    single_threshold = np.float32(threshold)  # All is float32, so that vectors hold twice as many pixels.
    for y in range(changed.shape[0]):
        for x in range(changed.shape[1]):
            beside = first[y + 1, x] + first[y + 1, x + 2] + second[y + 1, x] + second[y + 1, x + 2]
            around = first[y, x + 1] + first[y + 2, x + 1] + second[y, x + 1] + second[y + 2, x + 1]
            middle = first[y + 1, x + 1] + second[y + 1, x + 1]
            explained = half_x * beside + half_y * around - middle_weight * middle
            residual = first[y + 1, x + 1] - second[y + 1, x + 1] - explained
            changed[y, x] &= abs(residual) > single_threshold * amplification[y, x]
