"""All pairs of layers at r = 0."""

import itertools

import cupy
import numpy as np

from ..data import Array, Batch, Lines
from .launch import THREADS, blocks, launch, over_pixels
from .transfers import layout


def layer_counts(labels: Batch, n_layers: int, lines: Lines) -> Array:
    counts = cupy.empty((len(labels), n_layers * (n_layers + 1) // 2, lines.n_directions), np.int64)
    families = len(lines.axes)
    in_tile = min(n_layers, 4)
    packed, rasters, starts = _place_maps(labels, in_tile)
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


def _place_maps(labels: Batch, in_tile: int) -> tuple[Array, Array, Array]:
    """Return room for the packed maps, the maps' layout, and where each map's two packed copies start.

    The tables are made on the GPU, from the layout of one plane of the maps, which is usually there already.
    """
    plane = labels if labels.layout.plane is None else labels.layout.plane
    n_planes = len(labels) // max(len(plane), 1)
    n_words = int(
        (plane.shapes * ((plane.shapes[:, ::-1] + 15) // 8) + 2).sum()
    )  # as `packed_size` in sweep.cu
    rasters = cupy.empty((len(labels), 3), np.int64)
    starts = cupy.empty((len(labels), 2), np.int64)
    launch(
        "sweep.place_maps",
        n_planes,
        32,
        layout(plane),
        len(plane),
        plane.n_pixels,
        n_words,
        rasters,
        starts,
        LAYERS=in_tile,
    )
    return cupy.empty(n_planes * n_words, np.uint32), rasters, starts
