"""Tables of distances between all rows of two matrices."""

from typing import Any

import numpy as np

from ..backends import (
    Array,
    as_array,
    convert_like,
    gpu_of,
    namespace,
    on_gpu_of,
    on_gpu_of_arguments,
    run,
    use_device,
)
from .comparator import Comparator
from .metric import Metric
from .rows import as_rows, check_values, float_type, on_device

#: What one CPU core takes for one term of a distance, to choose a device.
SECONDS_PER_TERM = 4e-11
_TERMS_PER_PIXEL = 600  # about equal work, in the driver's unit
_BAND_ROWS = 512


@on_gpu_of_arguments
def distance_table(
    x: Any, y: Any, metric: Metric, device: str = "auto", n_jobs: int | None = None, **options: Any
) -> Any:
    """(len(x), len(y)); `options` are those of `Comparator`."""
    queries = check_values(as_rows(x, "x", metric.width), "x")
    rows = queries if y is None or y is x else check_values(as_rows(y, "y", queries.shape[1]), "y")
    model = y if gpu_of(x) is None and gpu_of(y) is not None else x
    comparator = Comparator(metric, queries.shape[1], **options)
    table = checked_table(queries, rows, comparator, model, device, n_jobs)
    # Turning or matching one side reorders the sums, so only rounding tells d(a, b) from d(b, a).
    # Greedy matching is not symmetric by definition.
    is_reordered = comparator.n_poses > 1 or comparator.matching == "optimal"
    if y is None and is_reordered and comparator.matching != "greedy":
        _make_symmetric(as_array(table))
    return table


def _make_symmetric(table: Array) -> None:
    """Replace each entry and its mirror image by the lesser, in bands so that the table is never copied."""
    xp = namespace(table)
    with on_gpu_of(table):
        for first in range(0, len(table), _BAND_ROWS):
            band = slice(first, first + _BAND_ROWS)
            least = xp.minimum(table[band, first:], table[first:, band].T)
            table[band, first:] = least
            table[first:, band] = least.T


def checked_table(
    queries: Array, rows: Array, comparator: Comparator, model: Any, device: str, n_jobs: int | None
) -> Any:
    """The same for matrices that are known to be fit, as the kind of array that `model` is."""
    dtype, work = float_type(queries, rows), len(rows) * comparator.work
    with use_device(device, model, len(queries) * work * SECONDS_PER_TERM) as backend:
        # A table that is bound for the host is gathered there, so it may exceed a GPU's memory.
        table = (np if gpu_of(model) is None else backend.xp).empty((len(queries), len(rows)), dtype)
        rows = on_device(backend, rows, dtype)
        modes = comparator.modes(backend, rows)
        by_pairs = comparator.matching != "aligned" or modes is not None
        step = backend.SIZES.paired_rows if by_pairs else max(backend.BUDGET // 512, 4096)
        # Pieces take whole groups of queries, so that each pass over the rows serves several.
        group = max(1, backend.SIZES.table_queries // (comparator.n_poses if modes is None else 4))

        def fill(piece: slice) -> None:
            own = slice(piece.start * group, piece.stop * group)
            poses = comparator.poses(backend, on_device(backend, queries[own], dtype))
            for first in range(0, len(rows), step):
                tile = slice(first, first + step)
                distances = comparator.table(
                    backend, poses, rows[tile], None if modes is None else modes[tile]
                )
                table[own, tile] = convert_like(distances, table)

        cost = group * max(work // _TERMS_PER_PIXEL, comparator.width * comparator.n_poses // 4, 1)
        run(backend, fill, np.full(-(-len(queries) // group), cost), n_jobs)
        return convert_like(table, model)


def chi2_distances(x: Any, y: Any = None, *, device: str = "auto", n_jobs: int | None = None) -> Any:
    """The χ² distance, Σ (x − y)² / (x + y) with 0/0 = 0, between all rows of two matrices.

    Parameters
    ----------
    x : (m, d) array
    y : (n, d) array, optional
        Non-negative and finite. Without `y`, `x` is compared with itself.
    device : "auto", "cpu", "cuda" or "cuda:N"
    n_jobs : int, optional
        CPU threads; all cores by default.

    Returns
    -------
    (m, n) array
        float32, within 1e-5 of the exact value, unless an input needs float64. Equal rows give exactly 0.

    Examples
    --------
    >>> chi2_distances([[1, 0], [0, 1]], [[1, 0]])
    array([[0.],
           [2.]])
    """
    return distance_table(x, y, Metric("chi2"), device, n_jobs)


@on_gpu_of_arguments
def chi2_kernel(
    x: Any, y: Any = None, *, gamma: float = 1.0, device: str = "auto", n_jobs: int | None = None
) -> Any:
    """exp(−γ χ²), a positive definite kernel: `SVC(kernel=functools.partial(chi2_kernel, gamma=...))`.

    Examples
    --------
    >>> chi2_kernel([[1, 0], [0, 1]], gamma=0.5).round(3)
    array([[1.   , 0.368],
           [0.368, 1.   ]])
    """
    if not 0 < gamma < np.inf:
        raise ValueError(f"gamma must be a positive number, not {gamma!r}.")
    exponents = chi2_distances(x, y, device=device, n_jobs=n_jobs)
    exponents *= -gamma
    return exponents.exp_() if hasattr(exponents, "exp_") else np.exp(exponents, out=exponents)
