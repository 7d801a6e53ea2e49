"""`Network` and `CompositeNetwork`: the vectors of a pretrained network, alone or beside the default descriptor's."""

import copy
import os
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Self

from ...distances import Metric, VectorLayout
from ...images import Objects
from ...runtime import Array, Backend, Batch, as_array, count_threads
from ..descriptor import Descriptor
from ..fhd import FHD

if TYPE_CHECKING:
    from .encoder import Encoder

DEFAULT_MODEL = "facebook/dinov2-small"
#: The factor on the network's cosine distance beside the default descriptor's χ².
NETWORK_WEIGHT = 10.0
_MODULE_SIZE = 224


@dataclass(eq=False, repr=False)
class Network(Descriptor):
    """Describe an image by the features of a pretrained network, which are compared by cosine.

    It needs the extra `network`. An image is scaled to fit the network's square input, and padded, so nothing is
    cropped. The network runs on PyTorch's GPU if there is one. A model from the hub or a folder runs in bfloat16
    where the processor has it, so another machine's vector of an image may be at a distance of about 0.0003.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        An image model of the transformers library, by its name on the Hugging Face hub or its folder. Only
        safetensors weights are read, and none of its own code is run. Or a module that takes (n, 3, size, size)
        RGB images, normalized by ImageNet's mean and standard deviation, and returns (n, width) features. A copy
        of it runs in evaluation mode. A store cannot keep a module: pass it to `Store.descriptor` again.
    size : int, optional
        The side of the network's input. By default it is the model's own, and 224 for a module.
    fingerprint : str, optional
        The weights that the model must have, as `settings` gives them. A store sets it.
    object, max_side, channel_axis, on_empty, device, n_jobs
        As in `FHD`, but by default the whole image is described unless it has a mask or transparency. Raise
        `max_side` for a network whose input is larger than that.

    Attributes
    ----------
    metric : Metric
        The distance between the vectors, for `Index`. They have unit length.

    Examples
    --------
    >>> import fhdgpu
    >>> network = fhdgpu.Network("facebook/dinov2-small")
    >>> network.transform(["cat.jpg", "dog.jpg"]).shape  # doctest: +SKIP
    (2, 384)
    """

    name = "network"
    _runs_on = "cpu"

    model: Any = DEFAULT_MODEL
    _: KW_ONLY
    size: int | None = None
    fingerprint: str | None = None
    object: str = "whole"
    _encoder: "Encoder | None" = field(default=None, init=False)

    def __getstate__(self) -> dict[str, Any]:
        # Another process loads the model for itself.
        return vars(self) | {"_encoder": None}

    def set_params(self, **params: Any) -> Self:
        self._encoder = None
        return super().set_params(**params)

    def _prepare(self) -> None:
        self._runs_on = self._checked_encoder().choose_device(self.device)

    def _checked_encoder(self) -> "Encoder":
        """Load the model, or copy a module again if it has been trained since, and check its fingerprint."""
        try:
            encoder = self._load()
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"A network needs {error.name}, which is not installed. "
                "Install fhdgpu's extra: `pip install '.[network]'`.",
                name=error.name,
            ) from None
        if self.fingerprint not in (None, encoder.fingerprint):
            raise ValueError(
                f"{self._model_name() or 'The module'} has other weights than those that made the store's rows: "
                f"their fingerprint is {encoder.fingerprint}, not {self.fingerprint}. "
                "Give the model that made them, or extract a new store."
            )
        self._encoder = encoder
        return encoder

    def _load(self) -> "Encoder":
        """Return the encoder of `model`. Those of a name or a folder are loaded only once."""
        from .encoder import Encoder, digest_of_weights

        if name := self._model_name():
            from .pretrained import load_pretrained

            return self._encoder or load_pretrained(name, self.size)
        if self.model is None:
            raise ValueError(
                "The store's rows were made by a PyTorch module, which a store does not keep. "
                "Describe new images in Python, with store.descriptor(model=module)."
            )
        if not hasattr(self.model, "state_dict"):
            raise ValueError(
                f"model must be a name on the hub, a folder or a torch.nn.Module, not {self.model!r}."
            )
        weights = self.model.state_dict()
        if self._encoder and self._encoder.weights_digest == digest_of_weights(weights):
            return self._encoder
        return Encoder(copy.deepcopy(self.model), weights, _MODULE_SIZE if self.size is None else self.size)

    def _model_name(self) -> str | None:
        """Return the model's name on the hub or its absolute folder, or None for a module."""
        if not isinstance(self.model, str | os.PathLike):
            return None
        name = os.fspath(self.model)
        is_folder = isinstance(self.model, os.PathLike) or os.path.isdir(name)  # noqa: PTH112
        return os.path.abspath(name) if is_folder else name  # noqa: PTH100 (links are not followed)

    def settings(self) -> dict[str, Any]:
        settings = super().settings() | {"model": self._model_name()}
        # A store's descriptor has both already, and so needs no PyTorch until it describes an image.
        if self.fingerprint is None or self.size is None:
            encoder = self._checked_encoder()
            settings |= {"size": encoder.size, "fingerprint": encoder.fingerprint}
        return settings

    @property
    def _n_features(self) -> int:
        """The number of the network's columns."""
        return int(self.settings()["fingerprint"].partition(":")[0])

    @property
    def metric(self) -> Metric:
        """The cosine distance between the vectors. Reading it loads the model, unless a store gave the settings."""
        return Metric("cosine", layout=VectorLayout(other=(self._n_features,), other_part="network"))

    @property
    def _seconds_per_image(self) -> float:
        """The time for which the loader plans. It is too low for a CPU, so that a task holds a batch of 8 images."""
        return 0.0125 if self._runs_on == "cpu" else 0.0015

    def _feature_names(self) -> list[str]:
        """Name the columns by their numbers, such as `network_17`."""
        return [f"network_{column}" for column in range(self._n_features)]

    def _describe(self, backend: Backend, objects: Objects) -> Array:
        """Return the (objects, width) float32 vectors."""
        return self._encode(backend, objects.pixels)

    def _encode(self, backend: Backend, pixels: Batch) -> Array:
        """Return the network's vectors of RGBA images, on the backend's device."""
        assert self._encoder, "`_prepare` comes first."
        vectors = self._encoder.encode(pixels, self._runs_on, count_threads(self.n_jobs))
        return backend.to_device(as_array(vectors))


