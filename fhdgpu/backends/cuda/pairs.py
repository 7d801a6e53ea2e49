"""Force sums between two crisp objects, for any forces."""

import itertools
import math

import cupy
import numpy as np

from ..data import Array, Batch, ForceWeights, Lines, offsets_of
from ..pairs import NO_PAIR, HybridFractions, PairCells
from .launch import THREADS, TUNING, launch, over_pixels
from .transfers import layout, to_device

_MOST_BLOCKS = 8192  # enough to fill a GPU, and to even out their work
_SCRATCH_BYTES = 1 << 28


def pair_forces(
    objects: Batch,
    pairs: np.ndarray,
    lines: Lines,
    laws: ForceWeights,
    shares: HybridFractions,
    scales: np.ndarray,
    landing: np.ndarray | None,
) -> Array:
    rasters = layout(objects)

    # Each object that is in a pair gets room to list all its pixels as outline, and a counter.
    is_listed = np.bincount(pairs[:, :2].ravel(), minlength=len(objects)) > 0
    ends = offsets_of(np.diff(objects.offsets) * is_listed)
    placed, listed, starts, counters = _send_together(
        pairs, np.flatnonzero(is_listed), ends, np.zeros(len(objects), np.int64)
    )
    pixels = cupy.empty(int(ends[-1]), np.uint32)
    outside = cupy.empty(int(ends[-1]), np.int16)
    sizes = counters.view(np.uint32)
    areas = cupy.empty((len(pairs) if laws.hybrid.any() else 0, 3))
    launch(
        "pairs.prepare_pairs",
        (len(listed) + areas.size, over_pixels(objects, 8)[1]),
        THREADS,
        *(objects.values, rasters, listed, len(listed), starts, pixels, outside, sizes, placed, areas),
    )

    n_families = len(lines.axes)
    room = 2 * int(objects.shapes.max()) + 1
    most = min(_MOST_BLOCKS, _SCRATCH_BYTES // (24 * room))
    n_blocks = min(len(pairs) * n_families, most)
    sums = cupy.empty((len(pairs), len(laws.hybrid), lines.n_directions))
    launch(
        "pairs.pair_forces",
        n_blocks,
        TUNING["PAIR_THREADS"],
        *(rasters, pixels, outside, starts, sizes, placed, len(pairs)),
        *(lines.axes, lines.slopes, lines.bins, lines.strides, n_families),
        *(laws.weights, laws.weights.shape[1] // 2, laws.hybrid, len(laws.hybrid), scales),
        *(areas, float(shares.size), float(shares.overlap)),
        *(cupy.empty((n_blocks, 3, room)), room, sums),
    )
    if landing is not None:
        arguments = objects.values, rasters, placed, landing, len(landing), lines.n_directions, sums
        launch("moments.land_missed_forces", len(pairs), TUNING["PAIR_THREADS"], *arguments, VALUE="u8")
    return sums


def both_orders(histograms: Array, cells: PairCells) -> Array:
    sources = np.full(cells.n_cells, NO_PAIR, np.int32)
    doubled = 2 * np.arange(len(histograms))
    sources[cells.behind] = doubled + 1
    sources[cells.ahead] = doubled
    shape = histograms.shape[1:]
    both = cupy.empty((cells.n_cells, *shape))
    launch(
        "orders.both_orders", cells.n_cells, THREADS, histograms, sources, math.prod(shape), shape[-1], both
    )
    return both


def _send_together(*arrays: np.ndarray) -> list[Array]:
    """Copy int64 arrays to the GPU in one transfer. Kernels may write to the copies."""
    sent = to_device(np.concatenate([array.ravel() for array in arrays]))
    spans = itertools.pairwise(offsets_of([array.size for array in arrays]).tolist())
    return [sent[start:stop].reshape(array.shape) for array, (start, stop) in zip(arrays, spans, strict=True)]
