"""The transformer."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...backends import Array, Backend, to_host
from ...distances import Metric
from ...images import Objects
from ..descriptor import Descriptor
from .features import COUNTED_FEATURES, FEATURES, columns_of
from .histograms import histogram_values


class Compass(Descriptor):
    """MEMORI's descriptor: 208 values from 0 to 255 for a region's color, texture and shape.

    Moving, turning, scaling or mirroring the region changes little. The distance is L1 / (255 · width).

    Parameters
    ----------
    features : list of str, optional
        Some of "intensity", "hue", "saturation", "edges", "luminance_cooccurrence", "hue_cooccurrence",
        "moments", "fourier" and "wavelets"; all by default. A vector holds them in this order.
    object, max_side, channel_axis, on_empty, device, n_jobs
        As in `FHD`. The last three groups are computed on the host.

    Examples
    --------
    >>> Compass(object="whole").transform([np.full((9, 9, 3), 200, np.uint8)]).shape
    (1, 208)
    """

    name = "compass"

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
        """The chosen features, checked, in the vector's order."""
        given = FEATURES if self.features is None else self.features
        names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
        if not names or not all(isinstance(name, str) and name in FEATURES for name in names):
            raise ValueError(f"features must be some of {', '.join(FEATURES)}, not {self.features!r}.")
        return [name for name in FEATURES if name in names]

    @property
    def metric(self) -> Metric:
        width = sum(FEATURES[name] for name in self._groups)
        return Metric("l1", other=(width,), scale=1 / (255 * width), dtype="uint8")

    @property
    def _seconds_per_image(self) -> float:
        return 1e-3

    def _feature_names(self) -> list[str]:
        return [f"{group}_{column}" for group in self._groups for column in range(FEATURES[group])]

    def _describe(self, backend: Backend, objects: Objects) -> Array:
        from .shape import fourier_coefficients, li_moments
        from .wavelets import wavelet_energies

        xp, pixels, groups = backend.xp, objects.pixels, self._groups
        tallies = backend.count_regions(
            pixels, xp.zeros(pixels.n_pixels, np.int32), xp.zeros((1, 1), np.int32), 1
        )
        parts = [
            histogram_values(backend, tallies[:, 0])[
                :, backend.to_device(columns_of(groups, COUNTED_FEATURES))
            ]
        ]
        measures = {
            "moments": lambda image: li_moments(image[..., 3] > 0),
            "fourier": lambda image: fourier_coefficients(image[..., 3] > 0),
            "wavelets": wavelet_energies,
        }
        if on_host := [name for name in groups if name in measures]:
            pixels = pixels.with_values(to_host(pixels.values))
            values = np.zeros((len(pixels), sum(FEATURES[name] for name in on_host)))
            for i in range(len(pixels)):
                if pixels[i].any():
                    values[i] = np.concatenate([measures[name](pixels[i]) for name in on_host])
            parts.append(backend.to_device(np.rint(values).clip(0, 255).astype(np.uint8)))
        return xp.ascontiguousarray(xp.concatenate(parts, axis=1))
