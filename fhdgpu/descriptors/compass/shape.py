"""Compass's shape features: Li moments and Fourier coefficients of a silhouette."""

import functools
import math

import cv2
import numpy as np

from ...runtime import Batch

#: The (p, q) of the complex moments Σ zᵖ z̄^q. Rotating the shape changes only their phase.
_ORDERS = [(2, 0), (2, 1), (3, 0), (3, 1), (4, 0), (3, 2), (4, 1), (5, 0), (4, 2), (6, 0), (1, 1), (2, 2)]
_MEAN_SQUARED_RADIUS = _ORDERS.index((1, 1))
_MEAN_FOURTH_POWER_OF_RADIUS = _ORDERS.index((2, 2))
_DEGREES = np.sum(_ORDERS, axis=1)
#: One more power than the moments need, since matrix products are faster with eight columns than with seven.
_POWERS = np.arange(8)
_BINOMIALS = np.array([[math.comb(n, k) for k in _POWERS] for n in _POWERS])
_BINOMIAL_POWERS = np.tril(_POWERS[:, None] - _POWERS)

#: The contour's harmonics that are kept. Harmonic 0 is its position, and harmonic 1 its size.
_HARMONICS = np.r_[-8:0, 2:10]
_CONTOUR_SAMPLES = 128
_MIN_CONTOUR_POINTS = 8
#: A contour is smoothed by the mean of each point and this many neighbors on either side.
_SMOOTHING_REACH = 2
_SMOOTHING_TAPS = np.resize([1.0, 0.0], 4 * _SMOOTHING_REACH + 1) / (2 * _SMOOTHING_REACH + 1)
#: The silhouette is blurred by a Gaussian this many times narrower than the square root of its area.
_BLUR_RATIO = 60

# These gains were tuned with those in histograms.py.
_MOMENT_GAIN = 100
_FOURIER_GAIN = 200


def _expansion(p: int, q: int) -> np.ndarray:
    """Return the coefficient of each yʲ xᵏ in (x + iy)ᵖ (x − iy)^q, flattened from a (j, k) matrix."""
    coefficients = np.zeros((len(_POWERS), len(_POWERS)), complex)
    for a, b in np.ndindex(p + 1, q + 1):
        coefficients[a + b, p + q - a - b] += math.comb(p, a) * math.comb(q, b) * 1j**a * (-1j) ** b
    return coefficients.ravel()


_EXPANSIONS = np.array([_expansion(p, q) for p, q in _ORDERS])


def li_moments(masks: Batch, areas: np.ndarray) -> np.ndarray:
    """Return (masks, 12) values from 0 to 100 that do not change when a mask is moved, rotated or scaled.

    They are the magnitudes of complex moments about the centroid, in units of the radius of gyration. `areas` has
    each mask's number of pixels, or 1 for an empty mask.
    """
    # Each mask has its own product, so that its rounding does not depend on the batch.
    real_moments = _central_moments(masks, areas).reshape(len(masks), -1, 1)
    moments = np.abs(_EXPANSIONS @ real_moments)[..., 0] / areas[:, None]
    # A pixel is a square, whose own mean squared radius is 1/6.
    squared_radii = moments[:, _MEAN_SQUARED_RADIUS] + 1 / 6
    moments /= squared_radii[:, None] ** (_DEGREES / 2)
    # The mean squared radius is now about 1, so its place goes to how far the shape is from a disk's compactness.
    compactness = np.minimum(areas / (2 * np.pi * squared_radii), 1)
    moments[:, _MEAN_SQUARED_RADIUS] = 2 * (1 - compactness)
    # The mean fourth power is at least 1, which a thin ring has.
    moments[:, _MEAN_FOURTH_POWER_OF_RADIUS] = 2 * np.maximum(moments[:, _MEAN_FOURTH_POWER_OF_RADIUS] - 1, 0)
    return _MOMENT_GAIN * moments / (1 + moments)


