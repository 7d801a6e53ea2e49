"""Color samples of a view, which are compared with a scene to align the view with a group of regions."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from ..imaging.cutouts import Cutout
from ..imaging.drawing import centroid
from ..imaging.pyramid import interpolate, true_colors

#: The standard deviations of two Gaussian blurs, as fractions of the square root of a typical view's area.
COARSE_BLUR = 1 / 30
FINE_BLUR = 1 / 75
#: The squared slope of color, summed over the channels, that is as likely noise as detail.
SLOPE_NOISE = 6
#: The rotations that are tried, as complex factors.
ROTATIONS = np.exp(2j * np.pi * np.arange(32) / 32)
#: The offsets of a point and its four neighbors, as a column.
NEIGHBORS = np.array([0, 1, 1j, -1, -1j], np.complex64)[:, None]

_RING_RADII = np.array([0.1, 0.2, 0.3, 0.39, 0.47, 0.56, 0.68, 0.82, 1.0])
#: The (rotations, rings) points x + iy around an object's centroid, in units of the square root of its area.
RINGS = np.outer(ROTATIONS, _RING_RADII)
# Samples on a short ring repeat each other.
_RING_WEIGHTS = np.minimum(_RING_RADII / 0.3, 1, dtype=np.float32)
_COLOR_PERIODS = np.array([300, 120])  # levels
_COLOR_FREQUENCIES = np.kron(2 * np.pi / _COLOR_PERIODS, np.eye(3)).astype(np.float32)

_MIN_MOTION_SENSITIVITY = 0.02  # Every view of COIL has over twice as much.
_N_COARSE_POINTS = 96
_N_FINE_POINTS = 256
# A golden-ratio sequence in [0, 1), so that any prefix is an even sample.
_GOLDEN_SEQUENCE = (np.arange(_N_FINE_POINTS) + 0.5) * (math.sqrt(5) - 1) / 2 % 1


class Samples(NamedTuple):
    """An image's colors at some points. Each field may have further axes in front."""

    points: np.ndarray  # (n,) complex64 x + iy
    colors: np.ndarray  # (n, 3) float32
    slopes: np.ndarray  # (2, n, 3) float32: those of the colors along x and along y

    def changes(self) -> np.ndarray:
        """Return the (4, n, 3) derivatives of the colors by a shift along x and along y, growth and rotation."""
        x, y = self.points.real[..., None], self.points.imag[..., None]
        along_x, along_y = np.moveaxis(self.slopes, -3, 0)
        return np.stack([along_x, along_y, x * along_x + y * along_y, x * along_y - y * along_x], axis=-3)


