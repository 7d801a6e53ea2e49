"""Grouping each image's regions into layers by k-means on their colors."""

import cupy
import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cuda.launch import THREADS, launch, layout, rgba_words


def cluster_regions(objects: Batch, regions: Batch, n_layers: int) -> Batch:
    """Return uint8 label maps that put the `regions` of RGBA objects into `n_layers` layers, lightest first."""
    n_pixels = objects.n_pixels
    records = cupy.zeros((n_pixels, 4), np.int64)
    roots = cupy.empty(n_pixels, np.int32)
    clusters = cupy.empty(n_pixels, np.int32)
    label_maps = cupy.empty(n_pixels, np.uint8)
    inputs = (rgba_words(objects), regions.values, layout(objects), n_layers)
    launch("cluster_regions", len(objects), THREADS, *inputs, records, roots, clusters, label_maps)
    return objects.with_values(label_maps)
