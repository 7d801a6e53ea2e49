"""Where work runs: the operations' protocol, its CPU and CUDA implementations, and the driver."""

from .arrays import as_array, beside, gpu_of, like, namespace, to_host
from .data import (
    MAX_OPTIMAL_LAYERS,
    MAX_SIDE,
    NO_KEY,
    OUTSIDE,
    Array,
    Batch,
    Finding,
    Keep,
    Laws,
    Lines,
    Measure,
    Nearest,
    offsets_of,
)
from .devices import DeviceError, describe_device, describe_gpus, resolve_device, time_call, use_device
from .driver import count_threads, cut, map_threads, run
from .learning import Shortlister, cluster_centers
from .protocol import Backend
from .tables import COLOR_BINS, FIXED

__all__ = [
    "COLOR_BINS",
    "FIXED",
    "MAX_OPTIMAL_LAYERS",
    "MAX_SIDE",
    "NO_KEY",
    "OUTSIDE",
    "Array",
    "Backend",
    "Batch",
    "DeviceError",
    "Finding",
    "Keep",
    "Laws",
    "Lines",
    "Measure",
    "Nearest",
    "Shortlister",
    "as_array",
    "beside",
    "cluster_centers",
    "count_threads",
    "cut",
    "describe_device",
    "describe_gpus",
    "gpu_of",
    "like",
    "map_threads",
    "namespace",
    "offsets_of",
    "resolve_device",
    "run",
    "time_call",
    "to_host",
    "use_device",
]
