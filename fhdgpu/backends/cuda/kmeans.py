"""k-means on each image's regions."""

import cupy
import numpy as np

from ..data import Batch
from .launch import THREADS, launch, words
from .transfers import layout


def cluster_regions(objects: Batch, regions: Batch, n_layers: int) -> Batch:
    count = objects.n_pixels
    labels = cupy.empty(count, np.uint8)
    launch(
        "kmeans.cluster_regions", len(objects), THREADS,
        words(objects), regions.values, layout(objects), n_layers,
        cupy.zeros((count, 4), np.int64), cupy.empty(count, np.int32), cupy.empty(count, np.int32), labels,
    )  # fmt: skip
    return objects.with_values(labels)
