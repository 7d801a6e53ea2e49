"""All pairs of layers at r = 0."""

import itertools

import cupy
import numpy as np

from ..data import Array, Batch, Lines, offsets_of
from .launch import THREADS, blocks, launch, over_pixels
from .transfers import layout, table


def layer_counts(labels: Batch, n_layers: int, lines: Lines) -> Array:
    counts = cupy.empty((len(labels), n_layers * (n_layers + 1) // 2, lines.n_directions), np.int64)
    ends = offsets_of((labels.shapes * ((labels.shapes[:, ::-1] + 15) // 8) + 2).ravel())
    packed, rasters, starts = cupy.empty(int(ends[-1]), np.uint32), layout(labels), table(ends)
    families, in_tile = len(lines.axes), min(n_layers, 4)
    for low, high in itertools.combinations(range(0, max(n_layers, 4), 2), 2):
        launch(
            "sweep.pack_layers", over_pixels(labels, 64), THREADS,
            labels.values, rasters, starts, low, high, packed, LAYERS=in_tile,
        )  # fmt: skip
        launch(
            "sweep.sweep", blocks(len(labels) * families, 4), 128,
            packed, rasters, starts, len(labels), n_layers, low, high, lines.axes, lines.slopes, lines.bins, families,
            counts, LAYERS=in_tile,
        )  # fmt: skip
    return counts
