"""Telling the noise of resampling and compression from real differences between two aligned images.

Noise is spread over the whole image, and the local contrast amplifies it. A real difference, such as another
word, print or color, is too large for noise, or stands out from the noise elsewhere in the same pair.
A difference in sharpness is neither: to first order it is a multiple of the curvature, which is fitted and removed.
"""

from typing import NamedTuple

import cv2
import numpy as np

_SMOOTHING = cv2.getGaussianKernel(5, 1.0)  # Finer detail does not survive resampling.
_CONTRAST_WINDOW = np.ones((7, 7), np.uint8)  # about as far as JPEG rings beside an edge
_DOUBLING_CONTRAST = 40.0  # the local contrast at which noise is twice that of a flat area
_AMPLIFICATIONS = (1 + np.arange(256) / _DOUBLING_CONTRAST).astype(np.float32)
_MIN_DETAIL = 6  # the local contrast from which a pixel counts as detail
# Blank images and dark label maps have fewer detailed pixels, and match only if they are identical.
_MIN_DETAILED_PIXELS = 30
_MIN_SHARPENING = 0.1  # Compression changes the sharpness by less.
_MAX_UNEXPLAINED = 0.8  # A real change of sharpness leaves at most this fraction of the differences.
_STEP_PER_SHARPENING = 200.0  # A change of sharpness adds noise as so much more of a JPEG step would.
_MAX_SHARPENING = 1.0  # No larger multiple of a curvature is removed.
_SECOND_DIFFERENCE = np.array([[1, -2, 1]], np.float32)
_N_SAMPLES = 3000  # Statistics are estimated on about this many pixels or blocks.
_COLOR_BLOCK = 4  # pixels; JPEG keeps color at half the resolution, and coarsely
# A color cast is looked for in each of this many sectors of hue, and in gray, which has less than this chroma.
_N_HUES = 6
_MIN_CHROMA = 10
_MIN_BLOCKS_OF_A_HUE = 40
_RGB_TO_CHROMA = np.array([[0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]], np.float32)  # JPEG's Cr and Cb


class Tolerance(NamedTuple):
    """A tolerance lists what is known to have added noise to a pair, and gives the thresholds that follow.

    The thresholds are in gray levels. Their coefficients were tuned on edited photographs, as `bench.duplicates` says.
    """

    jpeg_step: float  # of the coarser file
    is_resampled: bool  # whether the pixels of one fall between those of the other
    is_freely_fitted: bool  # whether a tilt, or both the framing and the light, had to be fitted
    is_retoned: bool  # whether brightness, contrast or gamma differ

    def max_noise(self, fine_detail: float) -> float:
        """Return the most noise to expect. Aliasing and clipping add the more, the finer the image's detail."""
        # Resizing filters differ widely. But the more was fitted, the better a look-alike fits too.
        aliasing = (0.12 if self.is_freely_fitted else 0.3) * self.is_resampled
        fraction_of_detail = max(aliasing, 0.15 * self.is_retoned) + 0.05 * (self.jpeg_step > 0)
        return 0.4 + 0.06 * self.jpeg_step + fraction_of_detail * fine_detail

    def max_luma_difference(self, noise: float) -> float:
        """Return the threshold over which one pixel's residual is a real change, given the pair's measured noise."""
        return 3 + 0.2 * self.jpeg_step + 3 * self.is_retoned + 2.5 * self.is_resampled + 4.5 * noise

    @property
    def max_chroma_difference(self) -> float:
        """Return the threshold over which one block's difference in chroma is a real change."""
        return 4.5 + 0.2 * self.jpeg_step

    @property
    def max_color_cast(self) -> float:
        """Return the threshold over which the mean difference in chroma within one hue is a real change."""
        return 0.8 + 0.2 * self.jpeg_step + 0.3 * self.is_retoned


class Differences(NamedTuple):
    """This record says how two aligned images differ, once their tones have been matched."""

    noise: float  # the upper quartile of the differences in detailed areas, over their amplification
    is_noisy: bool  # whether that, or a cast of their colors, is more than a copy could have
    changed: np.ndarray  # (height, width) bool: where they differ locally
    # How much sharper the first is: half the variance of the blur between them, in pixels². It is 0 if resampling or
    # compression explains it.
    sharpening: float
    root_mean_square: float  # of the differences in smoothed luma, in gray levels


