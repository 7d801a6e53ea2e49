"""Force histograms of chosen pairs of NumPy or CuPy objects, of which only the bounding boxes are correlated.

Pairs go either in batches that share one layout, and so one table of weights, or one by one in their own layouts.
"""

import functools
from collections.abc import Sequence

import numpy as np

from ...runtime import Array, ArrayLibrary, Backend, count_threads, run
from .correlation import correlate
from .crops import FEW_POINTS, Crop, MaskStack, boxes_of, enclosing_box, paste_crops, split_pair
from .histograms import complete, finite_histograms
from .hybrid import hybrid_caps
from .rays import PairLayout, Rays

# float32 is kept if its rounding cannot move a bin by more than this fraction of the histogram's peak.
_TOLERANCE = 1e-4
_THREADED_POINTS = 1 << 20  # smaller transforms gain nothing from threads
_CALLS_PER_BUDGET = 16  # the fixed cost of one correlation is about the driver's budget over this many points
_POINTS_PER_CELL = 5  # a ray's weights in one cell cost about as much as this many points


def stack_histograms(
    backend: Backend, stacks: Sequence[MaskStack], pairs: np.ndarray, rays: Rays, n_jobs: int | None
) -> Array:
    """Return the (pairs, forces, directions) float64 histograms of pairs of masks, on the device.

    A row of `pairs` holds the argument's number in the first stack and the referent's in the last, which may be the
    same.
    """
    a = stacks[0]
    b = stacks[-1]
    offset = tuple(np.subtract(a.origin, b.origin).tolist())
    layout = PairLayout(a.values.shape[1:], b.values.shape[1:], offset)
    if not (len(pairs) and a.values.size and b.values.size):
        return backend.xp.zeros((len(pairs), len(rays.forces), len(rays.directions)))
    if not _is_one_layout_quicker(backend, layout, (a.boxes, b.boxes), pairs, rays):
        a_crop = functools.cache(a.crop)
        b_crop = functools.cache(b.crop)
        return _one_by_one(backend, [(a_crop(i), b_crop(j)) for i, j in pairs.tolist()], rays, n_jobs)

    def compute(batch: slice) -> Array:
        a_masks = _on_device(backend, _select_masks(a.values, pairs[batch, 0]))
        b_masks = _on_device(backend, _select_masks(b.values, pairs[batch, 1]))
        return _histograms(ArrayLibrary.of(backend.xp), a_masks, b_masks, layout, rays, n_jobs)

    cost = layout.n_points + len(rays.directions) * sum(layout.fft_shape)
    costs = np.full(len(pairs), cost * backend.SIZES.transform_batches)
    return backend.join(run(backend, compute, costs, n_jobs))


def crop_histograms(
    backend: Backend, crops: list[Crop], pairs: np.ndarray, rays: Rays, n_jobs: int | None
) -> Array:
    """Return the (pairs, forces, directions) float64 histograms for (pairs, 2) numbers of crops of one type."""
    if not len(pairs):
        return backend.xp.zeros((0, len(rays.forces), len(rays.directions)))
    boxes = boxes_of(crops, rays.n_axes)
    start, stop = enclosing_box(boxes)
    layout = PairLayout.of_frame(tuple(np.maximum(stop - start, 1).tolist()))
    if len(crops) <= 2 * len(pairs) and _is_one_layout_quicker(backend, layout, (boxes, boxes), pairs, rays):
        return stack_histograms(backend, [paste_crops(crops, boxes)], pairs, rays, n_jobs)
    return _one_by_one(backend, [(crops[i], crops[j]) for i, j in pairs.tolist()], rays, n_jobs)


def _is_one_layout_quicker(
    backend: Backend, layout: PairLayout, boxes: tuple[np.ndarray, np.ndarray], pairs: np.ndarray, rays: Rays
) -> bool:
    """Return whether batches in one common layout beat a smaller transform and a new table for each pair.

    `boxes` holds the (objects, 2, axes) starts and stops of the arguments, and those of the referents.
    """
    if layout.n_points > FEW_POINTS:
        return False
    a_boxes, b_boxes = boxes
    a_sides = a_boxes[:, 1] - a_boxes[:, 0]
    b_sides = b_boxes[:, 1] - b_boxes[:, 0]
    sides = a_sides[pairs[:, 0]] + b_sides[pairs[:, 1]]  # of each pair's own correlation
    # These are the mean costs of one pair in its own layout, counted in points of a transform.
    transform_cost = sides.prod(axis=1).mean()
    table_cost = _POINTS_PER_CELL * len(rays.directions) * sides.sum(axis=1).mean()
    call_cost = backend.BUDGET / _CALLS_PER_BUDGET
    return layout.n_points <= transform_cost + table_cost + call_cost


