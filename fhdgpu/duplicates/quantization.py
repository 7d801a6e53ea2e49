"""The traces that JPEG compression leaves in pixels: DCT coefficients on multiples of a step."""

from typing import Any

import numpy as np
import scipy.fft

#: Traces are looked for in a central square of at most this many pixels a side.
_PATCH_SIDE = 256
_BLOCK = 8
_N_FREQUENCIES = 5  # along each axis; the lowest ones survive later edits best
_COSINES = scipy.fft.dct(np.eye(_BLOCK, dtype=np.float32), axis=0, norm="ortho")[:_N_FREQUENCIES]
_BASIS = np.kron(_COSINES, _COSINES)[1:].T  # (64, 24): without the block's mean
# These steps are tried, and one shows if its `_agreement` is over this.
_STEPS = np.arange(4, 41, dtype=np.float32)
_MIN_STEP_AGREEMENT = 0.5
# An edit is taken to weaken a frequency to no less than this fraction.
_MIN_GAIN = 0.3
# Coefficients of more steps than this say nothing; see `_agreement`.
_MAX_MULTIPLE = 6


def luma_steps(encoding: dict[str, Any]) -> np.ndarray:
    """Return the (8, 8) steps for luma, which are the first table in the arguments for saving a JPEG file."""
    return np.reshape(encoding["qtables"][0], (_BLOCK, _BLOCK))


def lattice_agreement(gray: np.ndarray, source: np.ndarray, steps: np.ndarray) -> float:
    """Return up to 1 if a gray image was made from an aligned JPEG image with this (8, 8) table, else about 0."""
    coefficients = _coefficients(gray)
    source_coefficients = _coefficients(source)
    # Resampling and brightening scale each frequency by a factor of its own.
    gains = (coefficients * source_coefficients).sum(axis=0) / (
        np.square(source_coefficients).sum(axis=0) + 1
    )
    own_steps = steps[:_N_FREQUENCIES, :_N_FREQUENCIES].ravel()[1:]
    return float(_agreement((coefficients / (own_steps * np.maximum(gains, _MIN_GAIN))).ravel()))


def measure_step(gray: np.ndarray) -> float:
    """Return the coarsest step that an image's own pixels show to have been quantized with, or 0."""
    # The two lowest frequencies have nearly the same step in every common table.
    coefficients = _coefficients(gray)[:, [0, _N_FREQUENCIES - 1]]
    agreements = _agreement(coefficients.T[:, None] / _STEPS[:, None])  # (2, steps)
    return float(np.where(agreements > _MIN_STEP_AGREEMENT, _STEPS, 0).max(axis=1).min())


def _coefficients(gray: np.ndarray) -> np.ndarray:
    """Return the (blocks, 24) lowest DCT coefficients, without the mean, of the 8 × 8 blocks in an image's middle."""
    top, left = (max(side - _PATCH_SIDE, 0) // (2 * _BLOCK) * _BLOCK for side in gray.shape)
    whole_blocks = gray[: len(gray) // _BLOCK * _BLOCK, : gray.shape[1] // _BLOCK * _BLOCK]
    patch = whole_blocks[top : top + _PATCH_SIDE, left : left + _PATCH_SIDE]
    height, width = patch.shape
    blocks = patch.reshape(height // _BLOCK, _BLOCK, width // _BLOCK, _BLOCK).swapaxes(1, 2)
    return blocks.reshape(-1, _BLOCK * _BLOCK).astype(np.float32) @ _BASIS


def _agreement(multiples: np.ndarray) -> np.ndarray:
    """Return how near the values along the last axis lie to integers, up to 1, less what chance could give.

    The values are DCT coefficients divided by a quantization step. The score is their mean of cos(2π · value), minus
    2 / √n for n values. Only those that round to ±1 to ±`_MAX_MULTIPLE` count: smooth areas give zeros anyway, and a
    small error of scale would move larger ones off their integer.
    """
    sizes = np.abs(multiples, dtype=np.float32, order="C")
    is_telling = (sizes > 0.5) & (sizes < _MAX_MULTIPLE + 0.5)
    counts = np.maximum(is_telling.sum(axis=-1), 1)
    return (np.cos(2 * np.pi * sizes) * is_telling).sum(axis=-1) / counts - 2 / np.sqrt(counts)
