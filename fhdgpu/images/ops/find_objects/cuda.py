"""Telling an object from its background. backgrounds.cuh lists the kernels and what they pass on."""

import cupy
import numpy as np

from fhdgpu.runtime import Batch
from fhdgpu.runtime.cuda.launch import THREADS, WIDE, launch, layout, pixel_grid

from . import RING_SAMPLES, BackgroundPlane, BackgroundSearch, Keep, ModelField, ReportField, VerdictField

# This stands in for the `BackgroundSearch` that all images share, if they share none.
_MIXED_SEARCHES = -1


def find_objects(pixels: Batch, masks: Batch, searches: np.ndarray, keep: Keep) -> np.ndarray:
    """Overwrite the masks of the RGB images whose `BackgroundSearch` asks for it, and return their reports."""
    n_images = len(pixels)
    n_pixels = pixels.n_pixels
    rgb = pixels.values
    rasters = layout(pixels)
    models = cupy.empty((n_images, ModelField.MODEL_FIELDS.value), np.int32)
    verdicts = cupy.empty((n_images, len(VerdictField)), np.int32)
    distance_counts = cupy.empty((n_images, 256), np.int32)
    planes = cupy.empty((len(BackgroundPlane), n_pixels), np.uint8)
    parents = cupy.empty(n_pixels, np.int32)
    scores = cupy.empty(n_pixels, np.int64)
    reports = cupy.empty((n_images, len(ReportField)), np.int64)

    # Most batches have one kind of search, and then need no upload. The masks stand in for the table, unread.
    common_search = int(searches[0]) if (searches == searches[0]).all() else _MIXED_SEARCHES
    search_table = searches if common_search == _MIXED_SEARCHES else masks.values
    arguments = (rgb, rasters, common_search, search_table, models, verdicts, distance_counts)
    launch("fit_backgrounds", n_images, RING_SAMPLES, *arguments)

    images = (rasters, models, verdicts, planes, n_pixels)
    if common_search != BackgroundSearch.MASK_GIVEN:
        grid = pixel_grid(pixels)
        launch("measure_colors", grid, THREADS, *images, rgb, distance_counts)
        launch("measure_neighborhoods", grid, THREADS, *images)
        launch("judge_backgrounds", n_images, RING_SAMPLES, *images, rgb, distance_counts)
        launch("remove_backgrounds", n_images, WIDE, *images, parents, scores)
    launch("select_objects", n_images, WIDE, *images, int(keep), parents, scores, masks.values, reports)
    return reports.get()
