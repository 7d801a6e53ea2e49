"""This module computes force histograms of chosen pairs of NumPy or CuPy objects, correlating only bounding boxes.

Pairs go either in batches that share one layout, and so one table of weights, or one by one in their own layouts.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from ...runtime import Array, ArrayLibrary, Backend, count_threads, run
from .correlation import Correlation, correlate
from .crops import FEW_POINTS, Crop, MaskStack, boxes_of, enclosing_box, paste_crops, split_pair
from .histograms import finite_histograms, infinite_bins, land_missed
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
    layout = PairLayout(
        a.values.shape[1:], b.values.shape[1:], tuple(np.subtract(a.origin, b.origin).tolist())
    )
    if not (len(pairs) and a.values.size and b.values.size):
        return backend.xp.zeros((len(pairs), len(rays.forces), len(rays.directions)))
    if not _is_one_layout_quicker(backend, layout, (a.boxes, b.boxes), pairs, rays):
        a_crop = functools.cache(a.crop)
        b_crop = functools.cache(b.crop)
        return _one_by_one(backend, [(a_crop(i), b_crop(j)) for i, j in pairs.tolist()], rays, n_jobs)

    def compute(batch: slice) -> Array:
        a_masks = _select_masks(a.values, pairs[batch, 0])
        b_masks = _select_masks(b.values, pairs[batch, 1])
        return Correlator(backend, a_masks, b_masks, layout, n_jobs).histograms(rays, None)

    if len(pairs) == 1:
        return compute(slice(None))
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
    if len(pairs) == 1 and len(a_boxes) == len(b_boxes) == 1:
        return True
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
    first = int(numbers[0])
    if len(numbers) == 1 or (np.diff(numbers) == 1).all():
        return masks[first : first + len(numbers)]
    return masks[numbers.tolist()]


def sum_over_subpairs(
    backend: Backend,
    function: Callable[[Crop, Crop, Array | None], Array],
    pairs: Sequence[tuple[Crop, Crop]],
    rays: Rays,
    n_jobs: int | None,
) -> list[Array | None]:
    """Return, for each pair, the sum of `function(a, b, caps)` over the subpairs that `split_pair` gives.

    The result is None where an object is empty. `caps` is that of the whole pair for a hybrid force, and else None.
    Every pair is split before any is computed, so one that is too large is refused at once.
    """
    subpairs = [split_pair(a, b) for a, b in pairs]
    sizes = [[a.layout_against(b).n_points for a, b in of_pair] for of_pair in subpairs]

    def total(number: int) -> Array | None:
        """Return the sum for one pair."""
        if not subpairs[number]:
            return None
        caps = None
        if any(rays.forces.hybrid):
            a, b = pairs[number]
            a_masks = _summable(backend.to_device(a.values))[None]
            b_masks = _summable(backend.to_device(b.values))[None]
            caps = hybrid_caps(ArrayLibrary.of(backend.xp), a_masks, b_masks, a.layout_against(b), rays)
        return sum(function(a, b, caps) for a, b in subpairs[number])

    def compute(batch: slice) -> list[Array | None]:
        return [total(number) for number in range(len(pairs))[batch]]

    # Large transforms are threaded from within instead, so that only one is in memory at a time.
    is_large = any(size > FEW_POINTS for of_pair in sizes for size in of_pair)
    costs = [sum(of_pair) * backend.SIZES.transform_batches + 1 for of_pair in sizes]
    batches = run(backend, compute, costs, 1 if is_large else n_jobs)
    return [result for results in batches for result in results]


def _one_by_one(
    backend: Backend, pairs: Sequence[tuple[Crop, Crop]], rays: Rays, n_jobs: int | None
) -> Array:
    """Return the (pairs, forces, directions) float64 histograms of pairs of crops, each in a layout of its own."""

    def compute(a: Crop, b: Crop, caps: Array | None) -> Array:
        return Correlator.of_crops(backend, a, b, n_jobs).histograms(rays, caps)

    zeros = backend.xp.zeros((1, len(rays.forces), len(rays.directions)))
    results = sum_over_subpairs(backend, compute, pairs, rays, n_jobs)
    return backend.join([zeros if result is None else result for result in results])


def _summable(masks: Array) -> Array:
    """Return half-precision floats as float32, in which their sums do not overflow; others as they are."""
    return masks.astype(np.float32) if masks.dtype == np.float16 else masks


class Correlator:
    """A correlator computes the histograms of a batch of pairs in one layout, in the lowest precision that will do."""

    def __init__(self, backend: Backend, a: Array, b: Array, layout: PairLayout, n_jobs: int | None) -> None:
        """Move (pairs, *box) arguments and referents to the device. They are correlated when first needed."""
        self.library = ArrayLibrary.of(backend.xp)
        self.a = _summable(backend.to_device(a))
        self.b = _summable(backend.to_device(b))
        self.layout = layout
        self.workers = count_threads(n_jobs) if layout.n_points >= _THREADED_POINTS else 1
        self.is_integer = self.a.dtype == self.b.dtype == bool
        self.is_double = self.library.is_double(self.a) or self.library.is_double(self.b)
        self.correlation: Correlation | None = None

    @classmethod
    def of_crops(cls, backend: Backend, a: Crop, b: Crop, n_jobs: int | None) -> "Correlator":
        """Return the correlator for a batch of one pair."""
        return cls(backend, a.values[None], b.values[None], a.layout_against(b), n_jobs)

    def histograms(self, rays: Rays, caps: Array | None) -> Array:
        """Return the (pairs, forces, directions) float64 histograms. Later calls reuse the correlation.

        Without `caps`, a hybrid force takes them from these masks.
        """
        xp = self.library.xp
        infinite = None
        if rays.forces.can_diverge:
            infinite = infinite_bins(self.library, self.a, self.b, self.layout, rays)
            if self.library.all_known_true(infinite):
                return xp.full(infinite.shape, np.inf)
        if caps is None and any(rays.forces.hybrid):
            caps = hybrid_caps(self.library, self.a, self.b, self.layout, rays)
        if rays.needs_double(self.layout) and not self.is_integer:
            self._use_double()
        histograms = self._finite_histograms(rays, caps).astype(np.float64, copy=False)
        histograms = land_missed(self.library, histograms, self.a, self.b, self.layout, rays)
        return histograms if infinite is None else xp.where(infinite, np.inf, histograms)

    def _use_double(self) -> None:
        """Switch to float64, and drop a correlation that was computed in float32."""
        if not self.is_double:
            self.is_double = True
            self.correlation = None

    def _finite_histograms(self, rays: Rays, caps: Array | None) -> Array:
        """Return the histograms without infinite forces. Repeat in float64 if float32's rounding could show in them."""
        library = self.library
        if self.correlation is None:
            dtype = np.float64 if self.is_double else np.float32
            a, b = library.cast(self.a, dtype), library.cast(self.b, dtype)
            self.correlation = correlate(library, a, b, self.layout, self.workers, self.is_integer)
        histograms, sensitivities = finite_histograms(self.correlation, rays, caps)
        noise = self.correlation.noise
        if self.is_double or not sensitivities.any():
            return histograms
        if self.is_integer and library.all_known_true(
            noise < 1
        ):  # Rounding to integers has removed the noise.
            return histograms
        least_safe_peaks = noise[:, None] * library.constant(sensitivities / _TOLERANCE)
        if library.all_known_true(least_safe_peaks <= histograms.max(-1)):
            return histograms
        self._use_double()
        return self._finite_histograms(rays, caps)
