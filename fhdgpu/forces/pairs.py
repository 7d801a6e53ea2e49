"""Force histograms of chosen pairs of shapes."""

import numpy as np

from ..backends import Array, Backend, Lines, run
from .laws import Forces
from .shapes import Shapes


def place_pairs(shapes: Shapes, a: np.ndarray, b: np.ndarray, frames: np.ndarray | None = None) -> np.ndarray:
    """(pairs, 8): both objects' numbers, the top left of each in their joint box, and that box's size.

    With `frames`, (pairs, 2) heights and widths, the joint box is the whole frame.
    """
    pairs = np.empty((len(a), 8), np.int64)
    first, second = shapes.boxes[a], shapes.boxes[b]
    corner = 0 if frames is not None else np.minimum(first[:, :2], second[:, :2])
    pairs[:, 0], pairs[:, 1], pairs[:, 2:4], pairs[:, 4:6] = (
        a,
        b,
        first[:, :2] - corner,
        second[:, :2] - corner,
    )
    if frames is None:
        frames = np.maximum(pairs[:, 2:4] + first[:, 2:], pairs[:, 4:6] + second[:, 2:])
    pairs[:, 6:] = frames
    return pairs


def pair_histograms(
    backend: Backend, shapes: Shapes, pairs: np.ndarray, lines: Lines, forces: Forces, n_jobs: int | None
) -> Array:
    """(pairs, forces, directions) float64; zeros where either object is empty."""
    xp = backend.xp
    outlines = shapes.boxes[:, 2] + shapes.boxes[:, 3]
    sizes = outlines[pairs[:, :2]]
    if not (len(pairs) and sizes.all()):
        histograms = xp.zeros((len(pairs), len(forces), lines.n_directions))
        if len(full := np.flatnonzero(sizes.all(axis=1))):
            histograms[backend.table(full)] = pair_histograms(
                backend, shapes, pairs[full], lines, forces, n_jobs
            )
        return histograms

    laws = forces.laws(int(pairs[:, 6:].max()))
    scales = forces.scales(lines)

    def compute(piece: slice) -> Array:
        return backend.pair_forces(shapes.crops, pairs[piece], lines, laws, forces.shares, scales)

    if len(pairs) == 1:
        return compute(slice(None))
    costs = (sizes.sum(axis=1) // 16 + len(forces)) * lines.n_directions
    if shapes.crops.values.dtype.kind == "f":
        costs *= sizes.min(axis=1)
    return backend.join(run(backend, compute, costs, n_jobs))
