"""Force histograms of chosen pairs of shapes."""

import numpy as np

from ..backends import Array, Backend, Lines, run, to_host
from .cropping import CroppedObjects
from .laws import Forces
from .soft.crops import Crop
from .soft.pairs import crop_histograms
from .soft.rays import PairLayout, Rays, circle_directions


def place_pairs(
    shapes: CroppedObjects, a: np.ndarray, b: np.ndarray, frames: np.ndarray | None = None
) -> np.ndarray:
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
    backend: Backend,
    shapes: CroppedObjects,
    pairs: np.ndarray,
    lines: Lines,
    forces: Forces,
    n_jobs: int | None,
    spacing: tuple[float, ...] = (1.0, 1.0),
) -> Array:
    """Return (pairs, forces, directions) float64; zeros where either object is empty.

    Two crisp objects with square pixels are counted along digital lines. Any other pair is correlated, whatever else
    is in the batch.
    """
    values = shapes.crops.values
    if values.dtype.kind != "f" and spacing == (1, 1):
        return counted_histograms(backend, shapes, pairs, lines, forces, n_jobs)
    rays = Rays(circle_directions(lines.n_directions), forces, spacing)
    if spacing[0] != spacing[1]:
        return crop_histograms(backend, _crops(shapes), pairs[:, :2], rays, n_jobs)
    if values.dtype.kind != "f":
        return _scaled(backend, counted_histograms(backend, shapes, pairs, lines, forces, n_jobs), rays)

    xp = backend.xp
    soft_so_far = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum((values > 0) & (values < 1))])
    is_soft = np.diff(to_host(soft_so_far[backend.to_device(shapes.crops.offsets)])) > 0
    has_soft = is_soft[pairs[:, :2]].any(axis=1)
    correlated = crop_histograms(backend, _crops(shapes), pairs[has_soft, :2], rays, n_jobs)
    if has_soft.all():
        return correlated
    crisp = CroppedObjects(shapes.crops.with_values(values.astype(np.uint8)), shapes.boxes)
    histograms = xp.empty((len(pairs), len(forces), lines.n_directions))
    histograms[backend.to_device(np.flatnonzero(has_soft))] = correlated
    histograms[backend.to_device(np.flatnonzero(~has_soft))] = pair_histograms(
        backend, crisp, pairs[~has_soft], lines, forces, n_jobs, spacing
    )
    return histograms


def _crops(shapes: CroppedObjects) -> list[Crop]:
    batch = shapes.crops
    if batch.values.dtype.kind != "f":
        batch = batch.with_values(batch.values.view(bool))
    return [Crop(batch[number], tuple(corner)) for number, corner in enumerate(shapes.boxes[:, :2].tolist())]


def _scaled(backend: Backend, histograms: Array, rays: Rays) -> Array:
    """Convert histograms from pixels to the unit of a square pixel's side. A force is a length to the 3 − r."""
    rays.needs_double(PairLayout.of_frame((1, 1)))  # which refuses a scale that float64 cannot hold
    return histograms * backend.table(rays.spacing[0] ** (3 - np.array(rays.forces.exponents)[:, None]))


def counted_histograms(
    backend: Backend,
    shapes: CroppedObjects,
    pairs: np.ndarray,
    lines: Lines,
    forces: Forces,
    n_jobs: int | None,
    lands_missed: bool = True,
) -> Array:
    """Return the histograms of crisp objects, along digital lines.

    With `lands_missed`, the force of objects so small and distant that no line meets both goes to the nearest bins.
    """
    xp = backend.xp
    outlines = shapes.boxes[:, 2] + shapes.boxes[:, 3]
    sizes = outlines[pairs[:, :2]]
    if not (len(pairs) and sizes.all()):
        histograms = xp.zeros((len(pairs), len(forces), lines.n_directions))
        if len(full := np.flatnonzero(sizes.all(axis=1))):
            histograms[backend.table(full)] = counted_histograms(
                backend, shapes, pairs[full], lines, forces, n_jobs, lands_missed
            )
        return histograms

    laws = forces.laws(int(pairs[:, 6:].max()))
    scales = forces.scales(lines)
    landing = np.array(forces.exponents) if lands_missed else None

    def compute(piece: slice) -> Array:
        return backend.pair_forces(shapes.crops, pairs[piece], lines, laws, forces.fractions, scales, landing)

    if len(pairs) == 1:
        return compute(slice(None))
    costs = (sizes.sum(axis=1) // 16 + len(forces)) * lines.n_directions
    return backend.join(run(backend, compute, costs, n_jobs))
