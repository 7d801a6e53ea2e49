"""Force histograms of whole tensors by PyTorch's own operations, which give the gradients.

Nothing here reads a value, so nothing is cropped, the host never waits, and the graph depends on shapes alone.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...images.pixels import UNIT_ROUNDING
from ...runtime import Array, is_compiling, is_tensor
from ..frames import frame_pairs
from .broadcasting import leading_shape
from .correlation import from_product, referent_spectrum, spectrum
from .crops import MEMBERSHIP_ADVICE
from .histograms import complete, finite_histograms
from .hybrid import hybrid_caps
from .rays import PairLayout, Rays

if TYPE_CHECKING:
    from ...runtime.tensors import TensorLibrary

# A steeper force magnifies float32's rounding where the correlation is faint, and no value may be read to check.
_STEEPEST_IN_FLOAT32 = 2
_ARRAYS_PER_PAIR = 6  # spectra, their product and the correlation, with what the backward pass keeps


def call_with_tensors(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function of tensors and plain values, which builds its constant tables with NumPy and Numba.

    `torch.compile` cannot follow that Python, so it is told to record only the tensor operations. Masks are among
    the first two arguments. If a later one is an array, whose values a graph cannot know, the call stays outside it.
    """
    if not is_compiling():
        return function(*arguments)
    from ...runtime.tracing import call_in_graph, call_outside_graph

    if any(is_tensor(setting) or isinstance(setting, np.ndarray) for setting in arguments[2:]):
        return call_outside_graph(function, *arguments)
    return call_in_graph(function.__module__, function.__name__, *arguments)


def in_tensor_precision(histograms: Array, masks: list[Any]) -> Array:
    """Return float64 histograms in the type that they would have with a gradient.

    That is float32 if there are float tensors among the masks, and none of the masks is float64.
    """
    if not any(is_tensor(mask) and mask.is_floating_point() for mask in masks):
        return histograms
    if any(str(getattr(mask, "dtype", "")).endswith("float64") for mask in masks):
        return histograms
    with np.errstate(over="ignore"):
        return histograms.astype(np.float32)


def library_for(*data: Any) -> "TensorLibrary":
    """Return the `TensorLibrary` for the device of the tensors among `data`. This imports PyTorch."""
    from ...runtime.tensors import TensorLibrary

    return TensorLibrary.for_data(data)


def memberships(library: "TensorLibrary", mask: Array, n_axes: int, name: str) -> Array:
    """Return a mask tensor in float32 or float64, and refuse values outside [0, 1]. Errors call it `name`."""
    complaint = f"{name} holds floats outside [0, 1]. {MEMBERSHIP_ADVICE}"
    return library.memberships(mask, n_axes, UNIT_ROUNDING, complaint)


def plain_shape(tensor: Array) -> tuple[int, ...]:
    """Return a tensor's shape as integers. A compiled graph is thereby tied to that shape, as its tables are."""
    return tuple(map(int, tensor.shape))


def check_room(library: "TensorLibrary", n_pairs: int, layout: PairLayout, dtype: Any) -> None:
    """Raise a MemoryError for a job that the host's memory cannot hold, before the system kills the process."""
    needed = n_pairs * layout.n_points * np.dtype(dtype).itemsize * _ARRAYS_PER_PAIR
    if needed > library.capacity():
        raise MemoryError(
            f"With gradients, {n_pairs} pair(s) of shape {layout.a_shape} need about {needed / 2**30:.0f} GiB. "
            "Pass fewer at a time, crop them, or pool them and multiply `spacing` by the same factor."
        )


class _TensorJob:
    """A job fixes the precision and the layout in which the mask tensors of one frame are correlated."""

    def __init__(self, library: "TensorLibrary", masks: list[Array], n_pairs: int, rays: Rays) -> None:
        """Choose the precision for `n_pairs` pairs of these masks, and check that they fit in memory."""
        self.library = library
        self.rays = rays
        self.layout = PairLayout.of_frame(plain_shape(masks[0])[-rays.n_axes :])
        self.result_type = np.float64 if any(map(library.is_double, masks)) else np.float32
        self.is_empty = n_pairs == 0 or 0 in self.layout.a_shape
        self.dtype = self.result_type
        if not self.is_empty:
            if rays.needs_double(self.layout) or max(map(abs, rays.forces.exponents)) > _STEEPEST_IN_FLOAT32:
                self.dtype = np.float64
            check_room(library, n_pairs, self.layout, self.dtype)

    def zeros(self, masks: list[Array], leading: tuple[int, ...]) -> Array:
        """Return histograms of zeros, which are still part of the masks' graph."""
        nothing: Array = sum(self.library.cast(mask, self.result_type).sum() for mask in masks) * 0
        return nothing + nothing.new_zeros((*leading, *self.rays.result_shape))

    def spectra(self, a: Array, b: Array) -> tuple[Array, Array]:
        """Return the spectra of arguments and of referents, whose product is the spectrum of their correlation."""
        library = self.library
        shape = self.layout.fft_shape
        return (
            spectrum(library, library.cast(a, self.dtype), shape),
            referent_spectrum(library, library.cast(b, self.dtype), shape),
        )

    def histograms(self, a: Array, b: Array, product: Array) -> Array:
        """Return the histograms of masks whose spectra have this product, in the caller's shape and type."""
        library = self.library
        layout = self.layout
        rays = self.rays
        caps = hybrid_caps(library, a, b, layout, rays) if any(rays.forces.hybrid) else None
        histograms, _ = finite_histograms(from_product(library, product, layout), rays, caps)
        histograms = complete(library, histograms, a, b, layout, rays)
        return library.cast(histograms if rays.forces.is_list else histograms[..., 0, :], self.result_type)


