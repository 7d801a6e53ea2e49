"""Cutting byte planes into layers by their values."""

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, launch, layout


def cut_layers(objects: Batch, planes: Array, thresholds: np.ndarray) -> Batch:
    """Return uint8 label maps of every object for each of the `planes`, cut at its row of `thresholds`."""
    label_maps = cupy.empty(planes.shape, np.uint8)
    arguments = (planes, objects.n_pixels, layout(objects), thresholds, thresholds.shape[1], label_maps)
    launch("cut_layers", (len(objects), len(planes)), THREADS, *arguments)
    return objects.repeated(label_maps)
