"""What every layering provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from ..backends import MAX_LAYERS, Array, Backend, Batch
from ..parameters import Parameters, check_range


@dataclass(frozen=True)
class Layers:
    labels: Batch  # uint8 label maps: every object's for the first channel, then for the second, ...
    colors: Array | None = None  # (objects, bins) float32: a weighted color histogram to append
    counts: Array | None = None  # (objects, any number) int64: the other histograms of `Composite`, unscaled


class Layering(Parameters, ABC):
    """Splits an object's pixels into `n_layers` layers, once for each of its channels."""

    name: ClassVar[str]
    #: Raised whenever the same settings would give other numbers. Stores keep it.
    revision: ClassVar[int] = 1
    #: Each channel's name and its weight in the distance.
    channels: ClassVar[dict[str, float]] = {"color": 1.0}
    default_directions: ClassVar[int] = 180
    default_normalization: ClassVar[str] = "balanced"
    #: Whether layer i of one object can correspond to layer j of another.
    matchable: ClassVar[bool] = False
    #: What one CPU core takes for a usual image, to choose a device.
    seconds: ClassVar[float] = 5e-4

    n_layers: int

    @property
    def color_bins(self) -> tuple[int, ...]:
        return (0,)

    def check(self) -> None:
        check_range("n_layers", self.n_layers, 1, MAX_LAYERS, whole=True)

    @abstractmethod
    def split(self, backend: Backend, objects: Batch) -> Layers:
        """`objects` holds RGB and 255 inside each object, and zeros outside."""
