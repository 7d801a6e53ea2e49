"""Counting values, and turning values into layers."""

from collections.abc import Sequence

import numpy as np

from ..data import OUTSIDE, Batch
from ..layers import EQUAL_AREAS
from .jit import inner, jit


@inner
def _count(values: np.ndarray, offsets: np.ndarray, partial: np.ndarray, counts: np.ndarray) -> None:
    for plane in range(len(counts)):
        pixels = values[offsets[plane] : offsets[plane + 1]]
        # Neighbors often have one value; four tables keep their increments from waiting on each other.
        for quad in range(len(pixels) // 4):
            for lane in range(4):
                partial[lane, pixels[4 * quad + lane]] += 1
        for pixel in range(len(pixels) // 4 * 4, len(pixels)):
            partial[0, pixels[pixel]] += 1
        for lane in range(4):
            for value in range(256):
                counts[plane, value] += partial[lane, value]
                partial[lane, value] = 0


def cut_layers(objects: Batch, sources: Sequence[np.ndarray], thresholds: np.ndarray) -> Batch:
    labels = np.empty((len(thresholds), objects.n_pixels), np.uint8)
    counts = np.empty((1, 256), np.int64)
    partial = np.zeros((4, 256), np.uint32)
    cuts = np.empty(thresholds.shape[1], np.int64)
    first = 0
    for planes in sources:
        own = slice(first, first + len(planes))
        _cut(planes, objects.offsets, thresholds[own], partial, counts, cuts, labels[own])
        first = own.stop
    return objects.repeated(labels)


@inner
def _equal_areas(counts: np.ndarray, cuts: np.ndarray) -> None:
    """Fill `cuts` with the lowest value of each layer but the first."""
    n_layers = len(cuts) + 1
    area = 0
    for value in range(OUTSIDE):
        area += counts[value]
    value = 0
    below = 0  # pixels with a lower value
    for cut in range(len(cuts)):
        # Pass the values whose middle pixel lies before the cut. Both sides are doubled to stay whole.
        while value < OUTSIDE and (2 * below + counts[value]) * n_layers < 2 * area * (cut + 1):
            below += counts[value]
            value += 1
        cuts[cut] = value


@inner
def _assign(pixels: np.ndarray, cuts: np.ndarray, layers: np.ndarray) -> None:
    for pixel in range(len(pixels)):
        layers[pixel] = OUTSIDE if pixels[pixel] == OUTSIDE else 0
    for cut in range(len(cuts)):
        threshold = np.uint8(cuts[cut])
        for pixel in range(len(pixels)):
            layers[pixel] += (pixels[pixel] >= threshold) & (pixels[pixel] != OUTSIDE)


@jit
def _cut(
    planes: np.ndarray,
    offsets: np.ndarray,
    thresholds: np.ndarray,
    partial: np.ndarray,
    counts: np.ndarray,
    cuts: np.ndarray,
    labels: np.ndarray,
) -> None:
    for plane in range(len(planes)):
        by_area = len(cuts) > 0 and thresholds[plane, 0] == EQUAL_AREAS
        for image in range(len(offsets) - 1):
            if by_area:
                for value in range(256):
                    counts[0, value] = 0
                _count(planes[plane], offsets[image : image + 2], partial, counts)
                _equal_areas(counts[0], cuts)
            start = offsets[image]
            _assign(
                planes[plane][start : offsets[image + 1]],
                cuts if by_area else thresholds[plane],
                labels[plane][start:],
            )
