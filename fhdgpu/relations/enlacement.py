"""Enlacement and interlacement histograms (Clément, Poulenard, Kurtz and Wendling, 2017)."""

from typing import Any

import numpy as np

from ..forces import lines_of
from ..forces.cropping import CroppedObjects
from ..forces.histograms import MaskPairs
from ..forces.lines import MAX_DIRECTIONS
from ..forces.ops import Lines, PairColumn
from ..forces.ops.enlacement import enlacement_sums
from ..forces.ops.moments import Moment
from ..forces.pairs import object_moments, place_pairs
from ..runtime import Array, Backend, convert_like, on_gpu_of_arguments, run, use_device

# This many steps along one family of lines cost about one unit of a batch's budget.
_STEPS_PER_COST_UNIT = 8


@on_gpu_of_arguments
def enlacement(
    a: Any, b: Any, *, n_directions: int = 180, device: str = "auto", n_jobs: int | None = None
) -> Any:
    """Measure how much of `a` has `b` on both sides, in each direction.

    Along each line, every pixel of `a` counts the pixels of `b` before it times those after it. The sum is divided by
    both areas, so it does not depend on the scale.

    Parameters
    ----------
    a, b : array_like of shape (..., H, W)
        The masks, whose leading axes broadcast. Booleans and integers are inside where they are not zero. Floats in
        [0, 1] are memberships.
    n_directions : int
        The number of bins. Bin k is the direction 180° · k / n, counter-clockwise from the horizontal.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Returns
    -------
    array of shape (..., n_directions)
        The float64 histograms, as the same kind of array as `a`. They are zero if an object is empty, and have no
        gradient.

    References
    ----------
    Clément, Poulenard, Kurtz and Wendling, IEEE Transactions on Pattern Analysis and Machine Intelligence, 2017.

    Examples
    --------
    A square between two posts is enlaced horizontally, but not vertically.

    >>> import numpy as np
    >>> import fhdgpu
    >>> square, posts = np.zeros((2, 10, 50), bool)
    >>> square[:, 20:30] = True
    >>> posts[:, :10] = posts[:, 40:] = True
    >>> fhdgpu.enlacement(square, posts, n_directions=2)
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
    a, b : array_like of shape (..., H, W)
        The masks, as in `enlacement`.
    n_directions : int
        The number of bins. Bin k is the direction 180° · k / n, counter-clockwise from the horizontal.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Returns
    -------
    array of shape (..., n_directions)
        The float64 histograms, as the same kind of array as `a`. Swapping `a` and `b` does not change them.

    References
    ----------
    Clément, Poulenard, Kurtz and Wendling, IEEE Transactions on Pattern Analysis and Machine Intelligence, 2017.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> stripes = np.tile(np.arange(40) // 10 % 2 == 0, (10, 1))
    >>> fhdgpu.interlacement(stripes, ~stripes, n_directions=2)
    array([0.25, 0.  ])
    """
    return _histograms(a, b, n_directions, device, n_jobs, is_mutual=True)


def _histograms(a: Any, b: Any, n_directions: int, device: str, n_jobs: int | None, is_mutual: bool) -> Any:
    """Check the arguments, and return the interlacement histograms if `is_mutual`, or else the enlacement ones."""
    if not isinstance(n_directions, int | np.integer) or not 1 <= n_directions <= MAX_DIRECTIONS // 2:
        raise ValueError(
            f"n_directions must be an integer from 1 to {MAX_DIRECTIONS // 2}, not {n_directions!r}."
        )
    lines = lines_of(2 * n_directions)  # A family of lines serves two opposite directions.
    masks = MaskPairs(a, b)
    with use_device(device, masks.template_array, masks.seconds(lines.n_directions)) as backend:
        shapes, pairs = masks.place(backend)
        histograms = _enlacement(backend, shapes, pairs, lines, n_jobs)
        if is_mutual:
            swapped = place_pairs(shapes, pairs[:, [PairColumn.REFERENT, PairColumn.ARGUMENT]])
            reverse = _enlacement(backend, shapes, swapped, lines, n_jobs)
            sums = histograms + reverse
            histograms = 2 * histograms * reverse / backend.xp.where(sums > 0, sums, 1.0)
        return convert_like(histograms.reshape(*masks.leading, n_directions), masks.template_array)


def _enlacement(
    backend: Backend, shapes: CroppedObjects, pairs: np.ndarray, lines: Lines, n_jobs: int | None
) -> Array:
    """Return the (pairs, families) enlacement histograms of placed pairs, on the device."""
    n_families = len(lines.axes)
    numbers = pairs[:, : PairColumn.REFERENT + 1]  # (pairs, 2): the argument and the referent
    half_perimeters = shapes.crops.shapes.sum(axis=1)[numbers]  # of the bounding boxes; 0 for an empty object
    if not (len(pairs) and half_perimeters.all()):
        histograms = backend.xp.zeros((len(pairs), n_families))
        non_empty = np.flatnonzero(half_perimeters.all(axis=1))
        if len(non_empty):
            found = _enlacement(backend, shapes, pairs[non_empty], lines, n_jobs)
            histograms[backend.to_device(non_empty)] = found
        return histograms

    costs = half_perimeters.sum(axis=1) * n_families // _STEPS_PER_COST_UNIT
    parts = run(
        backend, lambda batch: enlacement_sums(backend, shapes.crops, pairs[batch], lines), costs, n_jobs
    )
    sums = backend.join(parts)
    areas = object_moments(backend, shapes)[:, int(Moment.AREA)][backend.to_device(numbers)]
    # The strides turn counts of steps along each family's lines into lengths.
    return sums / (backend.table(lines.strides[:n_families] ** 2) * areas[:, :1] * areas[:, 1:])
