"""One set of colors for a whole collection."""

import functools
from typing import Any

import numpy as np

from ..backends import OUTSIDE, Backend, Batch, cluster_centers, to_host
from .layering import Layering, Layers

_PIXELS_PER_OBJECT = 200
# From the stored channels to L*a*b*.
_SCALE, _ZERO = np.array([2.54, 1, 1]), np.array([0, 128, 128])


class Palette(Layering):
    """Each pixel goes to the nearest of a few colors that the whole collection shares.

    Parameters
    ----------
    n_layers : int
        How many colors `FHD.fit` finds, by k-means in L*a*b*: cuML's on a GPU that has it, else
        scikit-learn's.
    colors : (n_layers, 3) array, optional
        L*a*b* colors to use instead, so that no fitting is needed.
    """

    name = "palette"
    default_directions = 60

    def __init__(self, n_layers: int = 8, *, colors: Any = None) -> None:
        self.n_layers = n_layers
        self.colors = colors

    def check(self) -> None:
        super().check()
        if self.colors is not None and not (
            np.shape(self.colors) == (self.n_layers, 3) and np.isfinite(self.colors).all()
        ):
            raise ValueError(f"colors must be n_layers = {self.n_layers} rows of L*, a* and b*.")

    @staticmethod
    def sample(backend: Backend, objects: Batch) -> np.ndarray:
        """Evenly spaced L*a*b* pixels of each object."""
        lab = objects.with_values(to_host(backend.to_lab(objects)).T)
        inside = [pixels[pixels[..., 0] != OUTSIDE] for pixels in map(lab.__getitem__, range(len(lab)))]
        chosen = [pixels[:: max(1, len(pixels) // _PIXELS_PER_OBJECT)] for pixels in inside]
        return (np.concatenate(chosen) - _ZERO) / _SCALE

    def fitted(self, backend: Backend, pixels: np.ndarray) -> "Palette":
        """A palette with the colors of these samples, lightest first."""
        centers = cluster_centers(backend, pixels, self.n_layers).round(2)
        return Palette(self.n_layers, colors=sorted(centers.tolist(), reverse=True))

    def split(self, backend: Backend, objects: Batch) -> Layers:
        if self.colors is None:
            raise ValueError(
                "This palette has no colors yet: call `fit(images)` first, or give `Palette(colors=...)`."
            )
        lightness, a, b = backend.to_lab(objects).astype(np.int32)
        table = backend.to_device(_nearest_colors(tuple(map(tuple, np.asarray(self.colors, float).tolist()))))
        return Layers(
            objects.with_values(backend.xp.take(table, (lightness << 12) | (a >> 2 << 6) | (b >> 2)))
        )


@functools.lru_cache(maxsize=8)
def _nearest_colors(colors: tuple[tuple[float, ...], ...]) -> np.ndarray:
    """The layer of each stored L*, and a* and b* in steps of four."""
    axes = [(np.arange(256) - _ZERO[0]) / _SCALE[0], *[np.arange(64) * 4 + 1.5 - _ZERO[1]] * 2]
    table, least = np.zeros((256, 64, 64), np.uint8), np.full((256, 64, 64), np.inf)
    for layer, color in enumerate(colors):
        apart = sum(np.ix_(*((axis - value) ** 2 for axis, value in zip(axes, color, strict=True))))
        table[apart < least], least = layer, np.minimum(apart, least)
    table[OUTSIDE] = OUTSIDE
    return table.ravel()
