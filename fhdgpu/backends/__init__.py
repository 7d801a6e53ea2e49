"""Where work runs: the operations' protocol, its CPU and CUDA implementations, and the driver."""

from .arrays import as_array, beside, beside_arguments, gpu_of, like, namespace, to_host
from .bundles import Bundle
from .data import (
    MAX_LAYERS,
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
from .devices import (
    ALL_GPUS,
    DeviceError,
    describe_device,
    describe_gpus,
    device_of,
    names_a_gpu,
    own_device,
    resolve_device,
    time_call,
    use_device,
)
from .driver import count_threads, cut, map_threads, run
from .layers import EQUAL_AREAS, Normalization
from .learning import Shortlister, cluster_centers
from .pairs import HybridShares, PairCells
from .pipeline import pipeline
from .protocol import Backend
from .search import Found, Queries, Rows, Stages
from .tables import COLOR_BINS, FIXED

__all__ = [
    "ALL_GPUS",
    "COLOR_BINS",
    "EQUAL_AREAS",
    "FIXED",
    "MAX_LAYERS",
    "MAX_OPTIMAL_LAYERS",
    "MAX_SIDE",
    "NO_KEY",
    "OUTSIDE",
    "Array",
    "Backend",
    "Batch",
    "Bundle",
    "DeviceError",
    "Finding",
    "Found",
    "HybridShares",
    "Keep",
    "Laws",
    "Lines",
    "Measure",
    "Nearest",
    "Normalization",
    "PairCells",
    "Queries",
    "Rows",
    "Shortlister",
    "Stages",
    "as_array",
    "beside",
    "beside_arguments",
    "cluster_centers",
    "count_threads",
    "cut",
    "describe_device",
    "describe_gpus",
    "device_of",
    "gpu_of",
    "like",
    "map_threads",
    "names_a_gpu",
    "namespace",
    "offsets_of",
    "own_device",
    "pipeline",
    "resolve_device",
    "run",
    "time_call",
    "to_host",
    "use_device",
]
