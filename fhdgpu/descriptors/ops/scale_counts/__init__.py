"""Scaling a canvas's counts into the columns of a vector."""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime import Array, Backend, operation

#: Gains are integers in 1/`GAIN_UNIT`.
GAIN_UNIT = 1 << 24


class Scaling(NamedTuple):
    """How rows of counts become columns. All are int64 arrays on the host."""

    sources: np.ndarray  # (columns, 3): the two counts that a column lies between, and the second's weight
    edges: np.ndarray  # (histograms + 1,): histogram i is the columns from edges[i] to edges[i + 1]
    takes_roots: np.ndarray  # (histograms,): whether its counts are replaced by 16 times their square roots
    divisors: np.ndarray  # (histograms,): what it is divided by; 0 stands for its own total
    gains: np.ndarray  # (2, columns): what each column is multiplied by, at a plainness of 0 and of `PLAIN`


@operation
def scale_counts(backend: Backend, counts: Array, scaling: Scaling) -> Array:
    """Normalize and weight the histograms of `canvas_counts`, and return (images, columns) float32.

    `scaling` says which of the int64 `counts` make each column, and gives it two weights. The last count is
    the *plainness*, from 0 for a photograph to `PLAIN` for an object without texture, and it interpolates
    between those weights.
    """