def _central_moments(masks: Batch, areas: np.ndarray) -> np.ndarray:
    """Return Σ (y − ȳ)ʲ (x − x̄)ᵏ over the pixels of each mask of 0 and 255, as (masks, j, k)."""
    powers = np.vander(np.arange(masks.shapes.max(), dtype=float), len(_POWERS), increasing=True)
    shapes = enumerate(masks.shapes.tolist())
    raw = np.array([powers[:h].T.dot(masks[i].dot(powers[:w])) for i, (h, w) in shapes]) / 255
    # The binomial theorem moves the origin to the centroid.
    centroids = np.array([raw[:, 1, 0], raw[:, 0, 1]]) / areas
    shift_powers = np.vander(-centroids.ravel(), len(_POWERS), increasing=True).reshape(2, len(masks), -1)
    y_shifts, x_shifts = _BINOMIALS * shift_powers.take(_BINOMIAL_POWERS, axis=2)
    return y_shifts @ raw @ x_shifts.transpose(0, 2, 1)


def fourier_coefficients(masks: Batch, areas: np.ndarray) -> np.ndarray:
    """Return (masks, 16) Fourier descriptors of the outer contour of each mask's largest component.

    They are the magnitudes of the contour's harmonics over that of the first, or zeros for a tiny contour. `areas`
    has each mask's number of pixels, or 1 for an empty mask.
    """
    sigmas = np.sqrt(areas) / _BLUR_RATIO
    contours = [_largest_contour(masks[i], sigma) for i, sigma in enumerate(sigmas.tolist())]
    long_enough = [i for i, contour in enumerate(contours) if len(contour) >= _MIN_CONTOUR_POINTS]
    coefficients = np.zeros((len(masks), len(_HARMONICS)))
    if long_enough:
        samples = [_even_samples(contours[i]) for i in long_enough]
        spectra = np.abs(np.fft.fft(samples))
        sizes = np.maximum(np.maximum(spectra[:, -1], spectra[:, 1]), 1e-9)
        # OpenCV walks counter-clockwise on screen. With y pointing down that is clockwise, which negates harmonics.
        coefficients[long_enough] = _FOURIER_GAIN * spectra[:, -_HARMONICS] / sizes[:, None]
    return coefficients


def _largest_contour(mask: np.ndarray, sigma: float) -> np.ndarray:
    """Blur a mask of 0 and 255, and return the (points, 2) x and y of the outer contour that encloses the most."""
    kernel = _gaussian_kernel(sigma)
    padded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    is_inside = cv2.sepFilter2D(padded, cv2.CV_32F, kernel, kernel) >= 127.5
    contours, _ = cv2.findContours(is_inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return max(contours, key=cv2.contourArea, default=np.empty((0, 2))).reshape(-1, 2)


@functools.lru_cache  # Whole frames of one size share their σ.
def _gaussian_kernel(sigma: float) -> np.ndarray:
    """Return the kernel with which `cv2.GaussianBlur` blurs bytes. `cv2.sepFilter2D` applies it three times as fast.

    Its cumulative sums are rounded to 1/256, so a blur of bytes is exact in float32 on any processor.
    """
    taps = cv2.getGaussianKernel(round(6 * sigma + 1) | 1, sigma)
    kernel = np.rint(256 * taps.cumsum()) / 256
    kernel[1:] -= kernel[:-1]
    return kernel


def _even_samples(contour: np.ndarray) -> np.ndarray:
    """Smooth a closed contour, and return `_CONTOUR_SAMPLES` points x + iy at equal steps along it.

    Smoothing irons out the staircase of its pixels, whose length would depend on the contour's direction.
    """
    # The result of the moving average ends with its first point again.
    wrapped = np.concatenate([contour[-_SMOOTHING_REACH:], contour, contour[: _SMOOTHING_REACH + 1]])
    # Each x is followed by its y, so every other tap of the filter is zero.
    points = np.correlate(wrapped.ravel(), _SMOOTHING_TAPS).view(complex)
    lengths = np.zeros(len(points))
    np.abs(points[1:] - points[:-1]).cumsum(out=lengths[1:])
    return np.interp(np.arange(_CONTOUR_SAMPLES) * (lengths[-1] / _CONTOUR_SAMPLES), lengths, points)
