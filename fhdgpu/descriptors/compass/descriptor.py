"""The `Compass` transformer."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from ...distances import Metric, VectorLayout
from ...images import Objects
from ...runtime import Array, Backend, Batch, to_host
from ..descriptor import Descriptor
from ..ops.region_counts import count_regions
from .features import COUNTED_FEATURES, FEATURES, columns_of
from .histograms import histogram_values


class Compass(Descriptor):
    """Describe an object's color, texture and shape by 208 bytes, as the MEMORI detector does.

    Moving, rotating, scaling or mirroring the object changes its vector little. The distance between two vectors is
    their L1 distance divided by 255 times their width.

    Parameters
    ----------
    features : list of str, optional
        The groups of features to compute; all by default. A vector holds them in this order: the histograms
        "intensity", "hue", "saturation" and "edges"; the matrices "luminance_cooccurrence" and "hue_cooccurrence";
        the shape's "moments" and "fourier"; and "wavelets". The last three are always computed on the CPU.
    object, max_side, channel_axis, on_empty, device, n_jobs
        As in `FHD`, except that `max_side` is 128 by default.

    Attributes
    ----------
    metric : Metric
        The distance between the vectors, for `Index`.

    References
    ----------
    The features follow the paper on MEMORI (MEMory based Object Recognition in digital Images), which takes them
    from the image retrieval system COMPASS.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> red = np.full((9, 9, 3), (200, 30, 30), np.uint8)
    >>> fhdgpu.Compass(object="whole").transform([red]).shape
    (1, 208)
    >>> hues = fhdgpu.Compass(["hue"], object="whole")
    >>> hues.get_feature_names_out()[hues.transform([red]).argmax()]
    'hue_0'
    """

    name = "compass"
    _gains_on_gpu = (
        False  # Most of its features are computed on the host, for which a GPU's job has one thread.
    )

    def __init__(
        self,
        features: Sequence[str] | None = None,
        *,
        object: str = "auto",
        max_side: int | None = 128,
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
        self.features = features

    @property
    def _groups(self) -> list[str]:
        """The names of the chosen groups of features, checked, in the vector's order."""
        given = FEATURES if self.features is None else self.features
        is_collection = isinstance(given, Iterable) and not isinstance(given, str)
        names = list(given) if is_collection else []
        if not names or not all(isinstance(name, str) and name in FEATURES for name in names):
            raise ValueError(f"features must be some of {', '.join(FEATURES)}, not {self.features!r}.")
        return [name for name in FEATURES if name in names]

    @property
    def metric(self) -> Metric:
        """The L1 distance between byte vectors, scaled to lie between 0 and 1."""
        width = sum(FEATURES[name] for name in self._groups)
        return Metric("l1", scale=1 / (255 * width), dtype="uint8", layout=VectorLayout(other=(width,)))

    def _feature_names(self) -> list[str]:
        """Name each column by its group and its position there, such as `hue_3`."""
        return [f"{group}_{column}" for group in self._groups for column in range(FEATURES[group])]

    def _describe(self, backend: Backend, objects: Objects) -> Array:
        """Return the (objects, width) uint8 vectors."""
        xp = backend.xp
        pixels = objects.pixels
        counted_groups = [name for name in self._groups if name in COUNTED_FEATURES]
        host_groups = [name for name in self._groups if name not in COUNTED_FEATURES]
        parts = []
        if counted_groups:
            # Each image is the single region 0, which is counted in the single row 0.
            regions = xp.zeros(pixels.n_pixels, np.int32)
            counts = count_regions(backend, pixels, regions, xp.zeros((1, 1), np.int32), 1)[:, 0]
            columns = backend.to_device(columns_of(counted_groups, COUNTED_FEATURES))
            parts.append(histogram_values(backend, counts)[:, columns])
        if host_groups:
            host_pixels = pixels.with_values(to_host(pixels.values))
            parts.append(backend.to_device(_host_features(host_pixels, host_groups)))
        return xp.ascontiguousarray(xp.concatenate(parts, axis=1))


def _host_features(objects: Batch, groups: Sequence[str]) -> np.ndarray:
    """Return the uint8 columns of some of the groups "moments", "fourier" and "wavelets" for RGBA objects."""
    # These import OpenCV and Numba, which commands that only search do not need.
    import cv2

    from .shape import fourier_coefficients, li_moments
    from .wavelets import wavelet_energies

    alphas = cv2.extractChannel(objects.values[None], 3)[0]
    masks = objects.with_values(alphas)
    areas = np.array(
        [np.count_nonzero(alphas[start:stop]) for start, stop in pairwise(masks.offsets.tolist())]
    )
    is_empty = areas == 0
    areas[is_empty] = 1
    parts = []
    if "moments" in groups:
        parts.append(li_moments(masks, areas))
    if "fourier" in groups:
        parts.append(fourier_coefficients(masks, areas))
    if "wavelets" in groups:
        parts.append(wavelet_energies(objects, areas))
    values = np.rint(np.hstack(parts)).clip(0, 255).astype(np.uint8)
    values[is_empty] = 0
    return values
