"""Running work on a device: choosing one, moving arrays to it, batching, and calling an operation's twin for it.

The operations themselves are in the `ops` folder of each feature.
"""

from .arrays import detached, gpu_of, is_compiling, is_tensor, namespace, to_host
from .backend import Backend, operation
from .bundles import Bundle
from .data import MAX_SIDE, Array, Batch, offsets_of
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
from .driver import count_threads, map_threads, run, split_into_batches
from .interop import as_array, convert_like, needs_pytorch, on_gpu_of, on_gpu_of_arguments
from .learning import cluster_centers
from .libraries import ArrayLibrary
from .pipeline import pipeline
