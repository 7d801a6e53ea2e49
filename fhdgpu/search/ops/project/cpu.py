"""Projecting vectors to points. `search/ops/__init__.py` defines the terms."""

import itertools

import numpy as np

from fhdgpu.distances.ops.chi2_features.cpu import chi2_features

from .. import HEAD_SIZE
from . import GREATEST_COORDINATE, GREATEST_PROJECTED, Axes


def project(rows: np.ndarray, axes: Axes, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 points of float32 rows, and their weighted heads as int16, by one product for each group."""
    coordinates = []
    for (start, stop), matrix in zip(itertools.pairwise(axes.edges), axes.matrices, strict=True):
        features = chi2_features(np.minimum(rows[:, start:stop], GREATEST_PROJECTED), axes.feature_map)
        coordinates.append(np.tensordot(features, matrix, ((1, 2), (1, 2))))
    points = np.hstack(coordinates).take(axes.order, axis=1) - axes.center
    points.clip(-GREATEST_COORDINATE, GREATEST_COORDINATE, out=points)
    return points, np.rint(points[:, :HEAD_SIZE] * weights[:HEAD_SIZE]).astype(np.int16)
