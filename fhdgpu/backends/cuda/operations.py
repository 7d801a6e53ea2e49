"""The CUDA implementation of the `Backend` protocol, whose docstrings define each operation."""

# ruff: noqa: F401
import cupy as xp

from ..arrays import gpu_of
from ..data import Array
from ..sizes import GPU_SIZES
from .approximate import approximate_chi2
from .bounds import head_norms, near_pairs
from .box_forces import box_forces
from .boxes import bounding_boxes, label_boxes
from .canvas import canvas_counts, scale_counts
from .colors import color_histograms, to_lab
from .columns import histogram_columns
from .crops import crop, crop_to_boxes, overlaps
from .degrees import summarize_histograms
from .distances import distances, gathered_distances
from .enlacement import enlacement_sums, raster_enclosure
from .features import chi2_features
from .gaps import gaps
from .histograms import cut_layers
from .kmeans import cluster_regions
from .matching import matched_distances
from .mean_shift import mean_shift_filter
from .moments import moments
from .nearest import keep_nearest, sort_nearest, start_nearest
from .neighborhoods import local_channels, window_radii
from .objects import find_objects
from .pairs import both_orders, pair_forces
from .points import project
from .polygons import polygon_enclosure, polygon_forces
from .region_counts import count_regions
from .regions import merge_regions
from .resample import resample
from .streams import retain, wait
from .sweep import layer_counts
from .transfers import join, table, to_device

THREADED = False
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
