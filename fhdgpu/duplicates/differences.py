"""Telling the noise of resampling and compression from real differences between two aligned images.

Noise is spread over the whole image and grows with the local contrast. A real difference, such as another
word, print or color, is too large for noise, or stands out from the noise elsewhere in the same pair.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

_SIGMA = 1.0  # pixels; finer detail does not survive resampling
_CONTRAST_WINDOW = np.ones((7, 7), np.uint8)
_DOUBLING_CONTRAST = 40.0  # the local contrast at which noise is twice that of a flat area
_MIN_DETAIL = 6.0  # the local contrast from which a pixel counts as detail
_SECOND_DERIVATIVE = np.array([[1, -2, 1]], np.float32)
_MAX_SHARPENING = 1.0
_N_SAMPLES = 4000
_COLOR_BLOCK = 4  # pixels; JPEG keeps color at half the resolution, and coarsely


class Tolerance(NamedTuple):
    """What is known to have added noise to a pair. The limits, in gray levels, were set on edited photographs."""

    jpeg_step: float  # of the coarser file
    is_resampled: bool
    is_retoned: bool

    def max_noise(self, fine_detail: float) -> float:
        """Return the most noise to expect. Aliasing and clipping add the more, the finer the image's detail."""
        share_of_detail = 0.3 * self.is_resampled + 0.15 * self.is_retoned + 0.05 * (self.jpeg_step > 0)
        return 0.4 + 0.06 * self.jpeg_step + share_of_detail * fine_detail

    def max_luma_difference(self, noise: float) -> float:
        return 3 + 0.2 * self.jpeg_step + 3 * self.is_retoned + 2 * self.is_resampled + 4 * noise

    @property
    def max_chroma_difference(self) -> float:
        return 4.5 + 0.2 * self.jpeg_step


@dataclass(frozen=True)
class Differences:
    """How two aligned images in the same light differ."""

    is_noisy: bool  # whether they differ throughout, by more than noise
    changed: np.ndarray  # (height, width) bool: where they differ locally
    sharpening: float  # how much sharper the first is: half the variance of the blur between them, in pixels²
    root_mean_square: float  # of the luma differences, in gray levels


def measure_differences(
    first: np.ndarray, second: np.ndarray, valid: np.ndarray, tolerance: Tolerance
) -> Differences:
    """Compare two aligned RGB images inside the uint8 mask `valid`."""
    first_luma, second_luma = smooth_luma(first), smooth_luma(second)
    contrast = cv2.min(local_contrast(first_luma), local_contrast(second_luma))
    is_valid = valid.view(bool)
    detail = (contrast > _MIN_DETAIL) & is_valid
    sampled = np.flatnonzero(detail)
    if len(sampled) < 30:
        return Differences(True, is_valid, 0.0, 0.0)
    sampled = sampled[:: len(sampled) // _N_SAMPLES + 1]

    difference = first_luma - second_luma
    total = first_luma + second_luma
    curvatures = [
        cv2.filter2D(total, -1, kernel / 2) for kernel in (_SECOND_DERIVATIVE, _SECOND_DERIVATIVE.T)
    ]
    residual, sharpening = _without_blur(difference, curvatures, sampled)
    amplification = 1 + contrast / _DOUBLING_CONTRAST
    relative = np.abs(residual) / amplification
    fine_detail = np.hypot(*(curvature.ravel()[sampled] for curvature in curvatures))
    max_noise = tolerance.max_noise(_upper_quartile(fine_detail / amplification.ravel()[sampled]))
    noise = _upper_quartile(relative.ravel()[sampled])
    changed = relative > tolerance.max_luma_difference(min(noise, max_noise))
    if changed.any():
        # A large watermark raises the estimate, so noise is measured again away from what changed.
        unchanged = sampled[cv2.dilate(changed.view(np.uint8), _CONTRAST_WINDOW).ravel()[sampled] == 0]
        if len(unchanged) > len(sampled) / 3:
            noise = _upper_quartile(relative.ravel()[unchanged])
    colors = _color_differences(first, second, valid)
    recolored = colors > tolerance.max_chroma_difference
    if recolored.any():
        changed |= cv2.resize(
            recolored.view(np.uint8), valid.shape[::-1], interpolation=cv2.INTER_NEAREST
        ).view(bool)
    return Differences(
        is_noisy=noise > max_noise,
        changed=changed & is_valid,
        sharpening=sharpening,
        root_mean_square=cv2.norm(difference, mask=valid) / cv2.countNonZero(valid) ** 0.5,
    )


def smooth_luma(rgb: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32), (5, 5), _SIGMA)


def local_contrast(image: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _CONTRAST_WINDOW)


def _upper_quartile(values: np.ndarray) -> float:
    rank = 3 * len(values) // 4
    return float(np.partition(values, rank)[rank])


def _without_blur(
    difference: np.ndarray, curvatures: list[np.ndarray], sampled: np.ndarray
) -> tuple[np.ndarray, float]:
    """Remove from a difference what a blur along each axis explains, and return how much sharper the first is.

    To first order, blurring adds a multiple of the second derivative. The multiples come from a robust fit.
    """
    slopes = np.stack([curvature.ravel()[sampled] for curvature in curvatures])
    values = difference.ravel()[sampled]
    residuals = values
    for _ in range(2):
        trusted = slopes / (1 + (residuals / (0.5 + np.abs(residuals).mean())) ** 2)
        amounts = np.linalg.solve(trusted @ slopes.T + np.eye(2, dtype=np.float32), trusted @ values)
        amounts = amounts.clip(-_MAX_SHARPENING, _MAX_SHARPENING)
        residuals = values - amounts @ slopes
    return difference - amounts[0] * curvatures[0] - amounts[1] * curvatures[1], -float(amounts.mean())


def _color_differences(first: np.ndarray, second: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return, for blocks of pixels, the difference in chroma relative to the chroma's local contrast."""
    height, width = (side // _COLOR_BLOCK for side in valid.shape)

    def blocks(image: np.ndarray) -> np.ndarray:
        whole_blocks = image[: height * _COLOR_BLOCK, : width * _COLOR_BLOCK]
        return cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA)

    def chroma(rgb: np.ndarray) -> np.ndarray:
        planes = cv2.cvtColor(blocks(rgb).astype(np.float32), cv2.COLOR_RGB2YCrCb)[..., 1:]
        return cv2.GaussianBlur(np.ascontiguousarray(planes), (3, 3), 0.7)

    first_chroma, second_chroma = chroma(first), chroma(second)
    contrast = cv2.min(local_contrast(first_chroma), local_contrast(second_chroma))
    relative = np.abs(first_chroma - second_chroma) / (1 + contrast / _DOUBLING_CONTRAST)
    is_valid = cv2.erode(blocks(valid * np.uint8(255)), np.ones((3, 3), np.uint8)) == 255
    return np.maximum(relative[..., 0], relative[..., 1]) * is_valid
