"""The `FHD` transformer: the force histogram decomposition of an object."""

import functools
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..distances import Metric, VectorLayout
from ..forces import Forces, forces_of, lines_of
from ..forces.ops import Lines
from ..images import ImageList, Objects, check_object_settings
from ..layers import LAYERINGS, Composite, Layering, Layers, Layout, Palette
from ..layers.palette import fit_palette, sample_colors
from ..runtime import Array, Backend, on_gpu_of_arguments
from . import composite
from .descriptor import Descriptor, loader_for
from .feature_names import color_names, histogram_names
from .label_maps import read_layers
from .normalization import NORMALIZATIONS, force_columns
from .ops.scale_counts import scale_counts

#: How many images, evenly spaced, a palette is fitted on.
FITTING_IMAGES = 1000


class _CheckedSettings(NamedTuple):
    """An `FHD`'s settings as the objects that the computation takes, with the layering's defaults filled in."""

    layering: Layering
    lines: Lines
    forces: Forces
    normalization: str


@dataclass(eq=False, repr=False)
class FHD(Descriptor):
    """Describe an object by the force histograms of its layers: each layer with itself, and each pair.

    This is a scikit-learn transformer from images to flat, non-negative vectors, which are compared by χ².

    Parameters
    ----------
    layering : "composite", "quantiles", "segments", "levels", "palette", "layout", or an instance of such a class
        How an object is split into layers. The default adds histograms of edges, contour, texture and color to those
        of its layers.
    n_directions : int, optional
        The number of direction bins, which must be even. By default it is 16 for `Composite`, 32 for `Quantiles`
        and `Layout`, 60 for `Palette`, and otherwise the paper's 180.
    force : float below 1, or "hybrid"
        The exponent r of the force 1 / distanceʳ, or the gravitational force with a cap at short range.
    normalization : "balanced", "total", "sum" or "minmax", optional
        How histograms are scaled so that an object's size does not matter. The default, "balanced", divides each by
        the square root of its sum, and then a channel's by their total. "total" does only the last, "sum" divides
        each by its sum, and "minmax" maps each to the range from 0 to 1.
    object : "auto", "central", "largest" or "whole"
        What is described if an image has no mask or transparency: all that is left without its plain background;
        the most central or the largest connected component of that; or the whole image.
    max_side : int or None
        Larger objects are first scaled down to this many pixels along their longer side.
    channel_axis : -1 or 1
        Where the color channels are: last, or first in each image as in PyTorch.
    on_empty : "raise" or "zeros"
        Whether an image without an object raises an error, or gives a vector of zeros.
    device : "auto", "cpu", "cuda" or "cuda:N"
        Where to compute.
    n_jobs : int, optional
        The number of CPU threads; all cores by default.

    Attributes
    ----------
    metric : Metric
        The distance between the vectors and the layout of their columns, for `Index`.
    palette_ : Palette
        The palette with the colors that `fit` found. It exists only after fitting a `Palette` that had none.

    References
    ----------
    M. Clément, M. Garnier, C. Kurtz and L. Wendling, "Color Object Recognition based on Spatial Relations between
    Image Layers".

    P. Matsakis and L. Wendling, "A new way to represent the relative position between areal objects", IEEE
    Transactions on Pattern Analysis and Machine Intelligence 21(7), 1999.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> image = np.zeros((40, 40, 3), np.uint8)
    >>> image[5:20, 10:30] = (250, 40, 40)
    >>> image[20:35, 10:30] = (40, 40, 250)
    >>> fhd = fhdgpu.FHD()
    >>> x = fhd.transform([image, np.rot90(image)])
    >>> x.shape
    (2, 2044)
    >>> float(fhd.distances(x, invariance="rotation")[0, 1])
    0.0
    """

    layering: str | Layering = "composite"
    _: KW_ONLY
    n_directions: int | None = None
    force: float | str = 0.0
    normalization: str | None = None

    def _part(self, name: str) -> Any:
        """Return a parameter's value, with a layering's name replaced by a new instance of its class."""
        value = getattr(self, name)
        if name == "layering" and isinstance(value, str) and value in LAYERINGS:
            return LAYERINGS[value]()
        return value

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name. Changing the layering forgets a fitted palette.

        Parameters
        ----------
        **params
            The constructor's arguments, or the layering's as in `layering__n_layers`.

        Returns
        -------
        self
        """
        if any(name.startswith("layering") for name in params):
            vars(self).pop("palette_", None)
        return super().set_params(**params)

    def _resolved_layering(self) -> Layering:
        """Return the layering as a checked object, with its colors if it is a fitted palette."""
        layering = getattr(self, "palette_", None) or self._part("layering")
        if not isinstance(layering, Layering):
            raise ValueError(
                f"layering must be one of {', '.join(map(repr, LAYERINGS))} or such an object, not {layering!r}."
            )
        layering._check()
        return layering

    def _checked_settings(self) -> _CheckedSettings:
        """Check the settings of the force histograms, and fill in the layering's defaults."""
        layering = self._resolved_layering()
        forces = forces_of(self.force)
        if forces.is_list or forces.can_diverge:
            raise ValueError(
                f"force must be one number below 1, or 'hybrid', not {self.force!r}: "
                "from 1 on, the force between a layer and itself is infinite."
            )
        normalization = self.normalization or layering._default_normalization
        if normalization not in NORMALIZATIONS:
            raise ValueError(
                f"normalization must be one of {', '.join(map(repr, NORMALIZATIONS))}, not {normalization!r}."
            )
        lines = lines_of(layering._default_directions if self.n_directions is None else self.n_directions)
        return _CheckedSettings(layering, lines, forces, normalization)

    @property
    def metric(self) -> Metric:
        """The χ² distance and the layout of a vector's columns, for `Index`. Reading it checks the settings."""
        layering, lines, _, _ = self._checked_settings()
        if isinstance(layering, Composite):
            return _composite_metric(int(layering.n_layers), lines.n_directions, layering.color_weight)
        layout = VectorLayout(
            n_channels=len(layering.channels),
            n_layers=int(layering.n_layers),
            n_directions=lines.n_directions,
            other=layering._color_bins,
            matchable=layering._matchable,
            other_part="color",
        )
        return Metric("chi2", layout=layout)

    @property
    def revision(self) -> int:
        """The layering's revision, raised whenever the same settings would give other numbers. Stores keep it."""
        return self._resolved_layering().revision

    @property
    def _seconds_per_image(self) -> float:
        """The time that one CPU core takes for a usual image, to choose a device."""
        layering, _, forces, _ = self._checked_settings()
        # Other forces take from 1.1 to 6 times as long as the constant one, depending on the layering.
        return layering._seconds_per_image * (1 if forces.constant else 3)

    def _loader_options(self) -> dict[str, Any]:
        layering = self._resolved_layering()
        if not isinstance(layering, Layout):
            return {}
        return {"object": "whole", "read_labels": functools.partial(read_layers, layering, self.max_side)}

    def settings(self) -> dict[str, Any]:
        layering, lines, forces, normalization = self._checked_settings()
        check_object_settings(self.object, self.max_side)
        return {
            "method": layering.name,
            **layering.get_params(deep=False),
            "n_directions": lines.n_directions,
            "force": "hybrid" if forces.hybrid[0] else forces.exponents[0],
            "normalization": normalization,
            "object": self.object,
            "max_side": self.max_side,
        }

    def __sklearn_is_fitted__(self) -> bool:
        """Return False for a palette that has no colors yet, and True for any other layering."""
        layering = self._resolved_layering()
        return not isinstance(layering, Palette) or layering.colors is not None

    @on_gpu_of_arguments
    def fit(self, images: Any, y: Any = None) -> Self:
        """Check the settings, and find a `Palette`'s colors, which go to `palette_`. Other layerings learn nothing.

        It also notes the range of any 16-bit or float files that do not state theirs, for `transform`.

        Parameters
        ----------
        images : list, table of one column, or 4-D array
            As in `transform`. A palette is fitted on up to 1,000 of them, evenly spaced.
        y : ignored
            Accepted for scikit-learn's pipelines.

        Returns
        -------
        self
        """
        vars(self).pop("palette_", None)
        # An iterator can be listed only once.
        images = images if images is None else ImageList.of(images, self.channel_axis)
        super().fit(images)
        layering = self._resolved_layering()
        if isinstance(layering, Palette) and layering.colors is None:
            self.palette_ = self._fit_palette(layering.n_layers, ImageList.of(images, self.channel_axis))
        return self

    @on_gpu_of_arguments
    def _fit_palette(self, n_colors: int, images: ImageList) -> Palette:
        """Cluster the colors of some of the images. Those that fail are left for `transform` to report."""

        def sample(backend: Backend, objects: Objects) -> np.ndarray:
            return sample_colors(backend, objects.pixels)

        loader = loader_for(self)
        with loader.use_device(images) as backend:
            batches = loader.batches(images.thinned(FITTING_IMAGES), sample, backend)
            colors = [batch.objects for batch in batches if len(batch.positions)]
            if not colors:
                raise ValueError(
                    "A palette cannot be fitted: none of the images can be read and holds an object."
                )
            return fit_palette(backend, np.concatenate(colors), n_colors)

    def _feature_names(self) -> list[str]:
        """Name the bins of the force histograms, and then those of the layering's other histograms."""
        layering, lines, _, _ = self._checked_settings()
        names = histogram_names(list(layering.channels), int(layering.n_layers), lines.n_directions)
        if isinstance(layering, Composite):
            return names + composite.column_names(lines.n_directions, layering.color_weight)
        return names + color_names(layering._color_bins)

    def _describe(self, backend: Backend, objects: Objects) -> Array:
        """Split the objects into layers, and return their (objects, width) float32 vectors."""
        return self._vectors_of_layers(backend, self._resolved_layering()._split(backend, objects.pixels))

    def _vectors_of_layers(self, backend: Backend, layers: Layers) -> Array:
        """Return the (objects, width) float32 vectors of objects that the layering has split already."""
        layering, lines, forces, normalization = self._checked_settings()
        other_columns = layers.colors
        if isinstance(layering, Composite):
            scaling = composite.scaling_of(lines.n_directions, layering.color_weight)
            other_columns = scale_counts(backend, layers.counts, scaling)
        return force_columns(
            backend,
            layers.labels,
            n_layers=int(layering.n_layers),
            lines=lines,
            forces=forces,
            normalization=normalization,
            channel_weights=list(layering.channels.values()),
            tail=other_columns,
        )


@functools.lru_cache(maxsize=32)
def _composite_metric(n_layers: int, n_directions: int, color_weight: float) -> Metric:
    """Return the metric of the default layering. It is cached, since every call of `transform` needs its width."""
    layout = VectorLayout(
        n_channels=len(Composite.channels),
        n_layers=n_layers,
        n_directions=n_directions,
        other=(0,),
        grids=tuple(
            replace(histogram.grid, name=histogram.name)
            for histogram in composite.histograms_of(n_directions, color_weight)
        ),
        force_parts=("layers", "layers"),
    )
    return Metric("chi2", layout=layout)
