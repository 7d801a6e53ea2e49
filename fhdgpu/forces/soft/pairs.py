"""Force histograms of chosen pairs of NumPy or CuPy objects, at the cost of their bounding boxes."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from ...backends import Array, ArrayLibrary, Backend, count_threads, run
from .correlation import Correlation, correlate
from .crops import FEW_POINTS, Crop, MaskStack, enclosing_box, paste_crops, split_pair
from .histograms import finite_histograms, infinite_bins
from .hybrid import hybrid_caps
from .rays import PairLayout, Rays

#: Roughly what one CPU core needs for each point of a pair's transforms.
SECONDS_PER_POINT = 1e-8
# float32 is kept if its rounding cannot move a bin by more than this share of the histogram's peak.
_TOLERANCE = 1e-4
_THREADED_POINTS = 1 << 20  # smaller transforms gain nothing from threads
_CALLS_PER_BUDGET = 16  # the fixed cost of one correlation is about the driver's budget over this many points
_POINTS_PER_CELL = 5  # a ray's weights in one cell cost about as much as this many points


def stack_histograms(
    backend: Backend, stacks: Sequence[MaskStack], pairs: np.ndarray, rays: Rays, n_jobs: int | None
) -> Array:
    """Return (pairs, forces, directions) float64. A pair is a mask's number in the first and in the last stack."""
    a, b = stacks[0], stacks[-1]
    layout = PairLayout(
        a.values.shape[1:], b.values.shape[1:], tuple(np.subtract(a.origin, b.origin).tolist())
    )
    if not (len(pairs) and a.values.size and b.values.size):
        return backend.xp.zeros((len(pairs), len(rays.forces), len(rays.directions)))
    if not _is_one_layout_quicker(backend, layout, (a.boxes, b.boxes), pairs, rays):
        a_crop, b_crop = functools.cache(a.crop), functools.cache(b.crop)
        return _one_by_one(backend, [(a_crop(i), b_crop(j)) for i, j in pairs.tolist()], rays, n_jobs)

    def compute(piece: slice) -> Array:
        return _histograms(
            backend,
            _chosen(a.values, pairs[piece, 0]),
            _chosen(b.values, pairs[piece, 1]),
            layout,
            rays,
            n_jobs,
        )

    if len(pairs) == 1:
        return compute(slice(None))
    cost = layout.n_points + len(rays.directions) * sum(layout.fft_shape)
    costs = np.full(len(pairs), cost * backend.SIZES.transform_batches)
    return backend.join(run(backend, compute, costs, n_jobs))


def crop_histograms(
    backend: Backend, crops: list[Crop], pairs: np.ndarray, rays: Rays, n_jobs: int | None
) -> Array:
    """Return (pairs, forces, directions) float64, for pairs of numbers among crops of one type."""
    if not len(pairs):
        return backend.xp.zeros((0, len(rays.forces), len(rays.directions)))
    starts = np.array([crop.origin for crop in crops])
    boxes = np.stack([starts, starts + [crop.values.shape for crop in crops]], axis=1)
    start, stop = enclosing_box(boxes)
    layout = PairLayout.of_frame(tuple(np.maximum(stop - start, 1).tolist()))
    if len(crops) <= 2 * len(pairs) and _is_one_layout_quicker(backend, layout, (boxes, boxes), pairs, rays):
        return stack_histograms(backend, [paste_crops(crops, boxes)], pairs, rays, n_jobs)
    return _one_by_one(backend, [(crops[i], crops[j]) for i, j in pairs.tolist()], rays, n_jobs)


def _is_one_layout_quicker(
    backend: Backend, layout: PairLayout, boxes: tuple[np.ndarray, np.ndarray], pairs: np.ndarray, rays: Rays
) -> bool:
    """Tell whether batches in one common layout beat a smaller transform and a new table for each pair."""
    if layout.n_points > FEW_POINTS:
        return False
    a_boxes, b_boxes = boxes
    if len(pairs) == 1 and len(a_boxes) == len(b_boxes) == 1:
        return True
    sides = (a_boxes[:, 1] - a_boxes[:, 0])[pairs[:, 0]] + (b_boxes[:, 1] - b_boxes[:, 0])[pairs[:, 1]]
    tables = _POINTS_PER_CELL * len(rays.directions) * sides.sum(axis=1).mean()
    return layout.n_points <= sides.prod(axis=1).mean() + tables + backend.BUDGET / _CALLS_PER_BUDGET


def _chosen(masks: Array, numbers: np.ndarray) -> Array:
    """Return the masks with these numbers, as a view where they are consecutive."""
    first = int(numbers[0])
    if len(numbers) == 1 or (np.diff(numbers) == 1).all():
        return masks[first : first + len(numbers)]
    return masks[numbers.tolist()]


