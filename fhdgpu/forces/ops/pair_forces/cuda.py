"""Force histograms of pairs of crisp objects, for any forces."""

import itertools
from enum import IntEnum

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch, offsets_of
from fhdgpu.runtime.cuda.launch import PAIR_THREADS, THREADS, launch, layout, pixel_grid
from fhdgpu.runtime.cuda.transfers import to_device

from .. import PairColumn
from . import ForceTables

#: The rows of scratch memory that a block needs.
PAIR_SCRATCH_ROWS = 3

_MAX_BLOCKS = 8192  # enough to fill a GPU, and to even out the blocks' work
_MAX_SCRATCH_BYTES = 1 << 28


class OverlapField(IntEnum):
    """These are the areas that set the cap of a hybrid force between the objects a and b."""

    ARGUMENT_AREA = 0  # Σ a
    REFERENT_AREA = 1  # Σ b
    INTERSECTION = 2  # Σ min(a, b)


def pair_forces(
    objects: Batch, pairs: np.ndarray, tables: ForceTables, point_exponents: np.ndarray | None
) -> Array:
    """Return the (pairs, forces, directions) force histograms of placed pairs of crisp objects.

    With `point_exponents`, a pair that no line meets gets the histograms of two point masses.
    """
    rasters = layout(objects)
    n_pairs = len(pairs)
    n_forces = len(tables.hybrid)
    n_directions = len(tables.strides)

    # Each object that is in a pair gets a list with room for all its pixels, and a counter for that list's length.
    paired_objects = pairs[:, : PairColumn.REFERENT + 1].ravel()
    is_paired = np.bincount(paired_objects, minlength=len(objects)) > 0
    list_starts = offsets_of(np.diff(objects.offsets) * is_paired)
    device_pairs, listed_objects, contour_starts, zeros = _upload_together(
        pairs, np.flatnonzero(is_paired), list_starts, np.zeros(len(objects), np.int64)
    )
    contour_pixels = cupy.empty(int(list_starts[-1]), np.uint32)
    outside_neighbors = cupy.empty(int(list_starts[-1]), np.int16)
    contour_sizes = zeros.view(np.uint32)

    # List the contours and, if a force is hybrid, sum the pairs' areas.
    overlaps = cupy.empty((n_pairs if tables.hybrid.any() else 0, len(OverlapField)))
    _, blocks_per_object = pixel_grid(objects, pixels_per_thread=8)
    grid = (len(listed_objects) + overlaps.size, blocks_per_object)
    inputs = (objects.values, rasters, listed_objects, len(listed_objects), contour_starts)
    contour_lists = (contour_pixels, outside_neighbors)
    launch("prepare_pairs", grid, THREADS, *inputs, *contour_lists, contour_sizes, device_pairs, overlaps)

    # A row of a block's scratch needs an element for each distance between two objects' pixels along a line.
    n_families = len(tables.axes)
    scratch_length = 2 * int(objects.shapes.max()) + 1
    bytes_per_block = 8 * PAIR_SCRATCH_ROWS * scratch_length
    n_blocks = min(n_pairs * n_families, _MAX_BLOCKS, _MAX_SCRATCH_BYTES // bytes_per_block)
    scratch = cupy.empty((n_blocks, PAIR_SCRATCH_ROWS, scratch_length))
    histograms = cupy.empty((n_pairs, n_forces, n_directions))

    contours = (*contour_lists, contour_starts, contour_sizes)
    families = (tables.axes, tables.slopes, tables.bins, tables.strides, n_families)
    max_distance = tables.weights.shape[1] // 2
    forces = (tables.weights, max_distance, tables.hybrid, n_forces, tables.scales)
    caps = (overlaps, tables.size_fraction, tables.overlap_fraction)
    arguments = (rasters, *contours, device_pairs, n_pairs, *families, *forces, *caps)
    launch("pair_forces", n_blocks, PAIR_THREADS, *arguments, scratch, scratch_length, histograms)

    if point_exponents is not None:
        points = (objects.values, rasters, device_pairs, point_exponents, n_forces, n_directions)
        launch("fill_point_histograms", n_pairs, PAIR_THREADS, *points, histograms, VALUE="u8")
    return histograms


def _upload_together(*arrays: np.ndarray) -> list[Array]:
    """Copy int64 arrays to the GPU in one transfer, and return the copies. Kernels may write to them."""
    uploaded = to_device(np.concatenate([array.ravel() for array in arrays]))
    spans = itertools.pairwise(offsets_of([array.size for array in arrays]).tolist())
    return [
        uploaded[start:stop].reshape(array.shape) for array, (start, stop) in zip(arrays, spans, strict=True)
    ]
