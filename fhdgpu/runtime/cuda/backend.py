"""A GPU's `Backend`."""

# ruff: noqa: F401
import cupy as xp

from ..arrays import gpu_of
from ..data import Array
from ..sizes import GPU_SIZES
from .streams import retain, wait
from .transfers import join, table, to_device

KIND = "cuda"
BUDGET = 1 << 25  # pixels in a batch: about 2000 images of 128², and 3 GB at the peak of mean shift
SIZES = GPU_SIZES
_RESIDENT_FRACTION = 0.6  # the rest is left for the work itself


def count_threads(n_jobs: int | None = None) -> int:
    """Return 1, because work goes on the caller's stream, which only the caller's thread has."""
    return 1


def holds(array: Array) -> bool:
    """Return whether an array is on the current GPU."""
    return gpu_of(array) == xp.cuda.runtime.getDevice()


def spare_bytes() -> float:
    """Return how many bytes may be copied to the GPU to stay: a fraction of what can still be allocated."""
    pool = xp.get_default_memory_pool()
    # The driver counts the pool's free blocks as used.
    available = xp.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
    if limit := pool.get_limit():
        available = min(available, limit - pool.used_bytes())
    return _RESIDENT_FRACTION * available
