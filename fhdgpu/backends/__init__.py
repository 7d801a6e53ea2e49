"""The layer that runs work on a device: the `Backend` protocol, its CPU and CUDA implementations, the choice
of a device, and batching.
"""

from .arrays import detached, gpu_of, is_compiling, is_tensor, namespace, to_host
from .bundles import Bundle
from .data import (
    MAX_LAYERS,
    MAX_OPTIMAL_LAYERS,
    MAX_SIDE,
    OUTSIDE,
    Array,
    Batch,
    BoxField,
    Finding,
    ForceWeights,
    Keep,
    Lines,
    OverlapField,
    WindowField,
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
from .distances import DistanceFormula
from .driver import count_threads, map_threads, run, split_into_batches
from .interop import as_array, convert_like, needs_pytorch, on_gpu_of, on_gpu_of_arguments
from .layers import EQUAL_AREAS, Normalization
from .learning import cluster_centers
from .libraries import ArrayLibrary
from .pairs import HybridFractions, PairCells, PairColumn
from .pipeline import pipeline
from .protocol import Backend
from .search import NO_KEY, Nearest, NeighborArrays, Pairs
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
    "ArrayLibrary",
    "Backend",
    "Batch",
    "BoxField",
    "Bundle",
    "DeviceError",
    "DistanceFormula",
    "Finding",
    "ForceWeights",
    "HybridFractions",
    "Keep",
    "Lines",
    "Nearest",
    "NeighborArrays",
    "Normalization",
    "OverlapField",
    "PairCells",
    "PairColumn",
    "Pairs",
    "WindowField",
    "as_array",
    "cluster_centers",
    "convert_like",
    "count_threads",
    "describe_device",
    "describe_gpus",
    "detached",
    "device_of",
    "gpu_of",
    "is_compiling",
    "is_tensor",
    "map_threads",
    "names_a_gpu",
    "namespace",
    "needs_pytorch",
    "offsets_of",
    "on_gpu_of",
    "on_gpu_of_arguments",
    "own_device",
    "pipeline",
    "resolve_device",
    "run",
    "split_into_batches",
    "time_call",
    "to_host",
    "use_device",
]
