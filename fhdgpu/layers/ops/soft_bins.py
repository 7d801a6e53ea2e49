"""Histograms in which a sample is split between the bins around it, by linear interpolation. Twin of soft_bins.cuh.

A *position* along an axis is in sixteenths of a bin, so `position >> 4` is the bin before it and `position & 15` the
way to the next.
"""

import numpy as np

from fhdgpu.runtime.cpu.jit import inline

from .color_tables import BIN_STEPS, CHROMA_BINS


@inline
def bin_weight(position: int, side: int) -> int:
    """Return a position's interpolation weight, in sixteenths, for the bin before it (side 0) or after it (side 1)."""
    return position & 15 if side else BIN_STEPS - (position & 15)


@inline
def add_to_grid(counts: np.ndarray, first: int, n_columns: int, row: int, column: int, weight: int) -> None:
    """Split a weight between the four bins around the positions `row` and `column`, by bilinear interpolation.

    The bins are those of the two-dimensional histogram that starts at `counts[first]`. Its first column follows its
    last, as directions do. The four parts add up to 256 times the weight.
    """
    left = column >> 4
    right = left + 1 if left + 1 < n_columns else 0
    for side in range(2):
        start = first + ((row >> 4) + side) * n_columns
        row_weight = weight * bin_weight(row, side)
        counts[np.uintp(start + left)] += row_weight * (BIN_STEPS - (column & 15))
        counts[np.uintp(start + right)] += row_weight * (column & 15)


@inline
def add_color(counts: np.ndarray, first: int, lightness: int, red: int, yellow: int, weight: int) -> None:
    """Split a weight between the eight bins around a color, given its three positions.

    The (any number, CHROMA_BINS, CHROMA_BINS) histogram starts at `counts[first]`.
    """
    for side in range(2):
        grid = first + ((lightness >> 4) + side) * CHROMA_BINS * CHROMA_BINS
        add_to_grid(counts, grid, np.int64(CHROMA_BINS), red, yellow, weight * bin_weight(lightness, side))
