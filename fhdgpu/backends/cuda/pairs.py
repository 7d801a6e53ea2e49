"""Force sums between two objects, for any forces."""

import cupy
import numpy as np

from ..data import Array, Batch, Laws, Lines, offsets_of
from .launch import THREADS, TUNING, c_type, launch, over_pixels
from .transfers import layout, table

_MOST_BLOCKS = 8192  # enough to fill a GPU, and to even out their work
_SCRATCH_BYTES = 1 << 28


def pair_forces(objects: Batch, pairs: np.ndarray, lines: Lines, laws: Laws, caps: Array) -> Array:
    rasters, kind, families = layout(objects), c_type(objects.values), len(lines.axes)
    crisp, room = kind == "u8", 2 * int(objects.shapes.max()) + 1
    listed = (np.bincount(pairs[:, :2].ravel(), minlength=len(objects)) > 0) & crisp
    used, ends = np.flatnonzero(listed), offsets_of(np.diff(objects.offsets) * listed)
    outlines, starts = [cupy.empty(int(ends[-1]), dtype) for dtype in (np.uint32, np.int16)], table(ends)
    sizes = cupy.zeros(len(objects), np.uint32)
    launch(
        "pairs.list_outlines", (len(used), over_pixels(objects, 8)[1]), THREADS,
        objects.values, rasters, used, starts, *outlines, sizes, VALUE=kind,
    )  # fmt: skip

    most = min(_MOST_BLOCKS, _SCRATCH_BYTES // (24 * room))
    n_blocks = min(len(pairs) * families, most)
    # Crisp objects stay in one part, so that a descriptor's bits do not depend on its batch.
    n_parts = 1 if crisp else min(most // n_blocks, room // 16 + 1)
    sums = cupy.zeros((n_parts, len(pairs), len(laws.hybrid), lines.n_directions))
    launch(
        "pairs.pair_forces", (n_blocks, n_parts), TUNING["PAIR_THREADS"],
        objects.values, rasters, *outlines, starts, sizes, pairs, len(pairs),
        lines.axes, lines.slopes, lines.bins, lines.strides, families,
        laws.weights, laws.weights.shape[1] // 2, laws.hybrid, len(laws.hybrid), caps,
        cupy.empty((n_parts, n_blocks, 3, room)), room, sums, VALUE=kind,
    )  # fmt: skip
    return sums[0] if n_parts == 1 else sums.sum(axis=0)
