"""Groups of near-duplicate images."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from ..backends.host import components
from ..descriptors import FHD, to_settings
from ..distances import Metric
from ..search import Index
from ..store import Store, as_store

#: For the default descriptor; `bench.recognition` measures it on resized and recompressed copies.
THRESHOLD = 0.01
# JPEG smears chroma, so the color histogram moves more between copies than the force histograms do.
_COLOR_WEIGHT = 0.2
_LINKS = 10  # each image is linked to at most this many; a larger group still holds together through them


def copy_metric(metric: Metric) -> Metric:
    return replace(metric, other_weight=_COLOR_WEIGHT) if metric.n_histograms else metric


def find_duplicates(
    store: Store | str | os.PathLike,
    threshold: float | None = None,
    *,
    device: str = "auto",
    n_jobs: int | None = None,
    **options: Any,
) -> list[list[tuple[str, float]]]:
    """Groups of images that are linked by distances up to `threshold`.

    In these distances an FHD's color histogram has a fifth of its usual weight.

    Parameters
    ----------
    store : Store or path
    threshold : float, optional
        It has a default for the default descriptor only.
    device, n_jobs, alpha, matching, invariance
        As in `Index` and its `search`.

    Returns
    -------
    list of groups, each a list of (path, distance to the nearest other image)
    """
    store = as_store(store)
    if threshold is None:
        if store.settings | {"object": "auto"} != to_settings(FHD()):
            raise ValueError(
                "The default threshold was measured for the default descriptor, "
                f"which {store.path} does not hold. Give a threshold."
            )
        threshold = THRESHOLD
    if len(store) < 2:
        return []
    index = Index(store.blocks(), copy_metric(store.metric), device=device, n_jobs=n_jobs)
    found = index.all_neighbors(_LINKS, max_distance=threshold, **options)
    rows, ranks = np.nonzero(found.ids >= 0)
    numbers = components(np.array([rows, found.ids[rows, ranks]]), len(store))
    groups: dict[int, list[tuple[str, float]]] = {}
    for row in np.flatnonzero(found.ids[:, 0] >= 0):
        groups.setdefault(numbers[row], []).append((store.paths[row], float(found.distances[row, 0])))
    return list(groups.values())
