"""Grouping regions into layers by k-means on their colors."""

from fhdgpu.runtime import Backend, Batch, operation

#: The most rounds of k-means.
MAX_ROUNDS = 100


@operation
def cluster_regions(backend: Backend, objects: Batch, regions: Batch, n_layers: int) -> Batch:
    """Group each RGBA object's regions into at most `n_layers` layers, by k-means on their mean colors.

    `regions` is from `merge_regions`. Returns uint8 maps of each pixel's layer, with 0 for the lightest, and
    `OUTSIDE` outside the object.
    """
