"""Undoing a change of brightness, contrast, gamma or saturation between two aligned images.

One curve serves all three channels and may bend only a little, so another color is never taken for another light.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

_LEVELS = np.arange(256, dtype=np.float32)
#: A curve is a weighted sum of these: a gain, an offset, and the first-order effect of a gamma.
_BASIS = np.stack([_LEVELS, np.ones(256), _LEVELS * np.log(np.maximum(_LEVELS, 1) / 255)], axis=1)
#: This damps each step of the three weights, so that a plain image cannot send them far.
_DAMPING = np.diag([1e3, 1, 1e3])
_GAUSS_NEWTON_STEPS = 4
#: A curve may move each level by at most this.
_MAX_CHANGE = 32 + 0.45 * _LEVELS
#: Levels that together hold under this fraction of the samples are too rare to matter.
_RARE = 0.002
#: The curve is fitted on about this many samples a side. They are averaged in blocks, so that a difference in
#: sharpness is not taken for one in contrast, and at least this many block means must be usable.
_SAMPLED_SIDE = 100
_BLOCK = 4
_MIN_BLOCK_MEANS = 30
#: From this level on, a sample counts as white.
_WHITE = 250
#: Under the first median difference in gray levels, no curve is fitted. Over the second, the tones count as edited.
_UNCHANGED = 1.5
_CLEARLY_CHANGED = 4.0
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
#: A change of saturation moves colors by this many levels or more, keeps this cosine between their hues, and has at
#: most this factor.
_MIN_SATURATION_CHANGE = 2.0
_MIN_HUE_AGREEMENT = 0.97
_MAX_SATURATION = 2.5


class Tones(NamedTuple):
    """This record holds two aligned RGB images whose tones have been matched."""

    first: np.ndarray
    second: np.ndarray
    is_changed: bool = False  # whether their tones differed by more than compression explains
    is_saturated: bool = False  # whether their saturation did


def match_tones(first: np.ndarray, second: np.ndarray, valid: np.ndarray) -> Tones:
    """Return two aligned RGB images, one of them passed through the curve that makes it most like the other."""
    stride = max(round(math.sqrt(valid.size) / _SAMPLED_SIDE), 1)
    size = [max(side // (stride * _BLOCK), 1) * _BLOCK for side in valid.shape[::-1]]
    first_samples, second_samples, valid_samples = (
        cv2.resize(image, size, interpolation=cv2.INTER_NEAREST) for image in (first, second, valid)
    )
    first_blocks = _block_means(first_samples)
    second_blocks = _block_means(second_samples)
    # Pure white stays white under most curves, and would outvote the rest of the image.
    used = (_block_means(valid_samples) == 1)[..., None] & (np.minimum(first_blocks, second_blocks) < _WHITE)
    if used.sum() < _MIN_BLOCK_MEANS:
        return Tones(first, second)
    is_used = used.any(axis=2)
    gain = _saturation_gain(first_blocks[is_used], second_blocks[is_used])
    if gain != 1:
        return Tones(_saturate(first, gain), _saturate(second, 1 / gain), is_saturated=True)
    median_difference = np.median(np.abs(first_blocks - second_blocks)[used])
    if median_difference < _UNCHANGED:
        return Tones(first, second)

    # Clipping cannot be undone, so each image is tried as the source.
    forward_error, forward_curve = _fit_curve(first_samples, second_blocks, used)
    backward_error, backward_curve = _fit_curve(second_samples, first_blocks, used)
    is_forward = forward_error <= backward_error
    curve = forward_curve if is_forward else backward_curve
    source = first_samples if is_forward else second_samples
    counts = np.bincount(source[valid_samples > 0].ravel(), minlength=256)
    table = curve.clip(0, 255)
    if (np.abs(table - _LEVELS) > _MAX_CHANGE)[counts > _RARE * counts.sum()].any():
        return Tones(first, second)
    table = table.round().astype(np.uint8)
    # Compression alone shifts tones a little, where its ringing is clipped.
    is_changed = bool(median_difference > _CLEARLY_CHANGED)
    if is_forward:
        return Tones(cv2.LUT(first, table), second, is_changed)
    return Tones(first, cv2.LUT(second, table), is_changed)


def _block_means(samples: np.ndarray) -> np.ndarray:
    """Return the float32 mean of each square of `_BLOCK` samples a side, for each channel."""
    size = samples.shape[1] // _BLOCK, samples.shape[0] // _BLOCK
    return cv2.resize(samples.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)


def _fit_curve(source: np.ndarray, target_blocks: np.ndarray, used: np.ndarray) -> tuple[float, np.ndarray]:
    """Fit the clipped tone curve from a source's samples to a target's block means, where the mask `used` is true.

    It takes Gauss-Newton steps with Cauchy weights, so that a watermark or another local change does not bend the
    curve. Return the mean absolute residual, and what each of the 256 levels becomes before it is clipped.
    """

    def through(table: np.ndarray) -> np.ndarray:
        """Return the used block means of the source once its levels are looked up in this table."""
        return _block_means(cv2.LUT(source, table.astype(np.float32)))[used]

    target = target_blocks[used]
    gain = np.median((target + 1) / (through(_LEVELS) + 1))
    weights = np.array([gain, 0.0, 0.0])
    for _ in range(_GAUSS_NEWTON_STEPS):
        curve = _BASIS @ weights
        residuals = target - through(curve.clip(0, 255))
        is_unclipped = (curve >= 0) & (curve <= 255)
        slopes = np.stack([through(column * is_unclipped) for column in _BASIS.T])
        trusted = slopes / (1 + (residuals / (1 + np.abs(residuals).mean())) ** 2)
        weights = weights + np.linalg.solve(trusted @ slopes.T + _DAMPING, trusted @ residuals)
    curve = _BASIS @ weights
    return float(np.abs(target - through(curve.clip(0, 255))).mean()), curve


def _saturation_gain(first: np.ndarray, second: np.ndarray) -> float:
    """Return the factor from the saturation of some RGB colors (n, 3) to that of others, or 1 if more has changed."""
    first_luma = first @ _LUMA
    second_luma = second @ _LUMA
    first_chroma = first - first_luma[:, None]
    second_chroma = second - second_luma[:, None]
    first_size = np.linalg.norm(first_chroma) + 1e-9
    second_size = np.linalg.norm(second_chroma) + 1e-9
    is_changed = abs(second_size - first_size) > _MIN_SATURATION_CHANGE * math.sqrt(len(first))
    keeps_hues = (first_chroma * second_chroma).sum() > _MIN_HUE_AGREEMENT * first_size * second_size
    keeps_luma = np.median(np.abs(first_luma - second_luma)) < _UNCHANGED
    gain = float(second_size / first_size)
    return (
        gain
        if is_changed and keeps_hues and keeps_luma and 1 / _MAX_SATURATION < gain < _MAX_SATURATION
        else 1.0
    )


def _saturate(rgb: np.ndarray, gain: float) -> np.ndarray:
    """Return an RGB image with its colors `gain` times as far from gray, or the image itself for a gain up to 1."""
    return cv2.transform(rgb, gain * np.eye(3) + (1 - gain) * _LUMA) if gain > 1 else rgb
