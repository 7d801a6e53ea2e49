"""Converting objects to L*a*b*, and counting their color histograms. Twin of kernel.cu."""

from typing import Any

import numpy as np

from fhdgpu.forces.ops import OUTSIDE
from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner, jit

from ..color_tables import BIN_STEPS, CHROMA_BINS, N_COLOR_BINS, color_bin_table, lab_table
from . import COLOR_ROOT_PARTS

# A color lies in a cube whose eight corners are bins. Bits 2, 1 and 0 of a corner's number step along L*, a* and b*.
_CORNER_STEPS = np.indices((2, 2, 2)).reshape(3, 8)
#: The index of each corner's bin, from that of the first corner.
_CORNER_OFFSETS = np.array([CHROMA_BINS * CHROMA_BINS, CHROMA_BINS, 1]) @ _CORNER_STEPS
_FRACTIONS = np.arange(BIN_STEPS)[:, None]
#: (axes, fractions, corners): the interpolation weight of each corner, for each fraction of a bin along each axis.
_CORNER_WEIGHTS = np.where(_CORNER_STEPS[:, None], _FRACTIONS, BIN_STEPS - _FRACTIONS).astype(np.int32)
#: A pixel's eight weights add up to 2¹², so int32 sums hold at least this many pixels.
_MAX_PENDING_PIXELS = 1 << 18


def to_lab(objects: Batch) -> np.ndarray:
    """Return (3, pixels) uint8 planes of 2.54 L*, a* + 128 and b* + 128 for RGBA objects, with `OUTSIDE` outside."""
    lab = np.empty((3, objects.n_pixels), np.uint8)
    _to_lab(objects.values, lab_table(), lab)
    return lab


@jit
def _to_lab(pixels: np.ndarray, table: np.ndarray, lab: np.ndarray) -> None:
    """Convert (pixels, 4) sRGB and alpha to the planes `lab` in fixed point. `table` is from `lab_table`."""
    # These map a level to linear light in 14 bits, and that to L* in 256ths.
    linear_of = table[:256]
    lightness_of = table[256:]
    for p in range(len(pixels)):
        if not pixels[p, 3]:
            lab[0, p] = lab[1, p] = lab[2, p] = OUTSIDE
            continue
        red = linear_of[pixels[p, 0]]
        green = linear_of[pixels[p, 1]]
        blue = linear_of[pixels[p, 2]]
        # X, Y and Z over the white point's go through L*'s curve. Each row adds up to 4096, so gray has no chroma.
        x = lightness_of[np.uintp((1777 * red + 1541 * green + 778 * blue + 2048) >> 12)]
        y = lightness_of[np.uintp((871 * red + 2929 * green + 296 * blue + 2048) >> 12)]
        z = lightness_of[np.uintp((73 * red + 448 * green + 3575 * blue + 2048) >> 12)]
        # The factors are 2.54, 500 / 116 and 200 / 116, in 256ths.
        lab[0, p] = (y * 650 + 32768) >> 16
        lab[1, p] = ((x - y) * 1103 + 32768 + (128 << 16)) >> 16
        lab[2, p] = ((y - z) * 441 + 32768 + (128 << 16)) >> 16


def color_histograms(lab: np.ndarray, objects: Batch, weight: float = 1.0) -> np.ndarray:
    """Return each object's float32 color histogram from the planes of `to_lab`, adding up to `weight`.

    Each pixel is split between the eight bins around its color. The square root of each bin's area is taken, so that
    a small patch of a rare color counts. An empty object gives zeros.
    """
    counts = np.zeros((len(objects), N_COLOR_BINS), np.int64)
    cube_sums = np.zeros((N_COLOR_BINS, 8), np.int32)
    _count_colors(lab, objects.offsets, color_bin_table(), cube_sums, counts)
    roots = np.rint(np.sqrt(counts) * COLOR_ROOT_PARTS)
    return (roots / np.maximum(roots.sum(axis=1, keepdims=True), 1.0) * weight).astype(np.float32)


@inline
def _corner_weights(axis: int, position: int) -> Any:
    """Return a vector with the weight of each of a cube's corners, for a position along one axis.

    The *cube* is the eight bins around a color. The position is in sixteenths of a bin, and so are the weights.
    """
    return simd.load(_CORNER_WEIGHTS, (axis * BIN_STEPS + (position & 15)) * 8, 8)


@inner
def _drain_cubes(cube_sums: np.ndarray, counts: np.ndarray) -> None:
    """Add the (cubes, 8) sums to the bins at the cubes' corners, and zero them.

    A *cube* is the eight bins of the L*a*b* histogram around a color, and has the index of the lowest of them.
    """
    for cube in range(len(cube_sums)):
        if not cube_sums[cube, 0]:  # Every color has some weight at its cube's first corner.
            continue
        for corner in range(8):
            if cube_sums[cube, corner]:  # A corner past the last bin has none.
                counts[cube + _CORNER_OFFSETS[corner]] += cube_sums[cube, corner]
                cube_sums[cube, corner] = 0


@jit
def _count_colors(
    lab: np.ndarray, offsets: np.ndarray, positions: np.ndarray, cube_sums: np.ndarray, counts: np.ndarray
) -> None:
    """Add each object's pixels to its row of `counts`, by trilinear interpolation.

    A pixel adds its eight weights as one vector to its cube in `cube_sums`, which starts and ends as zeros.
    A *cube* is the eight bins around a color, and has the index of the lowest. `lab` is (3, pixels) uint8, and
    `positions` maps each channel's level to its place along that axis of the histogram, in sixteenths of a bin.
    """
    for image in range(len(counts)):
        for start in range(offsets[image], offsets[image + 1], _MAX_PENDING_PIXELS):
            stop = min(start + _MAX_PENDING_PIXELS, offsets[image + 1])
            for p in range(np.uintp(start), np.uintp(stop)):
                if lab[0, p] == OUTSIDE:
                    continue
                lightness = positions[0, lab[0, p]]
                a = positions[1, lab[1, p]]
                b = positions[2, lab[2, p]]
                weights = _corner_weights(0, lightness) * _corner_weights(1, a) * _corner_weights(2, b)
                cube = ((lightness >> 4) * CHROMA_BINS + (a >> 4)) * CHROMA_BINS + (b >> 4)
                simd.store(cube_sums, 8 * cube, simd.load(cube_sums, 8 * cube, 8) + weights)
            _drain_cubes(cube_sums, counts[image])
