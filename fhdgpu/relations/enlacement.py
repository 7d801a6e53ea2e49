"""Enlacement and interlacement histograms, after Clément, Poulenard, Kurtz and Wendling (IEEE TPAMI, 2017)."""

from typing import Any

import numpy as np

from ..backends import Array, Backend, Lines, convert_like, on_gpu_of_arguments, run, use_device
from ..backends.relations import Moment
from ..forces import lines_of
from ..forces.cropping import CroppedObjects
from ..forces.histograms import MaskPairs
from ..forces.lines import MAX_DIRECTIONS
from ..forces.pairs import place_pairs


@on_gpu_of_arguments
def enlacement(
    a: Any, b: Any, *, n_directions: int = 180, device: str = "auto", n_jobs: int | None = None
) -> Any:
    """Measure how much of `a` has `b` on both sides, in each direction.

    Along each line, every pixel of `a` counts the pixels of `b` before it times those after it. The sum is divided by
    both areas, so it does not depend on the scale.

    Parameters
    ----------
    a, b : (..., H, W) arrays
        Masks, as in `force_histogram`.
    n_directions : int
        Bin k is the direction 180° · k / n, counter-clockwise from the horizontal.
    device, n_jobs
        As in `force_histogram`.

    Returns
    -------
    (..., n_directions) float64
        The same kind of array as `a`. It is zero if an object is empty, and has no gradient.

    Examples
    --------
    >>> a, b = np.zeros((2, 10, 50), bool)
    >>> a[:, 20:30], b[:, :10], b[:, 40:] = True, True, True
    >>> enlacement(a, b, n_directions=2)
    array([0.5, 0. ])
    """
    return _histograms(a, b, n_directions, device, n_jobs, is_mutual=False)


@on_gpu_of_arguments
def interlacement(
    a: Any, b: Any, *, n_directions: int = 180, device: str = "auto", n_jobs: int | None = None
) -> Any:
    """Measure how much `a` and `b` enlace each other: the harmonic mean of both enlacements, in each direction.

    Parameters
    ----------
    a, b, n_directions, device, n_jobs
        As in `enlacement`.

    Returns
    -------
    (..., n_directions) float64

    Examples
    --------
    >>> stripes = np.tile(np.arange(40) // 10 % 2 == 0, (10, 1))
    >>> interlacement(stripes, ~stripes, n_directions=2)
    array([0.25, 0.  ])
    """
    return _histograms(a, b, n_directions, device, n_jobs, is_mutual=True)


def _histograms(a: Any, b: Any, n_directions: int, device: str, n_jobs: int | None, is_mutual: bool) -> Any:
    if not isinstance(n_directions, int | np.integer) or not 1 <= n_directions <= MAX_DIRECTIONS // 2:
        raise ValueError(
            f"n_directions must be an integer from 1 to {MAX_DIRECTIONS // 2}, not {n_directions!r}."
        )
    lines = lines_of(2 * n_directions)
    masks = MaskPairs(a, b)
    with use_device(device, masks.template_array, masks.seconds(lines.n_directions)) as backend:
        shapes, pairs = masks.place(backend)
        histograms = _enlacement(backend, shapes, pairs, lines, n_jobs)
        if is_mutual:
            reverse = _enlacement(backend, shapes, place_pairs(shapes, pairs[:, [1, 0]]), lines, n_jobs)
            sums = histograms + reverse
            histograms = 2 * histograms * reverse / backend.xp.where(sums > 0, sums, 1.0)
        return convert_like(histograms.reshape(*masks.leading, n_directions), masks.template_array)


def _enlacement(
    backend: Backend, shapes: CroppedObjects, pairs: np.ndarray, lines: Lines, n_jobs: int | None
) -> Array:
    n_families = len(lines.axes)
    outlines = shapes.boxes[:, 2:].sum(axis=1)[pairs[:, :2]]
    if not (len(pairs) and outlines.all()):
        histograms = backend.xp.zeros((len(pairs), n_families))
        if len(full := np.flatnonzero(outlines.all(axis=1))):
            histograms[backend.to_device(full)] = _enlacement(backend, shapes, pairs[full], lines, n_jobs)
        return histograms

    def compute(piece: slice) -> Array:
        return backend.enlacement_sums(shapes.crops, pairs[piece], lines)

    if len(pairs) == 1:
        sums = compute(slice(None))
    else:
        sums = backend.join(run(backend, compute, outlines.sum(axis=1) * n_families // 8, n_jobs))
    areas = backend.moments(shapes.crops)[:, int(Moment.AREA)][backend.to_device(pairs[:, :2])]
    return sums / (backend.table(lines.strides[:n_families] ** 2) * areas[:, :1] * areas[:, 1:])