@dataclass(eq=False, repr=False)
class CompositeNetwork(Network):
    """Describe an image by the default descriptor and by a pretrained network, as named parts of one vector.

    A vector holds the columns of `FHD()`, and then those of `Network` as the part "network". Their distances are
    added, with most of the weight on the network's. `weights`, `Classifier` and `tune` weigh the parts anew.

    Parameters
    ----------
    model, size, fingerprint
        As in `Network`.
    object, max_side, channel_axis, on_empty, device, n_jobs
        As in `FHD`. Whatever `object` says, the network sees the whole of an image without a mask or transparency.

    Attributes
    ----------
    metric : Metric
        The distance between the vectors and the layout of their columns, for `Index`.

    Examples
    --------
    >>> import fhdgpu
    >>> list(fhdgpu.CompositeNetwork().metric.parts)  # doctest: +SKIP
    ['layers', 'edges', 'outline', 'texture', 'color', 'network']
    """

    name = "composite+network"

    object: str = field(default="auto", kw_only=True)

    @property
    def metric(self) -> Metric:
        """The default descriptor's χ² plus the network's weighted cosine distance, for `Index`."""
        return FHD().metric.with_cosine_part("network", self._n_features, weight=NETWORK_WEIGHT)

    @property
    def revision(self) -> int:
        """A number that rises with the revision of either half. Stores keep it."""
        return FHD().revision + super().revision - 1

    def _loader_options(self) -> dict[str, Any]:
        return {"with_frames": True}

    def _feature_names(self) -> list[str]:
        """Name the default descriptor's columns, and then the network's."""
        return FHD()._feature_names() + super()._feature_names()

    def _describe(self, backend: Backend, objects: Objects) -> Array:
        """Return the (objects, width) float32 vectors: those of the objects, and the network's of their frames."""
        assert objects.frames is not None
        halves = FHD()._describe(backend, objects), self._encode(backend, objects.frames)
        return backend.xp.concatenate(halves, axis=1)
