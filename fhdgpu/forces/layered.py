"""The force histograms among the layers of label maps: each layer with itself, then each pair i < j."""

import functools

import numpy as np

from ..runtime import Array, Backend, Batch
from .cropping import crop_labels
from .laws import Forces
from .ops import OUTSIDE, Lines
from .ops.layer_counts import layer_counts
from .pairs import HistogramSettings, crisp_histograms, place_pairs


@functools.lru_cache(maxsize=64)
def layer_pairs(n_layers: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the argument's layer and the referent's layer for each histogram of a map, in their order.

    Each layer comes with itself first, and then the pairs i < j. For three layers that is (0, 1, 2, 0, 0, 1) and
    (0, 1, 2, 1, 2, 2).
    """
    layers = np.arange(n_layers)
    arguments, referents = np.triu_indices(n_layers, 1)
    return np.concatenate([layers, arguments]), np.concatenate([layers, referents])


def layer_histograms(
    backend: Backend, label_maps: Batch, n_layers: int, lines: Lines, forces: Forces
) -> Array:
    """Return the (maps, histograms, directions) float64 force histograms of uint8 label maps, for one force.

    Layers are numbered from 0, and other pixels are `OUTSIDE`. All histograms of a map use the same digital lines,
    which are centered on the whole map.
    """
    if forces.constant:
        # The counts are doubled, and a step along a line is 1 / stride pixels long.
        return layer_counts(backend, label_maps, n_layers, lines) * backend.table(0.5 / lines.strides)

    # Each layer becomes an object. Cropping numbers them from 1, with 0 outside.
    n_maps = len(label_maps)
    # `OUTSIDE` is 255, so the mask wraps it around to 0.
    from_one = label_maps.with_values((label_maps.values.astype(np.int32) + 1) & OUTSIDE)
    objects = crop_labels(backend, from_one, [n_layers] * n_maps)
    pairs_of_one_map = np.column_stack(layer_pairs(n_layers))
    indices = (n_layers * np.arange(n_maps)[:, None, None] + pairs_of_one_map).reshape(-1, 2)
    pairs = place_pairs(
        objects, indices, frame_shapes=label_maps.shapes.repeat(len(pairs_of_one_map), axis=0)
    )
    histograms = crisp_histograms(
        backend, objects, pairs, HistogramSettings(lines, forces, n_jobs=1), lands_missed=False
    )
    return histograms.reshape(n_maps, -1, lines.n_directions)
