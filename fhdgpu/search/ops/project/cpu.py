"""Projecting vectors to points. `search/ops/__init__.py` defines the terms."""

import numpy as np

from ..features import features_of
from . import GREATEST_COORDINATE, Axes


@np.errstate(over="ignore")  # A coordinate that is too great for float32 is clipped anyway.
def project(rows: np.ndarray, axes: Axes, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 points of float rows, and their weighted heads as int16, by one product for each group."""
    groups = features_of(rows, axes.edges, axes.signed)
    if axes.are_columns:
        points = np.zeros((len(rows), len(axes.order)), np.float32)
        np.multiply(groups[0][:, 0], axes.matrices[0][0, 0, 0], out=points[:, : rows.shape[1]])
    else:
        coordinates = [
            np.tensordot(features, matrix, ((1, 2), (1, 2)))
            for features, matrix in zip(groups, axes.matrices, strict=True)
        ]
        points = np.hstack(coordinates).take(axes.order, axis=1)
    points -= axes.center
    points.clip(-GREATEST_COORDINATE, GREATEST_COORDINATE, out=points)
    return points, np.rint(points[:, : len(weights)] * weights).astype(np.int16)
