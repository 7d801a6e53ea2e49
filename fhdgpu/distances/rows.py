"""Callers' matrices of vectors."""

import math
from typing import Any

import numpy as np

from ..backends import Array, Backend, as_array, on_gpu_of, to_host

_CHECKED_ON_HOST = 1 << 16  # values; fetching this many is quicker than two reductions on a GPU


def as_rows(data: Any, name: str, width: int | None = None) -> Array:
    """A matrix of numbers, where it is. Its values are not looked at."""
    rows = as_array(data)
    if rows.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be a dense array of numbers, not {rows.dtype}. To compare images, `transform` them first."
        )
    if rows.ndim != 2:
        raise ValueError(
            f"{name} must have one vector in each row, but has shape {rows.shape}. For one, pass `{name}[None]`."
        )
    if width is not None and rows.shape[1] != width:
        raise ValueError(
            f"{name} has {rows.shape[1]} columns, not {width}. Describe both sides with the same settings."
        )
    return rows


def check_values(rows: Array, name: str) -> Array:
    """`rows`, if all its values are finite and not negative."""
    if rows.size and rows.dtype.kind in "if":
        values = to_host(rows) if rows.size <= _CHECKED_ON_HOST else rows
        with on_gpu_of(values):
            low, high = float(values.min()), float(values.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            raise ValueError(
                f"{name} holds NaN or inf. Replace them; a force histogram is inf where a force diverges, "
                "which force='hybrid' avoids."
            )
        if low < 0:
            raise ValueError(
                f"{name} holds negative values, down to {low:g}. Only non-negative vectors compare: shift or clip them."
            )
    return rows


def float_type(*matrices: Array) -> Any:
    """float32 if that holds every value, else float64."""
    return (
        np.float32
        if np.result_type(np.float32, *(rows.dtype for rows in matrices)) == np.float32
        else np.float64
    )


def on_device(backend: Backend, rows: Array, dtype: Any) -> Array:
    return backend.to_device(rows).astype(dtype, copy=False)
