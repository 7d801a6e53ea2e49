"""The cross-correlation of two masks by FFT, in any array library."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...runtime import Array, ArrayLibrary
from .rays import PairLayout

# Values up to this many machine epsilons of a correlation's peak are noise.
# FFT rounding reached 4.2 of them, on noise, stripes and sparse points.
_NOISE_IN_EPSILONS = 8


@dataclass(frozen=True)
class Correlation:
    """This record holds C(d) = Σ a[p + d] · b[p] for every offset d, and the rounding noise of the transforms."""

    library: ArrayLibrary
    layout: PairLayout
    values: Array  # (..., points): flattened from `layout.fft_shape`, where position 0 has the offset `layout.low`
    noise: Array  # (...): values up to this cannot be told from zero
    is_integer: bool = False  # the masks are crisp, so every value is an integer

    @property
    def dtype(self) -> Any:
        """Return the NumPy type of the values that `at` gives."""
        return np.float64 if self.is_integer or self.library.is_double(self.values) else np.float32

    def at(self, positions: Array) -> Array:
        """Return the values at these flat positions.

        They are never negative, and 0 where no pixels have that offset.
        """
        values = self.library.take_above(self.values, positions, self.noise)
        return self.library.cast(self.library.xp.rint(values), np.float64) if self.is_integer else values


def spectrum(library: ArrayLibrary, masks: Array, shape: tuple[int, ...], workers: int = 1) -> Array:
    """Return the Fourier transform of masks that are padded with zeros to `shape`.

    Each axis is padded just before its own pass, so rows that hold only padding are never transformed. That saves
    a quarter of the work in 2-D, and 40% in 3-D.
    """
    values = library.transform("rfft", masks, shape[-1], -1, workers)
    for axis in range(-2, -len(shape) - 1, -1):
        values = library.transform("fft", values, shape[axis], axis, workers)
    return values


def referent_spectrum(library: ArrayLibrary, masks: Array, shape: tuple[int, ...], workers: int = 1) -> Array:
    """Return the spectrum of mirrored masks, whose product with an argument's gives their correlation."""
    return spectrum(library, library.xp.flip(masks, tuple(range(-len(shape), 0))), shape, workers)


def from_product(
    library: ArrayLibrary, product: Array, layout: PairLayout, workers: int = 1, is_integer: bool = False
) -> Correlation:
    """Return the correlation whose spectrum is `product`, which may be overwritten. `workers` counts FFT threads."""
    shape = layout.fft_shape
    for axis in range(-len(shape), -1):
        product = library.transform("ifft", product, shape[axis], axis, workers)
    values = library.transform("irfft", product, shape[-1], -1, workers)
    values = values.reshape(*values.shape[: -len(shape)], math.prod(shape))
    precision = library.xp.finfo(values.dtype)
    peaks = library.xp.amax(library.detach(values), -1)
    noise = peaks * (_NOISE_IN_EPSILONS * float(precision.eps)) + float(precision.tiny)
    return Correlation(library, layout, values, noise, is_integer)


def correlate(
    library: ArrayLibrary, a: Array, b: Array, layout: PairLayout, workers: int = 1, is_integer: bool = False
) -> Correlation:
    """Return the cross-correlation of masks of one float type, whose leading axes broadcast.

    `workers` counts the FFT's threads, and `is_integer` says that both masks are crisp.
    """
    shape = layout.fft_shape
    product = library.multiply_into(
        spectrum(library, a, shape, workers), referent_spectrum(library, b, shape, workers)
    )
    return from_product(library, product, layout, workers, is_integer)


def facing_parts(a: Array, b: Array, layout: PairLayout, offset: tuple[int, ...]) -> tuple[Array, Array]:
    """Return views of the pixels a[p + offset] and b[p], for every p at which both are within their bounding boxes.

    The offset is in the frame's coordinates, so an offset of zero gives the part where the two bounding boxes overlap.
    """
    in_a = []
    in_b = []
    axes = zip(layout.a_shape, layout.b_shape, layout.offset, offset, strict=True)
    for a_side, b_side, box_offset, pixel_offset in axes:
        shift = pixel_offset - box_offset
        start = max(0, -shift)
        stop = max(start, min(b_side, a_side - shift))
        in_a.append(slice(start + shift, stop + shift))
        in_b.append(slice(start, stop))
    return a[(..., *in_a)], b[(..., *in_b)]
