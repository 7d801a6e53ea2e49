"""Color samples of a view, which are compared with a scene to align the view with a group of regions."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ...backends.host import N_POLAR_ANGLES, SLOPE_NOISE
from ..imaging.drawing import centroid

#: The standard deviations of two Gaussian blurs, as fractions of the square root of a typical view's area.
COARSE_BLUR = 1 / 30
FINE_BLUR = 1 / 75
#: The radii of the rings of polar samples, in units of the square root of the view's area.
RING_RADII = np.array([0.1, 0.2, 0.3, 0.39, 0.47, 0.56, 0.68, 0.82, 1.0])

_MIN_MOTION_SENSITIVITY = 0.02  # Every view of COIL has over twice as much.
_N_COARSE_POINTS = 96
_N_FINE_POINTS = 256
# The ring and the angle of each polar sample. The two short inner rings have every fourth and every second angle.
_POLAR_GRID = np.array(
    [
        (ring, angle)
        for ring in range(len(RING_RADII))
        for angle in range(0, N_POLAR_ANGLES, max(4 >> ring, 1))
    ],
    np.int16,
)
_POLAR_OFFSETS = RING_RADII[_POLAR_GRID[:, 0]] * np.exp(2j * np.pi * _POLAR_GRID[:, 1] / N_POLAR_ANGLES)
# A golden-ratio sequence in [0, 1), so that any prefix is an even sample.
_GOLDEN_SEQUENCE = (np.arange(_N_FINE_POINTS) + 0.5) * (math.sqrt(5) - 1) / 2 % 1


@dataclass(frozen=True, eq=False)
class SampledView:
    """A view with its color samples. Lengths are in the pixels of the segmented scene, for an object at scale 1."""

    pixels: np.ndarray  # (H, W, 4) uint8 cut-out
    pixel_side: float  # the side of one of the cut-out's pixels
    area: float
    polar_samples: np.ndarray  # as `match_rotations` takes them
    coarse_points: np.ndarray  # as `refine_similarities` takes them, under the coarse blur
    fine_points: np.ndarray  # likewise under the fine blur
    is_plain: bool  # Its colors leave it free to slide, grow or rotate, as a flat color or a stripe does.

    @classmethod
    def of(cls, pixels: np.ndarray, pixel_side: float, typical_size: float) -> "SampledView":
        """Sample a cut-out. `typical_size`, the square root of a typical view's area, sets the blurs."""
        padded = cv2.copyMakeBorder(pixels, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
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
        fine_points = _sample_points(fine, chosen, center, pixel_side)
        coarse_points = _sample_points(coarse, chosen[:_N_COARSE_POINTS], center, pixel_side)

        grid = center + _POLAR_OFFSETS * math.sqrt(n_pixels)
        rows, columns = (
            np.rint([grid.imag, grid.real]).astype(int).clip(0, np.subtract(mask.shape, 1)[:, None])
        )
        is_kept = is_deep[rows, columns]
        polar_colors = np.rint(_colors_at(coarse, rows[is_kept], columns[is_kept])).astype(np.int16)
        polar_samples = np.hstack([_POLAR_GRID[is_kept], polar_colors])

        is_plain = _motion_sensitivity(fine_points, area) < _MIN_MOTION_SENSITIVITY
        return cls(pixels, pixel_side, area, polar_samples, coarse_points, fine_points, is_plain)


def blur(pixels: np.ndarray, sigma: float) -> np.ndarray:
    """Return an image under a Gaussian blur of at least 0.6 pixels."""
    sigma = max(sigma, 0.6)
    kernel_side = 2 * math.ceil(2.2 * sigma) + 1
    return cv2.GaussianBlur(pixels, (kernel_side, kernel_side), sigma)


def _colors_at(blurred: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return RGB colors of a blurred cut-out, divided by alpha to undo the darkening by the zeros outside it."""
    samples = blurred.reshape(-1, 4).take(rows * blurred.shape[1] + columns, axis=0)
    return samples[..., :3] * (255 / np.maximum(samples[..., 3:], 1e-3))


def _sample_points(
    blurred: np.ndarray, flat_indices: np.ndarray, center: complex, pixel_side: float
) -> np.ndarray:
    """Return (n, 11) float32 points: x and y from `center`, then each channel's value, x slope and y slope."""
    rows, columns = np.divmod(flat_indices, blurred.shape[1])
    positions = np.column_stack([columns - center.real, rows - center.imag]) * pixel_side
    row_steps = np.array([[0], [0], [0], [-1], [1]])
    column_steps = np.array([[0], [-1], [1], [0], [0]])
    middle, left, right, above, below = _colors_at(blurred, rows + row_steps, columns + column_steps)
    values = np.stack([middle, (right - left) / (2 * pixel_side), (below - above) / (2 * pixel_side)], axis=2)
    return np.hstack([positions, values.reshape(len(positions), -1)], dtype=np.float32)


def _motion_sensitivity(points: np.ndarray, area: float) -> float:
    """Return the mean squared change of color under the shift, growth or rotation that changes it least.

    That is the least eigenvalue of the Gauss-Newton matrix of a similarity fit, with gradients softly capped at 1.
    `points` come from `_sample_points`.
    """
    x, y = points[:, :2].T[..., None] / math.sqrt(area / 6)  # The divisor is a square's radius of gyration.
    x_slopes = points[:, 3::3]
    y_slopes = points[:, 4::3]
    changes = np.stack([x_slopes, y_slopes, x * x_slopes + y * y_slopes, x * y_slopes - y * x_slopes])
    magnitudes = np.sqrt((x_slopes**2 + y_slopes**2).sum(axis=1, keepdims=True) + SLOPE_NOISE)
    changes = (changes / magnitudes).reshape(4, -1)
    return float(np.linalg.eigvalsh(changes @ changes.T)[0]) / len(points)
