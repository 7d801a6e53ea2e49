"""Telling an object from its background."""

import cupy
import numpy as np

from ..backgrounds import (
    RING_SAMPLES,
    BackgroundPlane,
    BackgroundSearch,
    ModelField,
    ReportField,
    VerdictField,
)
from ..data import Batch, Keep
from .launch import THREADS, WIDE, launch, over_pixels
from .transfers import layout

_MIXED = -1  # in the place of the search that all images share


def find_objects(pixels: Batch, masks: Batch, searches: np.ndarray, keep: Keep) -> np.ndarray:
    n_images = len(pixels)
    n_pixels = pixels.n_pixels
    rasters = layout(pixels)
    models = cupy.empty((n_images, ModelField.MODEL_FIELDS.value), np.int32)
    verdicts = cupy.empty((n_images, VerdictField.VERDICT_FIELDS.value), np.int32)
    counts = cupy.empty((n_images, 256), np.int32)
    planes = cupy.empty((BackgroundPlane.N_PLANES.value, n_pixels), np.uint8)
    parents = cupy.empty(n_pixels, np.int32)
    scores = cupy.empty(n_pixels, np.int64)
    reports = cupy.empty((n_images, ReportField.REPORT_FIELDS.value), np.int64)

    # Most batches have one kind of search, and then need no table of them. The masks stand in for it, unread.
    common = int(searches[0]) if (searches == searches[0]).all() else _MIXED
    each = searches if common == _MIXED else masks.values
    fitted = (models, verdicts, counts)
    launch(
        "background_models.fit_backgrounds",
        n_images,
        RING_SAMPLES,
        pixels.values,
        rasters,
        common,
        each,
        *fitted,
    )
    images = (rasters, models, verdicts, planes, n_pixels)
    if common != BackgroundSearch.MASK_GIVEN:
        grid = over_pixels(pixels)
        launch("background_planes.measure_colors", grid, THREADS, *images, pixels.values, counts)
        launch("background_planes.measure_neighborhoods", grid, THREADS, *images)
        launch("backgrounds.judge_backgrounds", n_images, RING_SAMPLES, *images, pixels.values, counts)
        launch("shadows.remove_backgrounds", n_images, WIDE, *images, parents, scores)
    launch(
        "objects.select_objects", n_images, WIDE, *images, int(keep), parents, scores, masks.values, reports
    )
    return reports.get()
