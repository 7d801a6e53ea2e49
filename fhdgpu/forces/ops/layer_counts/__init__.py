"""The constant-force histograms between all layers of label maps. All devices give the same bits."""

from fhdgpu.runtime import Array, Backend, Batch, operation

from .. import Lines


@operation
def layer_counts(backend: Backend, label_maps: Batch, n_layers: int, lines: Lines) -> Array:
    """Return twice the force histograms between the layers of each map, for a force that ignores distance.

    `label_maps` holds each pixel's uint8 layer, under `n_layers`, or `OUTSIDE`. `lines` has a family of
    parallel digital lines, which covers each pixel once, for every two opposite directions. For the layers a
    and b, a bin counts the pairs of their pixels on one line with a's further in the bin's direction. A pixel
    with itself is half a pair, hence the doubling.

    Returns (maps, histograms, directions) int64: each layer with itself, then the pairs a < b in
    lexicographic order.
    """
