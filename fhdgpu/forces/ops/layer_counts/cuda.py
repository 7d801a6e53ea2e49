"""Force histograms at r = 0 between all layers of label maps. kernel.cu explains tiles and packed maps."""

import itertools

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, WARP_SIZE, count_blocks, launch, layout, pixel_grid
from fhdgpu.runtime.data import RasterField

from .. import Lines

#: The warps in a block, the layers in a tile, and the packed labels in a 32-bit word.
SWEEP_WARPS = 4
TILE_SLOTS = 4
LABELS_PER_WORD = 8


def layer_counts(label_maps: Batch, n_layers: int, lines: Lines) -> Array:
    """Return (maps, histograms, directions) int64: twice the pixel pairs of each two layers in each direction."""
    n_maps = len(label_maps)
    n_families = len(lines.axes)
    counts = cupy.empty((n_maps, n_layers * (n_layers + 1) // 2, lines.n_directions), np.int64)
    tile_layers = min(n_layers, TILE_SLOTS)
    packed, rasters, packed_starts = _place_maps(label_maps, tile_layers)
    pack_grid = pixel_grid(label_maps, pixels_per_thread=64)
    sweep_grid = count_blocks(n_maps * n_families, SWEEP_WARPS)
    families = (lines.axes, lines.slopes, lines.bins, n_families)

    # A tile is two couples of layers, each named by its first layer. Every two layers meet in some tile.
    couples = range(0, max(n_layers, TILE_SLOTS), 2)
    for tile in itertools.combinations(couples, 2):
        pack_arguments = (label_maps.values, rasters, packed_starts, *tile, packed)
        launch("pack_layers", pack_grid, THREADS, *pack_arguments, LAYERS=tile_layers)
        sweep_arguments = (packed, rasters, packed_starts, n_maps, n_layers, *tile, *families, counts)
        launch("sweep", sweep_grid, WARP_SIZE * SWEEP_WARPS, *sweep_arguments, LAYERS=tile_layers)
    return counts


def _place_maps(label_maps: Batch, tile_layers: int) -> tuple[Array, Array, Array]:
    """Return an uninitialized array for the packed maps, the maps' layout, and where each packed copy starts.

    The tables are made on the GPU, from the layout of one plane of the maps, which is usually there already.
    """
    plane = label_maps if label_maps.layout.plane is None else label_maps.layout.plane
    n_planes = len(label_maps) // max(len(plane), 1)

    # This is `packed_size` of kernel.cu, for each map of the plane and each axis.
    n_steps = plane.shapes
    across = plane.shapes[:, ::-1]
    words_per_row = (across + LABELS_PER_WORD - 1) // LABELS_PER_WORD + 1
    words_per_plane = int((n_steps * words_per_row + 2).sum())

    rasters = cupy.empty((len(label_maps), len(RasterField)), np.int64)
    packed_starts = cupy.empty((len(label_maps), 2), np.int64)
    inputs = (layout(plane), len(plane), plane.n_pixels, words_per_plane)
    launch("place_maps", n_planes, WARP_SIZE, *inputs, rasters, packed_starts, LAYERS=tile_layers)
    return cupy.empty(n_planes * words_per_plane, np.uint32), rasters, packed_starts
