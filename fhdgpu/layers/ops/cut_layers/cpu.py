"""Cutting planes of byte values into layers, at fixed thresholds or into equal areas. Twin of kernel.cu."""

from collections.abc import Sequence

import numpy as np

from fhdgpu.forces.ops import OUTSIDE
from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu.jit import inner, jit

from . import EQUAL_AREAS

#: Neighbors often have one value. Counting in this many copies keeps their increments from waiting on each other.
_COPIES = 4


def cut_layers(objects: Batch, sources: Sequence[np.ndarray], thresholds: np.ndarray) -> Batch:
    """Return uint8 label maps of every object, for each plane of the (planes, pixels) uint8 `sources` in turn.

    A pixel's layer is how many of its plane's row of `thresholds` its value reaches, and `OUTSIDE` stays. A row of
    `EQUAL_AREAS` stands for the thresholds that give each object's layers equal areas.
    """
    label_maps = np.empty((len(thresholds), objects.n_pixels), np.uint8)
    histograms = np.empty((_COPIES, 256), np.uint32)
    area_thresholds = np.empty(thresholds.shape[1], np.int64)
    first = 0
    for planes in sources:
        rows = slice(first, first + len(planes))
        _cut(planes, objects.offsets, thresholds[rows], histograms, area_thresholds, label_maps[rows])
        first = rows.stop
    return objects.repeated(label_maps)


@inner
def _count_values(pixels: np.ndarray, histograms: np.ndarray) -> None:
    """Set `histograms[0]` to the histogram of the uint8 `pixels`. The other rows are scratch."""
    for copy in range(_COPIES):
        for value in range(256):
            histograms[copy, value] = 0
    n_steps = len(pixels) // _COPIES
    for step in range(n_steps):
        for copy in range(_COPIES):
            histograms[copy, pixels[_COPIES * step + copy]] += 1
    for pixel in range(n_steps * _COPIES, len(pixels)):
        histograms[0, pixels[pixel]] += 1
    for copy in range(1, _COPIES):
        for value in range(256):
            histograms[0, value] += histograms[copy, value]


@inner
def _equal_area_thresholds(histogram: np.ndarray, thresholds: np.ndarray) -> None:
    """Set `thresholds` to the lowest value of each of the equal layers but the first.

    Pixels of one value stay together, in the layer that holds the middle one of them.
    """
    n_layers = len(thresholds) + 1
    area = 0
    for value in range(OUTSIDE):
        area += histogram[value]
    value = 0
    n_below = 0  # pixels with a lower value
    for layer in range(1, n_layers):
        # Pass the values whose middle pixel lies before this layer. Both sides are doubled to stay integers.
        while value < OUTSIDE and (2 * n_below + histogram[value]) * n_layers < 2 * area * layer:
            n_below += histogram[value]
            value += 1
        thresholds[layer - 1] = value


@inner
def _assign_layers(pixels: np.ndarray, thresholds: np.ndarray, layers: np.ndarray) -> None:
    """Set each pixel's layer to the number of thresholds that it reaches, or to `OUTSIDE` if that is its value."""
    for pixel in range(len(pixels)):
        layers[pixel] = OUTSIDE if pixels[pixel] == OUTSIDE else 0
    for i in range(len(thresholds)):
        threshold = np.uint8(thresholds[i])
        for pixel in range(len(pixels)):
            layers[pixel] += (pixels[pixel] >= threshold) & (pixels[pixel] != OUTSIDE)


@jit
def _cut(
    planes: np.ndarray,
    offsets: np.ndarray,
    thresholds: np.ndarray,
    histograms: np.ndarray,
    area_thresholds: np.ndarray,
    label_maps: np.ndarray,
) -> None:
    """Cut each object's part of each plane into `label_maps`. `histograms` and `area_thresholds` are scratch."""
    for plane in range(len(planes)):
        by_area = len(area_thresholds) > 0 and thresholds[plane, 0] == EQUAL_AREAS
        for image in range(len(offsets) - 1):
            pixels = planes[plane][offsets[image] : offsets[image + 1]]
            if by_area:
                _count_values(pixels, histograms)
                _equal_area_thresholds(histograms[0], area_thresholds)
            chosen = area_thresholds if by_area else thresholds[plane]
            _assign_layers(pixels, chosen, label_maps[plane][offsets[image] :])
