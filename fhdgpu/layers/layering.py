"""The base class of layerings, and what they return."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from ..forces.ops import MAX_LAYERS
from ..parameters import Parameters, check_range
from ..runtime import Array, Backend, Batch

#: The greatest weight that a layering's color histogram may be given.
MAX_COLOR_WEIGHT = 1000


@dataclass(frozen=True)
class Layers:
    """The layers of a batch of objects, and what else a layering measured on the way."""

    labels: Batch  # uint8 label maps: every object's for the first channel, then for the second, ...
    colors: Array | None = None  # (objects, bins) float32: a weighted color histogram to append
    counts: Array | None = None  # (objects, any number) int64: the other histograms of `Composite`, unscaled


class Layering(Parameters, ABC):
    """A rule that splits an object's pixels into `n_layers` layers, once for each of its channels."""

    #: The method's name on the command line and in a store.
    name: ClassVar[str]
    #: Raised whenever the same settings would give other numbers. Stores keep it.
    revision: ClassVar[int] = 1
    #: Each channel's name and its weight in the distance.
    channels: ClassVar[dict[str, float]] = {"color": 1.0}

    # What `FHD` takes unless it is told otherwise.
    _default_directions: ClassVar[int] = 180
    _default_normalization: ClassVar[str] = "balanced"
    # Whether layer i of one object can correspond to layer j of another.
    _matchable: ClassVar[bool] = False
    # What one CPU core takes for a usual image, to choose a device.
    _seconds_per_image: ClassVar[float] = 5e-4

    n_layers: int

    @property
    def _color_bins(self) -> tuple[int, ...]:
        """The shape of the color histogram in `Layers.colors`, which is (0,) if there is none."""
        return (0,)

    def _check(self) -> None:
        """Raise ValueError if a setting is invalid."""
        check_range("n_layers", self.n_layers, 1, MAX_LAYERS, whole=True)

    @abstractmethod
    def _split(self, backend: Backend, objects: Batch) -> Layers:
        """Split a batch of objects into layers. `FHD` calls this, and each layering implements it.

        The objects are uint8 RGBA pixels on the backend's device, with an alpha of 255 inside and all zeros outside.
        The result has a label map for each channel and object, in which 255 marks the pixels outside.
        """
