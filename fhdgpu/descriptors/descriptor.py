"""The base class of descriptors: settings, a metric, and a method that turns objects into vectors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..distances import Metric, distance_table
from ..images import ImageList, Loader, Objects, Source, ValueRanges, check_object_settings, measure_ranges
from ..layers.palette import NO_COLORS
from ..runtime import Array, Backend, convert_like, gpu_of, on_gpu_of_arguments, to_host
from .estimator import Transformer


@dataclass(eq=False, repr=False, kw_only=True)
class _CommonParameters:
    """The keyword arguments that every descriptor takes. `FHD` documents them."""

    object: str = "auto"
    max_side: int | None = 256
    channel_axis: int = -1
    on_empty: str = "raise"
    device: str = "auto"
    n_jobs: int | None = None


class Descriptor(_CommonParameters, Transformer, ABC):
    """A scikit-learn transformer from images to vectors. A subclass with parameters of its own is a dataclass."""

    #: The method's name on the command line and in a store.
    name: ClassVar[str]
    #: Parameters that say how to run, and do not change a vector.
    _RUN_PARAMETERS: ClassVar[tuple[str, ...]] = ("channel_axis", "on_empty", "device", "n_jobs")
    #: Whether `device="auto"` may move images from the host to a GPU.
    _gains_on_gpu: ClassVar[bool] = True
    #: The levels of black and white in deep image files, as `fit` or a store chose them. It is replaced, not changed.
    _value_ranges: ValueRanges = {}  # noqa: RUF012
    #: A store's function that returns, by position, the vectors that it holds for some of a list of samples.
    _stored_vectors: Callable[["Descriptor", Sequence[Any]], dict[int, np.ndarray]] | None = None
    #: Whether an image with neither a mask nor transparency is refused, as it is by a store whose rows all had one.
    _requires_masks = False

    @property
    @abstractmethod
    def metric(self) -> Metric:
        """The distance between the vectors and the layout of their columns, for `Index`. It checks the settings."""

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name. Setting `object` lets a store's descriptor take images without masks.

        Parameters
        ----------
        **params
            The constructor's arguments.

        Returns
        -------
        self
        """
        if "object" in params:
            vars(self).pop("_requires_masks", None)
        return super().set_params(**params)

    def settings(self) -> dict[str, Any]:
        """Check and return all the settings that a vector depends on.

        Returns
        -------
        dict
            The parameters by name, without those that only say how to run. The key "method" names the descriptor.
        """
        check_object_settings(self.object, self.max_side)
        params = self.get_params(deep=False)
        for name in self._RUN_PARAMETERS:
            params.pop(name, None)
        return {"method": self.name, **params}

    @property
    def revision(self) -> int:
        """The method's revision, raised whenever the same settings would give other numbers. Stores keep it."""
        return 1

    @property
    def _seconds_per_image(self) -> float:
        """The time that one CPU core takes for a usual image, to choose a device."""
        return 3e-4

    def _loader_options(self) -> dict[str, Any]:
        """Return the arguments of `Loader` that this method needs besides its parameters."""
        return {}

    def _prepare(self) -> None:
        """Load what `_describe` needs. This is called before each pass over images."""

    @abstractmethod
    def _describe(self, backend: Backend, objects: Objects) -> Array:
        """Return the (objects, width) vectors, of the metric's type. An empty object gives zeros."""

    @abstractmethod
    def _feature_names(self) -> list[str]:
        """Return the name of each column."""

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each column of a vector, which says what it measures.

        Parameters
        ----------
        input_features : ignored
            Accepted for scikit-learn's pipelines.

        Returns
        -------
        array of str
        """
        return np.array(self._feature_names(), object)

    def fit(self, images: Any, y: Any = None) -> Self:
        """Check the settings, and note the range of any 16-bit or float files that do not state theirs.

        `transform` then reads such files with that range. Without it, it chooses one range for each call.

        Parameters
        ----------
        images : list, table of one column, or 4-D array
            As in `transform`.
        y : ignored
            Accepted for scikit-learn's pipelines.

        Returns
        -------
        self
        """
        self.settings()
        samples = None if images is None else ImageList.of(images, self.channel_axis).samples
        self._value_ranges = measure_ranges(samples, self.n_jobs) if isinstance(samples, Sequence) else {}
        self._stored_vectors = None
        self._requires_masks = False
        return self

    def fit_transform(self, images: Any, y: Any = None) -> Any:
        """Fit on the images, then describe them.

        Parameters
        ----------
        images : list, table of one column, or 4-D array
            As in `transform`.
        y : ignored
            Accepted for scikit-learn's pipelines.

        Returns
        -------
        array of shape (images, width)
            As from `transform`.
        """
        image_list = ImageList.of(images, self.channel_axis)
        return self.fit(image_list)._transform(image_list, images)

    @on_gpu_of_arguments
    def transform(self, images: Any) -> Any:
        """Describe the object in each image.

        Parameters
        ----------
        images : list, table of one column, or 4-D array
            Paths, bytes of files, binary files, PIL images, arrays or `Masked` ones, of any sizes. An array
            is gray, RGB or RGBA, in bool, uint8, uint16, or floats in [0, 1].

        Returns
        -------
        array of shape (images, width)
            One float32 vector for each image, or a uint8 one for `Compass`. It is the same kind of array as the first
            image, on its device, unless `set_output` asks for a table. It is not differentiable.
        """
        return self._transform(ImageList.of(images, self.channel_axis), images)

    @on_gpu_of_arguments
    def _transform(self, images: ImageList, as_given: Any) -> Any:
        """Describe the listed images. `as_given` is the caller's own argument, whose index a table takes over."""
        if self.on_empty not in ("raise", "zeros"):
            raise ValueError(f"on_empty must be 'raise' or 'zeros', not {self.on_empty!r}.")
        self._require_fitted(NO_COLORS)  # Only a palette needs fitting.
        allow_empty = self.on_empty == "zeros"
        self._prepare()
        metric = self.metric
        loader = loader_for(self)
        on_host = gpu_of(images.template) is None

        def describe(backend: Backend, objects: Objects) -> tuple[Array, np.ndarray]:
            return self._describe(backend, objects), objects.sources

        with loader.use_device(images) as backend:
            xp = np if on_host else backend.xp
            allocate = xp.zeros if allow_empty else xp.empty
            vectors = allocate((images.count, metric.width), metric.dtype)
            for batch in loader.batches_or_raise(images, describe, backend, allow_empty):
                described, sources = batch.objects
                self._check_masks(batch.positions, sources, images.name_of)
                vectors[_row_index(xp, batch.positions)] = to_host(described) if on_host else described
            if self._stored_vectors and isinstance(images.samples, Sequence):
                for position, vector in self._stored_vectors(self, images.samples).items():
                    vectors[position] = xp.asarray(vector)
            if self._output() == "default":
                return convert_like(vectors, images.template)
            return self._as_table(vectors, self._feature_names(), as_given)

    def _check_masks(self, positions: np.ndarray, sources: np.ndarray, name_of: Callable[[int], str]) -> None:
        """Raise a ValueError if masks are required, and the image at one of these positions came without one."""
        # The sources after `MASK` and `ALPHA` are those of images that came with neither.
        unmasked = positions[sources > Source.ALPHA.value]
        if self._requires_masks and len(unmasked):
            raise ValueError(
                f"The store was made with masks, and {name_of(int(unmasked[0]))} has none. "
                "Give `masks` or a `Masked` image, or say how to find its object with `object`: "
                "auto, central, largest or whole."
            )

    def distances(
        self,
        x: Any,
        y: Any = None,
        *,
        alpha: float = 0.5,
        matching: str = "aligned",
        invariance: str = "none",
        weights: Mapping[str, float] | None = None,
    ) -> Any:
        """Return the distance from each vector of `x` to each vector of `y`.

        Parameters
        ----------
        x : array of shape (m, width)
            Vectors from `transform`.
        y : array of shape (n, width), optional
            More such vectors; `x` itself by default.
        alpha : float
            The weight of the shape histograms against the spatial ones, from 0 to 1.
        matching : "aligned", "greedy" or "optimal"
            Pair layers in their order; or by their shapes, one after the other from the first, or for
            the least total. Only `Segments` can be matched.
        invariance : "none", "mirror", "rotation", "both" or "mode"
            Take the least distance over mirror images, over rotations by whole direction bins, or over both; or
            rotate each vector so that its strongest direction comes first, which costs one comparison.
        weights : dict, optional
            A factor for each named part of the descriptor, such as `{"color": 0}`; 1 for those left out.
            `metric.parts` lists the names.

        Returns
        -------
        array of shape (m, n)
            The distances, in the same kind of array as `x`.
        """
        options: dict[str, Any] = {
            "alpha": alpha,
            "matching": matching,
            "invariance": invariance,
            "weights": weights,
        }
        return distance_table(x, y, self.metric, self.device, self.n_jobs, **options)


def loader_for(descriptor: Descriptor, **changes: Any) -> Loader:
    """Return a loader that finds objects as the descriptor's settings say, apart from `changes`."""
    names = ("object", "max_side", "channel_axis", "device", "n_jobs")
    settings = {name: getattr(descriptor, name) for name in names}
    return Loader(
        **(settings | descriptor._loader_options() | changes),
        seconds_per_image=descriptor._seconds_per_image,
        gains_on_gpu=descriptor._gains_on_gpu,
        value_ranges=descriptor._value_ranges,
    )


def describe_objects(descriptor: Descriptor, backend: Backend, objects: Objects) -> Array:
    """Return the descriptor's vectors for objects that are cut out already, on the backend's device."""
    return descriptor._describe(backend, objects)


def _row_index(xp: Any, positions: np.ndarray) -> Any:
    """Return an index for ascending positions: a slice if they have no gaps, which spares an upload."""
    first = int(positions[0])
    last = int(positions[-1])
    return slice(first, last + 1) if last - first + 1 == len(positions) else xp.asarray(positions)
