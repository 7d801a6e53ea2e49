"""Counting pixels and pairs of pixels by region, and adding regions up into groups."""

import cupy
import numpy as np

from ..data import Array, Batch
from ..region_counts import N_COUNTS
from .launch import THREADS, launch, over_pixels, words
from .transfers import layout


def count_regions(objects: Batch, regions: Array, rows: Array, n_rows: int) -> Array:
    tallies = cupy.zeros((len(objects), n_rows, N_COUNTS), np.int64)
    launch(
        "region_counts.count_regions", over_pixels(objects, 16), THREADS,
        words(objects), layout(objects), regions, rows, len(rows), n_rows, tallies,
    )  # fmt: skip
    return tallies


def sum_region_groups(
    tallies: Array, starts: Array, partners: Array, members: np.ndarray, ends: np.ndarray
) -> Array:
    sums = cupy.empty((len(ends) - 1, tallies.shape[1]), np.float32)
    launch(
        "region_counts.sum_region_groups",
        len(sums),
        32,
        tallies,
        tallies.shape[1],
        starts,
        partners,
        members,
        ends,
        sums,
    )
    return sums
