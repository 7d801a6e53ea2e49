"""The force histogram decomposition of an object."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..backends import Array, Backend, on_gpu_of_arguments
from ..distances import Metric
from ..forces import Forces, forces_of, lines_of
from ..images import ImageList, Objects, check_object_settings
from ..layers import LAYERINGS, Composite, Layering, Layers, Palette
from . import composite
from .descriptor import Descriptor, loader_for
from .feature_names import color_names, histogram_names
from .normalization import NORMALIZATIONS, force_columns

#: How many images, evenly spaced, a palette is fitted on.
FITTING_IMAGES = 1000


class FHD(Descriptor):
    """Describes an object by the force histograms of its layers: each with itself, and each pair.

    Parameters
    ----------
    layering : "composite", "quantiles", "segments", "levels", "palette", or one of those classes' instances
        The default adds histograms of edges, outline, texture and color to those of its layers.
    n_directions : int, optional
        Any even number. By default 16 for `Composite`, 32 for `Quantiles`, 60 for `Palette`, else the paper's 180.
    force : float below 1, or "hybrid"
    normalization : "balanced", "total", "sum" or "minmax", optional
        By default the best measured for the layering.
    object : "auto", "central", "largest" or "whole"
        Without a mask or transparency: all that is left of a picture without its plain background;
        the most central or the largest piece of that; or the whole picture.
    max_side : int or None
        Larger objects are scaled down to this many pixels first.
    channel_axis : -1 or 1
        1 if channels come first, as in PyTorch.
    on_empty : "raise" or "zeros"
        What an image without an object gives.
    device : "auto", "cpu", "cuda" or "cuda:N"
    n_jobs : int, optional
        CPU threads; all cores by default.

    Examples
    --------
    >>> image = np.zeros((40, 40, 3), np.uint8)
    >>> image[5:20, 10:30], image[20:35, 10:30] = (250, 40, 40), (40, 40, 250)
    >>> fhd = FHD()
    >>> x = fhd.transform([image, np.rot90(image)])
    >>> x.shape
    (2, 2044)
    >>> float(fhd.distances(x, invariance="rotation")[0, 1])
    0.0
    """

    def __init__(
        self,
        layering: str | Layering = "composite",
        *,
        n_directions: int | None = None,
        force: float | str = 0.0,
        normalization: str | None = None,
        object: str = "auto",
        max_side: int | None = 256,
        channel_axis: int = -1,
        on_empty: str = "raise",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.layering = layering
        self.n_directions = n_directions
        self.force = force
        self.normalization = normalization
        super().__init__(
            object=object,
            max_side=max_side,
            channel_axis=channel_axis,
            on_empty=on_empty,
            device=device,
            n_jobs=n_jobs,
        )

    def _part(self, name: str) -> Any:
        part = getattr(self, name)
        return (
            LAYERINGS[part]() if name == "layering" and isinstance(part, str) and part in LAYERINGS else part
        )

    def set_params(self, **params: Any) -> Self:
        if any(name.startswith("layering") for name in params):
            vars(self).pop("palette_", None)
        return super().set_params(**params)

    def _resolved_layering(self) -> Layering:
        """The layering as an object, checked; with its colors if it is a fitted palette."""
        layering = getattr(self, "palette_", None) or self._part("layering")
        if not isinstance(layering, Layering):
            raise ValueError(
                f"layering must be one of {', '.join(map(repr, LAYERINGS))} or such an object, not {layering!r}."
            )
        layering.check()
        return layering

    def _resolved(self) -> tuple[Layering, int, Forces, str]:
        layering, forces = self._resolved_layering(), forces_of(self.force)
        if forces.is_list or forces.can_diverge:
            raise ValueError(
                f"force must be one number below 1, or 'hybrid', not {self.force!r}: "
                "from 1 on, the force between a layer and itself is infinite."
            )
        normalization = self.normalization or layering.default_normalization
        if normalization not in NORMALIZATIONS:
            raise ValueError(
                f"normalization must be one of {', '.join(map(repr, NORMALIZATIONS))}, not {normalization!r}."
            )
        lines = lines_of(layering.default_directions if self.n_directions is None else self.n_directions)
        return layering, lines.n_directions, forces, normalization

    @property
    def metric(self) -> Metric:
        layering, n_directions, _, _ = self._resolved()
        metric = Metric(
            "chi2",
            len(layering.channels),
            int(layering.n_layers),
            n_directions,
            layering.color_bins,
            layering.matchable,
            other_part="color",
        )
        if not isinstance(layering, Composite):
            return metric
        histograms = composite.histograms_of(n_directions, layering.color_weight)
        grids = tuple(histogram.grid for histogram in histograms)
        return replace(metric, grids=grids, force_parts=("layers", "layers"), other_part=None)

    @property
    def revision(self) -> int:
        return self._resolved_layering().revision

    @property
    def _seconds_per_image(self) -> float:
        layering, _, forces, _ = self._resolved()
        return layering.seconds + (0 if forces.constant else 1e-2)

    def settings(self) -> dict[str, Any]:
        layering, n_directions, forces, normalization = self._resolved()
        check_object_settings(self.object, self.max_side)
        return {
            "method": layering.name,
            **layering.get_params(deep=False),
            "n_directions": n_directions,
            "force": "hybrid" if forces.hybrid[0] else forces.exponents[0],
            "normalization": normalization,
            "object": self.object,
            "max_side": self.max_side,
        }

    def __sklearn_is_fitted__(self) -> bool:
        layering = self._resolved_layering()
        return not isinstance(layering, Palette) or layering.colors is not None

    @on_gpu_of_arguments
    def fit(self, images: Any, y: Any = None) -> Self:
        """Find a `Palette`'s colors, which go to `palette_`. Other layerings learn nothing."""
        vars(self).pop("palette_", None)
        super().fit(images)
        layering = self._resolved_layering()
        if isinstance(layering, Palette) and layering.colors is None:
            self.palette_ = self._fit_palette(layering, ImageList.of(images, self.channel_axis))
        return self

    @on_gpu_of_arguments
    def _fit_palette(self, palette: Palette, images: ImageList) -> Palette:
        """Cluster the colors of some of the images. Those that fail are left for `transform` to report."""

        def sample_colors(backend: Backend, objects: Objects) -> np.ndarray:
            return palette.sample(backend, objects.pixels)

        loader = loader_for(self)
        with loader.use_device(images) as backend:
            batches = loader.batches(images.thinned(FITTING_IMAGES), sample_colors, backend)
            colors = [batch.objects for batch in batches if len(batch.positions)]
            if not colors:
                raise ValueError(
                    "A palette cannot be fitted: none of the images can be read and holds an object."
                )
            return palette.fitted(backend, np.concatenate(colors))

    def _feature_names(self) -> list[str]:
        layering, n_directions, _, _ = self._resolved()
        names = histogram_names(list(layering.channels), int(layering.n_layers), n_directions)
        if isinstance(layering, Composite):
            return names + composite.column_names(n_directions, layering.color_weight)
        return names + color_names(layering.color_bins)

    def _describe(self, backend: Backend, objects: Objects) -> Array:
        return self._vectors_of_layers(backend, self._resolved_layering().split(backend, objects.pixels))

    def _vectors_of_layers(self, backend: Backend, layers: Layers) -> Array:
        layering, n_directions, forces, normalization = self._resolved()
        lines = lines_of(n_directions)
        weights = list(layering.channels.values())
        tail = layers.colors
        if isinstance(layering, Composite):
            tail = backend.scale_counts(
                layers.counts, composite.scaling_of(n_directions, layering.color_weight)
            )
        return force_columns(
            backend,
            layers.labels,
            int(layering.n_layers),
            lines,
            forces,
            normalization,
            weights,
            tail,
        )
