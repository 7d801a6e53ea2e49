"""The force histograms within label maps: each layer with itself, then each pair i < j."""

import functools

import numpy as np

from ..backends import OUTSIDE, Array, Backend, Batch, Lines
from .cropping import crop_labels
from .laws import Forces
from .pairs import counted_histograms, place_pairs


@functools.lru_cache(maxsize=64)
def layer_pairs(n_layers: int) -> tuple[np.ndarray, np.ndarray]:
    """The argument's and the referent's layer, for each histogram."""
    own, (first, second) = np.arange(n_layers), np.triu_indices(n_layers, 1)
    return np.concatenate([own, first]), np.concatenate([own, second])


def layer_histograms(backend: Backend, labels: Batch, n_layers: int, lines: Lines, forces: Forces) -> Array:
    """(maps, histograms, directions) float64. Lines are those of the whole map."""
    if forces.constant:
        return backend.layer_counts(labels, n_layers, lines) * backend.table(0.5 / lines.strides)
    numbered = labels.with_values((labels.values.astype(np.int32) + 1) % (OUTSIDE + 1))
    shapes = crop_labels(backend, numbered, [n_layers] * len(labels))
    firsts = np.arange(len(labels))[:, None] * n_layers
    a, b = ((firsts + layers).ravel() for layers in layer_pairs(n_layers))
    pairs = place_pairs(shapes, a, b, frames=labels.shapes[a // n_layers])
    return counted_histograms(backend, shapes, pairs, lines, forces, 1, lands_missed=False).reshape(
        len(labels), -1, lines.n_directions
    )
