"""What every device provides, and how an operation reaches its code for a device."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from .data import Array
from .sizes import Sizes

Contract = TypeVar("Contract", bound=Callable[..., Any])


class Backend(Protocol):
    """The interface of the modules `cpu.backend` and `cuda.backend`, which `use_device` chooses between."""

    #: `numpy` or `cupy`.
    xp: Any
    #: `"cpu"` or `"cuda"`. Only the runtime itself asks.
    KIND: str
    #: How many pixels make one batch.
    BUDGET: int
    #: The other sizes of work that suit this device.
    SIZES: Sizes

    def count_threads(self, n_jobs: int | None = None) -> int:
        """Return how many host threads should share a job on this device, given the caller's `n_jobs`."""

    def holds(self, array: Array) -> bool:
        """Return whether `array` is on this device, so that using it takes no transfer."""

    def to_device(self, array: Array) -> Array:
        """Return an array on this device, in C order and native byte order, without a copy if it is so
        already.
        """

    def table(self, array: np.ndarray) -> Array:
        """Return a small host array on this device, to be read only. A GPU caches it for later calls."""

    def join(self, arrays: Sequence[Array]) -> Array:
        """Concatenate arrays from any devices along their first axis on this one, without holding any here
        twice.
        """

    def wait(self) -> None:
        """Block until the work so far is done. Arrays that outlive a call need it, since any stream may read
        them next.
        """

    def retain(self, owner: Any) -> None:
        """Keep the arrays of `owner` from being freed before the work so far is done."""

    def spare_bytes(self) -> float:
        """Return how many bytes may be copied to the device to stay there."""


def operation(contract: Contract) -> Contract:
    """Make an *operation* of a *contract*: a function that has only a signature and a docstring.

    A call goes to the function of the same name in `cpu.py` or `cuda.py` beside the contract's `__init__.py`. The
    first argument, a `Backend`, chooses between those twins, which take the other arguments. Each is imported on
    first use, so that the CPU needs no CuPy and a GPU needs no Numba.

    Operations are only the hot loops, each over a whole batch. In a contract, what is typed `Array` or `Batch` is on
    the backend's device, in C order. What is typed `np.ndarray` is a small table on the host. "Pixels" in a shape
    counts those of all rasters of a batch, and an enum's name stands for an axis whose entries that enum names.
    """

    @functools.cache
    def twin(kind: str) -> Callable[..., Any]:
        return getattr(importlib.import_module(f".{kind}", contract.__module__), contract.__name__)

    @functools.wraps(contract)
    def call(backend: Backend, *args: Any, **kwargs: Any) -> Any:
        return twin(backend.KIND)(*args, **kwargs)

    return cast(Contract, call)