@dataclass(frozen=True, eq=False)
class SampledView:
    """A view with its color samples. Lengths are in the pixels of the segmented scene, for an object at scale 1."""

    cutout: Cutout
    pixel_side: float  # the side of one of the cut-out's pixels
    area: float
    #: The `ring_spectra` of the samples inside the object, scaled so that a perfect match gives 1.
    rings: np.ndarray
    coarse: Samples  # around the centroid, under the coarse blur
    fine: Samples  # likewise under the fine blur
    is_plain: bool  # Its colors leave it free to slide, grow or rotate, as a flat color or a stripe does.

    @classmethod
    def of(cls, cutout: Cutout, pixel_side: float, typical_size: float) -> "SampledView":
        """Sample a cut-out. `typical_size`, the square root of a typical view's area, sets the blurs."""
        padded = cv2.copyMakeBorder(cutout.pixels, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        mask = np.ascontiguousarray(padded[..., 3])
        center = centroid(mask)
        n_pixels = cv2.countNonZero(mask)
        area = n_pixels * pixel_side**2
        floats = padded.astype(np.float32)
        coarse = blur(floats, COARSE_BLUR * typical_size / pixel_side)
        fine = blur(floats, FINE_BLUR * typical_size / pixel_side)

        # Samples keep away from the contour, because in a scene the blur carries the background across it.
        depths = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
        is_deep = depths >= min(typical_size / pixel_side / 22, 0.5 * depths.max())
        deep_pixels = np.flatnonzero(is_deep)
        chosen = deep_pixels[(_GOLDEN_SEQUENCE * len(deep_pixels)).astype(int)]
        rows, columns = np.divmod(chosen, mask.shape[1])
        positions = columns + 1j * rows
        fine_samples = _sample(fine, positions, center, pixel_side)
        coarse_samples = _sample(coarse, positions[:_N_COARSE_POINTS], center, pixel_side)

        on_rings = center + RINGS * math.sqrt(n_pixels)
        weights = values_at(is_deep.view(np.uint8), on_rings) * _RING_WEIGHTS
        weights /= max(weights.sum(), 1) * _COLOR_FREQUENCIES.shape[1]
        rings = ring_spectra(true_colors(values_at(coarse, on_rings)), weights[..., None])

        is_plain = _motion_sensitivity(fine_samples, area) < _MIN_MOTION_SENSITIVITY
        return cls(cutout, pixel_side, area, rings, coarse_samples, fine_samples, is_plain)


def blur(pixels: np.ndarray, sigma: float) -> np.ndarray:
    """Return an image under a Gaussian blur of at least 0.6 pixels."""
    sigma = max(sigma, 0.6)
    kernel_side = 2 * math.ceil(2.2 * sigma) + 1
    return cv2.GaussianBlur(pixels, (kernel_side, kernel_side), sigma)


def values_at(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return an image's bilinear values at an array of x + iy. Outside it they are −999, or 0 if it holds bytes."""
    pairs = positions.astype(np.complex64, copy=False).view(np.float32).reshape(len(positions), -1, 2)
    values = interpolate(image, pairs, outside=-999)
    return values.reshape(*positions.shape, *image.shape[2:])


def colors_and_slopes(neighborhoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the `colors` and `slopes` of `Samples`, given the (..., 5, n, 3) colors at the points' `NEIGHBORS`."""
    return neighborhoods[..., 0, :, :], (neighborhoods[..., 1:3, :, :] - neighborhoods[..., 3:, :, :]) / 2


def ring_spectra(colors: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return (rotations, ..., values) spectra of (rotations, ..., rings, 3) colors, for circular cross-correlation.

    Each channel c is encoded as waves exp(iωc). The product of two colors' waves is greatest if they are equal, and
    is bounded however much they differ, so a hidden part costs little.
    """
    phases = colors @ _COLOR_FREQUENCIES
    waves = np.stack([weights * np.cos(phases), weights * np.sin(phases)], axis=-1).view(np.complex64)
    return fft.fft(waves.reshape(*colors.shape[:-2], -1), axis=0)


def _sample(blurred: np.ndarray, positions: np.ndarray, center: complex, pixel_side: float) -> Samples:
    """Return a blurred cut-out's samples at some of its pixels, with lengths in the pixels of the scene."""
    colors, slopes = colors_and_slopes(true_colors(values_at(blurred, positions + NEIGHBORS)))
    points = ((positions - center) * pixel_side).astype(np.complex64)
    return Samples(points, colors.copy(), slopes / pixel_side)


def _motion_sensitivity(samples: Samples, area: float) -> float:
    """Return the mean squared change of color under the shift, growth or rotation that changes it least.

    That is the least eigenvalue of the Gauss-Newton matrix of a similarity fit, with gradients softly capped at 1.
    """
    radius = math.sqrt(area / 6)  # a square's radius of gyration
    changes = samples._replace(points=samples.points / radius).changes()
    magnitudes = np.sqrt((samples.slopes**2).sum(axis=(0, 2))[:, None] + SLOPE_NOISE)
    changes = (changes / magnitudes).reshape(4, -1)
    return float(np.linalg.eigvalsh(changes @ changes.T)[0]) / len(samples.points)
