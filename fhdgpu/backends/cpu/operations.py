"""The CPU's `Backend`."""

# ruff: noqa: F401
from collections.abc import Sequence

import numpy as xp

from ..arrays import gpu_of, to_host, to_plain
from ..data import Array
from ..driver import count_threads
from ..sizes import CPU_SIZES
from .bounds import head_norms, near_pairs
from .box_forces import box_forces
from .boxes import bounding_boxes, label_boxes
from .canvas_counts import canvas_counts
from .colors import color_histograms, to_lab
from .columns import histogram_columns
from .crops import crop, crop_to_boxes, overlaps
from .degrees import summarize_histograms
from .distances import approximate_chi2, distances, gathered_distances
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
from .scaling import scale_counts
from .sweep import layer_counts

THREADED = True
BUDGET = 1_100_000  # a piece's planes stay in the last-level cache
SIZES = CPU_SIZES


def holds(array: Array) -> bool:
    return gpu_of(array) is None


def to_device(array: Array) -> Array:
    return to_plain(to_host(array))


def table(array: Array) -> Array:
    return array


def join(arrays: Sequence[Array]) -> Array:
    return to_device(arrays[0] if len(arrays) == 1 else xp.concatenate(list(map(to_host, arrays))))


def wait() -> None:
    """Do nothing: work on the CPU is done when its call returns."""


def retain(owner: object) -> None:
    """Do nothing, for the same reason."""


def spare_bytes() -> float:
    return 0  # what a GPU holds stays there, and is fetched as needed
