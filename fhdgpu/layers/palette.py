"""The layering by one set of colors for a whole collection."""

import functools
from typing import Any

import numpy as np

from ..forces.ops import OUTSIDE
from ..runtime import Backend, Batch, cluster_centers, to_host
from .layering import Layering, Layers
from .ops.colors import to_lab

NO_COLORS = "This palette has no colors yet: call `fit(images)` first, or give `Palette(colors=...)`."

#: About this many pixels of each object are clustered.
_PIXELS_PER_OBJECT = 200
#: `to_lab` stores L*, a* and b* as these multiples, plus these offsets.
_LAB_SCALES = np.array([2.54, 1, 1])
_LAB_OFFSETS = np.array([0, 128, 128])


class Palette(Layering):
    """Split an object by which of a few colors each pixel is nearest to. The whole collection shares those colors.

    Parameters
    ----------
    n_layers : int
        How many colors `FHD.fit` finds, from 1 to 32. It uses k-means in CIELAB: cuML's on a GPU that has it, and
        otherwise scikit-learn's.
    colors : array of shape (n_layers, 3), optional
        CIELAB colors to use instead, so that no fitting is needed.

    Attributes
    ----------
    channels : dict
        The single channel's name and its weight in the distance.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> image = np.zeros((20, 20, 3), np.uint8)
    >>> image[:, 10:] = 255
    >>> fhd = fhdgpu.FHD(fhdgpu.Palette(2), object="whole").fit([image])
    >>> [round(lightness) for lightness, a, b in fhd.palette_.colors]
    [100, 0]
    """

    name = "palette"
    _default_directions = 60

    def __init__(self, n_layers: int = 8, *, colors: Any = None) -> None:
        self.n_layers = n_layers
        self.colors = colors

    def _check(self) -> None:
        """Raise ValueError if a setting is invalid."""
        super()._check()
        if self.colors is None:
            return
        if np.shape(self.colors) != (self.n_layers, 3) or not np.isfinite(self.colors).all():
            raise ValueError(f"colors must be n_layers = {self.n_layers} rows of L*, a* and b*.")

    def _split(self, backend: Backend, objects: Batch) -> Layers:
        if self.colors is None:
            raise ValueError(NO_COLORS)
        colors = tuple(tuple(color) for color in np.asarray(self.colors, float).tolist())
        table = backend.to_device(_nearest_color_table(colors))
        lightness, a, b = to_lab(backend, objects).astype(np.int32)
        indices = (lightness << 12) | ((a >> 2) << 6) | (b >> 2)
        return Layers(objects.with_values(backend.xp.take(table, indices)))


def sample_colors(backend: Backend, objects: Batch) -> np.ndarray:
    """Return the (samples, 3) L*a*b* colors of evenly spaced pixels of each RGBA object, on the host."""
    lab = objects.with_values(to_host(to_lab(backend, objects)).T)
    samples = []
    for i in range(len(lab)):
        inside = lab[i][lab[i][..., 0] != OUTSIDE]
        samples.append(inside[:: max(1, len(inside) // _PIXELS_PER_OBJECT)])
    return (np.concatenate(samples) - _LAB_OFFSETS) / _LAB_SCALES


def fit_palette(backend: Backend, colors: np.ndarray, n_layers: int) -> Palette:
    """Return a palette of the k-means centers of (samples, 3) L*a*b* colors, lightest first."""
    centers = cluster_centers(backend, colors, n_layers).round(2)
    return Palette(n_layers, colors=sorted(centers.tolist(), reverse=True))


@functools.lru_cache(maxsize=8)
def _nearest_color_table(colors: tuple[tuple[float, ...], ...]) -> np.ndarray:
    """Return the index of the nearest of these L*a*b* colors, as a flattened (256, 64, 64) uint8 table.

    Its axes are the stored L*, and the stored a* and b* in steps of four. The lightness `OUTSIDE` gives `OUTSIDE`.
    """
    lightness_axis = np.arange(256) / _LAB_SCALES[0]
    chroma_axis = np.arange(64) * 4 + 1.5 - _LAB_OFFSETS[1]
    lightnesses, a_values, b_values = np.ix_(lightness_axis, chroma_axis, chroma_axis)
    table = np.zeros((256, 64, 64), np.uint8)
    least_distances = np.full(table.shape, np.inf)
    for layer, (lightness, a, b) in enumerate(colors):
        distances = (lightnesses - lightness) ** 2 + (a_values - a) ** 2 + (b_values - b) ** 2
        table[distances < least_distances] = layer
        least_distances = np.minimum(distances, least_distances)
    table[OUTSIDE] = OUTSIDE
    return table.ravel()
