"""The `ArrayLibrary` for PyTorch. Import this module only for a caller who has passed tensors."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .arrays import is_transformed
from .data import Array
from .libraries import ArrayLibrary

# `gradcheck` steps 1e-6 below a membership of 0, and expects a linear response. Lower values are taken as 0.
_FINITE_DIFFERENCE_STEP = 1e-5


@dataclass(frozen=True)
class TensorLibrary(ArrayLibrary):
    """This wraps PyTorch on one device. No method makes the host wait for the device."""

    device: Any = None

    @classmethod
    def for_data(cls, data: Sequence[Any]) -> "TensorLibrary":
        """Return the library for the tensors among `data`, on an accelerator if one of them is."""
        devices = [item.device for item in data if isinstance(item, torch.Tensor)]
        device = next((found for found in devices if found.type != "cpu"), devices[0])
        # While a graph is traced or a function is transformed, every new tensor is a stand-in that must not outlive it.
        new = torch.empty(0)
        is_real = type(new) is torch.Tensor and not torch.compiler.is_compiling() and not is_transformed(new)
        stream = torch.cuda.current_stream(device).cuda_stream if is_real and device.type == "cuda" else None
        return cls(torch, stream, is_real, device)

    def transform(self, name: str, values: Array, size: int, axis: int, workers: int) -> Array:
        """Apply the function of `torch.fft` with this name along one axis."""
        return getattr(torch.fft, name)(values, size, axis)

    def constant(self, array: np.ndarray) -> Array:
        """Return a host array as a tensor on this device."""
        with torch.inference_mode(False):  # Otherwise a later call could not use it with a gradient.
            return torch.from_numpy(array).to(self.device, non_blocking=True)

    def cast(self, values: Array, dtype: Any) -> Array:
        """Convert a tensor to PyTorch's counterpart of a NumPy type."""
        return values.to(getattr(torch, np.dtype(dtype).name))

    def is_double(self, values: Array) -> bool:
        """Return whether a tensor is float64."""
        return values.dtype == torch.float64

    def _take(self, values: Array, positions: Array) -> Array:
        """Return `values[..., positions]` for a one-dimensional tensor of positions."""
        return values.gather(-1, positions.expand(*values.shape[:-1], -1))

    def multiply_into(self, first: Array, second: Array) -> Array:
        """Return the product in new memory, since autograd may need both factors."""
        return first * second

    def drop_noise(self, values: Array, threshold: Array) -> Array:
        """Return the values with zeros for those up to `threshold`, leaving their gradients as they are."""
        # In float64, a value that is clearly negative comes from a finite difference, and must stay.
        plain = values.detach()
        is_noise = (plain.abs() if self.is_double(values) else plain) <= threshold
        if not self.keeps_constants or is_transformed(values):
            return values - plain * is_noise
        plain.masked_fill_(is_noise, 0)  # unseen by autograd, and without two more arrays of this size
        return values

    def detach(self, values: Array) -> Array:
        """Return the tensor without its gradient."""
        return values.detach()

    def refuse_if(self, is_wrong: Array, values: Array, message: str) -> Array:
        """Return the values, or raise a ValueError with `message` if any of the conditions `is_wrong` holds.

        On a GPU the refusal is a device-side assertion, as in PyTorch's own losses. `torch.func` has no assertions,
        so there the values become NaN where their condition holds.
        """
        if is_transformed(is_wrong):
            return values + torch.where(is_wrong, torch.nan, 0)
        try:
            torch._assert_async(~is_wrong.any(), message)
        except RuntimeError:
            raise ValueError(message) from None
        return values

    def all_known_true(self, conditions: Array) -> bool:
        """Return False, because reading a tensor would wait for the device or break a traced graph."""
        return False

    def tensor(self, data: Any) -> Array:
        """Return any array as a tensor on this device."""
        if isinstance(data, np.ndarray):
            data = np.ma.filled(data, 0).astype(data.dtype.newbyteorder("="), order="C")
        return torch.as_tensor(data, device=self.device)

    def memberships(self, mask: Array, n_axes: int, rounding: float, message: str) -> Array:
        """Return a mask as float32 or float64 memberships, refusing floats more than `rounding` outside [0, 1].

        The last `n_axes` axes make one mask, and `message` is the text of the refusal. NaN passes, as gradient
        scaling expects.
        """
        if not mask.is_floating_point():
            return (mask != 0).float()
        rounding = max(rounding, torch.finfo(mask.dtype).eps)
        mask = mask if self.is_double(mask) else mask.float()
        if not mask.numel():
            return mask
        plain = mask.detach()
        axes = tuple(range(-n_axes, 0))
        is_too_low = plain.amin(axes, keepdim=True) < -rounding
        is_too_high = plain.amax(axes, keepdim=True) > 1 + rounding
        # Subtracting the negative values as constants lifts them to 0 and keeps their gradient.
        excess = plain * (plain < -_FINITE_DIFFERENCE_STEP) if self.is_double(mask) else plain.clamp(max=0)
        return self.refuse_if(is_too_low | is_too_high, mask - excess, message)

    def capacity(self) -> float:
        """Return the device's memory in bytes, or infinity where a failed allocation is reported at once."""
        if self.device.type != "cpu" or not hasattr(os, "sysconf"):
            return float("inf")
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
