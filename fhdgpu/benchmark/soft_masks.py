"""Seeded soft masks and label volumes for benchmarks."""

import numpy as np

_SHARPNESS = 8  # the slope of a blob's logit, for each radius
_BACKGROUND = 0.002


def softmax_pairs(count: int, shape: tuple[int, ...]) -> np.ndarray:
    """Return (2, count, *shape) float32 probabilities as a network gives them: a soft blob on a faint background."""
    rng = np.random.default_rng(0)
    masks = np.empty((2, count, *shape), np.float32)
    coordinates = np.ix_(*(np.linspace(0, 1, side, dtype=np.float32) for side in shape))
    for mask in masks.reshape(-1, *shape):
        center = rng.uniform(0.2, 0.8, len(shape))
        distances = np.sqrt(sum((along - at) ** 2 for along, at in zip(coordinates, center, strict=True)))
        logits = _SHARPNESS * (1 - distances / rng.uniform(0.08, 0.2))
        mask[...] = _BACKGROUND + (1 - 2 * _BACKGROUND) / (1 + np.exp(-logits))
    return masks
