"""Seeded inputs for benchmarks: images, vectors and masks that need no download."""

import functools

import numpy as np

from ..descriptors import FHD
from ..drawings import draw_butterflies

IMAGE_SIDE = 128
FRAME_SHAPE = (720, 1280)
_N_DRAWINGS = 64
_N_ROTATIONS = 4
_N_CHANNEL_ORDERS = 3
_BLOB_SHARPNESS = 8  # a soft blob's logit at its center; it falls to 0 at the blob's radius
_BACKGROUND_PROBABILITY = 0.002


@functools.cache
def _drawings() -> np.ndarray:
    """Return the drawn butterflies from which all other images are made, as (64, 128, 128, 3) uint8."""
    return np.stack([image for _, image in draw_butterflies(_N_DRAWINGS, IMAGE_SIDE, seed=1)])


def butterfly_images(count: int) -> np.ndarray:
    """Return (count, 128, 128, 3) uint8 butterflies, varied by rotations of 90° and by cycling their channels."""
    images = []
    for number in range(count):
        n_rotations, drawing = divmod(number, _N_DRAWINGS)
        rotated = np.rot90(_drawings()[drawing], n_rotations)
        images.append(np.roll(rotated, n_rotations // _N_ROTATIONS, axis=2))
    return np.stack(images)


def rough_masks(images: np.ndarray) -> np.ndarray:
    """Return the masks of drawn butterflies, as the pixels with a channel that is darker than any background."""
    return images.min(axis=3) < 150


@functools.cache
def _distinct_vectors() -> np.ndarray:
    """Return the default descriptor's vectors of all the distinct images that `butterfly_images` can give."""
    return FHD(device="cpu").transform(butterfly_images(_N_DRAWINGS * _N_ROTATIONS * _N_CHANNEL_ORDERS))


def blended_vectors(count: int, seed: int) -> np.ndarray:
    """Return `count` vectors of the default descriptor, each a random weighted mean of those of three images."""
    from scipy.sparse import csr_array

    sources = _distinct_vectors()
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet([3, 1, 0.5], count).astype(np.float32).ravel()
    positions = np.arange(count).repeat(3), rng.integers(len(sources), size=len(weights))
    return csr_array((weights, positions), (count, len(sources))) @ sources


def frame_masks(seed: int, count: int = 20) -> np.ndarray:
    """Return (count, 720, 1280) masks of butterflies at random places in one frame, so that some overlap.

    Each is a different drawing, scaled to a square of 64 to 256 pixels.
    """
    rng = np.random.default_rng(seed)
    masks = np.zeros((count, *FRAME_SHAPE), bool)
    for mask, shape in zip(masks, rng.permutation(rough_masks(_drawings())), strict=False):
        side = int(rng.integers(64, 257))
        top, left = rng.integers(np.subtract(FRAME_SHAPE, side))
        nearest = np.arange(side) * IMAGE_SIDE // side
        mask[top : top + side, left : left + side] = shape[nearest][:, nearest]
    return masks


def softmax_pairs(count: int, shape: tuple[int, ...]) -> np.ndarray:
    """Return (2, count, *shape) float32 probabilities as a network gives them: a soft blob on a faint background."""
    rng = np.random.default_rng(0)
    masks = np.empty((2, count, *shape), np.float32)
    coordinates = np.ix_(*(np.linspace(0, 1, side, dtype=np.float32) for side in shape))
    for mask in masks.reshape(-1, *shape):
        center = rng.uniform(0.2, 0.8, len(shape))
        radius = rng.uniform(0.08, 0.2)
        offsets = (axis - middle for axis, middle in zip(coordinates, center, strict=True))
        distances = np.sqrt(sum(offset**2 for offset in offsets))
        logits = _BLOB_SHARPNESS * (1 - distances / radius)
        mask[...] = _BACKGROUND_PROBABILITY + (1 - 2 * _BACKGROUND_PROBABILITY) / (1 + np.exp(-logits))
    return masks
