"""A baseline: shape alone."""

from typing import Any

import numpy as np

from ..backends import Array, Backend, to_host
from ..distances import Metric
from ..images import Objects
from ..parameters import check_range
from .descriptor import Descriptor

_RINGS, _RAYS = 48, 128


class GFD(Descriptor):
    """Zhang and Lu's generic Fourier descriptor of the object's silhouette, compared by L1.

    The silhouette is sampled on a polar grid about its centroid, out to its farthest pixel. The vector
    holds the magnitudes of that grid's lowest frequencies over the first, which itself gives way to the
    share of the grid that is inside. Turning the object changes nothing.

    Parameters
    ----------
    n_radial, n_angular : int
        How many frequencies to keep along and around the radius.
    object, max_side, channel_axis, on_empty, device, n_jobs
        As in `FHD`. Only finding the object runs on a GPU.
    """

    name = "gfd"

    def __init__(
        self,
        n_radial: int = 4,
        n_angular: int = 9,
        *,
        object: str = "auto",
        max_side: int | None = 256,
        channel_axis: int = -1,
        on_empty: str = "raise",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            object=object,
            max_side=max_side,
            channel_axis=channel_axis,
            on_empty=on_empty,
            device=device,
            n_jobs=n_jobs,
        )
        self.n_radial = n_radial
        self.n_angular = n_angular

    @property
    def metric(self) -> Metric:
        check_range("n_radial", self.n_radial, 1, _RINGS // 2, whole=True)
        check_range("n_angular", self.n_angular, 1, _RAYS // 2, whole=True)
        return Metric("l1", other=(int(self.n_radial), int(self.n_angular)))

    def _feature_names(self) -> list[str]:
        frequencies = np.ndindex(*self.metric.other or ())
        return [f"radial{radial}_angular{angular}" for radial, angular in frequencies]

    def _describe(self, backend: Backend, objects: Objects) -> Array:
        masks = objects.pixels.with_values(to_host(objects.pixels.values[:, 3] > 0))
        grids = np.stack([_polar(masks[i]) for i in range(len(masks))])
        spectra = np.abs(np.fft.fft(np.fft.rfft(grids)[..., : self.n_angular], axis=1)[:, : self.n_radial])
        totals = spectra[:, 0, 0].copy()
        spectra /= np.maximum(totals, 1)[:, None, None]
        spectra[:, 0, 0] = totals / (_RINGS * _RAYS)
        return backend.to_device(spectra.reshape(len(masks), -1).astype(np.float32))


_POINTS: Any = np.outer(
    (np.arange(_RINGS) + 0.5) / _RINGS, np.exp(2j * np.pi * (np.arange(_RAYS) + 0.5) / _RAYS)
)


def _polar(mask: np.ndarray) -> np.ndarray:
    (height, width), by_row = mask.shape, mask.sum(axis=1)
    if not (area := by_row.sum()):
        return np.zeros(_POINTS.shape, np.float32)
    y, x = by_row @ np.arange(height) / area, mask.sum(axis=0) @ np.arange(width) / area
    ends = np.maximum(x - mask.argmax(axis=1), width - 1 - mask[:, ::-1].argmax(axis=1) - x)
    radius = np.hypot(ends, np.arange(height) - y)[by_row > 0].max() + 0.5
    rows = np.rint(y + radius * _POINTS.imag).clip(-1, height).astype(int)
    columns = np.rint(x + radius * _POINTS.real).clip(-1, width).astype(int)
    return np.pad(mask, (0, 1))[rows, columns].astype(np.float32)
