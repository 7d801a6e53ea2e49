"""Turning label maps into a vector's columns: force histograms, scaled so that an object's size does not matter."""

from collections.abc import Sequence

import numpy as np

from ..forces import Forces, layer_histograms
from ..forces.ops import Lines
from ..forces.ops.layer_counts import layer_counts
from ..runtime import Array, Backend, Batch
from .ops.histogram_columns import Normalization, histogram_columns

#: The values of the `normalization` setting.
NORMALIZATIONS = tuple(normalization.name.lower() for normalization in Normalization)


def force_columns(
    backend: Backend,
    label_maps: Batch,
    n_layers: int,
    lines: Lines,
    forces: Forces,
    normalization: str,
    channel_weights: Sequence[float],
    tail: Array | None = None,
) -> Array:
    """Return (objects, width) float32 vectors: all channels' shape histograms, their spatial ones, then `tail`.

    `label_maps` holds every object's map for the first channel, then for the second, and so on. `tail` is
    (objects, any number) float32.
    """
    if forces.constant:
        histograms = layer_counts(backend, label_maps, n_layers, lines)
        scales = 0.5 / lines.strides  # The counts are doubled, and a step along a line is 1 / stride long.
    else:
        histograms = layer_histograms(backend, label_maps, n_layers, lines, forces)
        scales = np.ones(lines.n_directions)

    # The color FHD paper's equations 5 to 7 at α = 0.5: shape and spatial histograms each get half of a channel's
    # weight. χ² is homogeneous, so weights can be folded into the vector.
    n_pairs = n_layers * (n_layers - 1) // 2
    weights = np.array(channel_weights, float)[:, None] * 0.5 / (n_layers, max(n_pairs, 1))
    if tail is None:
        tail = backend.xp.empty((len(label_maps) // len(weights), 0), np.float32)
    return histogram_columns(
        backend, histograms, scales, Normalization[normalization.upper()], weights, n_layers, tail
    )
