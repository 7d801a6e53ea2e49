"""The gap between the nearest points of two crisp objects."""

import cupy
import numpy as np

from fhdgpu.runtime import Array, Batch
from fhdgpu.runtime.cuda.launch import THREADS, launch, layout


def gaps(objects: Batch, pairs: np.ndarray, spacing: tuple[float, ...]) -> Array:
    """Return the Euclidean gap of each placed pair, for pixels whose height and width are `spacing`."""
    rasters = layout(objects)
    row_distances = cupy.empty(objects.n_pixels, np.int32)
    launch("row_distances", len(objects), THREADS, objects.values, rasters, row_distances)

    pair_gaps = cupy.empty(len(pairs))
    pixel_size = (float(spacing[0]), float(spacing[1]))
    launch(
        "gaps",
        len(pairs),
        THREADS,
        objects.values,
        row_distances,
        rasters,
        pairs,
        *pixel_size,
        pair_gaps,
    )
    return pair_gaps
