"""One interface to NumPy, CuPy and PyTorch, for a method that is written once for all three.

`ArrayLibrary` serves NumPy and CuPy. Its subclass in `fhdgpu.runtime.tensors` serves PyTorch, and is imported only
when a caller passes tensors.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .data import Array


@dataclass(frozen=True)
class ArrayLibrary:
    """This wraps an array library on one device. Equal instances can share their constants.

    The libraries agree on the names and positional arguments of most functions, and those are called on `xp`
    directly. The methods here cover the rest.
    """

    xp: Any
    #: The device and stream that constants are made on.
    place: Hashable = None
    #: Whether constants may be kept for later calls.
    keeps_constants: bool = True

    @classmethod
    def of(cls, xp: Any) -> "ArrayLibrary":
        """Return the library for a backend's `xp`, on the current device and stream."""
        if xp is np:
            return cls(xp)
        return cls(xp, (xp.cuda.runtime.getDevice(), xp.cuda.get_current_stream().ptr))

    def transform(self, name: str, values: Array, size: int, axis: int, workers: int) -> Array:
        """Apply the Fourier transform `rfft`, `fft`, `ifft` or `irfft` along one axis.

        Complex input may be overwritten. `workers` is the number of threads on the CPU.
        """
        if self.xp is not np:
            return getattr(self.xp.fft, name)(values, size, axis)
        import scipy.fft

        return getattr(scipy.fft, name)(values, size, axis, overwrite_x=name != "rfft", workers=workers)

    def constant(self, array: np.ndarray) -> Array:
        """Return a host array on this device."""
        return self.xp.asarray(array)

    def cast(self, values: Array, dtype: Any) -> Array:
        """Convert to a NumPy type, without a copy if the values have it already."""
        return values.astype(dtype, copy=False)

    def is_double(self, values: Array) -> bool:
        """Return whether the values are floats of 64 bits or more."""
        return values.dtype.kind == "f" and values.dtype.itemsize >= 8

    @property
    def position_type(self) -> Any:
        """Return the NumPy type of the positions that `take_above` takes."""
        return np.uint32 if self.xp is np else np.int64

    def take_above(self, values: Array, positions: Array, thresholds: Array) -> Array:
        """Return `values[..., positions]`, with zeros for those at or below their row's threshold."""
        if self.xp is np:
            from .cpu.gather import take_above

            return take_above(values, positions, thresholds)
        taken = self._take(values, positions.reshape(-1))
        return self.drop_noise(taken, thresholds[..., None]).reshape(*values.shape[:-1], *positions.shape)

    def _take(self, values: Array, positions: Array) -> Array:
        """Return `values[..., positions]` for a one-dimensional array of positions."""
        return self.xp.take(values, positions, axis=-1)

    def multiply_into(self, first: Array, second: Array) -> Array:
        """Return the product, in the memory of `first` if it fits there and no gradient needs it."""
        if first.shape != second.shape:
            return first * second
        first *= second
        return first

    def dot(self, first: Array, second: Array) -> Array:
        """Return the dot products along the last axis; the other axes broadcast."""
        return np.vecdot(first, second) if self.xp is np else (first * second).sum(-1)

    def drop_noise(self, values: Array, threshold: Array) -> Array:
        """Return the values with zeros for those up to `threshold`, in place if that is quicker.

        Gradients pass as if nothing had changed.
        """
        return values * (values > threshold)

    def detach(self, values: Array) -> Array:
        """Return the values as constants, through which no gradient flows."""
        return values

    def refuse_if(self, is_wrong: Array, values: Array, message: str) -> Array:
        """Return the values, or raise a ValueError with `message` if any of the conditions `is_wrong` holds."""
        if is_wrong.any():
            raise ValueError(message)
        return values

    def all_known_true(self, conditions: Array) -> bool:
        """Return whether all conditions are known to hold. It is False if the values must not be read."""
        return bool(conditions.all())
