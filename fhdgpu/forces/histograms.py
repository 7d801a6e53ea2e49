"""Force histograms of masks, label maps, boxes and polygons."""

import math
from typing import Any

import numpy as np

from ..backends import Backend, Lines, as_array, gpu_of, like, use_device
from .frames import Frames, frame_pairs
from .laws import Forces, forces_of
from .lines import lines_of
from .pairs import pair_histograms, place_pairs
from .shapes import Shapes, shapes_of_masks


def force_histogram(
    a: Any,
    b: Any = None,
    *,
    n_directions: int = 180,
    force: Any = 0.0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """The force with which `a` lies in each direction of `b`.

    Parameters
    ----------
    a, b : (..., H, W) arrays
        The argument and the referent; leading axes broadcast. Booleans and integers are inside where
        non-zero. Floats in [0, 1] are memberships. Without `b`, `a` is related to itself.
    n_directions : int
        Any even number. Bin k is the direction 360° · k / n: bin 0 is "a to the right of b", and
        bin n / 4 is "a above b".
    force : float, "hybrid", or a list of those
        r, for the force 1 / distanceʳ. Overlap gives `inf` for r ≥ 1, and contact for r ≥ 2;
        `"hybrid"` is r = 2 capped at short range, and always finite.
    device : "auto", "cpu", "cuda" or "cuda:N"
    n_jobs : int, optional
        CPU threads; all cores by default.

    Returns
    -------
    (..., n_directions) float64, or (..., forces, n_directions) for a list of forces
        The same kind of array as `a`, on its device. It is not differentiable.

    Examples
    --------
    >>> a, b = np.zeros((2, 30, 10), bool)
    >>> a[:10], b[20:] = True, True
    >>> force_histogram(a, b, n_directions=4)
    array([   0., 1000.,    0.,    0.])
    """
    return histograms_of_masks(a, b, lines_of(n_directions), forces_of(force), device, n_jobs)


def histograms_of_masks(
    a: Any, b: Any, lines: Lines, forces: Forces, device: str = "auto", n_jobs: int | None = None
) -> Any:
    masks = MaskPairs(a, b)
    with use_device(device, masks.model, masks.seconds(lines.n_directions)) as backend:
        shapes, pairs = masks.place(backend)
        histograms = pair_histograms(backend, shapes, pairs, lines, forces, n_jobs)
        return like(histograms.reshape(masks.leading + _result_shape(lines, forces)), masks.model)


class MaskPairs:
    """The arguments `a` and `b`, checked and broadcast."""

    def __init__(self, a: Any, b: Any) -> None:
        self.model = b if gpu_of(a) is None and gpu_of(b) is not None else a
        self.stacks = [as_array(a)] if b is None or b is a else [as_array(a), as_array(b)]
        first, second = self.stacks[0].shape, self.stacks[-1].shape
        for name, shape in ("a", first), ("b", second):
            if len(shape) < 2:
                raise ValueError(f"{name} must be an (H, W) mask or a stack of them, not of shape {shape}.")
        if first[-2:] != second[-2:]:
            raise ValueError(f"a and b must have one height and width, not {first[-2:]} and {second[-2:]}.")
        try:
            self.leading = first[:-2] if first == second else np.broadcast_shapes(first[:-2], second[:-2])
        except ValueError:
            raise ValueError(
                f"The leading axes of a, {first[:-2]}, and b, {second[:-2]}, do not broadcast."
            ) from None

    def seconds(self, n_directions: int) -> float:
        """Roughly what one CPU core needs: crisp masks cost their outline, memberships at least their area."""
        height, width = self.stacks[0].shape[-2:]
        area = height * width if any(stack.dtype.kind == "f" for stack in self.stacks) else 0
        return math.prod(self.leading) * (height + width + area / 10) * n_directions * 3e-9

    def place(self, backend: Backend) -> tuple[Shapes, np.ndarray]:
        shapes = shapes_of_masks(backend, self.stacks, "ab"[: len(self.stacks)])
        numbers, first = [], 0
        for stack in self.stacks:
            own = np.arange(first, first := first + math.prod(stack.shape[:-2]))
            if stack.shape[:-2] != self.leading:
                own = np.broadcast_to(own.reshape(stack.shape[:-2]), self.leading).ravel()
            numbers.append(own)
        return shapes, place_pairs(shapes, numbers[0], numbers[-1])


def _result_shape(lines: Lines, forces: Forces) -> tuple[int, ...]:
    return (len(forces), lines.n_directions) if forces.is_list else (lines.n_directions,)


def pairwise_force_histograms(
    objects: Any,
    *,
    kind: str = "masks",
    n_directions: int = 180,
    force: Any = 0.0,
    with_self: bool = False,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """The force histogram of every object of a frame relative to every other.

    Parameters
    ----------
    objects : one frame, or a list or an array of frames
        By `kind`: `"masks"`, a (K, H, W) stack, which may overlap; `"labels"`, an (H, W) map with 0
        for the background and 1 to K; `"boxes"`, (K, 4) half-open x1, y1, x2, y2 in pixels;
        `"polygons"`, a list of (V, 2) arrays of x, y. K may be 0, and differ between frames.
    with_self : bool
        Put each object's histogram with itself on the diagonal, which is otherwise zero.
    n_directions, force, device, n_jobs
        As in `force_histogram`.

    Returns
    -------
    (K, K, n_directions) float64, or (K, K, forces, n_directions); a list of them for a list of frames
        `[i, j]` is object i relative to object j.

    Examples
    --------
    >>> boxes = [[0, 0, 10, 10], [0, 20, 10, 30]]
    >>> pairwise_force_histograms(boxes, kind="boxes", n_directions=4)[0, 1]
    array([   0., 1000.,    0.,    0.])
    """
    lines, forces, frames = lines_of(n_directions), forces_of(force), Frames.of(objects, kind)
    if not frames.frames:
        return []
    with use_device(device, frames.model, frames.seconds(n_directions)) as backend:
        shapes, counts = frames.shapes(backend)
        a, b, cells = frame_pairs(counts, with_self)
        histograms = pair_histograms(backend, shapes, place_pairs(shapes, a, b), lines, forces, n_jobs)
        histograms = histograms.reshape(len(a), *_result_shape(lines, forces))
        return frames.split(backend.both_orders(histograms, cells), counts)
