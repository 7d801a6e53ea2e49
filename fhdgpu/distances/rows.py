"""Checking and converting the matrices of vectors that callers pass."""

import math
from typing import Any

import numpy as np

from ..runtime import Array, Backend, as_array, convert_like, namespace, on_gpu_of, to_host
from .metric import Metric

#: Downloading up to this many values is quicker than two reductions on a GPU.
_MAX_CHECKED_ON_HOST = 1 << 16
#: Up to this size of signed values, lengths and distances stay within float32's range.
_GREATEST_SIGNED = 1e30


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


def check_values(rows: Array, name: str, is_signed: bool = False) -> Array:
    """Return `rows`, or raise ValueError if one of its values is NaN, infinite, or negative though it may not be."""
    if rows.size and rows.dtype.kind in "if":
        values = to_host(rows) if rows.size <= _MAX_CHECKED_ON_HOST else rows
        with on_gpu_of(values):
            low = float(values.min())
            high = float(values.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            first = to_host(namespace(values).isfinite(values).all(axis=1)).argmin()
            hint = (
                ""
                if is_signed
                else " A force histogram is inf where a force diverges, which force='hybrid' avoids."
            )
            raise ValueError(f"{name} holds NaN or inf, first in row {first}.{hint}")
        if is_signed and max(-low, high) > _GREATEST_SIGNED:
            raise ValueError(f"{name} holds values beyond ±{_GREATEST_SIGNED:g}. Scale them down.")
        if low < 0 and not is_signed:
            raise ValueError(
                f"{name} holds negative values, down to {low:g}. χ² and L1 compare only non-negative vectors; "
                "the metrics 'cosine' and 'euclidean' take signed ones."
            )
    return rows


def checked_rows(
    data: Any, name: str, metric: Metric, width: int | None = None, scales: bool = True
) -> Array:
    """Return the argument called `name` as a matrix that the metric can compare, or raise ValueError.

    Columns that compare by cosine are scaled to unit length, in a copy, unless they have that length already or
    `scales` is false.
    """
    rows = as_rows(data, name, width or metric.width)
    signed = metric.signed_columns(rows.shape[1])
    if signed.start == signed.stop:
        return check_values(rows, name)
    with on_gpu_of(rows):
        check_values(rows[:, : signed.start], name)
        if metric.distance == "euclidean":
            return check_values(rows, name, is_signed=True)
        lengths = to_host(_lengths(rows[:, signed]))
        if not (lengths <= _GREATEST_SIGNED).all():  # Otherwise every value is in range too.
            check_values(rows[:, signed], name, is_signed=True)
        # Beside other parts, zeros are what a descriptor gives for an image without an object.
        if metric.distance == "cosine" and not lengths.all():
            raise ValueError(
                f"Row {lengths.argmin()} of {name} is all zeros, so it has no direction to compare by cosine. "
                "Leave such rows out, or use the metric 'euclidean'."
            )
        # A row that has been scaled is not changed by a second time.
        is_kept = (lengths == 0) | (abs(lengths - 1) <= 4 * np.finfo(float_type(rows)).eps)
        if not scales or is_kept.all():
            return rows
        divisors = np.where(is_kept, 1, lengths).astype(float_type(rows))
        rows = rows.astype(divisors.dtype, order="C")
        rows[:, signed] /= convert_like(divisors, rows)[:, None]
        return rows


def _lengths(rows: Array) -> Array:
    """Return the float64 Euclidean length of each row."""
    if isinstance(rows, np.ndarray):  # Only NumPy's `einsum` needs no copy of the matrix.
        return np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return (rows.astype(np.float64) ** 2).sum(axis=1) ** 0.5


def float_type(*matrices: Array) -> Any:
    """Return float32 if it can hold every value of the matrices' types exactly, and otherwise float64."""
    common_type = np.result_type(np.float32, *{matrix.dtype for matrix in matrices})
    return np.float32 if common_type == np.float32 else np.float64


def on_device(backend: Backend, rows: Array, dtype: Any) -> Array:
    """Return the rows on the backend's device as `dtype`, without a copy if they are so already."""
    return backend.to_device(rows).astype(dtype, copy=False)