def tensor_histograms(a: Any, b: Any, rays: Rays) -> Array:
    """Return the histograms of `a` relative to `b`, of which at least one is a tensor. `b` may be None."""
    library = library_for(a, b)
    a = library.tensor(a)
    b = a if b is None else library.tensor(b)
    leading = leading_shape(plain_shape(a), plain_shape(b), rays.n_axes)
    job = _TensorJob(library, [a, b], math.prod(leading), rays)
    a = memberships(library, a, rays.n_axes, "a")
    b = memberships(library, b, rays.n_axes, "b")
    if job.is_empty:
        return job.zeros([a, b], leading)
    a_spectrum, b_spectrum = job.spectra(a, b)
    return job.histograms(a, b, a_spectrum * b_spectrum)


def pairwise_tensor_histograms(frames: list[Any], rays: Rays, with_self: bool) -> list[Array]:
    """Return the (..., K, K, ...) histograms of each frame, which is a (..., K, H, W) array or a list of masks.

    At least one frame or mask must be a tensor.
    """
    arrays: list[Any] = []
    for frame in frames:
        arrays.extend(frame if isinstance(frame, list | tuple) else [frame])
    library = library_for(*arrays)
    return [_all_pairs(library, _stacked(library, frame), rays, with_self) for frame in frames]


def _stacked(library: "TensorLibrary", frame: Any) -> Array:
    """Return one frame's masks as a (..., K, H, W) float tensor of memberships, which run from 0 to 1.

    A *frame* is the K objects of one image: a list of (H, W) masks, or one (..., K, H, W) array. `library` wraps
    PyTorch. `memberships` turns non-zero integers and booleans into 1, and refuses floats outside [0, 1]. It is told
    that a mask has 2 axes, and that errors should name the user's argument `objects`.
    """
    if isinstance(frame, list | tuple):
        if not frame:  # An empty list has no H and W, so it becomes a stack of no masks of one pixel.
            return _stacked(library, np.zeros((0, 1, 1), bool))
        masks = [library.tensor(mask) for mask in frame]
        if len({plain_shape(mask) for mask in masks}) > 1 or masks[0].ndim != 2:
            raise ValueError("objects: the masks of one frame must all have one shape, (H, W).")
        return library.xp.stack([memberships(library, mask, 2, "objects") for mask in masks])
    if frame.ndim < 3:
        raise ValueError("objects: every frame must be a (K, H, W) stack of masks.")
    return memberships(library, library.tensor(frame), 2, "objects")


def _all_pairs(library: "TensorLibrary", masks: Array, rays: Rays, with_self: bool) -> Array:
    """Return (..., K, K, *rays.result_shape) for (..., K, H, W) memberships, with rays around a circle.

    Each mask is transformed once as argument and once as referent, and only one order of each pair is computed.
    """
    xp = library.xp
    *leading, count = plain_shape(masks)[:-2]
    gap = 0 if with_self else 1  # Mask i is paired with the masks from i + gap on.
    pairs, cell_rows = frame_pairs([count], with_self, np.zeros(count, bool))
    job = _TensorJob(library, [masks], math.prod(leading) * len(pairs), rays)
    if job.is_empty:
        return job.zeros([masks], (*leading, count, count))

    masks = masks.movedim(-3, 0)
    arguments, referents = job.spectra(masks, masks)
    rows = [
        job.histograms(masks[i], masks[i + gap :], arguments[i] * referents[i + gap :])
        for i in range(count - gap)
    ]
    computed = xp.concatenate(rows)
    swapped = computed.roll(len(rays.directions) // 2, -1)  # Swapping a pair rotates its histogram by 180°.
    # Each cell of the table takes a computed histogram, a swapped one, or the one of zeros that follows those.
    sources = library.constant(cell_rows.clip(-1).reshape(count, count))
    cells = xp.concatenate([computed, swapped, xp.zeros_like(computed[:1])])[sources]
    return cells.movedim((0, 1), (len(leading), len(leading) + 1))
