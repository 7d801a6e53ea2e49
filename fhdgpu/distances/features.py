"""Features of vectors between which the squared Euclidean distance is χ², within a known error."""

from typing import Any

import numpy as np

from ..parameters import check_range
from ..runtime import convert_like, gpu_of, on_gpu_of_arguments, run, use_device
from .ops.chi2_features import FEATURE_MAPS, feature_map_within
from .ops.chi2_features import chi2_features as compute_chi2_features
from .rows import as_rows, check_values, float_type, on_device


@on_gpu_of_arguments
def chi2_features(x: Any, rtol: float = 0.015, *, device: str = "auto", n_jobs: int | None = None) -> Any:
    """Map vectors to longer ones whose squared Euclidean distances are their χ² distances, within `rtol`.

    With these, FAISS, cuML and every Euclidean method of scikit-learn work in χ². Nothing is fitted, so the features
    of different calls compare. The map is Vedaldi and Zisserman's homogeneous kernel map, with constants that give
    the least relative error.

    Parameters
    ----------
    x : (n, d) array
        Non-negative, finite vectors.
    rtol : float
        The greatest relative error, from 0.0012 on. It decides the number of features for each column: 2 from 0.092
        on, 4 from 0.015, 6 from 0.0037, and otherwise 8.
    device : "auto", "cpu", "cuda" or "cuda:N"
        Where to compute.
    n_jobs : int, optional
        The number of CPU threads; all cores by default.

    Returns
    -------
    (n, features · d) array
        Signed numbers, of the type that `chi2_distances` returns. Column `f · d + j` is feature f of column j. The
        bound holds for any vectors, but for the rounding to that type. In float32 that shows only for near copies,
        whose χ² is under a millionth of their sum.

    Examples
    --------
    >>> import fhdgpu
    >>> a, b = fhdgpu.chi2_features([[1, 0, 3], [0, 1, 1]])
    >>> a.shape, float(((a - b) ** 2).sum().round(1))
    ((12,), 3.0)
    """
    check_range("rtol", rtol, FEATURE_MAPS[-1].error, 1)
    feature_map = feature_map_within(rtol)
    assert feature_map is not None
    rows = check_values(as_rows(x, "x"), "x")
    dtype = float_type(rows)
    with use_device(device, x) as backend:
        xp = np if gpu_of(x) is None else backend.xp
        features = xp.empty((len(rows), feature_map.size, rows.shape[1]), dtype)

        def fill(batch: slice) -> None:
            mapped = compute_chi2_features(backend, on_device(backend, rows[batch], dtype), feature_map)
            features[batch] = convert_like(mapped, features)

        # `run` takes costs in pixels, of which a feature counts as one.
        run(backend, fill, np.full(len(rows), feature_map.size * rows.shape[1] + 1), n_jobs)
        return convert_like(features.reshape(len(rows), feature_map.size * rows.shape[1]), x)
