"""Fitting a model to the ring of pixels around a picture, and judging whether it is a plain background."""

import cupy
import numpy as np

from ..backgrounds import AT_CORNER, DEFINES, OUTLIERS, SCATTER, TERMS
from ..data import Array, Batch
from .launch import launch
from .transfers import layout


def fit_backgrounds(pixels: Batch, may_be_framed: np.ndarray) -> Array:
    models = cupy.empty((len(pixels), 14), np.int64)
    launch(
        "backgrounds.fit_backgrounds", len(pixels), 64,
        pixels.values, layout(pixels), may_be_framed, TERMS, AT_CORNER, OUTLIERS, len(OUTLIERS), models, **DEFINES,
    )  # fmt: skip
    return models


def judge_backgrounds(pixels: Batch, distances: Batch, counts: Array, models: Array) -> Array:
    verdicts = cupy.empty((2, len(pixels)), np.int64)
    launch(
        "backgrounds.judge_backgrounds", len(pixels), 64,
        pixels.values, distances.values, layout(pixels), counts, models, TERMS, AT_CORNER, SCATTER, len(SCATTER),
        verdicts, **DEFINES,
    )  # fmt: skip
    return verdicts