def measure_differences(
    first: np.ndarray, second: np.ndarray, valid: np.ndarray, tolerance: Tolerance
) -> Differences | None:
    """Measure the noise between two aligned RGB images, and find where they really differ, inside the mask `valid`.

    `valid` is (height, width) uint8 zeros and ones. Return None if the images have too little detail to compare.
    """
    first_luma = smooth_luma(first)
    second_luma = smooth_luma(second)
    contrast = np.minimum(*(local_contrast(cv2.convertScaleAbs(luma)) for luma in (first_luma, second_luma)))
    sampled = np.flatnonzero((contrast > _MIN_DETAIL) & valid.view(bool))
    if len(sampled) < _MIN_DETAILED_PIXELS:
        return None
    sampled = sampled[:: len(sampled) // _N_SAMPLES + 1]

    # Fit the difference in sharpness on the sample. What remains there is the noise.
    amplification = cv2.LUT(contrast, _AMPLIFICATIONS)
    difference = first_luma - second_luma
    mean = (first_luma + second_luma) / 2
    curvatures = [cv2.filter2D(mean, -1, kernel) for kernel in (_SECOND_DIFFERENCE, _SECOND_DIFFERENCE.T)]
    sampled_curvatures = np.stack([curvature.take(sampled) for curvature in curvatures])
    blur = _fit_blur(sampled_curvatures, difference.take(sampled))
    residual = (
        np.abs(difference - cv2.addWeighted(curvatures[0], blur[0], curvatures[1], blur[1], 0))
        / amplification
    )
    residuals = residual.take(sampled)
    noise = _upper_quartile(residuals)
    sharpening = -float(blur.mean())
    is_explained = noise < _MAX_UNEXPLAINED * _upper_quartile(
        np.abs(difference.take(sampled)) / amplification.take(sampled)
    )
    if tolerance.is_resampled or abs(sharpening) < _MIN_SHARPENING or not is_explained:
        sharpening = 0.0
    # Sharpening amplifies the noise of compression, and its overshoot is clipped.
    tolerance = tolerance._replace(jpeg_step=tolerance.jpeg_step + _STEP_PER_SHARPENING * abs(sharpening))
    fine_detail = np.hypot(*sampled_curvatures) / amplification.take(sampled)
    max_noise = tolerance.max_noise(_upper_quartile(fine_detail))

    # Mark the pixels whose luma stands out from that noise.
    changed = valid & (residual > tolerance.max_luma_difference(min(noise, max_noise)))
    if changed.any():
        # A large watermark raises the estimate, so noise is measured again away from what changed.
        is_away = cv2.dilate(changed, _CONTRAST_WINDOW).ravel()[sampled] == 0
        if is_away.mean() > 1 / 3:
            noise = _upper_quartile(residuals[is_away])

    # Add the blocks whose color has changed.
    color_differences, cast = _compare_colors(first, second, valid, changed)
    recolored = color_differences > tolerance.max_chroma_difference
    if recolored.any():
        changed |= valid & cv2.resize(
            recolored.view(np.uint8), valid.shape[::-1], interpolation=cv2.INTER_NEAREST
        )
    return Differences(
        noise=noise,
        is_noisy=noise > max_noise or cast > tolerance.max_color_cast,
        changed=changed.view(bool),
        sharpening=sharpening,
        root_mean_square=cv2.norm(difference, mask=valid) / cv2.countNonZero(valid) ** 0.5,
    )


def smooth_luma(rgb: np.ndarray) -> np.ndarray:
    """Return an RGB image's slightly blurred float32 luma, which is what gets compared."""
    return cv2.sepFilter2D(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.CV_32F, _SMOOTHING, _SMOOTHING)


def local_contrast(image: np.ndarray) -> np.ndarray:
    """Return the range of the values around each pixel."""
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _CONTRAST_WINDOW)


def _fit_blur(curvatures: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """Return the multiples of the (2, samples) curvatures that best explain the differences, with Cauchy weights."""
    blur = np.zeros(2, np.float32)
    for _ in range(2):
        residuals = np.abs(differences - blur @ curvatures)
        # Half a gray level keeps the scale positive for equal images, and the ridge keeps a flat image solvable.
        weighted = curvatures / (1 + (residuals / (0.5 + residuals.mean())) ** 2)
        blur = np.linalg.solve(weighted @ curvatures.T + np.eye(2, dtype=np.float32), weighted @ differences)
    return blur.clip(-_MAX_SHARPENING, _MAX_SHARPENING)


def _upper_quartile(values: np.ndarray) -> float:
    """Return the value that three quarters of the values are below. It is quicker than `numpy.quantile`."""
    rank = 3 * len(values) // 4
    return float(np.partition(values, rank)[rank])


def _compare_colors(
    first: np.ndarray, second: np.ndarray, valid: np.ndarray, changed: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return a map of how much the chroma differs in each block of pixels, and the color cast.

    The map is divided by the local amplification of noise, and is 0 where a block is near the edge of the uint8 mask
    `valid`. The cast is measured away from the pixels that are marked as `changed`.
    """
    height, width = (side // _COLOR_BLOCK for side in valid.shape)

    def blocks(image: np.ndarray) -> np.ndarray:
        whole_blocks = image[: height * _COLOR_BLOCK, : width * _COLOR_BLOCK]
        return cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA)

    def chroma(rgb: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(cv2.transform(blocks(rgb).astype(np.float32), _RGB_TO_CHROMA), (3, 3), 0.7)

    first_chroma = chroma(first)
    second_chroma = chroma(second)
    contrast = np.minimum(local_contrast(first_chroma), local_contrast(second_chroma))
    relative = np.abs(first_chroma - second_chroma) / (1 + contrast / _DOUBLING_CONTRAST)
    largest = np.maximum(relative[..., 0], relative[..., 1])
    window = np.ones((3, 3), np.uint8)
    if not valid.all():
        largest *= cv2.erode(blocks(valid * np.uint8(255)), window) == 255
    is_unchanged = cv2.erode(blocks((valid - changed) * np.uint8(255)), window) == 255
    return largest, _color_cast(first_chroma[is_unchanged], second_chroma[is_unchanged])


def _color_cast(first: np.ndarray, second: np.ndarray) -> float:
    """Return the largest mean difference between two lists of chromas (n, 2) within one hue, or within gray.

    Noise cancels in a mean, so this shows a shift of color that is too faint to show beside any one edge.
    """
    stride = len(first) // _N_SAMPLES + 1
    first = first[::stride]
    second = second[::stride]
    red, blue = ((first + second) / 2).T
    sectors = (np.arctan2(red, blue) * (_N_HUES / (2 * np.pi)) % _N_HUES).astype(int)
    hues = np.where(red**2 + blue**2 < _MIN_CHROMA**2, _N_HUES, sectors)
    counts = np.bincount(hues)
    totals = np.hypot(*(np.bincount(hues, column) for column in (first - second).T))
    # The added count keeps the noise of a rare hue from showing as a cast.
    return float((totals / (counts + _MIN_BLOCKS_OF_A_HUE)).max(initial=0))
