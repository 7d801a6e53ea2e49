"""The features that vectors are projected from, on the host."""

import itertools

import numpy as np

from fhdgpu.distances.ops.chi2_features.cpu import chi2_features

from .project import FEATURE_MAP, GREATEST_PROJECTED, GREATEST_SIGNED_FEATURE, SignedMap


@np.errstate(over="ignore")  # A feature that is too great for float32 is clipped anyway.
def features_of(rows: np.ndarray, edges: np.ndarray, signed: SignedMap) -> list[np.ndarray]:
    """Return the (rows, features of a value, columns) float32 features of each group of columns."""
    groups = []
    for start, stop in itertools.pairwise(edges):
        if start < edges[-1] - len(signed.offsets):
            values = np.minimum(rows[:, start:stop], GREATEST_PROJECTED)
            groups.append(chi2_features(values.astype(np.float32, copy=False), FEATURE_MAP))
        else:
            features = rows[:, None, start:] - signed.offsets
            features *= 1 / signed.spread
            features.clip(-GREATEST_SIGNED_FEATURE, GREATEST_SIGNED_FEATURE, out=features)
            groups.append(features.astype(np.float32, copy=False))
    return groups
