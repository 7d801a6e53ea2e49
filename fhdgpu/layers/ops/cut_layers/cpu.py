"""Cutting planes of byte values into layers, at fixed thresholds or into equal areas. Twin of kernel.cu."""

import numpy as np

from fhdgpu.forces.ops import MAX_LAYERS, OUTSIDE
from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu.jit import inner, jit
from fhdgpu.runtime.cpu.stack import local_zeros

from . import EQUAL_AREAS


def cut_layers(objects: Batch, planes: np.ndarray, thresholds: np.ndarray) -> Batch:
    """Return uint8 label maps of every object, for each of the (planes, pixels) uint8 `planes` in turn.

    A pixel's layer is how many of its plane's row of `thresholds` its value reaches, and `OUTSIDE` stays. A row of
    `EQUAL_AREAS` stands for the thresholds that give each object's layers equal areas.
    """
    label_maps = np.empty_like(planes)
    _cut(planes, objects.offsets, thresholds, label_maps)
    return objects.repeated(label_maps)


@inner
def _equal_area_thresholds(pixels: np.ndarray, thresholds: np.ndarray) -> None:
    """Set `thresholds` to the lowest value of each of the equal layers but the first.

    Pixels of one value stay together, in the layer that holds the middle one of them.
    """
    n_layers = len(thresholds) + 1
    histogram = local_zeros((OUTSIDE,), np.int64)
    area = 0
    for pixel in range(len(pixels)):
        if pixels[pixel] != OUTSIDE:
            histogram[pixels[pixel]] += 1
            area += 1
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
def _cut(planes: np.ndarray, offsets: np.ndarray, thresholds: np.ndarray, label_maps: np.ndarray) -> None:
    """Cut each object's part of each plane into `label_maps`."""
    area_thresholds = local_zeros((MAX_LAYERS,), np.int64)[: thresholds.shape[1]]
    for plane in range(len(planes)):
        by_area = len(area_thresholds) > 0 and thresholds[plane, 0] == EQUAL_AREAS
        for image in range(len(offsets) - 1):
            pixels = planes[plane][offsets[image] : offsets[image + 1]]
            if by_area:
                _equal_area_thresholds(pixels, area_thresholds)
            chosen = area_thresholds if by_area else thresholds[plane]
            _assign_layers(pixels, chosen, label_maps[plane][offsets[image] :])
