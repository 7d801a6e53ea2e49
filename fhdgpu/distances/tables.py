"""Tables of distances between all rows of two matrices."""

import math
from typing import Any

import numpy as np

from ..parameters import check_range
from ..runtime import (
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
from .comparator import Comparator, in_best_pose
from .metric import Metric
from .ops.approximate_chi2 import approximate_chi2
from .rows import checked_rows, float_type, on_device

#: What one CPU core takes for one term of a distance, to choose a device.
SECONDS_PER_TERM = 2e-11
#: How many terms take as long as one pixel, which is the unit of the costs that `run` takes.
TERMS_PER_PIXEL = 600
_BAND_ROWS = 512
#: Fewer posed queries than this do not repay a pass over the rows, so they are not divided among threads.
_MIN_BAND_POSES = 16
#: The most queries and rows in one matrix product for `rtol`.
_MAX_PRODUCT_SIDE = 16_384


@on_gpu_of_arguments
def distance_table(
    x: Any,
    y: Any,
    metric: Metric,
    device: str = "auto",
    n_jobs: int | None = None,
    rtol: float | None = None,
    **options: Any,
) -> Any:
    """Check a caller's matrices, and return the (len(x), len(y)) distances between their rows.

    If `y` is None, `x` is compared with itself. `options` are those of `Comparator`. `rtol` applies to plain χ².
    """
    if rtol is not None:
        check_range("rtol", rtol, 0, 1)
    queries = checked_rows(x, "x", metric)
    rows = queries if y is None or y is x else checked_rows(y, "y", metric, queries.shape[1])
    # The result is an array like `x`, unless only `y` is on a GPU.
    template_array = y if gpu_of(x) is None and gpu_of(y) is not None else x
    comparator = Comparator(metric, queries.shape[1], **options)
    table = checked_table(queries, rows, comparator, template_array, device, n_jobs, rtol)
    # Posing, matching or `rtol` treats the sides unequally, so d(a, b) and d(b, a) differ by rounding. That is removed.
    # Greedy matching is not symmetric by definition, and is left as it is.
    is_reordered = comparator.n_compared_poses > 1 or comparator.matching == "optimal" or rtol
    if y is None and is_reordered and comparator.matching != "greedy":
        _make_symmetric(as_array(table))
    return table


def _make_symmetric(table: Array) -> None:
    """Set the entries (i, j) and (j, i) to the lesser of the two, in bands so that the table is never copied."""
    xp = namespace(table)
    with on_gpu_of(table):
        for first in range(0, len(table), _BAND_ROWS):
            band = slice(first, first + _BAND_ROWS)
            least = xp.minimum(table[band, first:], table[first:, band].T)
            table[band, first:] = least
            table[first:, band] = least.T


def checked_table(
    queries: Array,
    rows: Array,
    comparator: Comparator,
    template_array: Any,
    device: str,
    n_jobs: int | None,
    rtol: float | None = None,
) -> Any:
    """Return the (queries, rows) distances between two matrices that have been checked already.

    The result is an array of the same library as `template_array`, on the same device.
    """
    dtype = float_type(queries, rows)
    terms_per_query = len(rows) * comparator.n_terms
    with use_device(device, template_array, len(queries) * terms_per_query * SECONDS_PER_TERM) as backend:
        # A table that is bound for the host is gathered there, so it may exceed a GPU's memory.
        xp = np if gpu_of(template_array) is None else backend.xp
        table = xp.empty((len(queries), len(rows)), dtype)
        rows, _ = comparator.standardize(backend, on_device(backend, rows, dtype))
        # A tile is a run of rows that meets a batch of queries in one call. A batch takes whole bands of queries, so
        # that each pass over the rows serves several. With matched layers, the call lists every pair.
        tile_size = (
            max(backend.BUDGET // 512, 4096)
            if comparator.matching == "aligned"
            else backend.SIZES.paired_rows
        )
        max_band_poses = backend.SIZES.table_queries
        if rtol:
            max_band_poses = tile_size = min(backend.BUDGET // (comparator.width + 1) + 1, _MAX_PRODUCT_SIDE)
        poses_per_thread = math.ceil(
            len(queries) * comparator.n_compared_poses / backend.count_threads(n_jobs)
        )
        band_size = max(
            min(max(poses_per_thread, _MIN_BAND_POSES), max_band_poses) // comparator.n_compared_poses, 1
        )

        def fill_bands(bands: slice) -> None:
            batch = slice(bands.start * band_size, bands.stop * band_size)
            poses = comparator.poses(backend, on_device(backend, queries[batch], dtype))
            for first in range(0, len(rows), tile_size):
                tile = slice(first, first + tile_size)
                if rtol:
                    distances = approximate_chi2(backend, poses.rows, rows[tile], comparator.formula, rtol)
                else:
                    distances = in_best_pose(comparator.table(backend, poses, rows[tile]))
                table[batch, tile] = convert_like(distances, table)

        # A query costs its time or, if that is more, the memory of its poses.
        # Both are in pixels, the unit of `run`, and 4 values count as one pixel.
        query_cost = max(terms_per_query // TERMS_PER_PIXEL, comparator.width * comparator.n_poses // 4, 1)
        band_cost = backend.BUDGET if rtol else band_size * query_cost
        run(backend, fill_bands, np.full(math.ceil(len(queries) / band_size), band_cost), n_jobs)
        return convert_like(table, template_array)


def chi2_distances(
    x: Any, y: Any = None, *, rtol: float | None = None, device: str = "auto", n_jobs: int | None = None
) -> Any:
    """Compute the χ² distance, Σ (x − y)² / (x + y) with 0/0 = 0, between all rows of two matrices.

    Parameters
    ----------
    x : (m, d) array
        Non-negative, finite vectors.
    y : (n, d) array, optional
        More such vectors. Without `y`, `x` is compared with itself.
    rtol : float, optional
        A relative error to allow in every distance. From 0.0024 on, a GPU then uses a 16-bit matrix product, and
        computes directly only the entries for which that is too coarse, such as near copies. A CPU gains nothing
        by it, and stays exact.
    device : "auto", "cpu", "cuda" or "cuda:N"
        Where to compute.
    n_jobs : int, optional
        The number of CPU threads; all cores by default.

    Returns
    -------
    (m, n) array
        The distances, within a relative 1e-5 of their exact values, or else within `rtol`. They are float32 unless an
        input needs float64. Equal rows give exactly 0.

    Examples
    --------
    >>> import fhdgpu
    >>> fhdgpu.chi2_distances([[1, 0], [0, 1]], [[1, 0]])
    array([[0.],
           [2.]])
    """
    return distance_table(x, y, Metric("chi2"), device, n_jobs, rtol)


@on_gpu_of_arguments
def chi2_kernel(
    x: Any,
    y: Any = None,
    *,
    gamma: float = 1.0,
    rtol: float | None = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Compute the exponential χ² kernel, exp(−γ χ²), between all rows of two matrices.

    It is positive definite, so it suits `SVC(kernel=functools.partial(chi2_kernel, gamma=...))`.

    Parameters
    ----------
    x : (m, d) array
        Non-negative, finite vectors.
    y : (n, d) array, optional
        More such vectors. Without `y`, `x` is compared with itself.
    gamma : float
        The positive factor γ. A greater one makes the kernel fall faster with the distance.
    rtol : float, optional
        A relative error to allow in χ², as in `chi2_distances`. No entry of the kernel then changes by more than
        `rtol`, but the table may be positive definite only within that error.
    device : "auto", "cpu", "cuda" or "cuda:N"
        Where to compute.
    n_jobs : int, optional
        The number of CPU threads; all cores by default.

    Returns
    -------
    (m, n) array
        Similarities from 0 to 1, of the type that `chi2_distances` returns.

    Examples
    --------
    >>> import fhdgpu
    >>> fhdgpu.chi2_kernel([[1, 0], [0, 1]], gamma=0.5).round(3)
    array([[1.   , 0.368],
           [0.368, 1.   ]])
    """
    if not 0 < gamma < np.inf:
        raise ValueError(f"gamma must be a positive number, not {gamma!r}.")
    exponents = chi2_distances(x, y, rtol=rtol, device=device, n_jobs=n_jobs)
    exponents *= -gamma
    # The table may be large, so it is changed in place. A PyTorch tensor has a method of its own for that.
    return exponents.exp_() if hasattr(exponents, "exp_") else np.exp(exponents, out=exponents)
