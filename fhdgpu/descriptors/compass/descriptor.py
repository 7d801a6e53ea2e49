"""The `Compass` transformer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...distances import Metric, VectorLayout
from ...images import Objects
from ...runtime import Array, Backend, Batch, run, to_host, use_device
from ..descriptor import Descriptor
from .features import COUNTED_FEATURES, FEATURES, columns_of
from .histograms import histogram_values


@dataclass(eq=False, repr=False)
class Compass(Descriptor):
    """Describe an object's color, texture and shape by 208 bytes, as the MEMORI detector does.

    Moving, rotating, scaling or mirroring the object changes its vector little. The distance between two vectors is
    their L1 distance divided by 255 times their width.

    Parameters
    ----------
    features : list of str, optional
        The groups of features to compute; all by default. A vector holds them in this order: the histograms
        "intensity", "hue", "saturation" and "edges"; the matrices "luminance_cooccurrence" and "hue_cooccurrence";
        the shape's "moments" and "fourier"; and "wavelets".
    object, max_side, channel_axis, on_empty, device, n_jobs
        As in `FHD`, except that `max_side` is 128 by default. A GPU only finds and resizes the objects; their
        features are always computed on the CPU.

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
    _gains_on_gpu = False  # Its features are computed on the host.

    features: Sequence[str] | None = None
    max_side: int | None = field(default=128, kw_only=True)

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
        groups = self._groups
        pixels = objects.pixels
        values = to_host(pixels.values)

        def describe(rows: slice) -> np.ndarray:
            own_values = values[pixels.offsets[rows.start] : pixels.offsets[rows.stop]]
            return _features(Batch.of(own_values, pixels.shapes[rows]), groups)

        # A GPU's batch is large, so it is split among the host's threads.
        with use_device("cpu") as cpu:
            vectors = run(cpu, describe, np.diff(pixels.offsets), self.n_jobs)
        return backend.to_device(np.concatenate(vectors))


def _features(objects: Batch, groups: Sequence[str]) -> np.ndarray:
    """Return the uint8 columns of these groups of features, for RGBA objects on the host."""
    # These import OpenCV and Numba, which commands that only search do not need.
    import cv2

    from ..ops.region_counts import count_objects
    from .shape import fourier_coefficients, li_moments
    from .wavelets import wavelet_energies

    masks = objects.with_values(cv2.extractChannel(objects.values[None], 3)[0])
    areas = np.array([np.count_nonzero(masks[i]) for i in range(len(masks))])
    is_empty = areas == 0
    areas[is_empty] = 1
    parts = []
    if any(name in COUNTED_FEATURES for name in groups):
        parts.append(histogram_values(count_objects(objects))[:, columns_of(groups, COUNTED_FEATURES)])
    if "moments" in groups:
        parts.append(li_moments(masks, areas))
    if "fourier" in groups:
        parts.append(fourier_coefficients(masks, areas))
    if "wavelets" in groups:
        parts.append(wavelet_energies(objects, areas))
    values = np.rint(np.hstack(parts)).clip(0, 255).astype(np.uint8, order="C")
    values[is_empty] = 0
    return values
