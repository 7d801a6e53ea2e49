"""How much of one raster has another on both sides, along digital lines."""

import cupy
import numpy as np

from ..data import Array, Batch, Lines
from ..relations import Enclosure
from .launch import TUNING, c_type, launch
from .transfers import layout


def enlacement_sums(objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
    sums = cupy.empty((len(pairs), len(lines.axes)))
    return _walk_lines("enlacement.enlacement_sums", objects, pairs, lines, sums)


def raster_enclosure(objects: Batch, pairs: np.ndarray, lines: Lines) -> Array:
    counts = cupy.empty((len(pairs), len(lines.axes), len(Enclosure)))
    return _walk_lines("enlacement.raster_enclosure", objects, pairs, lines, counts)


def _walk_lines(kernel: str, objects: Batch, pairs: np.ndarray, lines: Lines, results: Array) -> Array:
    arguments = objects.values, layout(objects), pairs, lines.axes, lines.slopes, results
    launch(kernel, results.shape[:2], TUNING["PAIR_THREADS"], *arguments, VALUE=c_type(objects.values))
    return results
