"""The features of a homogeneous kernel map."""

from typing import Any

import cupy
import numpy as np

from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import THREADS, c_type, count_blocks, launch

from . import FeatureMap


def map_arguments(feature_map: FeatureMap, dtype: Any) -> tuple[np.ndarray, int]:
    """Return the kernel arguments `terms` and `n_frequencies` of features.cuh."""
    return np.array([feature_map.frequencies, np.sqrt(feature_map.gains)], dtype), len(feature_map.gains)


def chi2_features(rows: Array, feature_map: FeatureMap) -> Array:
    """Return the (rows, features of a value, width) features of a matrix, in its float type."""
    features = cupy.empty((len(rows), feature_map.size, rows.shape[1]), rows.dtype)
    arguments = (rows, *rows.shape, *map_arguments(feature_map, rows.dtype), features)
    launch("chi2_features", count_blocks(rows.size), THREADS, *arguments, REAL=c_type(rows))
    return features
