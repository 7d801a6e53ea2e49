"""Grouping each image's regions into layers by k-means on their colors."""

import cupy
import numpy as np

from ..data import Batch
from .launch import THREADS, launch, rgba_words
from .transfers import layout


def cluster_regions(objects: Batch, regions: Batch, n_layers: int) -> Batch:
    """Return uint8 label maps that put the `regions` of RGBA objects into `n_layers` layers, lightest first."""
    n_pixels = objects.n_pixels
    records = cupy.zeros((n_pixels, 4), np.int64)
    roots = cupy.empty(n_pixels, np.int32)
    clusters = cupy.empty(n_pixels, np.int32)
    label_maps = cupy.empty(n_pixels, np.uint8)
    inputs = (rgba_words(objects), regions.values, layout(objects), n_layers)
    launch("kmeans.cluster_regions", len(objects), THREADS, *inputs, records, roots, clusters, label_maps)
    return objects.with_values(label_maps)