def map_pieces(
    backend: Backend,
    function: Callable[[Crop, Crop, Array | None], Array],
    pairs: Sequence[tuple[Crop, Crop]],
    rays: Rays,
    n_jobs: int | None,
) -> list[Array | None]:
    """Return, for each pair, the sum of `function(a, b, caps)` over its pieces; None if an object is empty.

    Every pair is cut before any is computed, so one that is too large is refused at once.
    """
    plans = [split_pair(*pair) for pair in pairs]
    sizes = [[a.layout_against(b).n_points for a, b in plan] for plan in plans]

    def total(number: int) -> Array | None:
        if not plans[number]:
            return None
        caps = None
        if any(rays.forces.hybrid):
            a, b = pairs[number]
            a_masks, b_masks = (_summable(backend.to_device(crop.values))[None] for crop in (a, b))
            caps = hybrid_caps(ArrayLibrary.of(backend.xp), a_masks, b_masks, a.layout_against(b), rays)
        return sum(function(a, b, caps) for a, b in plans[number])

    # Large transforms are threaded from within instead, so that only one is in memory at a time.
    is_large = any(size > FEW_POINTS for own in sizes for size in own)
    costs = [sum(own) * backend.SIZES.transform_batches + 1 for own in sizes]
    done = run(
        backend, lambda piece: list(map(total, range(len(pairs))[piece])), costs, 1 if is_large else n_jobs
    )
    return [result for results in done for result in results]


def _one_by_one(
    backend: Backend, pairs: Sequence[tuple[Crop, Crop]], rays: Rays, n_jobs: int | None
) -> Array:
    def compute(a: Crop, b: Crop, caps: Array | None) -> Array:
        return _histograms(backend, a.values[None], b.values[None], a.layout_against(b), rays, n_jobs, caps)

    zeros = backend.xp.zeros((1, len(rays.forces), len(rays.directions)))
    results = map_pieces(backend, compute, pairs, rays, n_jobs)
    return backend.join([zeros if result is None else result for result in results])


def _summable(masks: Array) -> Array:
    """Return half-precision floats as float32, in which their sums do not overflow; others as they are."""
    return masks.astype(np.float32) if masks.dtype == np.float16 else masks


class Correlator:
    """Batches of arguments and referents in one layout, correlated in the least precision that will do."""

    def __init__(self, backend: Backend, a: Array, b: Array, layout: PairLayout, n_jobs: int | None) -> None:
        self.library = ArrayLibrary.of(backend.xp)
        self.a = _summable(backend.to_device(a))
        self.b = _summable(backend.to_device(b))
        self.layout = layout
        self.workers = count_threads(n_jobs) if layout.n_points >= _THREADED_POINTS else 1
        self.is_whole = self.a.dtype == self.b.dtype == bool
        self.is_double = self.library.is_double(self.a) or self.library.is_double(self.b)
        self.correlation: Correlation | None = None

    def histograms(self, rays: Rays, caps: Array | None) -> Array:
        """Return (pairs, forces, directions) float64. Later calls reuse the correlation."""
        xp = self.library.xp
        infinite = None
        if rays.forces.can_diverge:
            infinite = infinite_bins(self.library, self.a, self.b, self.layout, rays)
            if self.library.all_known_true(infinite):
                return xp.full(infinite.shape, np.inf)
        if caps is None and any(rays.forces.hybrid):
            caps = hybrid_caps(self.library, self.a, self.b, self.layout, rays)
        if rays.needs_double(self.layout) and not self.is_whole:
            self._use_double()
        histograms = self._finite_histograms(rays, caps).astype(np.float64, copy=False)
        return histograms if infinite is None else xp.where(infinite, np.inf, histograms)

    def _use_double(self) -> None:
        if not self.is_double:
            self.is_double = True
            self.correlation = None

    def _finite_histograms(self, rays: Rays, caps: Array | None) -> Array:
        library = self.library
        if self.correlation is None:
            dtype = np.float64 if self.is_double else np.float32
            a, b = library.cast(self.a, dtype), library.cast(self.b, dtype)
            self.correlation = correlate(library, a, b, self.layout, self.workers, self.is_whole)
        histograms, sensitivities = finite_histograms(self.correlation, rays, caps)
        noise = self.correlation.noise
        if self.is_double or not sensitivities.any() or (self.is_whole and library.all_known_true(noise < 1)):
            return histograms
        if library.all_known_true(
            noise[:, None] * library.constant(sensitivities / _TOLERANCE) <= histograms.max(-1)
        ):
            return histograms
        self._use_double()
        return self._finite_histograms(rays, caps)


def _histograms(
    backend: Backend,
    a: Array,
    b: Array,
    layout: PairLayout,
    rays: Rays,
    n_jobs: int | None,
    caps: Array | None = None,
) -> Array:
    return Correlator(backend, a, b, layout, n_jobs).histograms(rays, caps)
