"""Telling a caller's vectors from images and stores, and indexing them."""

from numbers import Real
from typing import Any

import numpy as np

from ..descriptors import FHD
from ..distances import Metric, as_metric, as_rows, checked_rows
from ..runtime import to_host
from ..search import Index


def are_vectors(data: Any) -> bool:
    """Return whether `data` is a matrix of numbers, or a list of its rows. A table of images has one column."""
    if isinstance(data, list | tuple):
        first = data[0] if data else None
        return isinstance(first, list | np.ndarray) and len(first) > 0 and isinstance(first[0], Real)
    shape: tuple[int, ...] = getattr(data, "shape", ())
    return len(shape) == 2 and (shape[1] > 1 or np.asarray(data).dtype.kind in "biuf")


def index_of_vectors(vectors: Any, name: str, metric: Metric | str | None, **run: Any) -> Index:
    """Return an index of a copy of the argument called `name`, which the caller may go on to change.

    Without a metric, vectors that the default descriptor could have made get its metric, and others the Euclidean.
    """
    rows = to_host(as_rows(vectors, name))
    if metric is None:
        default = FHD().metric
        metric = default if rows.shape[1] == default.width and not (rows < 0).any() else "euclidean"
    return Index(checked_rows(rows, name, as_metric(metric)).copy(), metric, **run)
