"""Checking and converting the matrices of vectors that callers pass."""

import math
from typing import Any

import numpy as np

from ..runtime import Array, Backend, as_array, on_gpu_of, to_host

#: Downloading up to this many values is quicker than two reductions on a GPU.
_MAX_CHECKED_ON_HOST = 1 << 16


def as_rows(data: Any, name: str, width: int | None = None) -> Array:
    """Return the argument called `name` as a numeric matrix on its own device. Its values are not read."""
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
    """Return `rows`, or raise ValueError if one of its values is negative, NaN or infinite."""
    if rows.size and rows.dtype.kind in "if":
        values = to_host(rows) if rows.size <= _MAX_CHECKED_ON_HOST else rows
        with on_gpu_of(values):
            low = float(values.min())
            high = float(values.max())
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
    """Return float32 if it can hold every value of the matrices' types exactly, and otherwise float64."""
    common_type = np.result_type(np.float32, *{matrix.dtype for matrix in matrices})
    return np.float32 if common_type == np.float32 else np.float64


def on_device(backend: Backend, rows: Array, dtype: Any) -> Array:
    """Return the rows on the backend's device as `dtype`, without a copy if they are so already."""
    return backend.to_device(rows).astype(dtype, copy=False)
