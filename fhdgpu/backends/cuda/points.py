"""Projecting vectors to points. `backends/search.py` defines the terms."""

import cupy
import numpy as np

from ..data import Array
from ..search import HEAD_SIZE, Axes
from .features import map_arguments
from .launch import THREADS, count_blocks, launch
from .products import dot_products
from .transfers import table


def project(rows: Array, axes: Axes, weights: np.ndarray) -> tuple[Array, Array]:
    """Return the float32 points of float32 rows, and their weighted heads as float16, by one matrix product."""
    features = cupy.empty((len(rows), axes.dense.shape[1]), np.float32)
    arguments = (rows, *rows.shape, *map_arguments(axes.feature_map, np.float32), features)
    launch("points.capped_features", count_blocks(rows.size), THREADS, *arguments)
    points = dot_products(features, table(axes.dense))
    heads = cupy.empty((len(rows), HEAD_SIZE), np.uint16)
    launch("points.finish_points", len(rows), THREADS, points, points.shape[1], axes.center, weights, heads)
    return points, heads.view(np.float16)
