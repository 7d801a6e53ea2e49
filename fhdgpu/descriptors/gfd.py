"""The baseline descriptor of shape alone."""

from dataclasses import dataclass

import numpy as np

from ..distances import Metric, VectorLayout
from ..images import Objects
from ..parameters import check_range
from ..runtime import Array, Backend, to_host
from .descriptor import Descriptor

# The size of the polar grid.
_RINGS = 48
_RAYS = 128
#: The grid's points within the unit circle, as (rings, rays) complex numbers.
_POLAR_GRID = np.outer(
    (np.arange(_RINGS) + 0.5) / _RINGS, np.exp(2j * np.pi * (np.arange(_RAYS) + 0.5) / _RAYS)
)


@dataclass(eq=False, repr=False)
class GFD(Descriptor):
    """Describe an object's silhouette by Zhang and Lu's generic Fourier descriptor, as a baseline.

    The silhouette is sampled on a polar grid about its centroid, out to its farthest pixel. The vector holds the
    magnitudes of that grid's lowest frequencies, divided by that of frequency zero. The first value is instead the
    fraction of the grid that is inside. Rotating the object changes nothing, and vectors are compared by L1.

    Parameters
    ----------
    n_radial, n_angular : int
        How many frequencies to keep along the radius (up to 24) and around the center (up to 64).
    object, max_side, channel_axis, on_empty, device, n_jobs
        As in `FHD`. Only finding the object runs on a GPU.

    Attributes
    ----------
    metric : Metric
        The distance between the vectors, for `Index`.

    References
    ----------
    D. Zhang and G. Lu, "Shape-based image retrieval using Generic Fourier Descriptor", Signal Processing: Image
    Communication 17(10), 2002.

    Examples
    --------
    The strongest angular frequency of a square is 4.

    >>> import numpy as np
    >>> import fhdgpu
    >>> x = fhdgpu.GFD(object="whole").transform([np.ones((50, 50), bool)])
    >>> x.shape
    (1, 36)
    >>> int(x[0, 1:9].argmax()) + 1
    4
    """

    name = "gfd"

    n_radial: int = 4
    n_angular: int = 9

    @property
    def metric(self) -> Metric:
        """The L1 distance between grids of radial by angular frequencies."""
        check_range("n_radial", self.n_radial, 1, _RINGS // 2, whole=True)
        check_range("n_angular", self.n_angular, 1, _RAYS // 2, whole=True)
        return Metric("l1", layout=VectorLayout(other=(int(self.n_radial), int(self.n_angular))))

    def _feature_names(self) -> list[str]:
        """Name each column by its two frequencies, such as `radial1_angular4`."""
        frequencies = np.ndindex(*self.metric.layout.other or ())
        return [f"radial{radial}_angular{angular}" for radial, angular in frequencies]

    def _describe(self, backend: Backend, objects: Objects) -> Array:
        """Return the (objects, n_radial · n_angular) float32 vectors, which are computed on the host."""
        masks = objects.pixels.with_values(to_host(objects.pixels.values[:, 3] > 0))
        grids = np.stack([_sample_polar(masks[i]) for i in range(len(masks))])
        angular_spectra = np.fft.rfft(grids)[..., : self.n_angular]
        spectra = np.abs(np.fft.fft(angular_spectra, axis=1)[:, : self.n_radial])
        n_inside = spectra[:, 0, 0].copy()
        spectra /= np.maximum(n_inside, 1)[:, None, None]
        spectra[:, 0, 0] = n_inside / (_RINGS * _RAYS)
        return backend.to_device(spectra.reshape(len(masks), -1).astype(np.float32))


def _sample_polar(mask: np.ndarray) -> np.ndarray:
    """Return a boolean mask's values on a polar grid from its centroid to its farthest pixel, as float32."""
    height, width = mask.shape
    row_areas = mask.sum(axis=1)
    area = row_areas.sum()
    if not area:
        return np.zeros(_POLAR_GRID.shape, np.float32)
    center_y = row_areas @ np.arange(height) / area
    center_x = mask.sum(axis=0) @ np.arange(width) / area
    # The farthest pixel is the first or the last of some row.
    first_columns = mask.argmax(axis=1)
    last_columns = width - 1 - mask[:, ::-1].argmax(axis=1)
    reaches = np.maximum(center_x - first_columns, last_columns - center_x)
    radius = np.hypot(reaches, np.arange(height) - center_y)[row_areas > 0].max() + 0.5
    # Points beyond the mask land on one padded row and column of zeros, which the index −1 reaches too.
    rows = np.rint(center_y + radius * _POLAR_GRID.imag).clip(-1, height).astype(int)
    columns = np.rint(center_x + radius * _POLAR_GRID.real).clip(-1, width).astype(int)
    return np.pad(mask, (0, 1))[rows, columns].astype(np.float32)
