"""Undoing a change of brightness, contrast or gamma between two aligned images.

One curve serves all three channels and may bend only a little, so another color is never taken for another light.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

_LEVELS = np.arange(256, dtype=np.float32)
#: A curve is a weighted sum of these: a gain, an offset, and the first-order effect of a gamma.
_BASIS = np.stack([_LEVELS, np.ones(256), _LEVELS * np.log(np.maximum(_LEVELS, 1) / 255)], axis=1)
_IDENTITY = np.array([1.0, 0.0, 0.0])
_MAX_CHANGE = 32 + 0.45 * _LEVELS
_SAMPLED_SIDE = 100
_BLOCK = (
    4  # samples are averaged in blocks, so that a difference in sharpness is not taken for one in contrast
)
_UNCHANGED = 1.5  # gray levels
_CLEARLY_CHANGED = 4.0


class Tones(NamedTuple):
    """Two images in the same light."""

    first: np.ndarray
    second: np.ndarray
    is_changed: bool = False
    preference: int = 0  # 1 if the first image's tones look like the original ones, -1 if the second's do


class _Fit(NamedTuple):
    error: float
    curve: np.ndarray  # (256,), not yet clipped


def match_tones(first: np.ndarray, second: np.ndarray, valid: np.ndarray) -> Tones:
    """Return two aligned RGB images, one of them passed through the curve that makes it most like the other."""
    stride = max(round(math.sqrt(valid.size) / _SAMPLED_SIDE), 1)
    size = [max(side // (stride * _BLOCK), 1) * _BLOCK for side in valid.shape[::-1]]
    first_samples, second_samples, valid_samples = (
        cv2.resize(image, size, interpolation=cv2.INTER_NEAREST) for image in (first, second, valid)
    )
    first_blocks = _block_means(first_samples)
    second_blocks = _block_means(second_samples)
    # Pure white stays white under most curves, and would outvote the picture.
    used = (_block_means(valid_samples) == 1)[..., None] & (np.minimum(first_blocks, second_blocks) < 250)
    if used.sum() < 30 or np.median(np.abs(first_blocks - second_blocks)[used]) < _UNCHANGED:
        return Tones(first, second)

    # Clipping cannot be undone, so each image is tried as the source.
    forward = _fit_curve(first_samples, second_blocks, used)
    backward = _fit_curve(second_samples, first_blocks, used)
    is_forward = forward.error <= backward.error
    curve = (forward if is_forward else backward).curve
    source, target = (first_samples, second_samples) if is_forward else (second_samples, first_samples)
    counts = np.bincount(source[valid_samples > 0].ravel(), minlength=256)
    table = curve.clip(0, 255)
    if (np.abs(table - _LEVELS) > _MAX_CHANGE)[counts > 0.002 * counts.sum()].any():
        return Tones(first, second)
    table = table.round().astype(np.uint8)
    # Compression alone shifts tones a little, where its ringing is clipped.
    is_changed = bool(np.median(np.abs(first_blocks - second_blocks)[used]) > _CLEARLY_CHANGED)
    preference = _prefer_source(curve, counts, target[valid_samples > 0]) if is_changed else 0
    if is_forward:
        return Tones(cv2.LUT(first, table), second, is_changed, preference)
    return Tones(first, cv2.LUT(second, table), is_changed, -preference)


def _block_means(samples: np.ndarray) -> np.ndarray:
    size = samples.shape[1] // _BLOCK, samples.shape[0] // _BLOCK
    return cv2.resize(samples.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)


def _fit_curve(source: np.ndarray, target_blocks: np.ndarray, used: np.ndarray) -> _Fit:
    """Fit the clipped curve from a source's samples to a target's block means, by reweighted Gauss-Newton steps."""

    def through(table: np.ndarray) -> np.ndarray:
        return _block_means(cv2.LUT(source, table.astype(np.float32)))[used]

    target = target_blocks[used]
    weights = _IDENTITY * [np.median((target + 1) / (through(_LEVELS) + 1)), 0, 0]
    for _ in range(4):
        curve = _BASIS @ weights
        residuals = target - through(curve.clip(0, 255))
        is_unclipped = (curve >= 0) & (curve <= 255)
        slopes = np.stack([through(column * is_unclipped) for column in _BASIS.T])
        trusted = slopes / (1 + (residuals / (1 + np.abs(residuals).mean())) ** 2)
        weights = weights + np.linalg.solve(trusted @ slopes.T + np.diag([1e3, 1, 1e3]), trusted @ residuals)
    curve = _BASIS @ weights
    return _Fit(float(np.abs(target - through(curve.clip(0, 255))).mean()), curve)


def _prefer_source(curve: np.ndarray, source_counts: np.ndarray, target: np.ndarray) -> int:
    """Return 1 if the target has lost levels by clipping, -1 if the source is the dimmer of the two, else 0."""
    lost = source_counts * ((curve > 262) | (curve < -7))
    if lost.sum() > 0.002 * source_counts.sum():
        return 1
    source_white = source_counts[250:].sum() / source_counts.sum()
    target_white = (target >= 250).mean()
    # A white background that has turned gray was dimmed.
    return int(source_white > target_white + 0.1) - int(target_white > source_white + 0.1)
