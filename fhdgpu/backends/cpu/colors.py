"""L*a*b* channels and their histogram."""

import numpy as np

from ..data import OUTSIDE, Batch
from ..layers import COLOR_ROOT_PARTS
from ..tables import BIN_STEPS, COLOR_BINS, color_bin_table, lab_table
from . import simd
from .jit import jit

_SIDE = COLOR_BINS[1]
# For each fraction along one axis, its weight at each of a cell's eight corners.
_FRACTIONS, _CORNERS = np.arange(BIN_STEPS)[:, None], np.arange(8)
_WEIGHTS = np.stack([np.where(_CORNERS & bit, _FRACTIONS, BIN_STEPS - _FRACTIONS) for bit in (4, 2, 1)])


def to_lab(objects: Batch) -> np.ndarray:
    lab = np.empty((3, objects.n_pixels), np.uint8)
    _to_lab(objects.values, lab_table(), lab)
    return lab


@jit
def _to_lab(pixels: np.ndarray, table: np.ndarray, lab: np.ndarray) -> None:
    lightness = table[256:]
    for p in range(len(pixels)):
        if not pixels[p, 3]:
            lab[0, p] = lab[1, p] = lab[2, p] = OUTSIDE
            continue
        red, green, blue = table[pixels[p, 0]], table[pixels[p, 1]], table[pixels[p, 2]]
        # XYZ over the white point's; each row adds up to 4096, so gray has no chroma.
        x = lightness[np.uintp((1777 * red + 1541 * green + 778 * blue + 2048) >> 12)]
        y = lightness[np.uintp((871 * red + 2929 * green + 296 * blue + 2048) >> 12)]
        z = lightness[np.uintp((73 * red + 448 * green + 3575 * blue + 2048) >> 12)]
        lab[0, p] = (y * 650 + 32768) >> 16
        lab[1, p] = ((x - y) * 1103 + 32768 + (128 << 16)) >> 16
        lab[2, p] = ((y - z) * 441 + 32768 + (128 << 16)) >> 16


def color_histograms(lab: np.ndarray, objects: Batch, weight: float = 1.0) -> np.ndarray:
    n_bins = int(np.prod(COLOR_BINS))
    counts = np.zeros((len(objects), n_bins), np.int64)
    cells = np.zeros((n_bins, 8), np.int32)
    _count(lab, objects.offsets, color_bin_table(), _WEIGHTS.astype(np.int32), cells, counts)
    roots = np.rint(np.sqrt(counts) * COLOR_ROOT_PARTS)
    return (roots / np.maximum(roots.sum(axis=1, keepdims=True), 1.0) * weight).astype(np.float32)


@jit
def _count(
    lab: np.ndarray, offsets: np.ndarray, table: np.ndarray, weights: np.ndarray,
    cells: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """A pixel adds its eight weights to its cell in one vector; cells are then dealt out to their corners."""
    burst = 1 << 18  # pixels whose weights, 2¹² each, fit 32 bits
    for image in range(len(counts)):
        for start in range(offsets[image], offsets[image + 1], burst):
            for p in range(np.uintp(start), np.uintp(min(start + burst, offsets[image + 1]))):
                if lab[0, p] == OUTSIDE:
                    continue
                lightness, a, b = table[0, lab[0, p]], table[1, lab[1, p]], table[2, lab[2, p]]
                shares = simd.load(weights, (lightness & 15) * 8, 8) * simd.load(
                    weights, (16 + (a & 15)) * 8, 8
                )
                shares *= simd.load(weights, (32 + (b & 15)) * 8, 8)
                at = (((lightness >> 4) * _SIDE + (a >> 4)) * _SIDE + (b >> 4)) * 8
                simd.store(cells, at, simd.load(cells, at, 8) + shares)
            for cell in range(len(cells)):
                if not cells[cell, 0]:
                    continue
                for corner in range(8):
                    if cells[cell, corner]:
                        beside = (corner >> 2) * _SIDE * _SIDE + (corner >> 1 & 1) * _SIDE + (corner & 1)
                        counts[image, cell + beside] += cells[cell, corner]
                        cells[cell, corner] = 0
