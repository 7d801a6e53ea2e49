"""How much of an argument has the referent on both sides of it, along digital lines."""

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import PAIR_THREADS, c_type, launch, layout

from .. import Enclosure, Lines


def enlacement_sums(objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
    """Return the (pairs, families) sums of b[q] · a[p] · b[s] over all points q < p < s of each line."""
    sums = cupy.empty((len(pairs), len(lines.axes)))
    _walk_lines("enlacement_sums", objects, pairs, lines, sums)
    return sums


def raster_enclosure(objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
    """Return the (pairs, families, `Enclosure`) counts of the pixels of crisp arguments."""
    counts = cupy.empty((len(pairs), len(lines.axes), len(Enclosure)))
    _walk_lines("raster_enclosure", objects, pairs, lines, counts)
    return counts


def _walk_lines(kernel: str, objects: Batch, pairs: np.ndarray, lines: Lines, results: Array) -> None:
    """Launch one of the two kernels with a block for each pair and family of lines, to fill `results`."""
    arguments = (objects.values, layout(objects), pairs, lines.axes, lines.slopes, results)
    launch(kernel, results.shape[:2], PAIR_THREADS, *arguments, VALUE=c_type(objects.values))
