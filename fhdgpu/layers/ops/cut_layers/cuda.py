"""Cutting byte planes into layers by their values."""

from collections.abc import Sequence

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, launch, layout


def cut_layers(objects: Batch, sources: Sequence[Array], thresholds: np.ndarray) -> Batch:
    """Return uint8 label maps of every object for each plane of the `sources`, cut at its row of `thresholds`."""
    n_planes, n_cuts = thresholds.shape
    label_maps = cupy.empty((n_planes, objects.n_pixels), np.uint8)
    first_row = 0
    for planes in sources:
        rows = slice(first_row, first_row + len(planes))
        arguments = (planes, objects.n_pixels, layout(objects), thresholds[rows], n_cuts, label_maps[rows])
        launch("cut_layers", (len(objects), len(planes)), THREADS, *arguments)
        first_row = rows.stop
    return objects.repeated(label_maps)
