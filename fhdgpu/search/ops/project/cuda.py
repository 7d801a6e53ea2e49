"""Projecting vectors to points. `search/ops/__init__.py` defines the terms."""

import cupy
import numpy as np

from fhdgpu.distances.ops.chi2_features.cuda import map_arguments
from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import THREADS, c_type, count_blocks, launch
from fhdgpu.runtime.cuda.products import dot_products
from fhdgpu.runtime.cuda.transfers import table

from . import FEATURE_MAP, Axes


def project(rows: Array, axes: Axes, weights: np.ndarray) -> tuple[Array, Array]:
    """Return the float32 points of float rows, and their weighted heads as float16, by one matrix product."""
    features = cupy.empty((len(rows), axes.dense.shape[1]), np.float32)
    signed = (axes.signed.offsets.astype(np.float64), len(axes.signed.offsets), axes.signed.spread)
    inputs = (rows, *rows.shape, *map_arguments(FEATURE_MAP, np.float32), *signed, features)
    launch("capped_features", count_blocks(rows.size), THREADS, *inputs, REAL=c_type(rows))
    points = dot_products(features, table(axes.dense))
    heads = cupy.empty((len(rows), len(weights)), np.uint16)
    arguments = (points, points.shape[1], axes.center, weights, heads, len(weights))
    launch("finish_points", len(rows), THREADS, *arguments, REAL=c_type(rows))
    return points, heads.view(np.float16)
