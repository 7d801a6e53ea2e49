"""Converting objects to L*a*b*, and counting their color histograms. Twin of kernel.cu."""

import numpy as np

from fhdgpu.forces.ops import OUTSIDE
from fhdgpu.runtime import Batch
from fhdgpu.runtime.cpu.jit import jit

from ..color_tables import N_COLOR_BINS, color_bin_table, lab_table
from ..soft_bins import add_color
from . import COLOR_ROOT_PARTS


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
    # A color in the last bin of an axis adds zeros to the bins beyond it, so the rows have room to spare.
    counts = np.zeros((len(objects), 2 * N_COLOR_BINS), np.int64)
    _count_colors(lab, objects.offsets, color_bin_table(), counts)
    roots = np.rint(np.sqrt(counts[:, :N_COLOR_BINS]) * COLOR_ROOT_PARTS)
    return (roots / np.maximum(roots.sum(axis=1, keepdims=True), 1.0) * weight).astype(np.float32)


@jit
def _count_colors(lab: np.ndarray, offsets: np.ndarray, positions: np.ndarray, counts: np.ndarray) -> None:
    """Add each object's pixels to its row of `counts`, by trilinear interpolation.

    `lab` is (3, pixels) uint8, and `positions` maps each channel's level to its place along that axis of the
    histogram, in sixteenths of a bin.
    """
    for image in range(len(counts)):
        for p in range(np.uintp(offsets[image]), np.uintp(offsets[image + 1])):
            if lab[0, p] != OUTSIDE:
                lightness = positions[0, lab[0, p]]
                a = positions[1, lab[1, p]]
                b = positions[2, lab[2, p]]
                add_color(counts[image], np.int64(0), lightness, a, b, weight=np.int64(1))
