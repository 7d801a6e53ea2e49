"""The features that vectors are projected from, on the host."""

import itertools
from collections.abc import Iterator

import numpy as np

from fhdgpu.distances.ops.chi2_features import FeatureMap
from fhdgpu.distances.ops.chi2_features.cpu import chi2_features

from .project import GREATEST_PROJECTED, GREATEST_SIGNED_FEATURE, SignedMap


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
