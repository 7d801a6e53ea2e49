"""What every descriptor shares: from samples of any kind to one flat vector for each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from operator import length_hint
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from ..backends import Array, Backend, count_threads, gpu_of, like, to_host, use_device
from ..distances import Metric, distance_table
from ..images import (
    ImageError,
    Objects,
    ObjectStream,
    Outcome,
    cause_of,
    check_object_settings,
    count_pictures,
    first_array,
    group_samples,
    list_samples,
    name_of,
)
from ..layers import Parameters

Result = TypeVar("Result")

NO_OBJECT = "no object: the mask is empty, or the picture is all background"


class Descriptor(Parameters, ABC):
    """A scikit-learn transformer from images to vectors."""

    name: ClassVar[str]
    #: Raised whenever the same settings would give other numbers. Stores keep it.
    revision: ClassVar[int] = 1
    #: Parameters that say how to run, and do not change a vector.
    RUN_PARAMETERS: ClassVar[tuple[str, ...]] = ("channel_axis", "on_empty", "device", "n_jobs")

    def __init__(
        self,
        *,
        object: str = "auto",
        max_side: int | None = 256,
        channel_axis: int = -1,
        on_empty: str = "raise",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.object = object
        self.max_side = max_side
        self.channel_axis = channel_axis
        self.on_empty = on_empty
        self.device = device
        self.n_jobs = n_jobs

    @property
    @abstractmethod
    def metric(self) -> Metric:
        """What the vectors' columns are, for `Index`. Reading it checks the settings."""

    def settings(self) -> dict[str, Any]:
        """All that decides a vector, checked, with `method` naming the descriptor."""
        check_object_settings(self.object, self.max_side)
        params = self.get_params(deep=False)
        return {"method": self.name} | {
            name: params[name] for name in params if name not in self.RUN_PARAMETERS
        }

    @abstractmethod
    def vectors(self, backend: Backend, objects: Objects) -> Array:
        """(objects, width), of the metric's type; zeros for an empty object."""

    @property
    def seconds(self) -> float:
        """What one CPU core takes for a usual image, to choose a device."""
        return 3e-4

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            requires_fit=not self.__sklearn_is_fitted__(),
            input_tags=InputTags(two_d_array=False, string=True),
        )

    def fit(self, images: Any, y: Any = None) -> Self:
        """Check the settings. Only a `Palette` learns anything."""
        self.settings()
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"x{column}" for column in range(self.metric.width or 0)], object)

    def fit_transform(self, images: Any, y: Any = None) -> Any:
        images = list(images) if isinstance(images, Iterator) else images
        return self.fit(images).transform(images)

    def transform(self, images: Any) -> Any:
        """Describe the object in each image.

        Parameters
        ----------
        images : list, or 4-D array
            Paths, PIL images, arrays or `Masked` ones, of any sizes. An array is gray, RGB or RGBA, in
            bool, uint8, uint16, or floats in [0, 1].

        Returns
        -------
        (images, width) float32
            The same kind of array as the first image, on its device. It is not differentiable.
        """
        if self.on_empty not in ("raise", "zeros"):
            raise ValueError(f"on_empty must be 'raise' or 'zeros', not {self.on_empty!r}.")
        metric = self.metric
        with self.opened(images) as (backend, samples, model):
            on_host = gpu_of(model) is None
            vectors = (np if on_host else backend.xp).empty(
                (sum(map(count_pictures, samples)), metric.width), metric.dtype
            )
            for first, outcome in self.outcomes(backend, samples, self.vectors, self.on_empty == "zeros"):
                vectors[first : first + len(outcome)] = to_host(outcome.result) if on_host else outcome.result
            return like(vectors, model)

    def distances(
        self,
        x: Any,
        y: Any = None,
        *,
        alpha: float = 0.5,
        matching: str = "aligned",
        invariance: str = "none",
    ) -> Any:
        """The distance from each row of `x` to each row of `y`, or of `x` itself.

        Parameters
        ----------
        x, y : (m, width) and (n, width) arrays from `transform`
        alpha : float
            The weight of the shape histograms against the spatial ones, from 0 to 1.
        matching : "aligned", "greedy" or "optimal"
            Pair layers in their order; or by their shapes, one after the other from `x`'s first, or for
            the least total. Only `Segments` can be matched.
        invariance : "none", "mirror", "rotation", "both" or "mode"
            Take the least distance over mirror images, over turns by whole bins, or over both; or
            turn each descriptor so that its strongest direction comes first, which costs one comparison.

        Returns
        -------
        (m, n) array
        """
        options = {"alpha": alpha, "matching": matching, "invariance": invariance}
        return distance_table(x, y, self.metric, self.device, self.n_jobs, **options)

    @contextmanager
    def opened(self, images: Any) -> Iterator[tuple[Backend, list[Any], Any]]:
        """The backend for these images, their samples, and the array that results should be like."""
        if (
            isinstance(images, Iterable)
            and not hasattr(images, "shape")
            and not isinstance(images, str | bytes)
        ):
            images = list(images)
        model = first_array(images)
        with use_device(
            self.device, model, length_hint(images, length_hint(model)) * self.seconds
        ) as backend:
            yield backend, list_samples(images, self.channel_axis, backend.BUDGET), model

    def stream(
        self, backend: Backend, function: Callable[[Backend, Objects], Result]
    ) -> ObjectStream[Result]:
        check_object_settings(self.object, self.max_side)
        return ObjectStream(
            backend,
            lambda objects: function(backend, objects),
            self.object,
            self.max_side,
            self.channel_axis,
            self.n_jobs,
        )

    def outcomes(
        self,
        backend: Backend,
        samples: list[Any],
        function: Callable[[Backend, Objects], Result],
        allow_empty: bool,
    ) -> Iterator[tuple[int, Outcome[Result]]]:
        """`function` on the samples' objects, each outcome with its first picture's position. Bad samples raise."""
        batched = len(samples) > 0 and count_pictures(samples[0]) > 1
        share = max(len(samples) // (4 * count_threads(self.n_jobs)), 1)
        small_job = len(samples) * self.seconds < 0.004  # less than starting threads is worth
        position = 0

        def name(offset: int = 0) -> str:
            return name_of(None if batched else samples[position + offset], position + offset)

        size = 1 if batched else 32 if small_job else min(share, 64)
        for outcome in self.stream(backend, function)(group_samples(samples, size), len(samples)):
            if isinstance(outcome, OSError):
                outcome.add_note(f"In {name()}.")
                raise outcome
            if isinstance(outcome, Exception):
                raise ImageError(cause_of(outcome), name()) from outcome
            if not allow_empty and not outcome.boxes[:, 2].all():
                advice = (
                    "Without a mask, `object='whole'` takes the whole picture; `on_empty='zeros'` goes on."
                )
                raise ImageError(f"{NO_OBJECT}. {advice}", name(int(outcome.boxes[:, 2].argmin())))
            yield position, outcome
            position += len(outcome)
