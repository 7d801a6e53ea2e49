"""Projecting vectors to points. `search/ops/__init__.py` defines the terms."""

import itertools
from collections.abc import Iterator

import numpy as np

from fhdgpu.distances.ops.chi2_features import FeatureMap
from fhdgpu.distances.ops.chi2_features.cpu import chi2_features

from . import GREATEST_COORDINATE, GREATEST_PROJECTED, GREATEST_SIGNED_FEATURE, Axes, SignedMap


def project(rows: np.ndarray, axes: Axes, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 points of float rows, and their weighted heads as int16, by one product for each group."""
    groups = features_of(rows, axes.edges, axes.feature_map, axes.signed)
    coordinates = [
        np.tensordot(features, matrix, ((1, 2), (1, 2)))
        for features, matrix in zip(groups, axes.matrices, strict=True)
    ]
    points = np.hstack(coordinates).take(axes.order, axis=1) - axes.center
    points.clip(-GREATEST_COORDINATE, GREATEST_COORDINATE, out=points)
    return points, np.rint(points[:, : axes.head_size] * weights[: axes.head_size]).astype(np.int16)


def features_of(
    rows: np.ndarray, edges: np.ndarray, feature_map: FeatureMap, signed: SignedMap
) -> Iterator[np.ndarray]:
    """Yield the (rows, features of a value, columns) float32 features of each group of columns."""
    for start, stop in itertools.pairwise(edges):
        if start < edges[-1] - len(signed.offsets):
            values = np.minimum(rows[:, start:stop], GREATEST_PROJECTED)
            yield chi2_features(values.astype(np.float32, copy=False), feature_map)
        else:
            features = rows[:, None, start:] - signed.offsets
            features *= 1 / signed.spread
            features.clip(-GREATEST_SIGNED_FEATURE, GREATEST_SIGNED_FEATURE, out=features)
            yield features.astype(np.float32, copy=False)