def _select_masks(masks: Array, numbers: np.ndarray) -> Array:
    """Return the masks with these numbers, as a view where they are consecutive."""
    return masks[numbers[0] : numbers[-1] + 1] if (np.diff(numbers) == 1).all() else masks[numbers.tolist()]


def _one_by_one(
    backend: Backend, pairs: Sequence[tuple[Crop, Crop]], rays: Rays, n_jobs: int | None
) -> Array:
    """Return the (pairs, forces, directions) float64 histograms of pairs of crops, each in a layout of its own.

    Every pair is split before any is computed, so one that is too large is refused at once.
    """
    library = ArrayLibrary.of(backend.xp)
    subpairs = [split_pair(a, b) for a, b in pairs]
    sizes = [[a.layout_against(b).n_points for a, b in of_pair] for of_pair in subpairs]
    zeros = backend.xp.zeros((1, len(rays.forces), len(rays.directions)))

    def operands(a: Crop, b: Crop) -> tuple[Array, Array, PairLayout]:
        return _on_device(backend, a.values[None]), _on_device(backend, b.values[None]), a.layout_against(b)

    def total(number: int) -> Array:
        """Return the sum over one pair's subpairs, which all take the hybrid force's cap from the whole pair."""
        if not subpairs[number]:
            return zeros
        caps = hybrid_caps(library, *operands(*pairs[number]), rays) if any(rays.forces.hybrid) else None
        return sum(_histograms(library, *operands(a, b), rays, n_jobs, caps) for a, b in subpairs[number])

    def compute(batch: slice) -> list[Array]:
        return [total(number) for number in range(len(pairs))[batch]]

    # Large transforms are threaded from within instead, so that only one is in memory at a time.
    is_large = any(size > FEW_POINTS for of_pair in sizes for size in of_pair)
    costs = [sum(of_pair) * backend.SIZES.transform_batches + 1 for of_pair in sizes]
    batches = run(backend, compute, costs, 1 if is_large else n_jobs)
    return backend.join([result for results in batches for result in results])


def _on_device(backend: Backend, masks: Array) -> Array:
    """Return masks on the device. Half-precision floats become float32, in which their sums do not overflow."""
    masks = backend.to_device(masks)
    return masks.astype(np.float32) if masks.dtype == np.float16 else masks


def _histograms(
    library: ArrayLibrary,
    a: Array,
    b: Array,
    layout: PairLayout,
    rays: Rays,
    n_jobs: int | None,
    caps: Array | None = None,
) -> Array:
    """Return the (pairs, forces, directions) float64 histograms of (pairs, *box) masks in one layout.

    They are computed in float32, and again in float64 if rounding could show. Without `caps`, a hybrid force takes
    them from these masks.
    """
    if caps is None and any(rays.forces.hybrid):
        caps = hybrid_caps(library, a, b, layout, rays)
    workers = count_threads(n_jobs) if layout.n_points >= _THREADED_POINTS else 1
    is_integer = a.dtype == b.dtype == bool
    is_double = (rays.needs_double(layout) and not is_integer) or any(map(library.is_double, (a, b)))
    for dtype in (np.float64,) if is_double else (np.float32, np.float64):
        correlation = correlate(
            library, library.cast(a, dtype), library.cast(b, dtype), layout, workers, is_integer
        )
        histograms, sensitivities = finite_histograms(correlation, rays, caps)
        noise = correlation.noise
        del correlation  # Two would not fit in memory.
        # Rounding to integers removes noise under 1.
        if (
            dtype is np.float64
            or not sensitivities.any()
            or (is_integer and library.all_known_true(noise < 1))
        ):
            break
        least_safe_peaks = noise[:, None] * library.constant(sensitivities / _TOLERANCE)
        if library.all_known_true(least_safe_peaks <= histograms.max(-1)):
            break
    return complete(library, histograms.astype(np.float64, copy=False), a, b, layout, rays)
